class NotUnderstoodError(Exception):
    """SQL whose lineage cannot be told. The message is the cause, as a clause without a full stop.

    An empty cause is no fault: the table stands for files that only the event can name.
    """

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.line = line


def cause_of(error: Exception) -> str:
    """The cause, as a clause. sqlglot raises anything from KeyError to AssertionError on unexpected trees."""
    raise_machine_fault(error)
    if isinstance(error, NotUnderstoodError):
        return str(error)
    if isinstance(error, RecursionError):
        return "it is nested too deeply"
    return f"its analysis failed with {type(error).__name__}"


def raise_machine_fault(error: BaseException | None) -> None:
    """Running out of memory says nothing about the SQL, though sqlglot may report it as an open quote."""
    while error:
        if isinstance(error, MemoryError | SystemError | OSError | ImportError):
            raise error
        error = error.__context__

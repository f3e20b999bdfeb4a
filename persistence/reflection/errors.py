from domain.errors import RefusalError
from domain.secrets.text import blank_text


class UnreadableDatabaseError(RefusalError):
    code = "UNREADABLE"

    def __init__(self, place: str, error: BaseException, password: str | None = None) -> None:
        super().__init__(f"Cannot read {place}: {one_line(error, password)}")


def one_line(error: BaseException, password: str | None = None) -> str:
    """A driver's message may quote what it was given."""
    message = str(error).replace(password, "***") if password else str(error)
    return blank_text(message.strip().partition("\n")[0]) or type(error).__name__

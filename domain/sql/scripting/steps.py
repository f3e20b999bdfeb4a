"""What the statements of procedural SQL do. sqlglot reads none of them, so they are told apart by their words."""

from typing import NamedTuple

from domain.sql.phrases import Phrase


class Assignment(NamedTuple):
    # With none, the value is worked out and thrown away.
    keys: list[str]
    # An expression, or a statement that gives rows.
    value: Phrase | None
    is_declaration: bool = False
    # It sets one item of a collection, and leaves the others.
    is_part: bool = False
    # The value can only be the name of a cursor.
    is_cursor: bool = False


class Result(NamedTuple):
    """What a routine returns. With no value, it is a row of the variables that its result's columns are."""

    value: Phrase
    # Rows count even where no caller takes them, as a bare query's do.
    has_rows: bool


class Call(NamedTuple):
    name: Phrase
    arguments: list[Phrase]


class Execution(NamedTuple):
    """Dynamic SQL."""

    text: Phrase
    # Each value that it is given, under every key by which it may ask for that.
    arguments: list[tuple[str, Phrase]]
    # The one that it runs in, if that is another.
    database: Phrase | None = None


class Filling(NamedTuple):
    """T-SQL's INSERT … EXEC."""

    insert: Phrase
    source: Phrase


# A phrase is another statement to run in its place.
Step = Assignment | Result | Call | Execution | Filling | Phrase

"""Mistakes that the person who made them can mend."""

from collections.abc import Iterable
from enum import Enum
from typing import NamedTuple

from domain.limits import Limit, Limits
from domain.text import storable

Field = tuple[str, ...]


class ErrorCode(Enum):
    NOT_FOUND = "NOT_FOUND"
    READ_ONLY = "READ_ONLY"
    FORBIDDEN = "FORBIDDEN"
    INVALID = "INVALID"
    NAME_TAKEN = "NAME_TAKEN"
    IN_USE = "IN_USE"
    UNKNOWN_COLUMN = "UNKNOWN_COLUMN"
    OVERWRITE_REQUIRED = "OVERWRITE_REQUIRED"
    VERSION_CONFLICT = "VERSION_CONFLICT"
    NOT_SAVED = "NOT_SAVED"
    UNAVAILABLE = "UNAVAILABLE"


class UserError(NamedTuple):
    code: ErrorCode
    message: str
    field: Field
    line: int | None = None


class RejectionError(Exception):
    """Ends an edit with nothing saved."""

    def __init__(self, problems: Iterable[UserError], changed_id: str | None = None) -> None:
        """`changed_id` is that of the entity which someone else has changed."""
        self.problems, self.changed_id = list(problems), changed_id
        super().__init__(self.problems[0].message)


def rejection(code: ErrorCode, message: str, *field: str) -> RejectionError:
    return RejectionError([UserError(code, message, field)])


def quoted(text: str) -> str:
    """Users' text for a message, which stays short however long the text is."""
    return f"“{storable(text[:100])}{'…' if len(text) > 100 else ''}”"


def check_version(entity_id: str, version: int, expected: int | None) -> None:
    if expected is not None and expected != version:
        message = f"It has been changed since version {expected}, and is at version {version}"
        raise RejectionError([UserError(ErrorCode.VERSION_CONFLICT, message, ("expectedVersion",))], entity_id)


def check_limit(limits: Limits, limit: Limit, amount: int, what: str, *field: str) -> None:
    if amount > getattr(limits, limit):
        raise rejection(ErrorCode.INVALID, str(limits.exceeded(limit, what)), *field)


def tidy(text: str | None) -> str:
    """Text as it is kept: trimmed, with one kind of line break."""
    return with_plain_line_breaks(storable(text or "")).strip()


def with_plain_line_breaks(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def checked_name(text: str | None, limits: Limits, *field: str) -> str:
    name = tidy(text)
    if not name:
        raise rejection(ErrorCode.INVALID, f"{field[-1]} cannot be empty", *field)
    check_limit(limits, "max_name_length", len(name), f"The length of {field[-1]}", *field)
    return name


def optional_name(text: str | None, limits: Limits, *field: str) -> str | None:
    """Empty text means no name, since that is what a form sends for a field that was left blank."""
    return checked_name(text, limits, *field) if tidy(text) else None

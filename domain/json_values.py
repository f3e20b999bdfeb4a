"""Reads parsed JSON, by a shape or by a path."""

import re
from typing import TypeVar

import msgspec

from domain.errors import InvalidInputError

T = TypeVar("T")
_COMPLAINT = re.compile(r"(?:Object missing required field `(\w+)`|(.*?))(?: - at `\$(.*)`)?", re.DOTALL)


def convert(value: object, shape: type[T], path: str = "") -> T:
    """Check JSON against a shape. An error names the field, as in `inputs[0].name is missing`."""
    try:
        return msgspec.convert(value, shape, strict=False)
    except msgspec.ValidationError as error:
        complaint = _COMPLAINT.fullmatch(str(error))
        assert complaint is not None
        missing, cause, place = complaint.groups()
        field = f"{path}{place or ''}{f'.{missing}' if missing else ''}".lstrip(".")
        message = f"{field} is missing" if missing else f"{field or 'event'}: {cause}"
        raise InvalidInputError(message) from None


def value_at(value: object, *path: str) -> object:
    """The value at a path in JSON that has no shape, or None. Any level may have any type."""
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def text_at(value: object, *path: str) -> str:
    return text if isinstance(text := value_at(value, *path), str) else ""

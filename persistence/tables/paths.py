"""A path as one text that both databases can compare and cut: K or L (kept or lowered case), then separated names."""

from collections.abc import Iterable, Sequence

from sqlalchemy import ColumnElement, Table, case, func, or_

from domain.keys import encode
from domain.naming.technologies import PathSegment, Technology

SEPARATOR = "\x1f"
_AFTER_SEPARATOR = "\x20"
_KEPT, _LOWERED = "K", "L"


def path_columns(path: Sequence[PathSegment], technology: Technology | None) -> dict[str, str]:
    kept, lowered = _keys(segment.name for segment in path)
    return {
        "path": encode(path).decode(),
        "path_key": lowered if technology and not technology.case_sensitive else kept,
    }


def beneath(table: Table, names: Sequence[str]) -> ColumnElement[bool]:
    """Whether a row is at or below the path."""
    return or_(*((table.c.path_key >= key) & (table.c.path_key < key[:-1] + _AFTER_SEPARATOR) for key in _keys(names)))


def remainder(table: Table, names: Sequence[str]) -> ColumnElement[str]:
    """What follows the path, for a row that is beneath it."""
    kept, lowered = _keys(names)
    return func.substr(table.c.path_key, case((table.c.path_key < _LOWERED, len(kept)), else_=len(lowered)) + 1)


def _keys(names: Iterable[str]) -> tuple[str, str]:
    joined = SEPARATOR + "".join(name.replace(SEPARATOR, "\u241f") + SEPARATOR for name in names)
    return _KEPT + joined, _LOWERED + joined.lower()

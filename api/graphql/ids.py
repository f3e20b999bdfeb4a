"""Ids and cursors. An id is its type's name, a colon, and parts that mean nothing to a client."""

import base64
from typing import Annotated, Any, TypeVar

import msgspec
from strawberry import ID

from domain.catalog import Asset, Column, Job, Link, Run, System, SystemLink
from domain.errors import InvalidInputError
from domain.identity.technologies import Technology
from domain.lineage.view import TODAY, View
from domain.text import storable
from persistence.reads.paging import Position

T = TypeVar("T")

# No row has this id, so a filter by an id that means nothing matches nothing.
NO_SUCH_ID = -1

Number = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
TYPE_NAMES: dict[type, str] = {
    Asset: "Asset",
    Column: "Column",
    Job: "Job",
    Link: "Link",
    Run: "Run",
    System: "SystemOfRecord",
    SystemLink: "SystemLink",
    Technology: "Technology",
}


def public_id(model: type, part: object) -> ID:
    return ID(f"{TYPE_NAMES[model]}:{part}")


def id_of(entity: Any) -> ID:
    match entity:
        case Link() | SystemLink():
            part = "{}.{}".format(*entity.ends) + ("" if entity.view == TODAY else f".{_pack(entity.view)}")
        case Column():
            part = f"{entity.asset.id}.{_pack(entity.name)}"
        case Technology():
            part = _pack(entity.name)
        case Run():
            part = entity.key
        case _:
            part = entity.id
    return public_id(type(entity), part)


def parts_of(given: str, model: type) -> list[str]:
    """Empty if the id is of another type."""
    name, _, rest = storable(given).partition(":")
    return rest.split(".") if name == TYPE_NAMES[model] else []


def number(part: str) -> int:
    return int(part) if part.isascii() and part.isdigit() and len(part) < 19 else NO_SUCH_ID


def number_of(given: str, model: type) -> int:
    parts = parts_of(given, model)
    return number(parts[0]) if len(parts) == 1 else NO_SUCH_ID


def optional_number_of(given: str | None, model: type) -> int | None:
    return None if given is None else number_of(given, model)


def view_in(parts: list[str]) -> View | None:
    view = unpack(parts[0], View) if parts else TODAY
    return view if view and all(abs(time or 0) < 2**63 for time in view[:3]) else None


def cursor_of(position: Position) -> str:
    return _pack(position)


def position_of(cursor: str) -> Position:
    position = unpack(cursor, tuple[Number | str, ...])
    if position is None:
        raise InvalidInputError("after: this is not a cursor")
    return tuple(storable(value) if isinstance(value, str) else value for value in position)


def unpack(part: str, shape: type[T]) -> T | None:
    try:
        return msgspec.json.decode(base64.urlsafe_b64decode(part + "=="), type=shape)
    except (ValueError, msgspec.DecodeError):
        return None


def _pack(value: object) -> str:
    return base64.urlsafe_b64encode(msgspec.json.encode(value)).decode().rstrip("=")

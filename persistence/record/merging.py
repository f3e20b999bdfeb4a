"""Merges the records that events bring into those that are stored."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Generic, Protocol, Self, TypeVar

import msgspec
from sqlalchemy import Table

from domain.keys import Key
from persistence.database.transaction import Transaction
from persistence.record.ids import new_ids


class Record(Protocol):
    @property
    def key(self) -> Key: ...

    def merge(self, other: Self) -> None: ...


R = TypeVar("R", bound=Record)


@dataclass(slots=True)
class Merged(Generic[R]):
    record: R
    before: R | None = None
    # The further columns that were asked for, if it had a row.
    stored: dict[str, int] = field(default_factory=dict)


async def merge_records(
    db: Transaction, table: Table, shape: type[R], news: Iterable[R], *columns: str
) -> dict[Key, Merged[R]]:
    keyed, decode = [(record.key, record) for record in news], _decoder(shape)
    rows = await db.where(table.c.key, {key for key, _ in keyed}, *table.c["key", "record", *columns])
    merged = {
        key: Merged(decode(text), decode(text), dict(zip(columns, more, strict=True))) for key, text, *more in rows
    }
    for key, record in keyed:
        if key in merged:
            merged[key].record.merge(record)
        else:
            # A copy, since the event is tried again by itself if its batch fails.
            merged[key] = Merged(decode(msgspec.json.encode(record)))
    return merged


async def load_records(db: Transaction, table: Table, shape: type[R], keys: Collection[Key]) -> dict[Key, R]:
    stored, decode = await db.by_key(table.c.key, keys, table.c.record), _decoder(shape)
    return {key: decode(text) for key, text in stored.items()}


async def assign_ids(db: Transaction, table: Table, merged: dict[Key, Merged[R]]) -> dict[Key, int]:
    ids = {key: each.stored["id"] for key, each in merged.items() if each.stored}
    return ids | await new_ids(db, table, [key for key in merged if key not in ids])


@cache
def _decoder(shape: type) -> Callable[[str | bytes], Any]:
    return msgspec.json.Decoder(shape).decode

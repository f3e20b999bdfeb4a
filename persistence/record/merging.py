"""Merges the records that events bring into those that are stored."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, Protocol, Self, TypeVar

import msgspec
from sqlalchemy import Table

from domain.keys import Key
from persistence.database import Transaction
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
    # Its row from before, with the further columns that were asked for.
    row: Any = None


async def merge_records(
    db: Transaction, table: Table, shape: type[R], news: Iterable[R], *columns: str
) -> dict[Key, Merged[R]]:
    keyed, decode = [(record.key, record) for record in news], partial(msgspec.json.decode, type=shape)
    merged = await stored_records(db, table, shape, {key for key, _ in keyed}, *columns)
    for key, record in keyed:
        if key in merged:
            merged[key].record.merge(record)
        else:
            # A copy, since the event is tried again by itself if its batch fails.
            merged[key] = Merged(decode(msgspec.json.encode(record)))
    return merged


async def stored_records(
    db: Transaction, table: Table, shape: type[R], keys: Collection[Key], *columns: str
) -> dict[Key, Merged[R]]:
    rows, decode = (
        await db.where(table.c.key, keys, *table.c["key", "record", *columns]),
        partial(msgspec.json.decode, type=shape),
    )
    return {row.key: Merged(decode(row.record), decode(row.record), row) for row in rows}


async def assign_ids(db: Transaction, table: Table, merged: dict[Key, Merged[R]]) -> dict[Key, int]:
    ids = {key: each.row.id for key, each in merged.items() if each.row}
    return ids | await new_ids(db, table, [key for key in merged if key not in ids])

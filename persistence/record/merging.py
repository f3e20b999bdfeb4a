"""Merges the records that events bring into those that are stored."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, Generic, Protocol, Self, TypeVar

import msgspec
from sqlalchemy import Column, Table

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

    @property
    def is_as_before(self) -> bool:
        return self.record == self.before


async def merge_records(
    db: Transaction, table: Table, shape: type[R], news: Iterable[R], *columns: Column[Any]
) -> dict[Key, Merged[R]]:
    keyed, decode = [(record.key, record) for record in news], msgspec.json.Decoder(shape).decode
    merged = await stored_records(db, table.c.key, shape, {key for key, _ in keyed}, *columns)
    for key, record in keyed:
        if key in merged:
            merged[key].record.merge(record)
        else:
            # A copy, since the event is tried again by itself if its batch fails.
            merged[key] = Merged(decode(msgspec.json.encode(record)))
    return merged


async def stored_records(
    db: Transaction, by: Column[Any], shape: type[R], values: Collection[Any], *columns: Column[Any]
) -> dict[Key, Merged[R]]:
    rows = await db.where(by, values, by.table.c.key, by.table.c.record, *columns)
    decode = msgspec.json.Decoder(shape).decode
    return {row.key: Merged(decode(row.record), decode(row.record), row) for row in rows}


async def assign_ids(db: Transaction, table: Table, merged: dict[Key, Merged[R]]) -> dict[Key, int]:
    ids = {key: each.row.id for key, each in merged.items() if each.row}
    return ids | await new_ids(db, table, [key for key in merged if key not in ids])

"""Merges the records that events bring into those that are stored."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Generic, Protocol, Self, TypeVar

import msgspec
from sqlalchemy import Table

from domain.keys import Key
from persistence.transaction import AnyRow, Transaction


class Record(Protocol):
    @property
    def key(self) -> Key: ...

    def merge(self, other: Self) -> None: ...


R = TypeVar("R", bound=Record)


@dataclass
class Merged(Generic[R]):
    record: R
    # The row as it was, if there was one.
    row: AnyRow | None = None

    @property
    def stored(self) -> dict[str, Any]:
        return self.row._asdict() if self.row else {}

    @property
    def before(self) -> R | None:
        return msgspec.json.decode(self.row.record, type=type(self.record)) if self.row else None


async def merge_records(db: Transaction, table: Table, shape: type[R], news: Iterable[R]) -> dict[Key, Merged[R]]:
    keyed = [(record.key, record) for record in news]
    rows = await db.with_keys(table, {key for key, _ in keyed})
    merged = {row.key: Merged(msgspec.json.decode(row.record, type=shape), row) for row in rows}
    for key, record in keyed:
        if key in merged:
            merged[key].record.merge(record)
        else:
            # A copy, since the event is tried again by itself if its batch fails.
            merged[key] = Merged(msgspec.json.decode(msgspec.json.encode(record), type=shape))
    return merged


async def assign_ids(db: Transaction, table: Table, merged: dict[Key, Merged[R]]) -> dict[Key, int]:
    ids = {key: each.row.id for key, each in merged.items() if each.row}
    if new := [key for key in merged if key not in ids]:
        ids.update((key, number) for number, key in enumerate(new, await db.next_id(table)))
    return ids

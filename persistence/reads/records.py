"""Reads stored history back as the domain's records."""

from collections.abc import Collection
from typing import TypeVar

import msgspec
from sqlalchemy import Table

from domain.history.lifecycle import EntryKind, LifecycleEntry
from domain.history.steps import Step, StepContent
from domain.keys import Key
from persistence.database import Transaction
from persistence.engine import Row

R = TypeVar("R")


async def load_records(db: Transaction, table: Table, shape: type[R], keys: Collection[Key]) -> dict[Key, R]:
    stored = await db.by_key(table.c.key, keys, table.c.record)
    return {key: msgspec.json.decode(text, type=shape) for key, text in stored.items()}


def step_of(row: Row) -> Step:
    return Step(row.at, row.tiebreak, msgspec.json.decode(row.content, type=StepContent))


def lifecycle_entry_of(row: Row, name: Key) -> LifecycleEntry:
    return LifecycleEntry(row.at, row.origin, row.turn, EntryKind(row.effect), name)

"""Reads stored history back as the domain's records."""

from collections.abc import Collection
from typing import TypeVar

import msgspec
from sqlalchemy import ColumnElement, Table

from domain.history.eras import SchemaVersion
from domain.history.lifecycle import EntryKind, LifecycleEntry
from domain.history.steps import Step, StepContent
from domain.keys import Key
from persistence.database import Transaction
from persistence.engine import Row
from persistence.tables import events

R = TypeVar("R")

step_content_of = msgspec.json.Decoder(StepContent).decode
_history = msgspec.json.Decoder(list[SchemaVersion]).decode


async def load_records(db: Transaction, table: Table, shape: type[R], keys: Collection[Key]) -> dict[Key, R]:
    stored = await db.by_key(table.c.key, keys, table.c.record)
    return {key: msgspec.json.decode(text, type=shape) for key, text in stored.items()}


def is_event(at: ColumnElement[int], key: ColumnElement[str]) -> ColumnElement[bool]:
    """Whether a stored event is this one. Its stored key is followed by hexadecimal digits for its sender."""
    return (events.c.at == at) & events.c.key.between(key, key + "g")


def step_of(row: Row) -> Step:
    read_at = tuple(map(int, (row.read_at or "").split()))
    dates = row.nominal_at, bool(row.is_backfill)
    return Step(row.at, row.tiebreak, step_content_of(row.content), row.until, read_at, *dates, row.member_key or "")


def schema_history_of(text: str | None) -> list[SchemaVersion]:
    return _history(text) if text else []


def lifecycle_entry_of(row: Row, name: Key) -> LifecycleEntry:
    return LifecycleEntry(row.at, row.origin, row.turn, EntryKind(row.effect), name)

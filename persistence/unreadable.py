"""Kafka messages that could not be stored as events."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import select

from domain.instants import Instant
from domain.keys import key_of_bytes
from persistence.database import Transaction
from persistence.tables import unreadable_messages

_PAGE_SIZE = 100


class UnreadableMessage(NamedTuple):
    topic: str
    partition: int
    offset: int
    at: Instant
    cause: str
    message: str


async def keep_unreadable(db: Transaction, messages: Collection[UnreadableMessage]) -> None:
    """A message that is delivered again is kept once."""
    await db.insert_new(unreadable_messages, [each._asdict() | {"key": _key(each)} for each in messages])


async def unreadable_page(db: Transaction, after: UnreadableMessage | None) -> list[UnreadableMessage]:
    position = (after.topic, after.partition, after.offset, _key(after)) if after else ()
    rows, _ = await db.page(select(unreadable_messages), list(unreadable_messages.primary_key), position, _PAGE_SIZE)
    return [UnreadableMessage(*(getattr(row, field) for field in UnreadableMessage._fields)) for row in rows]


async def count_unreadable(db: Transaction) -> int:
    return await db.count(select(unreadable_messages.c.key))


async def clear_unreadable(db: Transaction) -> int:
    count = await count_unreadable(db)
    await db.execute(unreadable_messages.delete())
    return count


def _key(unreadable: UnreadableMessage) -> str:
    return key_of_bytes(unreadable.message.encode())

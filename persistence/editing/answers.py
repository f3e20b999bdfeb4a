"""The answers to mutations that came with an idempotency key. Each is saved in the transaction of its changes."""

from typing import Any, NamedTuple

import msgspec
from sqlalchemy import select

from domain.errors import InvalidInputError
from domain.instants import DAY, now
from domain.keys import Key, key_of
from persistence.database import Transaction
from persistence.tables import answers

_KEPT = DAY


class KeyReusedError(InvalidInputError):
    pass


class Attempt(NamedTuple):
    # Of the caller and its idempotency key.
    key: Key
    # Of all the request's documents and variables.
    request_key: Key
    # Of the operation, in a batch.
    position: int = 0

    def part_key(self, alias: str) -> Key:
        return key_of(self.position, alias)


async def earlier_answer(db: Transaction, attempt: Attempt, alias: str) -> dict[str, Any] | None:
    """The payloads of the transaction that began with the mutation of this alias."""
    is_other = answers.c.request_key != attempt.request_key
    query = select(answers).where(answers.c.key == attempt.key, answers.c.at >= now() - _KEPT)
    for row in await db.rows(query.where(is_other | (answers.c.part_key == attempt.part_key(alias))).limit(1)):
        if row.request_key != attempt.request_key:
            raise KeyReusedError("This Idempotency-Key came with another request. Give each its own")
        return msgspec.json.decode(row.data, type=dict[str, Any])
    return None


async def keep_answer(db: Transaction, attempt: Attempt, alias: str, payloads: object) -> None:
    await db.execute(answers.delete().where(answers.c.at < now() - _KEPT))
    keys = {"key": attempt.key, "part_key": attempt.part_key(alias), "request_key": attempt.request_key}
    await db.insert(answers, [keys | {"at": now(), "data": msgspec.json.encode(payloads).decode()}])

"""The answers to mutations that came with an idempotency key. Each is saved in the transaction of its changes."""

from typing import Any, NamedTuple

import msgspec
from sqlalchemy import select

from domain.errors import InvalidInputError
from domain.instants import DAY, now
from domain.keys import Key
from persistence.database import Transaction
from persistence.tables import answers

_KEPT = DAY


class KeyReusedError(InvalidInputError):
    pass


class Attempt(NamedTuple):
    # Of the caller and its idempotency key.
    key: Key
    # Of the document and its variables.
    operation_key: Key


async def earlier_answer(db: Transaction, attempt: Attempt) -> dict[str, Any] | None:
    await db.execute(answers.delete().where(answers.c.at < now() - _KEPT))
    for row in await db.rows(select(answers).where(answers.c.key == attempt.key)):
        if row.operation_key != attempt.operation_key:
            raise KeyReusedError("This Idempotency-Key has saved another operation. Give each its own")
        return msgspec.json.decode(row.data, type=dict[str, Any])
    return None


async def keep_answer(db: Transaction, attempt: Attempt, data: object) -> None:
    await db.insert(answers, [attempt._asdict() | {"at": now(), "data": msgspec.json.encode(data).decode()}])

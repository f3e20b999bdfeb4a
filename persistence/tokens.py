"""Access tokens. Only their digests are stored."""

import secrets
from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple

import msgspec
from sqlalchemy import select

from domain.access import Caller, Role, Scope
from domain.errors import InvalidInputError
from domain.instants import Instant, now
from persistence.database import Transaction
from persistence.database.blobs import as_text
from persistence.tables import tokens

_LONGEST_NAME = 100
_ACTIVE = tokens.c.revoked_at.is_(None)
_HOLDERS = select(tokens).where(_ACTIVE)


class TokenEntry(NamedTuple):
    name: str
    role: str
    created_at: Instant
    revoked_at: Instant | None
    scope: Scope | None


def digest(token: str) -> str:
    # Tokens are random and long, so a slow hash would add nothing.
    return sha256(token.encode()).hexdigest()


async def create_token(db: Transaction, name: str, role: Role, scope: Scope | None = None) -> str:
    if not name.strip() or not name.isprintable() or len(name) > _LONGEST_NAME:
        raise InvalidInputError(f"A token's name takes 1 to {_LONGEST_NAME} printable characters")
    if await db.exists(_HOLDERS.where(tokens.c.name == name)):
        raise InvalidInputError(f"A token named {name!r} exists: revoke it, or choose another name")
    if scope and role is not Role.PRODUCER:
        raise InvalidInputError("Namespaces limit what a token may send, so they go with the role PRODUCER")
    if scope and not all(glob and glob.isprintable() for glob in (*scope.jobs, *scope.datasets)):
        raise InvalidInputError("A namespace takes one or more printable characters")
    token = f"catchment_{secrets.token_hex(24)}"
    row = {"digest": digest(token), "name": name, "role": role.name, "created_at": now()}
    await db.insert(tokens, [row | {"scope": scope and as_text(scope)}])
    return token


async def revoke_token(db: Transaction, name: str) -> None:
    if not name.isprintable() or not await db.exists(_HOLDERS.where(tokens.c.name == name)):
        raise InvalidInputError(f"No active token is named {name!r}")
    await db.execute(tokens.update().where(tokens.c.name == name, _ACTIVE).values(revoked_at=now()))


async def list_tokens(db: Transaction) -> list[TokenEntry]:
    rows = await db.rows(select(tokens).order_by(tokens.c.created_at))
    return [TokenEntry(row.name, row.role, row.created_at, row.revoked_at, _scope(row.scope)) for row in rows]


async def find_callers(db: Transaction, sent: Sequence[str]) -> list[Caller | None]:
    digests = list(map(digest, sent))
    rows = await db.matching(_HOLDERS, tokens.c.digest, set(digests))
    holders = {row.digest: Caller(row.name, Role(row.role), scope=_scope(row.scope)) for row in rows}
    return list(map(holders.get, digests))


def _scope(stored: str | None) -> Scope | None:
    return msgspec.json.decode(stored, type=Scope) if stored else None

"""A short log of the commits that changed the graph or a run. Listeners poll it, which works on both databases."""

from typing import NamedTuple

import msgspec
from sqlalchemy import select

from domain.instants import Instant, now
from domain.keys import Key
from persistence.database.transaction import Transaction
from persistence.tables import commits

_MOST_LISTED = 20_000
_KEPT = 2_000


class Commit(NamedTuple):
    id: int
    at: Instant
    # None where any asset may have changed.
    asset_ids: frozenset[int] | None
    system_ids: frozenset[int]
    run_keys: list[Key]


async def log_commit(db: Transaction) -> None:
    if db.changed_assets or db.changed_systems or db.changed_everything or db.changed_runs:
        number = await db.next_id(commits)
        is_listed = len(db.changed_assets) <= _MOST_LISTED and not db.changed_everything
        listed = msgspec.json.encode(db.changed_assets).decode() if is_listed else None
        others = {"system_ids": " ".join(map(str, db.changed_systems)), "run_keys": " ".join(db.changed_runs)}
        await db.insert(commits, [{"id": number, "at": now(), "asset_ids": listed, **others}])
        if number % 100 == 0:
            await db.execute(commits.delete().where(commits.c.id <= number - _KEPT))


async def last_commit(db: Transaction) -> int:
    return await db.next_id(commits) - 1


async def commits_after(db: Transaction, number: int) -> list[Commit]:
    """If some have left the log already, the first one returned says that any asset may have changed."""
    rows = await db.rows(select(commits).where(commits.c.id > number).order_by(commits.c.id).limit(200))
    return [
        Commit(
            row.id,
            row.at,
            msgspec.json.decode(row.asset_ids, type=frozenset[int]) if is_listed else None,
            frozenset(map(int, (row.system_ids or "").split())),
            (row.run_keys or "").split(),
        )
        for row in rows
        for is_listed in [row.asset_ids and (row is not rows[0] or row.id == number + 1)]
    ]

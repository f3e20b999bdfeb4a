"""Work that is left over from a change, and that any process may do."""

import asyncio

from sqlalchemy import func, select

from persistence.database import Database
from persistence.transaction import Transaction
from persistence.writes.remapping import PENDING, remap_some

# Other processes poll for SQLite's lock, and need a gap in which to find it free.
_PAUSE_SECONDS = 0.05


async def has_backlog(db: Transaction, _keys: object = ()) -> bool:
    return bool(await db.rows(PENDING.limit(1)))


async def backlog_size(db: Transaction) -> int:
    """How many pieces of work wait: the namespaces that a change of mappings has yet to be applied to."""
    (namespaces,) = await db.values(select(func.count()).select_from(PENDING.subquery()))
    return int(namespaces)


async def work_off(database: Database) -> None:
    while True:
        async with database.reading() as snapshot:
            if not await has_backlog(snapshot):
                return
        await database.write(remap_some)
        await asyncio.sleep(_PAUSE_SECONDS)

"""Work that is left over from a change, and that any process may do."""

from persistence.database import Transaction
from persistence.database.rereading import UNDER_WAY
from persistence.derive.graph import derive_waiting
from persistence.derive.indexing import UNINDEXED
from persistence.derive.remapping import PENDING, remap_some
from persistence.derive.replays import WAITING_REPLAYS
from persistence.reads.analyses import WAITING


async def has_backlog(db: Transaction) -> bool:
    return await db.exists(PENDING, WAITING_REPLAYS, WAITING)


async def derive_some(db: Transaction) -> None:
    """Replays come first, so that each batch of a change of mappings is whole before the next begins."""
    await (derive_waiting if await db.exists(WAITING_REPLAYS) else remap_some)(db)


async def has_unindexed(db: Transaction) -> bool:
    return await db.exists(UNINDEXED)


async def is_remapping(db: Transaction) -> bool:
    return await db.exists(PENDING, WAITING_REPLAYS)


async def is_catching_up(db: Transaction) -> bool:
    """Whether the graph or its search index will still change without any further event or edit."""
    return await db.exists(PENDING, WAITING_REPLAYS, WAITING, UNDER_WAY, UNINDEXED)


async def backlog_size(db: Transaction) -> int:
    """The namespaces that a change of mappings has yet to be applied to, and the replays and SQL that wait."""
    return await db.count(PENDING) + await db.count(WAITING_REPLAYS) + await db.count(WAITING)

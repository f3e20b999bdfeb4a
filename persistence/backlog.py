"""Work that is left over from a change, and that any process may do."""

from sqlalchemy import select

from persistence.reads.analyses import WAITING
from persistence.transaction import Transaction
from persistence.writes.remapping import PENDING


async def has_backlog(db: Transaction, _keys: object = ()) -> bool:
    return bool((await db.values(select(PENDING.exists() | WAITING.exists())))[0])

from collections.abc import Iterable

from domain.catalog.entities import EntityType
from persistence.database import Transaction
from persistence.tables import unindexed_entities


async def mark_unindexed(db: Transaction, kind: EntityType, ids: Iterable[int], *, is_urgent: bool = False) -> None:
    """Leaves their documents to the backlog. Urgent ones are written before the commit."""
    marked = sorted(set(ids))
    await db.insert_new(
        unindexed_entities,
        [{"type": int(kind), "entity_id": each} for each in marked if (kind, each) not in db.unindexed],
    )
    db.unindexed.update({(kind, each): is_urgent or db.unindexed.get((kind, each), False) for each in marked})

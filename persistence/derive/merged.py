"""An asset that a merge has emptied stays, unlisted, until no replay waits that could still have links to it."""

from collections.abc import Collection

from sqlalchemy import select

from persistence.database import Transaction
from persistence.tables import assets, merged_assets, names, schemas, waiting_replays

# A split may have given it names again.
_MERGED = select(
    merged_assets.c.id, select(names.c.id).where(names.c.asset_id == merged_assets.c.id).limit(1).label("name_id")
)


async def set_aside(db: Transaction, asset_ids: Collection[int]) -> None:
    await db.update(assets.c.hidden, dict.fromkeys(asset_ids, True))
    await db.update(assets.c.doubted, dict.fromkeys(asset_ids, False))
    await db.insert_new(merged_assets, [{"id": each} for each in asset_ids])


async def revived(db: Transaction, asset_ids: Collection[int]) -> set[int]:
    """Those of some new assets that a split has brought back before their flows had moved."""
    return set(asset_ids) - await db.missing(merged_assets.c.id, asset_ids)


async def remove_merged(db: Transaction) -> None:
    if not await db.exists(select(waiting_replays)):
        rows = await db.rows(_MERGED)
        await db.delete(merged_assets, [{"id": row.id} for row in rows])
        for table in (assets, schemas):
            await db.delete(table, [{"id": row.id} for row in rows if row.name_id is None])

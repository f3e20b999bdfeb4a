"""Every id that was handed out keeps a row, which says what it is part of today."""

from collections.abc import Collection

from sqlalchemy import Column, ColumnElement, select

from domain.catalog.entities import Asset, Job, System
from persistence.database import Transaction
from persistence.tables import jobs, names, systems

# By type: the column with the id that was handed out, and the column with the id that it has today.
IDS: dict[type, tuple[Column[int], Column[int]]] = {
    Asset: (names.c.id, names.c.asset_id),
    Job: (jobs.c.id, jobs.c.id),
    System: (systems.c.id, systems.c.home_id),
}


def current_id(number: int, model: type = Asset) -> ColumnElement[int]:
    handed_out, current = IDS[model]
    return select(current).where(handed_out == number).correlate(None).scalar_subquery()


async def current_asset_ids(db: Transaction, ids: Collection[int]) -> dict[int, int]:
    return await db.pairs(select(*IDS[Asset]).where(db.among(names.c.id, ids)))

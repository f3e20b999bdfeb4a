"""Every id that was handed out keeps a row, which says what it is part of today."""

from collections.abc import Collection

from sqlalchemy import Column, ColumnElement, func, null, select

from domain.catalog.entities import Asset, Job, System
from persistence.database import Transaction
from persistence.tables import job_redirects, jobs, names, systems

# By type: the columns with the ids that were handed out, each with the id that it has today. The first counts.
IDS: dict[type, list[tuple[Column[int], Column[int]]]] = {
    Asset: [(names.c.id, names.c.asset_id)],
    Job: [(jobs.c.id, jobs.c.home_id), (jobs.c.id, jobs.c.id), (job_redirects.c.id, job_redirects.c.job_id)],
    System: [(systems.c.id, systems.c.home_id)],
}


def current_id(number: int, model: type = Asset) -> ColumnElement[int]:
    places = (select(current).where(handed_out == number, current > 0) for handed_out, current in IDS[model])
    return func.coalesce(*(each.correlate(None).scalar_subquery() for each in places), null())


async def current_ids(db: Transaction, ids: Collection[int], model: type[Asset | System] = Asset) -> dict[int, int]:
    ((handed_out, current),) = IDS[model]
    return await db.pairs(select(handed_out, current).where(db.among(handed_out, ids)))

"""Virtual entities as people saved them, and how far reality has caught up with them."""

from collections import defaultdict
from collections.abc import Collection
from typing import TypeVar

import msgspec
from sqlalchemy import ColumnElement, Table, select

from domain.editing.plans import PlanCheck, check_plan
from domain.editing.virtual import Virtual, VirtualAsset, VirtualJob, VirtualSystem
from domain.lineage.view import Origin, View
from persistence.database import Transaction
from persistence.reads.columns import relations_by_job
from persistence.reads.jobs import jobs_by_id
from persistence.reads.links import between, ends_by_job
from persistence.reads.views import shown
from persistence.tables import flows, virtual_assets, virtual_jobs, virtual_systems

V = TypeVar("V", bound=Virtual)

TABLES: dict[type[Virtual], Table] = {
    VirtualAsset: virtual_assets,
    VirtualJob: virtual_jobs,
    VirtualSystem: virtual_systems,
}


async def load_virtual(db: Transaction, shape: type[V], *conditions: ColumnElement[bool]) -> list[V]:
    """Loads virtual entities, deleted ones included."""
    table = TABLES[shape]
    rows = [row.as_dict() for row in await db.rows(select(table).where(*conditions).order_by(table.c.id))]
    for row in rows:
        row |= {name: msgspec.json.decode(row[name]) for name in row.keys() & {"relations", "editors"}}
    return [msgspec.convert(row, shape) for row in rows]


async def plan_checks(db: Transaction, job_ids: Collection[int]) -> dict[int, PlanCheck]:
    planned = await ends_by_job(db, job_ids)
    if not planned:
        return {}
    query = between(db, select(*flows.c["source_id", "target_id", "job_id"]), set(planned.values()))
    on_link = defaultdict(list)
    for row in await db.rows(query.where(shown(View(origin=Origin.REAL))).order_by(flows.c.job_id)):
        on_link[row.source_id, row.target_id].append(row.job_id)
    real_jobs = await jobs_by_id(db, {job_id for each in on_link.values() for job_id in each})
    relations = await relations_by_job(db, {*planned, *real_jobs})
    return {
        plan: check_plan(
            relations[plan],
            [real_jobs[job_id] for job_id in on_link[ends]],
            [each for job_id in on_link[ends] for each in relations[job_id] if each.ends == ends],
        )
        for plan, ends in planned.items()
    }

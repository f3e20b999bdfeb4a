"""A view's lineage is declared by a job named after it. When a table takes the view's place, that job is retired."""

from collections.abc import Collection

from sqlalchemy import select

from domain.history.names import NameRecord
from domain.history.steps import RETIREMENT, Step
from domain.keys import key_of
from persistence.database import Transaction
from persistence.reads.records import step_of
from persistence.record.steps import replace_steps
from persistence.tables import job_records, steps


async def save_ends_of_views(db: Transaction, names: Collection[NameRecord]) -> set[tuple[int, Step]]:
    """Returns each step that came or went, with its job's id."""
    if not names:
        return set()
    job_ids = await db.by_key(job_records.c.key, {name.normal.key for name in names}, job_records.c.id)
    ends = {
        (job_ids[name.normal.key], key_of("end of view", name.key)): name.view_replaced_at
        for name in names
        if name.normal.key in job_ids
    }
    own = db.among(steps.c.job_id, job_ids.values()) & db.among(steps.c.key, [key for _, key in ends])
    old = {(row.job_id, row.key): step_of(row) for row in await db.rows(select(steps).where(own))}
    return await replace_steps(db, old, {step_id: Step(at, "", RETIREMENT) for step_id, at in ends.items() if at})

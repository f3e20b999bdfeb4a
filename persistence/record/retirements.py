"""Retires the jobs that an inventory no longer lists."""

import msgspec

from domain.history.jobs import JobRecord
from domain.history.lifecycle import EntryChanges, LifecycleEntry
from domain.history.listings import LISTED_JOB
from domain.history.steps import RETIREMENT, Step
from domain.keys import key_of
from persistence.database import Transaction
from persistence.record.steps import Steps, replace_steps
from persistence.tables import job_records


async def save_retirements(db: Transaction, gone: EntryChanges) -> set[tuple[int, Step]]:
    """Returns each step that came or went, with its job's id."""
    if not gone.names:
        return set()
    rows = await db.where(job_records.c.key, {name.removeprefix(LISTED_JOB) for name in gone.names}, *job_records.c)
    found = {LISTED_JOB + row.key: (row.id, msgspec.json.decode(row.record, type=JobRecord)) for row in rows}
    groups = await db.by_key(job_records.c.key, {job.group_key for _, job in found.values()}, job_records.c.id)

    def steps(entries: set[LifecycleEntry]) -> Steps:
        return {
            (groups.get(job.group_key, job_id), key_of("retired", entry.reported_by, job.key)): Step(
                entry.at, entry.reported_by, RETIREMENT, member=job.key if job.group_key else ""
            )
            for entry in entries
            if entry.name in found
            for job_id, job in [found[entry.name]]
        }

    return await replace_steps(db, steps(gone.removed), steps(gone.added))

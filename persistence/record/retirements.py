"""Retires the jobs that an inventory no longer lists."""

from domain.history.lifecycle import EntryChanges, LifecycleEntry
from domain.history.listings import LISTED_JOB
from domain.history.steps import RETIREMENT, Step
from domain.keys import key_of
from persistence.database import Transaction
from persistence.reads.jobs import job_homes
from persistence.record.steps import Steps, replace_steps


async def save_retirements(db: Transaction, gone: EntryChanges) -> set[tuple[int, Step]]:
    """Returns each step that came or went, with its job's id."""
    if not gone.names:
        return set()
    homes = await job_homes(db, {name.removeprefix(LISTED_JOB) for name in gone.names})

    def steps(entries: set[LifecycleEntry]) -> Steps:
        return {
            (job_id, key_of("retired", entry.reported_by, key)): Step(
                entry.at, entry.reported_by, RETIREMENT, member=member
            )
            for entry in entries
            if (key := entry.name.removeprefix(LISTED_JOB)) in homes
            for job_id, member in [homes[key]]
        }

    return await replace_steps(db, steps(gone.removed), steps(gone.added))

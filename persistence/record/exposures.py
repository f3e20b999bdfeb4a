"""Gives the jobs of dbt's exposures their steps, from what the records of tables say."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from domain.events.event import Event
from domain.history.names import NameRecord
from domain.history.steps import Step, StepContent, StepEffect
from domain.keys import Blobs, Key, key_of
from persistence.database import Transaction
from persistence.database.blobs import save_blobs
from persistence.reads.jobs import job_homes
from persistence.record.merging import Merged
from persistence.record.steps import Steps, replace_steps
from persistence.record.usages import Usage
from persistence.tables import names


async def save_exposures(db: Transaction, changed: Collection[Merged[NameRecord]]) -> set[tuple[int, Step]]:
    """Returns each step that came or went, with its job's id."""
    if not changed:
        return set()
    exposed = [each for table in changed for each in table.record.exposed]
    homes, reports = await job_homes(db, {each.job for each in exposed}), Blobs()
    # A pruned event may still mention an exposure that was forgotten.
    forgotten = await db.missing(names.c.key, {each.exposure for each in exposed})

    def steps(tables: Iterable[NameRecord | None]) -> Steps:
        found = {}
        for table in filter(None, tables):
            for each in (each for each in table.exposed if each.job in homes and each.exposure not in forgotten):
                job_id, member = homes[each.job]
                for position, (at, report) in enumerate(each.reports(table.key)):
                    key, content = key_of("exposed", each.job, table.key, position), ((reports.add(report),),)
                    found[job_id, key] = Step(at, key, StepContent(StepEffect.ADDS, content), member=member)
        return found

    old, new = steps(each.before for each in changed), steps(each.record for each in changed)
    await save_blobs(db, reports)
    return await replace_steps(db, old, new)


def exposure_usages(events: Sequence[Event], job_ids: Mapping[Key, int], ids: Mapping[Key, int]) -> Iterator[Usage]:
    for table in (name for event in events for name in event.payload.names if name.exposures):
        for job, mention in table.exposures.items():
            if job in job_ids and mention.exposure in ids:
                yield Usage(ids[table.key], False, job_ids[job], mention.last_at)
                yield Usage(ids[mention.exposure], True, job_ids[job], mention.last_at)

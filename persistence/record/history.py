"""Merges what new events say into the stored names, jobs, runs and steps."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from domain.catalog.entities import EntityType
from domain.events.event import Event
from domain.history.analyses import AnalysisUse, analysis_input_of
from domain.history.lifecycle import EntryChanges
from domain.history.steps import Step
from domain.identity.components import Name
from domain.instants import Instant
from domain.keys import Key
from domain.limits import Limits
from persistence.database import Transaction
from persistence.record.analyses import save_analysis_uses
from persistence.record.exposures import exposure_usages, save_exposures
from persistence.record.health import save_assertions, save_touches
from persistence.record.jobs import connect_jobs, save_jobs
from persistence.record.lifecycle import save_inventories, save_lifecycle
from persistence.record.names import merge_names, name_ids, save_names
from persistence.record.retirements import save_retirements
from persistence.record.runs import save_runs
from persistence.record.steps import save_steps
from persistence.record.unindexed import mark_unindexed
from persistence.record.usages import Usage, save_usages
from persistence.record.views import save_ends_of_views


class HistoryChanges(NamedTuple):
    # The ids of all the names that the events, their SQL or the changed lifecycle entries mention.
    name_ids: dict[Key, int]
    # The names that are new, or say something new.
    names: dict[Key, Name]
    lifecycle: EntryChanges
    # Each step that came or went, with its job's id.
    steps: set[tuple[int, Step]]
    # For each run or declaration whose SQL is not analysed yet, the key of that analysis.
    pending: dict[Key, Key]
    # For each job with SQL, the time from which that is read against the same schemas.
    steady_from: dict[int, Instant]


async def merge_history(db: Transaction, events: Sequence[Event], limits: Limits) -> HistoryChanges:
    """What is gathered runs side by side, so that Python works on one part while the database works for another."""
    jobs = await save_jobs(db, [job for event in events for job in event.jobs])
    mentions = [name for event in events for name in event.payload.names]
    runs, merged = await asyncio.gather(save_runs(db, events, jobs.homes, limits), merge_names(db, mentions))
    for event in events:
        if event.step:
            key = event.jobs[0].key
            member = "" if jobs.homes[key] == jobs.ids[key] else key
            runs.new_steps[jobs.homes[key], event.key] = event.step._replace(member=member)
    sql, steps, _ = await asyncio.gather(
        save_analysis_uses(db, runs.analysis_uses | dict(_declared_sql(events, jobs.homes))),
        save_steps(db, runs),
        connect_jobs(db, runs.job_ids, runs.new_or_moved, jobs.records),
    )
    names = await save_names(db, merged, sql.from_sql)
    gone = await save_inventories(db, events, jobs.ids)
    steps |= await save_ends_of_views(db, names.views) | await save_exposures(db, names.exposed)
    steps |= await save_retirements(db, gone.of_jobs(are_jobs=True))

    stated = EntryChanges({entry for event in events for entry in event.lifecycle})
    lifecycle = stated | runs.lifecycle | gone.of_jobs(are_jobs=False)
    touched = {name for name, _, _ in runs.old_touches ^ runs.new_touches}
    ids = await name_ids(db, lifecycle.names | touched | {name for _, name, _, _ in runs.usages}, names.ids)
    await save_lifecycle(db, lifecycle, ids)
    await save_touches(db, runs.old_touches, runs.new_touches, ids)
    await save_assertions(db, events, ids)
    of_runs = (Usage(ids[name], writes, job_id, at) for job_id, name, writes, at in runs.usages)
    reported = chain(_usages(events, jobs.homes, ids), exposure_usages(events, jobs.homes, ids))
    await save_usages(db, chain(of_runs, reported, sql.usages))
    db.changed_runs |= runs.begun_or_ended
    # A job that is known only by its runs is no longer listed when they move.
    await mark_unindexed(db, EntityType.JOB, runs.left_jobs)
    return HistoryChanges(ids, names.changed, lifecycle, steps, sql.pending, sql.steady_from)


def _usages(events: Sequence[Event], job_ids: Mapping[Key, int], ids: Mapping[Key, int]) -> Iterator[Usage]:
    in_order = (event for event in sorted(events, key=attrgetter("at")) if event.jobs)
    latest = {(event.payload.key, event.jobs[0].key, event.has_written): event for event in in_order}
    for event in latest.values():
        job_id = job_ids[event.jobs[0].key]
        yield from (
            Usage(ids[name], writes, job_id, at)
            for name, writes, at in event.report.usages(event.at, has_written=event.has_written)
        )


def _declared_sql(events: Sequence[Event], job_ids: Mapping[Key, int]) -> Iterator[tuple[Key, AnalysisUse]]:
    for event in events:
        if event.step and (needed := analysis_input_of([event.report])):
            yield event.key, AnalysisUse(None, needed, job_ids[event.jobs[0].key], event.key, *[event.at] * 3)

"""The one write path for events."""

from collections.abc import Iterator, Mapping, Sequence

import zstandard
from sqlalchemy import select

from domain.events.decode import Event
from domain.instants import BEGINNING, Instant
from domain.keys import Key
from domain.limits import Limits
from persistence import tables
from persistence.blobs import save_blobs
from persistence.transaction import Transaction
from persistence.writes.assets import derive_assets
from persistence.writes.flows import derive_flows
from persistence.writes.inventories import save_inventories
from persistence.writes.jobs import connect_jobs, save_jobs
from persistence.writes.marks import MarkChanges, save_marks
from persistence.writes.names import name_ids, save_names
from persistence.writes.runs import RunChanges, save_runs
from persistence.writes.staleness import Stale
from persistence.writes.steps import save_steps


async def store_events(db: Transaction, received: Sequence[Event], limits: Limits) -> None:
    """Add events to history and bring the graph up to date. An event that is known changes nothing."""
    events = await _save_new(db, received)
    if not events:
        return
    stale = Stale()
    await save_blobs(db, {key: blob for event in events for key, blob in event.blobs.items()})
    names = await save_names(db, [name for event in events for name in event.names])
    job_ids = await save_jobs(db, [job for event in events for job in event.jobs])
    marks = MarkChanges({mark for event in events for mark in event.marks})
    runs = await save_runs(db, events, job_ids, marks, limits)
    await save_inventories(db, events, job_ids, marks)
    await connect_jobs(db, {*job_ids.values(), *(job_id for job_id, _ in runs.steps)}, runs.moved)
    await save_steps(db, runs.steps, events, job_ids, stale)

    ids = await name_ids(db, marks.names | {name for _, name in runs.borrowed}, names)
    await save_marks(db, marks, ids)
    await _save_usage(db, events, runs, job_ids, ids)

    await derive_assets(db, names, marks.names, stale)
    await derive_flows(db, stale)


async def _save_new(db: Transaction, received: Sequence[Event]) -> list[Event]:
    events = {event.key: event for event in received}
    for key in await db.values(select(tables.events.c.key).where(db.among(tables.events.c.key, events))):
        del events[key]
    compress = zstandard.ZstdCompressor().compress
    rows = [{"key": event.key, "at": event.at, "body": compress(event.body)} for event in events.values()]
    await db.insert(tables.events, rows)
    return list(events.values())


async def _save_usage(
    db: Transaction, events: list[Event], runs: RunChanges, job_ids: Mapping[Key, int], ids: Mapping[Key, int]
) -> None:
    # A run whose events name two jobs lends its names to one of them, which a merge must then find.
    latest = {(ids[name], False, job_id): BEGINNING for job_id, name in runs.borrowed}
    for job, name, writes, at in _uses(events):
        use = (ids[name], writes, job_ids[job])
        latest[use] = max(at, latest.get(use, at))
    rows = [
        {"name_id": name_id, "writes": writes, "job_id": job_id, "last_at": at}
        for (name_id, writes, job_id), at in latest.items()
    ]
    await db.upsert(tables.usages, rows, if_greater="last_at")


def _uses(events: list[Event]) -> Iterator[tuple[Key, Key, bool, Instant]]:
    for event in events:
        if event.jobs:
            job, written = event.jobs[0].key, event.report.written()
            yield from ((job, name, False, event.at) for name in event.report.read())
            # An output that this event does not write may still be written by the run as a whole.
            yield from ((job, name, True, event.at if name in written else BEGINNING) for name in event.report.outputs)

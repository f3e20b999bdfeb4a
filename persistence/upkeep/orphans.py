"""Drops the events of the runs and declarations that were pruned, or the next rereading would bring those back."""

from collections.abc import Sequence

from sqlalchemy import exists, select

from domain.events.decode import Event
from domain.events.remnants import Remnant, decode_remnant
from domain.history.facts import Facts
from domain.history.jobs import JobRecord
from domain.history.lifecycle import EntryKind, LifecycleEntry
from domain.history.names import NameRecord
from domain.instants import BEGINNING, Instant
from domain.keys import Key
from domain.limits import Limits
from persistence.database.transaction import Position, Transaction
from persistence.intake.events import add_events
from persistence.record.merging import load_records
from persistence.tables import events, job_records, marks, names, runs, steps
from persistence.upkeep.stored_events import event_rows, load_contents, load_events


async def drop_orphans(db: Transaction, after: Position, before: Instant, limits: Limits) -> tuple[Position, int]:
    has_lost_run = events.c.run_key.is_not(None) & ~exists().where(runs.c.key == events.c.run_key)
    rows, position = await event_rows(db, after, has_lost_run | (events.c.run_key.is_(None) & (events.c.at < before)))
    found = [(row, stored.decode(limits)) for row, stored in zip(rows, await load_events(db, rows), strict=True)]
    declared = await _standing_declarations(db, [event for _, event in found if event.step])
    orphans = [(row, event) for row, event in found if event.runs or (event.step and event.key not in declared)]
    await db.delete(events, [row._asdict() for row, _ in orphans])

    remnants = await _still_in_force(db, [event for _, event in orphans])
    await load_contents(db, [remnant for remnant, _ in remnants])
    await add_events(db, [decode_remnant(remnant, event.sender) for remnant, event in remnants], limits)
    return position, len(orphans)


async def _standing_declarations(db: Transaction, declarations: Sequence[Event]) -> set[Key]:
    query = select(steps.c.key).where(steps.c.job_id == job_records.c.id)
    query = query.where(db.among(job_records.c.key, {event.jobs[0].key for event in declarations}))
    return set(await db.values(query.where(db.among(steps.c.key, {event.key for event in declarations}))))


async def _still_in_force(db: Transaction, orphans: Sequence[Event]) -> list[tuple[Remnant, Event]]:
    """A run that repeats its neighbours' lineage may be the only one to give a facet, or to have archived a table."""
    name_keys = {name.key for event in orphans for name in event.payload.names}
    held_names = await load_records(db, names, NameRecord, name_keys)
    held_jobs = await load_records(db, job_records, JobRecord, {job.key for event in orphans for job in event.jobs})
    query = select(marks, names.c.key).where(names.c.id == marks.c.name_id, db.among(names.c.key, name_keys))
    query = query.where(marks.c.effect != EntryKind.WRITTEN, db.among(marks.c.at, {event.at for event in orphans}))
    endings = {
        LifecycleEntry(row.at, row.origin, row.turn, EntryKind(row.effect), row.key) for row in await db.rows(query)
    }

    remnants = []
    for event in orphans:
        keys = {name.key for name in event.payload.names}
        own_marks = {mark for mark in endings if mark.at == event.at and mark.name in keys} if event.runs else set()
        gives_name = any(_gives_name(name, held_names[name.key]) for name in event.payload.names)
        gives_job = any(job.stops or _shares(job.facets, held_jobs[job.key].facets) for job in event.jobs)
        if gives_name or gives_job or own_marks or event.marks or event.payload.listed:
            kept = Remnant(event.at, event.payload.names, event.jobs, marks=own_marks | event.marks)
            kept.listed = event.payload.listed
            remnants.append((kept, event))
    return remnants


def _gives_name(given: NameRecord, held: NameRecord) -> bool:
    return (
        given.first_seen == held.first_seen
        or _shares(given.facets, held.facets)
        or _shares(given.schemas, held.schemas)
        or not given.symlinks.items().isdisjoint(held.symlinks.items())
        or (given.symlinks_deleted_at != BEGINNING and given.symlinks_deleted_at == held.symlinks_deleted_at)
    )


def _shares(given: Facts, held: Facts) -> bool:
    return any(held.get(name) == fact for name, fact in given.items())

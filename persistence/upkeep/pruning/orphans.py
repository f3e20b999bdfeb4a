"""Drops the events of the runs and declarations that were pruned, or the next rereading would bring those back."""

from collections.abc import Sequence

from sqlalchemy import exists, func, select

from domain.events.decoder import Decoder
from domain.events.event import Event
from domain.events.remnants import Remnant, decode_remnant
from domain.history.jobs import JobRecord
from domain.history.lifecycle import EntryChanges, EntryKind
from domain.history.names import NameRecord
from domain.history.slices import contributes_to_job, contributes_to_name
from domain.instants import BEGINNING, Instant
from domain.keys import Key
from persistence.database import Transaction
from persistence.engine import Position
from persistence.intake.events import add_events
from persistence.reads.records import lifecycle_entry_of, load_records
from persistence.record.lifecycle import save_lifecycle
from persistence.tables import events, job_records, lifecycle_entries, names, runs, steps
from persistence.upkeep.pruning.contents import loosen
from persistence.upkeep.stored_events import event_rows, load_contents, load_events

_LATEST_WRITES = select(
    *names.c["key", "id"],
    select(func.max(lifecycle_entries.c.at))
    .where(lifecycle_entries.c.name_id == names.c.id, lifecycle_entries.c.effect == EntryKind.WRITTEN.value)
    .label("at"),
)


async def drop_orphans(db: Transaction, after: Position, before: Instant, decoder: Decoder) -> tuple[Position, int]:
    has_lost_run = events.c.run_key.is_not(None) & ~exists().where(runs.c.key == events.c.run_key)
    rows, position = await event_rows(db, after, has_lost_run | (events.c.run_key.is_(None) & (events.c.at < before)))
    stored = await load_events(db, rows)
    found = [each.decode(decoder) for each in stored]
    declared = await _kept_declarations(db, [event for event in found if event.step])
    orphans = [
        n
        for n, (event, (_, content)) in enumerate(zip(found, stored, strict=True))
        if event.runs
        or (event.step and event.key not in declared)
        or (isinstance(content, Remnant) and content.is_of_repeat)
    ]
    await db.delete(events, [rows[n].as_dict() for n in orphans])
    await loosen(db, [(stored[n], found[n]) for n in orphans], {rows[n].subject_key for n in orphans})

    await _drop_overtaken_writes(db, [found[n] for n in orphans])
    remnants = await _still_in_force(db, [found[n] for n in orphans])
    await load_contents(db, [remnant for remnant, _ in remnants])
    await add_events(
        db, [decode_remnant(remnant, decoder, event.sender) for remnant, event in remnants], decoder.limits
    )
    return position, len(orphans)


async def _kept_declarations(db: Transaction, declarations: Sequence[Event]) -> set[Key]:
    query = select(steps.c.key).where(steps.c.job_id == job_records.c.id)
    query = query.where(db.among(job_records.c.key, {event.jobs[0].key for event in declarations}))
    return set(await db.values(query.where(db.among(steps.c.key, {event.key for event in declarations}))))


async def _drop_overtaken_writes(db: Transaction, orphans: Sequence[Event]) -> None:
    """From the events and from the table. Without its event, a declaration's write would pass for a run's."""
    written = {entry for event in orphans for entry in event.lifecycle if entry.kind is EntryKind.WRITTEN}
    latest = {row.key: row for row in await db.matching(_LATEST_WRITES, names.c.key, {each.name for each in written})}
    overtaken = {entry for entry in written if entry.at < (latest[entry.name].at or BEGINNING)}
    for event in orphans:
        event.lifecycle -= overtaken
    await save_lifecycle(db, EntryChanges(removed=overtaken), {key: row.id for key, row in latest.items()})


async def _still_in_force(db: Transaction, orphans: Sequence[Event]) -> list[tuple[Remnant, Event]]:
    """Remnants for the events that still count: a pruned run may be the only one to give a facet, or drop a table."""
    name_keys = {name.key for event in orphans for name in event.payload.names}
    held_names = await load_records(db, names, NameRecord, name_keys)
    held_jobs = await load_records(db, job_records, JobRecord, {job.key for event in orphans for job in event.jobs})
    query = select(lifecycle_entries, names.c.key).where(
        names.c.id == lifecycle_entries.c.name_id, db.among(names.c.key, name_keys)
    )
    query = query.where(
        lifecycle_entries.c.effect != EntryKind.WRITTEN,
        db.among(lifecycle_entries.c.at, {event.at for event in orphans}),
    )
    endings = {lifecycle_entry_of(row, row.key) for row in await db.rows(query)}

    remnants = []
    for event in orphans:
        keys = {name.key for name in event.payload.names}
        own_entries = (
            {entry for entry in endings if entry.at == event.at and entry.name in keys} if event.runs else set()
        )
        gives_name = any(contributes_to_name(name, held_names[name.key]) for name in event.payload.names)
        gives_job = any(contributes_to_job(job, held_jobs[job.key]) for job in event.jobs)
        if gives_name or gives_job or own_entries or event.lifecycle or event.payload.inventory:
            kept = Remnant(event.at, event.payload.names, event.jobs, lifecycle=own_entries | event.lifecycle)
            kept.inventory, kept.is_of_repeat = event.payload.inventory, True
            remnants.append((kept, event))
    return remnants

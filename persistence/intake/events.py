"""The one write path for events."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from operator import attrgetter

from sqlalchemy import select

from domain.events.decode import Event
from domain.history.analyses import analysis_input_of
from domain.instants import BEGINNING
from domain.keys import Key
from domain.limits import Limits
from persistence import tables
from persistence.database.blobs import compress, save_blobs
from persistence.database.rereading import open_draft
from persistence.database.transaction import AnySelect, Transaction
from persistence.derive import shortcuts
from persistence.derive.assets import derive_assets
from persistence.derive.graph import derive_graph
from persistence.derive.staleness import Stale
from persistence.engine.dialects.base import Dialect, Parameter
from persistence.record.analyses import AnalysisUse, save_analysis_uses
from persistence.record.inventories import save_inventories
from persistence.record.jobs import connect_jobs, save_jobs
from persistence.record.lifecycle import MarkChanges, save_marks
from persistence.record.names import name_ids, save_names
from persistence.record.runs import RunChanges, check_run_owners, save_runs
from persistence.record.steps import save_steps
from persistence.record.usages import Usage, save_usages


@dataclass
class Unanalysed:
    """The SQL that a commit leaves to analyse. Until then, the producers' reports stand."""

    by_origin: dict[Key, Key] = field(default_factory=dict)
    # Those that a new schema outdated.
    reopened: set[Key] = field(default_factory=set)

    def of(self, events: Iterable[Event]) -> set[Key]:
        own = (self.by_origin.get(event.origin) for event in events) if self.by_origin else ()
        return self.reopened.union(filter(None, own))


async def store_events(db: Transaction, received: Sequence[Event], limits: Limits) -> Unanalysed:
    """Add events to history and bring the graph up to date. An event that is known changes nothing."""
    await check_run_owners(db, received)
    draft, unanalysed = await asyncio.gather(open_draft(db), add_events(db, received, limits))
    if draft:
        # A rereading may be past their time already.
        await add_events(draft, received, limits.for_stored_events())
    return unanalysed


async def add_events(db: Transaction, received: Sequence[Event], limits: Limits) -> Unanalysed:
    """To the live tables or to a draft, whichever the transaction is on."""
    events = await _save_new(db, received)
    if not events:
        return Unanalysed()
    stale, marks = Stale(), MarkChanges({mark for event in events for mark in event.marks})
    # Side by side, one part is computed while the database runs another's statement.
    (job_ids, runs), names, _ = await asyncio.gather(
        _save_runs(db, events, marks, stale, limits),
        save_names(db, [name for event in events for name in event.payload.names]),
        _save_contents(db, events),
    )
    ids = await name_ids(db, marks.names | {name for _, name in runs.borrowed}, names.ids)
    # A run whose events name two jobs lends its names to one of them, which a merge must then find.
    lent = [Usage(ids[name], False, job_id, BEGINNING) for job_id, name in runs.borrowed]
    settled, *_ = await asyncio.gather(
        shortcuts.settled_names(db, names, marks),
        connect_jobs(db, runs.job_ids.union(job_ids.values()), runs.moved | runs.new),
        save_marks(db, marks, ids),
        save_usages(db, chain(lent, _uses(events, job_ids, ids))),
    )
    waiting, reshaped = await save_analysis_uses(db, runs.askings | dict(_declared_askings(events, job_ids)))

    await derive_assets(db, names.changed | reshaped, (names.ids.keys() | marks.names) - settled, stale)
    await derive_graph(db, stale)
    return Unanalysed(waiting, stale.analyses)


async def _save_runs(
    db: Transaction, events: list[Event], marks: MarkChanges, stale: Stale, limits: Limits
) -> tuple[dict[Key, int], RunChanges]:
    job_ids = await save_jobs(db, [job for event in events for job in event.jobs])
    runs = await save_runs(db, events, job_ids, marks, limits)
    await save_inventories(db, events, job_ids, marks)
    await save_steps(db, runs, events, job_ids, stale)
    return job_ids, runs


async def _save_new(db: Transaction, received: Sequence[Event]) -> list[Event]:
    events = {event.stored_key: event for event in received}
    for (key,) in await db.look_up(_events_at, times={event.at for event in received}, keys=events):
        del events[key]
    rows = [
        {
            "at": event.at,
            "key": key,
            "subject_key": event.payload.key,
            "body": compress(event.body),
            "sender": event.sender and event.sender.name,
            "run_key": event.runs[0].key if event.runs else None,
            "form": int(event.form),
        }
        for key, event in events.items()
    ]
    await db.insert(tables.events, rows)
    return list(events.values())


def _events_at(sql: Dialect) -> AnySelect:
    at, key = tables.events.c["at", "key"]
    return select(key).where(sql.among(at, Parameter("times")), sql.also_among(key, Parameter("keys")))


async def _save_contents(db: Transaction, events: list[Event]) -> None:
    # The first event with a subject is the one that has its contents at hand.
    bearers = {event.payload.key: event for event in reversed(events)}
    new = {key: bearers[key].subject_contents() for key in await db.missing(tables.payloads, bearers)}
    await db.insert(tables.payloads, [{"key": key, "body": compress(each.body)} for key, each in new.items()])
    bundles = [*(each.blobs for each in new.values()), *(event.blobs for event in events)]
    await save_blobs(db, {key: blob for bundle in bundles for key, blob in bundle.items()})


def _uses(events: list[Event], job_ids: Mapping[Key, int], ids: Mapping[Key, int]) -> Iterator[Usage]:
    for event in {event.payload.key: event for event in sorted(events, key=attrgetter("at"))}.values():
        if event.jobs:
            job_id, written = job_ids[event.jobs[0].key], event.report.written()
            yield from (Usage(ids[name], False, job_id, event.at) for name in event.report.read())
            for name in event.report.outputs:
                # An output that this event does not write may still be written by the run as a whole.
                yield Usage(ids[name], True, job_id, event.at if name in written else BEGINNING)


def _declared_askings(events: list[Event], job_ids: Mapping[Key, int]) -> Iterator[tuple[Key, AnalysisUse]]:
    for event in events:
        if event.step and (question := analysis_input_of([event.report])):
            yield event.key, AnalysisUse(None, question, job_ids[event.jobs[0].key], event.key, event.at, event.at)

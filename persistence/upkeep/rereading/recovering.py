"""In format 1, `prune` deleted events and left only the records that they had made.

Once the draft has all the events, whatever more a live record knows came from pruned ones, and becomes their remnants.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace
from sqlalchemy import Table, func, select

from domain.events.decoder import Decoder
from domain.events.remnants import (
    Remnant,
    cleaned_job,
    cleaned_name,
    decode_remnant,
    resolve_loose_names,
    with_location_kept,
)
from domain.history.jobs import JobRecord
from domain.history.lifecycle import EntryKind, LifecycleEntry
from domain.history.names import Certainty, NameRecord
from domain.history.reports import LifecycleChange, Report, names_in
from domain.history.runs import RunRecord
from domain.history.slices import ancestor_slice, job_slice, job_times, name_slice, name_times, run_slice, run_times
from domain.keys import Key
from domain.lineage.view import Origin
from persistence.database import Transaction
from persistence.database.blobs import load_blobs
from persistence.database.rereading import Rereading
from persistence.engine import AnySelect, Dialect, Parameter, Position, Row
from persistence.engine.runner import position_of
from persistence.intake.events import add_events
from persistence.reads.records import lifecycle_entry_of, load_records, step_of
from persistence.record.symlinks import add_earlier_symlinks
from persistence.tables import events, inventories, job_records, jobs, lifecycle_entries, names, runs, steps
from persistence.upkeep.rereading.identities import inputs_meant, note_loose_names
from persistence.upkeep.rereading.producers import amend_reports, identified_jobs
from persistence.upkeep.stored_events import load_contents, load_reports

# One piece of work stores about this many remnants and names together, so that it stays short.
_MOST_STORED = 200
_KEY_LENGTH = 32
# A declaration's step has its event's key for both. A run's has its id as the tiebreak.
_IS_DECLARATION = (steps.c.key == steps.c.tiebreak) & (func.length(steps.c.key) == _KEY_LENGTH)


class _Page:
    """Some rows of a live table, and the remnants that they need."""

    def __init__(self, db: Transaction, table: Table, rows: Sequence[Row], position: Position) -> None:
        self._db, self._table, self.rows, self._position = db, table, rows, position
        # Each remnant, with the names that its event had.
        self._remnants: list[tuple[Remnant, Collection[Key]]] = []
        self._size = 0

    @classmethod
    async def of(cls, db: Transaction, table: Table, state: Rereading, query: AnySelect, size: int = 400) -> "_Page":
        return cls(db, table, *await db.page(query, list(table.primary_key), state.after, size))

    def __iter__(self) -> Iterator[Row]:
        """Stops early once there is enough to store. One inventory may list a whole warehouse."""
        for row in self.rows:
            yield row
            if self._size >= _MOST_STORED:
                self._position = position_of(row, list(self._table.primary_key))
                return

    def add(self, remnant: Remnant, name_keys: Collection[Key] = ()) -> None:
        self._remnants.append((remnant, name_keys))
        self._size += 1 + len(name_keys)

    async def store(self, decoder: Decoder) -> Position:
        """Gives each remnant the names, ancestors and jobs that it refers to, as they were at its time."""
        remnants = [remnant for remnant, _ in self._remnants]
        await load_reports(self._db, remnants)
        await self._add_names()
        await _add_ancestors(self._db, remnants)
        await _add_jobs(self._db, remnants)
        await amend_reports(self._db, remnants)
        meant = resolve_loose_names(remnants)
        await load_contents(self._db, remnants)
        await add_events(self._db.draft(), [decode_remnant(each, decoder) for each in remnants], decoder.limits)
        await note_loose_names(self._db, meant)
        return self._position

    async def _add_names(self) -> None:
        known = await load_records(self._db, names, NameRecord, {key for _, keys in self._remnants for key in keys})
        await add_earlier_symlinks(self._db, known.values())
        linked = {key for name in known.values() for key in name.symlinks}
        known |= await load_records(self._db, names, NameRecord, linked - known.keys())
        known = {key: with_location_kept(name) for key, name in known.items()}
        for remnant, keys in self._remnants:
            own = [name_slice(known[key], remnant.at) for key in keys]
            others = {key for name in own for key in name.symlinks}.difference(keys)
            remnant.names = own + [replace(name_slice(known[key], remnant.at), symlinks={}) for key in sorted(others)]
            for name in remnant.names:
                name.certainty = min(known[name.key].certainty, _certainty(remnant, name.key))


def _certainty(remnant: Remnant, name: Key) -> Certainty:
    """The record keeps no time for a certainty, so a remnant gets the highest that such an event could have given."""
    report = remnant.report or Report()
    is_changed = name in report.outputs and report.outputs[name].change not in (
        LifecycleChange.UNSTATED,
        LifecycleChange.WRITE,
    )
    is_described = not remnant.jobs and not remnant.runs and remnant.names[0].key == name
    if is_described or is_changed or name in report.trimmed:
        return Certainty.CERTAIN
    return Certainty.UNCONFIRMED if report.sql else Certainty.REPORTED


async def recover_runs(db: Transaction, state: Rereading, decoder: Decoder) -> Position:
    page = await _Page.of(db, runs, state, select(runs.c.key, runs.c.record))
    drafted = await load_records(db.draft(), runs, RunRecord, [row.key for row in page.rows])
    lacking = {}
    for row in page.rows:
        run = msgspec.json.decode(row.record, type=RunRecord)
        if times := run_times(run) - (run_times(drafted[row.key]) if row.key in drafted else set()):
            lacking[row.key] = run, times
    # The record of a long run has folded away the times of most of its events.
    wanted = [(key, at) for key, (_, times) in lacking.items() for at in times]
    for row in await db.draft().look_up(_with_events, wanted=wanted) if wanted else ():
        lacking[row.run_key][1].discard(row.at)
    keys = {key for run, _ in lacking.values() for key in (*run.reports, *run.report_keys)}
    reports = await load_blobs(db, keys, Report)
    for row in (row for row in page if row.key in lacking):
        run, times = lacking[row.key]
        named = names_in(reports[key] for key in (*run.reports, *run.report_keys))
        named |= {rows.name for rows in (*run.rows_read.values(), *run.rows_written.values())}
        named |= {out.table for key in run.report_keys for out in reports[key].outputs.values() if out.table}
        for at in sorted(times):
            part = run_slice(run, at)
            # One for each event of that time, as a remnant has one report.
            parts = [replace(part, reports={key: at}, snapshot=None) for key in part.reports]
            for each in parts + ([replace(part, reports={})] if part.snapshot or not parts else []):
                page.add(Remnant(at, runs=[each]), sorted(named))
    return await page.store(decoder)


def _with_events(sql: Dialect) -> AnySelect:
    wanted = sql.inline_table(Parameter("wanted"), run_key=str, at=int)
    return select(wanted).join(events, (events.c.at == wanted.c.at) & (events.c.run_key == wanted.c.run_key))


async def recover_silent_runs(db: Transaction, state: Rereading, decoder: Decoder) -> Position:
    """Recovers the runs that only children named, where those children are gone."""
    page = await _Page.of(db, runs, state, select(runs.c.key))
    absent = await db.draft().missing(runs.c.key, [row.key for row in page.rows])
    found = await load_records(db, runs, RunRecord, absent)
    for run in (found[row.key] for row in page if row.key in found):
        page.add(Remnant(run.first_child_at, runs=[ancestor_slice(run, run.first_child_at)]))
    return await page.store(decoder)


async def recover_declarations(db: Transaction, state: Rereading, decoder: Decoder) -> Position:
    query = select(job_records.c.key.label("job_key"), steps).where(job_records.c.id == steps.c.job_id, _IS_DECLARATION)
    page = await _Page.of(db, steps, state, query)
    drafted = await _drafted_times(db, steps, page.rows, _IS_DECLARATION)
    lacking = {row.key: step_of(row) for row in page.rows if (row.job_id, row.at) not in drafted}
    reports = await load_blobs(db, {key for step in lacking.values() for key in step.report_keys}, Report)
    known = await identified_jobs(db, {row.job_key for row in page.rows})
    for row in (row for row in page if row.key in lacking):
        step, job = lacking[row.key], known[row.job_key]
        (report,) = (reports[key] for key in step.report_keys)
        named = report.names() | {output.table for output in report.outputs.values() if output.table}
        page.add(Remnant(step.at, jobs=[job_slice(job, step.at, reported=True)], step=step), sorted(named))
    return await page.store(decoder)


async def recover_inventories(db: Transaction, state: Rereading, decoder: Decoder) -> Position:
    query = select(inventories, job_records.c.record).where(job_records.c.id == inventories.c.job_id)
    page = await _Page.of(db, inventories, state, query)
    drafted = await _drafted_times(db, inventories, page.rows)
    for row in (row for row in page if (row.job_id, row.at) not in drafted):
        listed = (await load_blobs(db, [row.names_key], frozenset[Key]))[row.names_key]
        job = job_slice(msgspec.json.decode(row.record, type=JobRecord), row.at, reported=True)
        page.add(Remnant(row.at, jobs=[job], inventory=(row.complete, listed)), sorted(listed))
    return await page.store(decoder)


async def recover_jobs(db: Transaction, state: Rereading, decoder: Decoder) -> Position:
    real = select(job_records).where(jobs.c.id == job_records.c.id, jobs.c.origin == Origin.REAL.name)
    page = await _Page.of(db, job_records, state, real)
    known = await identified_jobs(db, [row.key for row in page.rows])
    live = {row.id: known[row.key] for row in page.rows}
    keys = {number: cleaned_job(job).key for number, job in live.items()}
    drafted = await load_records(db.draft(), job_records, JobRecord, keys.values())
    for row in (row for row in page if not live[row.id].is_group):
        job, held = live[row.id], drafted.get(keys[row.id])
        times = job_times(job) - (job_times(held) if held else set())
        if not times and (held is None or job.reported > held.reported):
            times = {min(job_times(job), default=0)}
        for at in sorted(times):
            page.add(Remnant(at, jobs=[job_slice(job, at, job.reported)]))
    return await page.store(decoder)


async def recover_names(db: Transaction, state: Rereading, decoder: Decoder) -> Position:
    real = select(names.c.id, names.c.record).where(names.c.record.is_not(None))
    # A smaller page, since a name has a lifecycle entry for each run that wrote it.
    page = await _Page.of(db, names, state, real, size=100)
    live = {row.id: with_location_kept(msgspec.json.decode(row.record, type=NameRecord)) for row in page.rows}
    keys = {number: cleaned_name(name).key for number, name in live.items()}
    drafted = await load_records(db.draft(), names, NameRecord, keys.values())
    live_entries = await _lifecycle(db, [name.key for name in live.values()])
    drafted_entries = await _lifecycle(db.draft(), keys.values())
    loose = (await inputs_meant(db, keys.values())).keys() - drafted.keys()
    for row in (row for row in page if keys[row.id] not in loose):
        name, held = live[row.id], drafted.get(keys[row.id])
        known = {(entry.at, entry.kind) for entry in drafted_entries.get(keys[row.id], ())}
        lacking = {
            entry for entry in _that_count(live_entries.get(name.key, [])) if (entry.at, entry.kind) not in known
        }
        times = (name_times(name) - (name_times(held) if held else set())) | {entry.at for entry in lacking}
        if not times and held and name.certainty is Certainty.CERTAIN and held.certainty is not Certainty.CERTAIN:
            times = {name.first_seen.at}
        for at in sorted(times):
            page.add(Remnant(at, lifecycle={entry for entry in lacking if entry.at == at}), [name.key])
    return await page.store(decoder)


def _that_count(entries: Sequence[LifecycleEntry]) -> list[LifecycleEntry]:
    """The entries worth a remnant: the last write, the drop that followed it, and any that a dataset event gave.

    The rest are of runs that `prune --runs` took, and decide nothing.
    """
    written = [entry for entry in entries if entry.kind is EntryKind.WRITTEN][-1:]
    ending = [entry for entry in entries if entry.kind is not EntryKind.WRITTEN and [entry] > written][:1]
    return [*written, *ending, *(entry for entry in entries if len(entry.reported_by) == _KEY_LENGTH)]


async def _lifecycle(db: Transaction, keys: Collection[Key]) -> dict[Key, list[LifecycleEntry]]:
    """Each name's lifecycle entries in order. Of the many writes by runs, only the last."""
    later = lifecycle_entries.alias()
    last_write = select(func.max(later.c.at)).where(later.c.name_id == names.c.id, later.c.effect == EntryKind.WRITTEN)
    query = select(lifecycle_entries, names.c.key).where(
        lifecycle_entries.c.name_id == names.c.id, db.among(names.c.key, keys)
    )
    is_of_event = func.length(lifecycle_entries.c.origin) == _KEY_LENGTH
    query = query.where(
        (lifecycle_entries.c.effect != EntryKind.WRITTEN)
        | is_of_event
        | (lifecycle_entries.c.at == last_write.scalar_subquery())
    )
    found: dict[Key, list[LifecycleEntry]] = {}
    for entry in sorted(lifecycle_entry_of(row, row.key) for row in await db.rows(query)):
        found.setdefault(entry.name, []).append(entry)
    return found


async def _drafted_times(db: Transaction, table: Table, rows: Sequence[Row], *conditions: Any) -> set[tuple[int, int]]:
    """Those of the rows' (job id, time) that the draft has too."""
    wanted = db.inline_table({(row.job_id, row.at) for row in rows}, job_id=int, at=int)
    query = select(wanted).where(table.c.job_id == wanted.c.job_id, table.c.at == wanted.c.at, *conditions)
    return {(row.job_id, row.at) for row in await db.draft().rows(query)}


async def _add_ancestors(db: Transaction, remnants: Sequence[Remnant]) -> None:
    """An event names its run's parent and root."""
    for generation in range(2):
        children = [each for each in remnants if len(each.runs) == generation + 1]
        wanted = [(each, parent.key) for each in children if (parent := each.runs[-1].parent)]
        known = await load_records(db, runs, RunRecord, {key for _, key in wanted})
        for remnant, key in wanted:
            if key in known and key not in (run.key for run in remnant.runs):
                remnant.runs.append(ancestor_slice(known[key], remnant.at))


async def _add_jobs(db: Transaction, remnants: Sequence[Remnant]) -> None:
    known = await identified_jobs(db, {run.job.key for each in remnants for run in each.runs})
    for remnant in remnants:
        remnant.jobs += [job_slice(known[run.job.key], remnant.at, run.reported) for run in remnant.runs]
    # A job may name its parent without any run.
    declared = [
        (each, job.parent.job) for each in remnants for job in each.jobs[:1] if job.parent and not job.parent.run
    ]
    known = await identified_jobs(db, {key for _, key in declared})
    for remnant, key in declared:
        remnant.jobs.append(job_slice(known[key], remnant.at, reported=True))

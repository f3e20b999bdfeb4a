"""Carries what people made into the draft. Their own tables stay, but they also have rows in the drafted ones."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec
from sqlalchemy import select

from domain.access import Caller, Role
from domain.catalog.entities import ENTITY_TYPES
from domain.catalog.ids import TYPE_NAMES
from domain.editing.virtual import VirtualAsset, VirtualJob, VirtualSystem
from domain.events.decoder import Decoder
from domain.history.reports import Report
from domain.history.steps import Step
from domain.instants import BEGINNING
from domain.keys import Blobs, Key, key_of
from persistence.database import Transaction
from persistence.database.blobs import load_blobs, save_blobs
from persistence.database.rereading import Rereading
from persistence.derive.graph import derive_graph
from persistence.derive.stale import Stale
from persistence.derive.virtual import derive_virtual_assets, derive_virtual_system, write_virtual_jobs
from persistence.editing.edit import Edit
from persistence.editing.entities import save
from persistence.engine import Position
from persistence.reads.merges import IDS
from persistence.reads.records import step_of
from persistence.reads.virtual import load_virtual
from persistence.record.ids import new_ids
from persistence.record.steps import step_row
from persistence.record.unindexed import mark_unindexed
from persistence.record.usages import Usage, save_usages
from persistence.tables import annotations, answers, audits, blobs, names, steps, virtual_jobs
from persistence.upkeep.rereading.identities import hand_down_name_ids

_ENTRIES_AT_ONCE = 200


async def copy_audit(db: Transaction, state: Rereading, _decoder: Decoder) -> Position:
    """Copies the blobs of audit entries to the draft. The entries themselves are not drafted."""
    rows, position = await db.page(select(audits), [audits.c.id], (state.last_audit_id,), _ENTRIES_AT_ONCE)
    keys = {key for row in rows for key in (row.before_key, row.after_key) if key}
    contents = await db.where(blobs.c.key, keys, *blobs.c)
    await db.draft().insert_new(blobs, [row.as_dict() for row in contents])
    state.last_audit_id = rows[-1].id if rows else state.last_audit_id
    return position


async def carry_over(db: Transaction, state: Rereading, decoder: Decoder) -> None:
    """Call it in the transaction that puts the draft in place, so that no edit can come between."""
    while await copy_audit(db, state, decoder):
        pass
    draft = db.draft()
    edit = await Edit.begin(draft, Caller(state.actor, Role.ADMIN), state.purpose.value, decoder.limits)
    for system in await load_virtual(db, VirtualSystem):
        await derive_virtual_system(draft, system)
    await derive_virtual_assets(draft, await load_virtual(db, VirtualAsset))
    await _carry_jobs(edit, await load_virtual(db, VirtualJob))
    if state.selection:
        # They may quote what is being forgotten.
        await db.execute(answers.delete())
        counts = {"eventsRemoved": state.events_removed, "eventsChanged": state.events_changed}
        options = [f"--{name.replace('_', '-')}" for name in state.selection.given]
        await edit.audit("events", None, counts | {"chosenBy": options})


async def mark_annotated(db: Transaction) -> None:
    """The draft may have indexed these before they were annotated, or had their old ids."""
    draft = db.draft()
    for model, kind in ENTITY_TYPES.items():
        annotated = select(annotations.c.entity_id).where(annotations.c.type == TYPE_NAMES[model])
        for handed_out, current in IDS[model]:
            await mark_unindexed(
                draft, kind, await draft.values(select(current).where(handed_out.in_(annotated), current > 0))
            )


async def _carry_jobs(edit: Edit, virtual: Sequence[VirtualJob]) -> None:
    """Carries the virtual jobs over with all their edits, which views of the past need."""
    db, draft = edit.db.live, edit.db
    rows = await db.rows(select(steps).where(steps.c.job_id == virtual_jobs.c.id).order_by(steps.c.at))
    edits = [(row.job_id, row.key, step_of(row)) for row in rows]
    reports = await load_blobs(db, {key for *_, step in edits for key in step.report_keys}, Report)
    links = [report.virtual_link for report in reports.values() if report.virtual_link]
    ids = await db.by_key(names.c.key, {end for each in links for end in (each.source, each.target)}, names.c.id)
    await hand_down_name_ids(db, {*ids.values(), *await db.values(select(annotations.c.entity_id))})
    moved = await _stand_in_for_lost_ends(edit, set(ids.values()), virtual)
    ids = {key: moved.get(number, number) for key, number in ids.items()}

    keys = await draft.by_key(names.c.id, ids.values(), names.c.key)
    contents, carried, uses, last_at = Blobs(), [], set[Usage](), defaultdict(int)
    for job_id, key, step in edits:
        (report,) = (reports[each] for each in step.report_keys)
        if virtual_link := report.virtual_link:
            ends = ids[virtual_link.source], ids[virtual_link.target]
            report = Report(
                virtual_link=msgspec.structs.replace(virtual_link, source=keys[ends[0]], target=keys[ends[1]])
            )
            uses.update(Usage(end, False, job_id, BEGINNING) for end in ends)
        carried.append(step_row(job_id, key, _with_report(step, contents.add(report))))
        last_at[job_id] = step.at
    await write_virtual_jobs(draft, [(job, last_at[job.id]) for job in virtual])
    await save_blobs(draft, contents)
    await draft.insert(steps, carried)
    await save_usages(draft, uses)
    await derive_graph(draft, Stale.of_whole_jobs(last_at), own_steps=len(carried))


def _with_report(step: Step, key: Key) -> Step:
    return step._replace(content=step.content._replace(runs=((key,),)))


async def _stand_in_for_lost_ends(edit: Edit, ends: set[int], virtual: Sequence[VirtualJob]) -> dict[int, int]:
    """A virtual table stands in for a forgotten asset, so that the jobs drawn to it stay whole. Returns the new ids."""
    draft, moved = edit.db, {}
    in_use = {end for job in virtual if job.deleted_at is None for end in job.ends}
    for number in sorted(await draft.missing(names.c.id, ends)):
        stand_in = VirtualAsset(id=number, name=f"Forgotten asset {number}")
        if number not in in_use:
            # Only views of the past show this one, so the asset's id and annotations stay free to return to it.
            (moved[number],) = (await new_ids(draft, names, [key_of("stand-in", number, edit.at)])).values()
            stand_in = stand_in.but(id=moved[number], deleted_at=edit.at)
            for end in virtual_jobs.c["source_id", "target_id"]:
                await draft.execute(virtual_jobs.update().where(end == number).values({end: stand_in.id}))
        await save(edit, None, stand_in)
    return moved

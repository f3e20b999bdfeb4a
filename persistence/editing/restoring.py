"""Undoes a deletion. The audit log tells what it took along."""

from collections import Counter
from collections.abc import Sequence

from domain.catalog.entities import Asset, Job
from domain.catalog.ids import number_of, parts_of, public_id
from domain.editing.editors import admits
from domain.editing.problems import ErrorCode, quoted, rejection
from domain.editing.read_only import check_editable
from domain.editing.virtual import Virtual, VirtualAsset, VirtualJob, VirtualSystem
from persistence.editing.assets import save_table
from persistence.editing.edit import Edit
from persistence.editing.entities import check_editors, save
from persistence.editing.jobs import touches
from persistence.editing.systems import move_tables, save_system
from persistence.reads.assets import assets_by_name_id
from persistence.reads.audit import Change, Place, changed_together, deletions_of, last_changes
from persistence.reads.editors import guards
from persistence.reads.entities import READERS
from persistence.reads.virtual import TABLES, load_virtual
from persistence.tables import virtual_assets, virtual_jobs


async def restore(edit: Edit, given: str) -> None:
    deleted = await _deleted(edit, given)
    match deleted:
        case VirtualSystem():
            await _restore_system(edit, deleted)
        case VirtualAsset():
            await _restore_table(edit, deleted)
        case VirtualJob():
            for end in (await _deleted_ends(edit, [deleted])).values():
                message = f"Its table {quoted(end.name)} is deleted. Restore that first: {public_id(Asset, end.id)}"
                raise rejection(ErrorCode.INVALID, message, "id")
            await save(edit, deleted, deleted.but(deleted_at=None))


async def _deleted(edit: Edit, given: str) -> Virtual:
    shape = next((each for each in TABLES if parts_of(given, each.model)), VirtualAsset)
    number = number_of(given, shape.model)
    entity = (await READERS[shape.model](edit.db, [number])).get(number)
    if entity is None:
        raise rejection(ErrorCode.NOT_FOUND, f"No asset, job or system has had the id {quoted(given)}", "id")
    if not entity.deleted:
        check_editable(entity, "id")
        raise rejection(ErrorCode.INVALID, f"{quoted(entity.name)} is not deleted", "id")
    await check_editors(edit, shape.model, entity.id)
    (deleted,) = await load_virtual(edit.db, shape, TABLES[shape].c.id == entity.id)
    return deleted


async def _restore_system(edit: Edit, system: VirtualSystem) -> None:
    """Its tables return to it, deleted ones too, but for those that have since been given another system."""
    await save_system(edit, system, system.but(deleted_at=None), "id")
    loose = await load_virtual(edit.db, VirtualAsset, virtual_assets.c.system_id.is_(None))
    changes = await last_changes(edit.db, [table.public_id for table in loose], system.deleted_at or 0)
    # Format 1 has no entry for a table that left while it was deleted, so there its deletion is the last.
    own = {
        each.entity_id
        for each in changes
        if each.before.system_id == system.public_id and (each.at == system.deleted_at or each.after is None)
    }
    tables = [table for table in loose if table.public_id in own]
    names = Counter(table.name.casefold() for table in tables if table.deleted_at is None)
    if twice := next((name for name, count in names.items() if count > 1), None):
        raise rejection(ErrorCode.NAME_TAKEN, f"Two of its tables are now named {quoted(twice)}", "id")
    await move_tables(edit, tables, system.id)


async def _restore_table(edit: Edit, table: VirtualAsset) -> None:
    await save_table(edit, table, table.but(deleted_at=None), "id")
    for job in await _permitted(edit, await _taken_along(edit, table)):
        await save(edit, job, job.but(deleted_at=None))
    # A table that was replaced gave its jobs to the real one. All return, or none: nobody could fetch one later.
    changes = await changed_together(edit.db, table.public_id, table.deleted_at or 0)
    moves = {number_of(each.entity_id, Job): each for each in changes if each.after}
    for job in await load_virtual(edit.db, VirtualJob, edit.db.among(virtual_jobs.c.id, moves)):
        if (returned := _returned(job, table, moves[job.id])) != job:
            await save(edit, job, returned)


async def _permitted(edit: Edit, jobs: Sequence[VirtualJob]) -> list[VirtualJob]:
    """A job into another team's plan is left for that team to restore."""
    found = await guards(edit.db, [job.id for job in jobs], Job)
    return [job for job in jobs if admits(found.get(job.id), edit.caller)]


async def _taken_along(edit: Edit, table: VirtualAsset) -> list[VirtualJob]:
    """Its jobs that went with one of their ends, if both are now there. A job that was deleted by itself stays so."""
    jobs = await load_virtual(edit.db, VirtualJob, touches(edit, [table.id]), virtual_jobs.c.deleted_at.is_not(None))
    deletions = await deletions_of(edit.db, {public_id(Asset, end) for job in jobs for end in job.ends})
    times, missing = {each.at for each in deletions}, await _deleted_ends(edit, jobs)
    return [job for job in jobs if job.deleted_at in times and missing.keys().isdisjoint(job.ends)]


def _returned(job: VirtualJob, table: VirtualAsset, move: Change) -> VirtualJob:
    def end(now: int, was: str | None, became: str | None) -> int:
        return table.id if was == table.public_id and became == public_id(Asset, now) else now

    before, after = move.before, move.after or Place()
    return job.but(
        source_id=end(job.source_id, before.source_id, after.source_id),
        target_id=end(job.target_id, before.target_id, after.target_id),
    )


async def _deleted_ends(edit: Edit, jobs: Sequence[VirtualJob]) -> dict[int, Asset]:
    ends = await assets_by_name_id(edit.db, {end for job in jobs for end in job.ends})
    return {number: end for number, end in ends.items() if end.deleted}

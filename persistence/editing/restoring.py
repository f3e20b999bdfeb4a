"""Undoes a deletion. The audit log tells what it took along."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from domain.catalog.entities import Asset, System
from domain.catalog.ids import number_of, parts_of, public_id
from domain.editing.problems import ErrorCode, quoted, rejection
from domain.editing.read_only import check_editable
from domain.editing.virtual import Virtual, VirtualAsset, VirtualJob, VirtualSystem
from persistence.editing.assets import save_table
from persistence.editing.edit import Edit
from persistence.editing.entities import V, check_editors, living, save
from persistence.editing.systems import move_tables, save_system
from persistence.reads.assets import assets_by_name_id
from persistence.reads.audit import Place, changed_together, deletion_times
from persistence.reads.entities import READERS
from persistence.reads.virtual import TABLES, load_virtual
from persistence.tables import virtual_jobs, virtual_systems

Changes = Mapping[str, tuple[Place, Place]]


async def restore(edit: Edit, given: str) -> None:
    deleted = await _deleted(edit, given)
    changes = await changed_together(edit.db, deleted.public_id, deleted.deleted_at or 0)
    match deleted:
        case VirtualSystem():
            await _restore_system(edit, deleted, changes)
        case VirtualAsset():
            await _restore_table(edit, deleted, changes)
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


async def _restore_system(edit: Edit, system: VirtualSystem, changes: Changes) -> None:
    """Its tables return to it, but for those that have since been given another system."""
    await save_system(edit, system, system.but(deleted_at=None), "id")
    tables = [table for table in await _among(edit, VirtualAsset, changes) if table.system_id is None]
    names = Counter(table.name.casefold() for table in tables if table.deleted_at is None)
    if twice := next((name for name, count in names.items() if count > 1), None):
        raise rejection(ErrorCode.NAME_TAKEN, f"Two of its tables are now named {quoted(twice)}", "id")
    await move_tables(edit, tables, system.id)


async def _restore_table(edit: Edit, table: VirtualAsset, changes: Changes) -> None:
    # If its system was deleted after it, only the audit log still knows the system.
    before, _ = changes.get(table.public_id, (Place(), Place()))
    system_id = table.system_id or number_of(before.system_id or "", System)
    has_system = await living(edit, VirtualSystem, virtual_systems.c.id == system_id)
    await save_table(edit, table, table.but(deleted_at=None, system_id=system_id if has_system else None), "id")
    for job in await _taken_along(edit, table):
        await save(edit, job, job.but(deleted_at=None))
    # A table that was replaced gave its jobs to the real one.
    for job in await _among(edit, VirtualJob, changes):
        if job.deleted_at is None and (returned := _returned(job, table, *changes[job.public_id])) != job:
            await save(edit, job, returned)


async def _taken_along(edit: Edit, table: VirtualAsset) -> list[VirtualJob]:
    """Its jobs that went with one of their ends, if both are now there. A job that was deleted by itself stays so."""
    touches = (virtual_jobs.c.source_id == table.id) | (virtual_jobs.c.target_id == table.id)
    jobs = await load_virtual(edit.db, VirtualJob, touches, virtual_jobs.c.deleted_at.is_not(None))
    times = await deletion_times(edit.db, {public_id(Asset, end) for job in jobs for end in job.ends})
    missing = await _deleted_ends(edit, jobs)
    return [
        job
        for job in jobs
        if missing.keys().isdisjoint(job.ends)
        and any(job.deleted_at in times[public_id(Asset, end)] for end in job.ends)
    ]


def _returned(job: VirtualJob, table: VirtualAsset, before: Place, after: Place) -> VirtualJob:
    def end(now: int, was: str | None, became: str | None) -> int:
        return table.id if was == table.public_id and became == public_id(Asset, now) else now

    return job.but(
        source_id=end(job.source_id, before.source_id, after.source_id),
        target_id=end(job.target_id, before.target_id, after.target_id),
    )


async def _deleted_ends(edit: Edit, jobs: Sequence[VirtualJob]) -> dict[int, Asset]:
    ends = await assets_by_name_id(edit.db, {end for job in jobs for end in job.ends})
    return {number: end for number, end in ends.items() if end.deleted}


async def _among(edit: Edit, shape: type[V], ids: Collection[str]) -> list[V]:
    numbers = {number_of(each, shape.model) for each in ids}
    return await load_virtual(edit.db, shape, edit.db.among(TABLES[shape].c.id, numbers))

from collections.abc import Mapping, Sequence

from sqlalchemy import select

from domain.access import Identity
from domain.catalog.entities import System
from domain.editing.editors import checked_editors
from domain.editing.problems import ErrorCode, checked_name, quoted, rejection
from domain.editing.read_only import check_takes_virtual_tables
from domain.editing.virtual import VirtualAsset, VirtualSystem
from persistence.editing.deletions import Deletion, deleting
from persistence.editing.edit import Edit
from persistence.editing.entities import delete, editable, save, save_all
from persistence.editing.jobs import jobs_of
from persistence.reads.assets import assets_by_id
from persistence.reads.systems import LISTED, system_of
from persistence.reads.virtual import load_virtual
from persistence.record.ids import next_number
from persistence.tables import systems, virtual_assets


async def create_system(edit: Edit, given: Mapping[str, str | None], editors: Sequence[Identity] = ()) -> int:
    named = checked_editors(editors, edit.limits, "input", "editors")
    blank = VirtualSystem(id=await next_number(edit.db, systems), name="", editors=named)
    return await save_system(edit, None, blank.updated(given, edit.limits), "input", "name")


async def update_system(edit: Edit, system_id: str, version: int | None, given: Mapping[str, str | None]) -> int:
    system = await editable(edit, VirtualSystem, system_id, version)
    return await save_system(edit, system, system.updated(given, edit.limits), "input", "name")


async def set_editors(edit: Edit, system_id: str, version: int | None, editors: Sequence[Identity]) -> int:
    system = await editable(edit, VirtualSystem, system_id, version)
    return (await save(edit, system, system.but(editors=checked_editors(editors, edit.limits, "editors")))).id


async def delete_system(edit: Edit, system_id: str, version: int | None) -> Deletion:
    system = await editable(edit, VirtualSystem, system_id, version)
    held = await load_virtual(edit.db, VirtualAsset, virtual_assets.c.system_id == system.id)
    tables = [table for table in held if table.deleted_at is None]
    async with deleting(edit.db, [system], await jobs_of(edit, [table.id for table in tables])) as deletion:
        await move_tables(edit, held, None)
        await delete(edit, system)
    changed = await assets_by_id(edit.db, [table.id for table in tables])
    return Deletion(deleted_ids=deletion.deleted_ids, changed_assets=[changed[table.id] for table in tables])


async def move_tables(edit: Edit, tables: Sequence[VirtualAsset], system_id: int | None) -> None:
    """Deleted tables move too, since views of the past show them with today's systems."""
    await save_all(edit, VirtualAsset, [(table, table.but(system_id=system_id)) for table in tables])


async def system_named(edit: Edit, typed: str, *field: str) -> int:
    """The virtual system of that name in any letter case, made on the spot if there is none."""
    name = checked_name(typed, edit.limits, *field)
    namesake = await _namesake(edit, name)
    if namesake is None:
        return await create_system(edit, {"name": name})
    check_takes_virtual_tables(namesake, *field)
    return namesake.id


async def save_system(edit: Edit, before: VirtualSystem | None, system: VirtualSystem, *field: str) -> int:
    had_name = before and before.deleted_at is None and before.name.casefold() == system.name.casefold()
    if not had_name and (namesake := await _namesake(edit, system.name)):
        raise rejection(ErrorCode.NAME_TAKEN, f"There is a system named {quoted(namesake.name)}", *field)
    return (await save(edit, before, system)).id


async def _namesake(edit: Edit, name: str) -> System | None:
    """The system of that name. If a real one has since taken a virtual one's name, the virtual one."""
    query = select(systems).where(LISTED, systems.c.search_text == name.casefold()).order_by(systems.c.origin.desc())
    return next(map(system_of, await edit.db.rows(query)), None)

from collections.abc import Mapping
from typing import Any, NamedTuple

from sqlalchemy import select

from domain.catalog.entities import Asset
from domain.editing.problems import ErrorCode, optional_name, quoted, rejection
from domain.editing.relations import moved_jobs
from domain.editing.virtual import VirtualAsset, VirtualSystem
from domain.lineage.view import Origin
from domain.lineage.walk import Direction
from persistence.editing.annotations import carry_annotations
from persistence.editing.deletions import Deletion, deleting
from persistence.editing.edit import Edit
from persistence.editing.entities import delete, editable, existing, save
from persistence.editing.jobs import choices, draw, jobs_of
from persistence.editing.systems import system_named
from persistence.record.ids import next_number
from persistence.tables import assets, names
from persistence.tables.columns import fold


class LinkTo(NamedTuple):
    asset_id: str
    # Where the new asset stands, seen from the other.
    direction: Direction
    job_name: str | None


async def create_asset(
    edit: Edit, given: Mapping[str, Any], system_name: str | None, link_to: LinkTo | None
) -> tuple[int, int | None]:
    """Returns the new table's id, and its job's if it has one."""
    other = link_to and await existing(edit, Asset, link_to.asset_id, "input", "linkTo", "assetId")
    table = VirtualAsset(id=await next_number(edit.db, names), name="").updated(given, edit.limits)
    if system_name:
        table = table.but(system_id=await system_named(edit, system_name, "input", "systemName"))
    await save_table(edit, None, table, "input", "name")
    if not link_to or not other:
        return table.id, None
    new = await existing(edit, Asset, table.public_id)
    source, target = (new, other) if link_to.direction is Direction.UPSTREAM else (other, new)
    job_name = optional_name(link_to.job_name, edit.limits, "input", "linkTo", "jobName")
    return table.id, await draw(edit, source, target, job_name)


async def update_asset(edit: Edit, asset_id: str, version: int | None, given: Mapping[str, Any]) -> int:
    table = await editable(edit, VirtualAsset, asset_id, version)
    return await save_table(edit, table, table.updated(given, edit.limits), "input", "name")


async def set_system(edit: Edit, asset_id: str, version: int | None, system_id: str | None, name: str | None) -> int:
    table = await editable(edit, VirtualAsset, asset_id, version)
    if system_id is not None and name is not None:
        raise rejection(ErrorCode.INVALID, "Give systemId or systemName, not both", "systemName")
    if system_id is not None:
        system = await editable(edit, VirtualSystem, system_id, None, "systemId")
        return await save_table(edit, table, table.but(system_id=system.id), "systemId")
    named = None if name is None else await system_named(edit, name, "systemName")
    return await save_table(edit, table, table.but(system_id=named), "systemName")


async def delete_asset(edit: Edit, asset_id: str, version: int | None) -> Deletion:
    table = await editable(edit, VirtualAsset, asset_id, version)
    jobs = await jobs_of(edit, [table.id])
    async with deleting(edit.db, [table, *jobs], jobs) as deletion:
        for doomed in (*jobs, table):
            await delete(edit, doomed)
    return deletion


async def replace_asset(edit: Edit, asset_id: str, version: int | None, real_id: str) -> tuple[int, Deletion]:
    table = await editable(edit, VirtualAsset, asset_id, version)
    real = await existing(edit, Asset, real_id, "realAssetId")
    if real.origin is not Origin.REAL:
        raise rejection(ErrorCode.INVALID, f"{quoted(real.name)} is virtual too", "realAssetId")
    jobs = await jobs_of(edit, [table.id])
    columns = await choices(edit, real.name_id)
    moved = moved_jobs(jobs, table.id, real.name_id, columns)
    await carry_annotations(edit, table, real, columns)
    async with deleting(edit.db, [table], jobs) as deletion:
        for before, after in zip(jobs, moved, strict=True):
            await save(edit, before, after)
        await delete(edit, table)
    return real.id, deletion


async def save_table(edit: Edit, before: VirtualAsset | None, table: VirtualAsset, *field: str) -> int:
    if table.system_id is not None:
        alike = (assets.c.system_id == table.system_id, assets.c.sort_key == fold(table.name))
        others = select(assets.c.name).where(*alike, assets.c.id != table.id, assets.c.archived_at.is_(None))
        if table.name.casefold() in map(str.casefold, await edit.db.values(others)):
            raise rejection(ErrorCode.NAME_TAKEN, f"The system has a table named {quoted(table.name)}", *field)
    return (await save(edit, before, table)).id

import asyncio
from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import ColumnElement

from domain.catalog.entities import Asset
from domain.editing.problems import UserError, optional_name, tidy
from domain.editing.relations import ColumnChoices, EnteredRelation, check_overwrite, checked_relations
from domain.editing.virtual import VirtualJob, default_job_name
from persistence.editing.deletions import Deletion, deleting
from persistence.editing.edit import Edit
from persistence.editing.entities import delete, editable, existing, living, save
from persistence.reads.assets import assets_by_name_id
from persistence.reads.columns import columns_by_asset, relations_by_job
from persistence.record.ids import next_number
from persistence.tables import job_records, virtual_jobs


async def create_job(edit: Edit, source_id: str, target_id: str, name: str | None, description: str | None) -> int:
    source = await existing(edit, Asset, source_id, "input", "sourceId")
    target = await existing(edit, Asset, target_id, "input", "targetId")
    return await draw(edit, source, target, optional_name(name, edit.limits, "input", "name"), description)


async def draw(edit: Edit, source: Asset, target: Asset, name: str | None, description: str | None = None) -> int:
    job = VirtualJob(
        id=await next_number(edit.db, job_records),
        name=name or default_job_name(source, target),
        description=tidy(description) or None,
        author=edit.caller.name,
        source_id=source.name_id,
        target_id=target.name_id,
    )
    return (await save(edit, None, job)).id


async def update_job(edit: Edit, job_id: str, version: int | None, given: Mapping[str, str | None]) -> int:
    job = await editable(edit, VirtualJob, job_id, version)
    return (await save(edit, job, job.updated(given, edit.limits))).id


async def delete_job(edit: Edit, job_id: str, version: int | None) -> Deletion:
    job = await editable(edit, VirtualJob, job_id, version)
    async with deleting(edit.db, [job], [job]) as deletion:
        await delete(edit, job)
    return deletion


async def set_relations(
    edit: Edit, job_id: str, version: int | None, entered: Sequence[EnteredRelation | UserError], overwrite: bool
) -> int:
    job = await editable(edit, VirtualJob, job_id, version)
    shown = (await relations_by_job(edit.db, [job.id]))[job.id]
    source = await choices(edit, job.source_id, [each.source_column for each in shown])
    target = await choices(edit, job.target_id, [each.target_column or "" for each in shown])
    relations = await asyncio.to_thread(checked_relations, entered, source, target, edit.limits)
    check_overwrite(job, overwrite)
    return (await save(edit, job, job.but(relations=relations))).id


async def choices(edit: Edit, name_id: int, in_use: Collection[str] = ()) -> ColumnChoices:
    asset = (await assets_by_name_id(edit.db, [name_id]))[name_id]
    return ColumnChoices(asset, (await columns_by_asset(edit.db, [asset.id]))[asset.id], in_use)


async def jobs_of(edit: Edit, virtual_asset_ids: Collection[int]) -> list[VirtualJob]:
    return await living(edit, VirtualJob, touches(edit, virtual_asset_ids))


def touches(edit: Edit, virtual_asset_ids: Collection[int]) -> ColumnElement[bool]:
    """Whether a virtual job begins or ends at one of these."""
    source, target = (edit.db.among(end, virtual_asset_ids) for end in virtual_jobs.c["source_id", "target_id"])
    return source | target

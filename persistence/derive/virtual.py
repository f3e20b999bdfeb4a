"""Puts virtual entities into the tables that readers use, beside the real ones."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import select

from domain.catalog.entities import EntityType
from domain.editing.virtual import VirtualAsset, VirtualJob, VirtualSystem, virtual_key
from domain.history.jobs import JobRecord
from domain.history.reports import Report, VirtualLink
from domain.history.steps import Step, StepContent, StepEffect
from domain.instants import BEGINNING, Instant
from domain.keys import key_of
from domain.lineage.view import Origin
from domain.naming.mappings import BUILT_IN
from domain.naming.technologies import PathSegment
from persistence.database import Transaction
from persistence.database.blobs import as_text, save_blob
from persistence.derive.assets import name_columns, stored_assets, write_assets
from persistence.derive.graph import derive_graph
from persistence.derive.stale import Stale
from persistence.record.jobs import job_row
from persistence.record.steps import step_row
from persistence.record.unindexed import mark_unindexed
from persistence.record.usages import Usage, save_usages
from persistence.tables import assets, job_records, jobs, names, steps, systems
from persistence.tables.paths import path_columns


async def derive_virtual_system(db: Transaction, system: VirtualSystem) -> None:
    row = {
        "id": system.id,
        "key": virtual_key(system.id),
        "origin": Origin.VIRTUAL.name,
        "home_id": system.id,
        "name": system.name,
        "search_text": system.name.casefold(),
        "deleted": system.deleted_at is not None,
    }
    await db.upsert(systems, [row])
    await mark_unindexed(db, EntityType.SYSTEM, [system.id])
    db.changed_systems.add(system.id)
    db.changed_assets.update(await db.values(select(assets.c.id).where(assets.c.system_id == system.id)))


async def derive_virtual_assets(db: Transaction, tables: Sequence[VirtualAsset]) -> None:
    name_rows = [
        {"id": table.id, "asset_id": table.id, "key": key, "normal_key": key, "declared_folder": False}
        for table in tables
        for key in [virtual_key(table.id)]
    ]
    await db.upsert(names, name_rows)
    rows: list[dict[str, Any]] = [
        {
            "id": table.id,
            "origin": Origin.VIRTUAL.name,
            "kind": table.kind.name,
            "system_id": table.system_id,
            "archived_at": table.deleted_at,
            "doubted": False,
            "hidden": False,
            "namespace": None,
            "name_id": table.id,
            **name_columns(table.name, table.name, [table.name]),
            **path_columns([PathSegment(table.kind.name.title(), table.name)], None),
            "schema_keys": "",
            "schema_columns": "[]",
            "schema_history": "[]",
            "whole_key": None,
            "grouped_by_user": None,
            "is_ignored": False,
            "name_key": None,
            "description_key": table.description and key_of(table.description),
            "labels_key": None,
            "indexed_facets": None,
        }
        for table in tables
    ]
    old = await stored_assets(db, [table.id for table in tables])
    await derive_graph(db, await write_assets(db, old, {row["id"]: row for row in rows}))
    db.changed_assets.update(table.id for table in tables)


async def write_virtual_jobs(db: Transaction, edited: Sequence[tuple[VirtualJob, Instant]]) -> None:
    """Writes the rows by which virtual jobs are listed. Each job comes with the time of its last edit."""
    records = {
        job.id: JobRecord("", job.name, reported=job.deleted_at is None, producer=(at, job.author))
        for job, at in edited
    }
    rows = [{"id": number, "key": virtual_key(number), "record": as_text(record)} for number, record in records.items()]
    await db.upsert(job_records, rows)
    virtual = {"origin": Origin.VIRTUAL.name, "namespace": None, "namespace_key": None}
    await db.upsert(jobs, [job_row(number, record, BUILT_IN) | virtual for number, record in records.items()])
    await mark_unindexed(db, EntityType.JOB, records)


async def derive_virtual_job(db: Transaction, job: VirtualJob, at: Instant) -> None:
    """An edit is a declaration in the job's history, and a deletion an empty one."""
    await write_virtual_jobs(db, [(job, at)])
    keys = await db.pairs(select(names.c.id, names.c.key).where(db.among(names.c.id, job.ends)))
    virtual_link = VirtualLink(keys[job.source_id], keys[job.target_id], job.relations)
    report_key = await save_blob(db, Report(virtual_link=virtual_link if job.deleted_at is None else None))
    await db.insert(
        steps, [step_row(job.id, key_of(at), Step(at, "", StepContent(StepEffect.REPLACES_ALL, ((report_key,),))))]
    )
    # A merge of assets finds the job by these usages. BEGINNING says that it has never really read them.
    await save_usages(db, [Usage(name_id, False, job.id, BEGINNING) for name_id in keys])
    await derive_graph(db, Stale({job.id: at}))
    db.changed_assets.update(await db.values(select(names.c.asset_id).where(db.among(names.c.id, keys))))

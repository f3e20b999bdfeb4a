from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Update, case, func, select, union

from domain.catalog.entities import EntityType, ProcessingType
from domain.history.jobs import IGNORED, JobRecord, job_key
from domain.keys import Key
from domain.lineage.evidence import NOWHERE
from domain.lineage.view import Origin
from domain.naming.mappings import Mappings
from domain.naming.name_rules import MappingScope
from persistence.database import Transaction
from persistence.database.blobs import as_text
from persistence.engine import Dialect, Parameter
from persistence.reads.mappings import current_mappings
from persistence.record.merging import Merged, assign_ids, merge_records
from persistence.record.names import ask_for_remapping, namespace_key, save_namespaces
from persistence.record.unindexed import mark_unindexed
from persistence.tables import job_aliases, job_records, jobs, runs
from persistence.tables.columns import fold
from persistence.tables.paths import path_columns


class SavedJobs(NamedTuple):
    ids: dict[Key, int]
    # The id under which each job's runs and declarations are kept: its group's, or else its own.
    homes: dict[Key, int]
    # By id. `connect_jobs` must be given these.
    records: dict[int, JobRecord]


async def save_jobs(db: Transaction, news: Iterable[JobRecord]) -> SavedJobs:
    merged = await merge_records(db, job_records, JobRecord, news, job_records.c.id)
    await _apply_rules(db, merged.values())
    if shares := [each.record.as_group(each.record.group) for each in merged.values() if each.record.group]:
        merged |= await merge_records(db, job_records, JobRecord, shares, job_records.c.id)
    ids = await assign_ids(db, job_records, merged)
    new = [(ids[key], key, as_text(job.record)) for key, job in merged.items() if not job.before]
    await db.append(job_records, new)
    known = {ids[key]: as_text(job.record) for key, job in merged.items() if job.before and not job.is_as_before}
    await db.update(job_records.c.record, known)
    changed = {
        ids[key]: job.record for key, job in merged.items() if not job.before or job.before.gist != job.record.gist
    }
    if changed:
        aliases = [(job_key(job.namespace, name), number) for number, job in changed.items() for name in job.aliases]
        await db.insert_new(job_aliases, [{"key": key, "job_id": number} for key, number in aliases])
        mappings = await current_mappings(db)
        await db.upsert(jobs, [job_row(job_id, record, mappings) for job_id, record in changed.items()])
        await save_namespaces(db, MappingScope.JOB, (record.namespace for record in changed.values()))
    await _mark_for_search(db, merged, ids)
    joining = {key: job.record for key, job in merged.items() if not job.before and job.record.group is not None}
    # A group that had lost all its members has one again.
    revived = {ids[job.group_key]: None for job in joining.values() if job.group}
    await mark_unindexed(db, EntityType.JOB, revived)
    await db.update(jobs.c.home_id, revived | {ids[key]: home_of(job, ids) for key, job in joining.items()})
    homes = {key: ids[job.record.group_key or key] for key, job in merged.items()}
    return SavedJobs(ids, homes, {ids[key]: job.record for key, job in merged.items()})


async def _mark_for_search(db: Transaction, merged: Mapping[Key, Merged[JobRecord]], ids: Mapping[Key, int]) -> None:
    marked: dict[bool, list[int]] = {True: [], False: []}
    for key, job in merged.items():
        before, after = job.before.as_indexed if job.before else (None, None), job.record.as_indexed
        # A job that sends no events of its own is listed only while it has runs, which any child may change.
        if before != after or not job.record.reported:
            marked[before[0] != after[0]].append(ids[key])
    for is_urgent, numbers in marked.items():
        await mark_unindexed(db, EntityType.JOB, numbers, is_urgent=is_urgent)


def home_of(job: JobRecord, ids: Mapping[Key, int]) -> int | None:
    return NOWHERE if job.group == IGNORED else ids.get(job.group_key)


async def _apply_rules(db: Transaction, merged: Iterable[Merged[JobRecord]]) -> None:
    """Places each new job. If a known job has a new name that changes its place, remapping moves its history."""
    for job in merged:
        if not job.before:
            job.record.group = job.record.group_under(await current_mappings(db))
        elif (
            job.before.aliases != job.record.aliases
            and job.record.group_under(await current_mappings(db)) != job.before.group
        ):
            await ask_for_remapping(db, MappingScope.JOB, [job.record.namespace])


async def connect_jobs(
    db: Transaction, job_ids: Collection[int], parent_runs: Collection[Key], saved: Mapping[int, JobRecord]
) -> None:
    """Points jobs at their last run and their parent, which is whatever job the parent run now belongs to.

    It does so for these jobs, for the children of these runs, and for the jobs that were just saved. Those get the
    columns that change with each run too, so that their rows are written only once.
    """
    rows = [(job_id, job.overdue_at, job.parent and job.parent.run) for job_id, job in saved.items()]
    if job_ids or parent_runs or rows:
        others = [each for each in job_ids if each not in saved]
        await db.look_up(_connection, saved=rows, saved_ids=saved, ids=others, parent_runs=parent_runs)


def _connection(sql: Dialect) -> Update:
    def of_last_run(column: ColumnElement[str]) -> ColumnElement[str]:
        own = select(column).where(runs.c.job_id == jobs.c.id)
        return own.order_by(runs.c.at.desc(), runs.c.run_id.desc()).limit(1).scalar_subquery()

    def if_listed(value: ColumnElement[Any]) -> ColumnElement[Any]:
        return case((jobs.c.home_id.is_(None), value))

    declared, other = jobs.alias(), jobs.alias()
    unsaved = select(*other.c["id", "overdue_at", "parent_run_key"])
    wanted = union(
        select(sql.inline_table(Parameter("saved"), id=int, overdue_at=int, parent_run_key=str)),
        unsaved.where(sql.among(other.c.id, Parameter("ids"))),
        unsaved.where(
            sql.among(other.c.parent_run_key, Parameter("parent_runs")),
            ~sql.also_among(other.c.id, Parameter("saved_ids")),
        ),
    ).subquery()
    home = select(func.coalesce(func.nullif(declared.c.home_id, NOWHERE), declared.c.id))
    parent = func.coalesce(
        select(runs.c.job_id).where(runs.c.key == wanted.c.parent_run_key).correlate(wanted).scalar_subquery(),
        home.where(job_records.c.key == jobs.c.parent_job_key, declared.c.id == job_records.c.id).scalar_subquery(),
    )
    return (
        jobs.update()
        .where(jobs.c.id == wanted.c.id)
        .values(
            overdue_at=wanted.c.overdue_at,
            parent_run_key=wanted.c.parent_run_key,
            last_run_key=of_last_run(runs.c.key),
            last_run_state=if_listed(of_last_run(runs.c.state)),
            parent_id=if_listed(func.nullif(parent, jobs.c.id)),
        )
    )


def job_row(job_id: int, job: JobRecord, mappings: Mappings) -> dict[str, object]:
    processing_type, integration = (job.type.processing_type, job.type.integration) if job.type else (None, "")
    # A job that is named after a dataset lies where that dataset does.
    scope = MappingScope.DATASET if job.dataset_key else MappingScope.JOB
    address = mappings.resolve(scope, job.namespace, integration).address
    return {
        "id": job_id,
        "origin": Origin.REAL.name,
        "namespace": job.namespace,
        "namespace_key": namespace_key(job.namespace),
        "technology_id": address.technology and address.technology.id,
        "data_source_id": address.data_source_id,
        **path_columns(address.path(job.name, "Job"), address.technology),
        "sort_key": fold(job.name),
        "search_text": job.name.casefold(),
        "processing_type": processing_type if processing_type in ProcessingType.__members__ else None,
        "reported": job.reported and job.group is None,
        "scope_key": job.scope_key,
        "parent_job_key": job.parent.job if job.parent else None,
        "parent_run_key": job.parent.run if job.parent else None,
        "overdue_at": job.overdue_at,
    }

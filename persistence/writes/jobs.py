from collections.abc import Collection, Iterable

from sqlalchemy import func, or_, select

from domain.catalog import ProcessingType
from domain.history.jobs import JobRecord
from domain.identity.mappings import Mappings, MappingScope
from domain.keys import Key
from domain.lineage.view import Origin
from persistence.blobs import as_text
from persistence.paths import path_columns
from persistence.reads.mappings import current_mappings
from persistence.tables import fold, jobs, runs
from persistence.transaction import Transaction
from persistence.writes.namespaces import namespace_key, save_namespaces
from persistence.writes.records import assign_ids, merge_records


async def save_jobs(db: Transaction, news: Iterable[JobRecord]) -> dict[Key, int]:
    merged = await merge_records(db, jobs, JobRecord, news)
    ids = await assign_ids(db, jobs, merged)
    mappings = await current_mappings(db)
    await db.upsert(jobs, [job_row(ids[key], key, job.record, mappings) for key, job in merged.items()])
    await save_namespaces(
        db,
        MappingScope.JOB,
        (job.record.namespace for job in merged.values() if not job.row or job.row.namespace != job.record.namespace),
    )
    return ids


async def connect_jobs(db: Transaction, job_ids: Collection[int], moved_runs: Collection[Key]) -> None:
    """Point jobs at their last run and their parent, which is whatever job the parent run now belongs to."""
    if not job_ids:
        return
    last_run = select(runs.c.key).where(runs.c.job_id == jobs.c.id).order_by(runs.c.at.desc(), runs.c.run_id.desc())
    named = jobs.alias()
    parent = func.coalesce(
        select(runs.c.job_id).where(runs.c.key == jobs.c.parent_run_key).scalar_subquery(),
        select(named.c.id).where(named.c.key == jobs.c.parent_job_key).scalar_subquery(),
    )
    await db.execute(
        jobs.update()
        .where(or_(db.among(jobs.c.id, job_ids), db.among(jobs.c.parent_run_key, moved_runs)))
        .values(last_run_key=last_run.limit(1).scalar_subquery(), parent_id=func.nullif(parent, jobs.c.id))
    )


def job_row(job_id: int, key: Key, job: JobRecord, mappings: Mappings) -> dict[str, object]:
    processing_type, integration = (job.type.processing_type, job.type.integration) if job.type else (None, "")
    # A job that is named after a dataset lies where that dataset does.
    scope = MappingScope.DATASET if job.dataset_key else MappingScope.JOB
    address = mappings.resolve(scope, job.namespace, integration).address
    return {
        "id": job_id,
        "key": key,
        "origin": Origin.REAL.name,
        "namespace": job.namespace,
        "namespace_key": namespace_key(job.namespace),
        "technology_id": address.technology and address.technology.id,
        "data_source_id": address.data_source_id,
        **path_columns(address.path(job.name, "Job"), address.technology),
        "sort_key": fold(job.name),
        "search_text": job.name.casefold(),
        "processing_type": processing_type if processing_type in ProcessingType.__members__ else None,
        "reported": job.reported,
        "parent_run_key": job.parent.run if job.parent else None,
        "parent_job_key": job.parent.job if job.parent else None,
        "record": as_text(job),
    }

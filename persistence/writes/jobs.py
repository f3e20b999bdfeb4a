from collections.abc import Collection, Iterable

from sqlalchemy import func, or_, select

from domain.catalog import ProcessingType
from domain.history.jobs import JobRecord
from domain.keys import Key
from domain.lineage.view import Origin
from persistence.blobs import as_text
from persistence.tables import fold, jobs, runs
from persistence.transaction import Transaction
from persistence.writes.records import assign_ids, merge_records


async def save_jobs(db: Transaction, news: Iterable[JobRecord]) -> dict[Key, int]:
    merged = await merge_records(db, jobs, JobRecord, news)
    ids = await assign_ids(db, jobs, merged)
    await db.upsert(jobs, [job_row(ids[key], key, job.record) for key, job in merged.items()])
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


def job_row(job_id: int, key: Key, job: JobRecord) -> dict[str, object]:
    processing_type = job.type.processing_type if job.type else None
    return {
        "id": job_id,
        "key": key,
        "origin": Origin.REAL.name,
        "namespace": job.namespace,
        "sort_key": fold(job.name),
        "search_text": job.name.casefold(),
        "processing_type": processing_type if processing_type in ProcessingType.__members__ else None,
        "reported": job.reported,
        "parent_run_key": job.parent.run if job.parent else None,
        "parent_job_key": job.parent.job if job.parent else None,
        "record": as_text(job),
    }

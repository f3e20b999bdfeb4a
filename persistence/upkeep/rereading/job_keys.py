"""Which job a stored one is by today's rules, which may know it under another key."""

from collections.abc import Collection

import msgspec
from sqlalchemy import select

from domain.events.payloads import identify
from domain.history.facts import in_force
from domain.history.jobs import JobRecord
from domain.keys import Key
from domain.producers import producer_of
from domain.producers.job_names import without_run_ids
from persistence.database import Transaction
from persistence.database.blobs import load_blobs
from persistence.tables import job_records, jobs

_JOBS = select(job_records, jobs.c.last_run_key).where(jobs.c.id == job_records.c.id)
_IDENTIFYING_FACETS = ("dbt_node", "jobType")


async def identified_jobs(db: Transaction, keys: Collection[Key]) -> dict[Key, JobRecord]:
    """The live records under their stored keys, each with the identity that its latest event would give it now."""
    rows = await db.matching(_JOBS, job_records.c.key, keys)
    found = {row.key: msgspec.json.decode(row.record, type=JobRecord) for row in rows}
    wanted = {
        key: {name: facet for name, facet in in_force([job.facets]) if name in _IDENTIFYING_FACETS}
        for key, job in found.items()
    }
    contents = await load_blobs(db, {facet for each in wanted.values() for facet in each.values()}, object)
    for row in rows:
        job = found[row.key]
        if job.identity or job.dataset_key:
            continue
        producer = producer_of(job.type.integration if job.type else "", job.producer and job.producer[1])
        identify(job, producer, {name: contents[facet] for name, facet in wanted[row.key].items()})
        name = without_run_ids(job.name, filter(None, [row.last_run_key, job.parent and job.parent.run]))
        job.identity = job.identity or (name if name != job.name else None)
    return found

"""Finds the outputs that a project's inventory takes away from its jobs."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

import msgspec
from sqlalchemy import select

from domain.history.jobs import JobRecord
from domain.history.listings import Listing
from domain.history.names import NameRecord
from domain.history.reports import Report
from domain.instants import Instant
from domain.keys import Key
from domain.lineage.evidence import NOWHERE
from persistence.database import Transaction
from persistence.database.blobs import load_blobs
from persistence.reads.mappings import current_mappings
from persistence.reads.steps import latest_steps
from persistence.tables import flows, job_records, jobs, names

_JOBS = select(job_records).where(job_records.c.id == jobs.c.id, jobs.c.home_id.is_(None))


class Withdrawal(NamedTuple):
    """A table that a job no longer writes, or for a test no longer reads."""

    job_id: int
    asset_id: int
    name: Key


async def unlisted_outputs(
    db: Transaction, listing: Listing, earlier: Listing, at: Instant, job_ids: Collection[int] | None = None
) -> set[Withdrawal]:
    """Of the links that hold at that time, those that the earlier inventory listed, or that this one covers."""
    found = await _jobs(db, listing, earlier, job_ids)
    held = select(*flows.c["job_id", "source_id", "target_id"]).where(db.among(flows.c.job_id, found))
    rows = await db.rows(held.where(flows.c.valid_from < at, flows.c.valid_until > at)) if found else []
    if not rows:
        return set()
    outputs = listing.outputs | earlier.outputs
    asset_ids = await db.by_key(names.c.key, {each.name for each in outputs}, names.c.asset_id)
    listed = {(each.job, asset_ids.get(each.name)) for each in listing.outputs}
    listed_before = {(each.job, asset_ids.get(each.name)): each.name for each in earlier.outputs}
    tables = {asset_id for _, asset_id in listed}

    gone, never_listed = set(), set()
    for row in rows:
        output = found[row.job_id].key, row.target_id
        if row.target_id == NOWHERE:
            # A test of a table that has gone.
            if output[0] not in listing.jobs and row.source_id not in tables:
                never_listed.add((row.job_id, row.source_id))
        elif output in listed_before and output not in listed:
            gone.add(Withdrawal(row.job_id, row.target_id, listed_before[output]))
        elif output not in listed:
            never_listed.add((row.job_id, row.target_id))
    return gone | await _covered(db, listing, found, never_listed, at)


async def _jobs(
    db: Transaction, listing: Listing, earlier: Listing, job_ids: Collection[int] | None
) -> dict[int, JobRecord]:
    if job_ids is None:
        in_namespace = db.among(jobs.c.namespace, {each.job_namespace for each in listing.covers})
        rows = await db.rows(_JOBS.where(in_namespace)) + await db.matching(_JOBS, job_records.c.key, earlier.jobs)
    else:
        rows = await db.matching(_JOBS, jobs.c.id, job_ids)
    records = ((row.id, msgspec.json.decode(row.record, type=JobRecord)) for row in rows)
    return {job_id: job for job_id, job in records if job.key in earlier.jobs or _namespaces(listing, job)}


def _namespaces(listing: Listing, job: JobRecord) -> set[str]:
    return set() if job.is_group else listing.namespaces_of(job.namespace, job.identity or job.name)


async def _covered(
    db: Transaction, listing: Listing, found: Mapping[int, JobRecord], used: Collection[tuple[int, int]], at: Instant
) -> set[Withdrawal]:
    """`used` has a job and a table. A listed job keeps the tables that only its SQL writes, as a hook's does."""
    if not used:
        return set()
    mappings, spellings = await current_mappings(db), defaultdict(list)
    for row in await db.where(names.c.asset_id, {table for _, table in used}, *names.c["asset_id", "key", "record"]):
        if row.record:
            spellings[row.asset_id].append((row.key, msgspec.json.decode(row.record, type=NameRecord).namespace))
    reported = await _reported_outputs(db, {job_id for job_id, _ in used if found[job_id].key in listing.jobs}, at)
    withdrawals = set()
    for job_id, asset_id in used:
        addresses = set(map(mappings.address, _namespaces(listing, found[job_id])))
        keys = {key for key, namespace in spellings[asset_id] if mappings.address(namespace) in addresses}
        if keys := keys & reported.get(job_id, keys):
            withdrawals.add(Withdrawal(job_id, asset_id, min(keys)))
    return withdrawals


async def _reported_outputs(db: Transaction, job_ids: Collection[int], before: Instant) -> dict[int, set[Key]]:
    keys = {job_id: step.report_keys for job_id, step in (await latest_steps(db, job_ids, before)).items()}
    reports = await load_blobs(db, set[Key]().union(*keys.values()), Report)
    return {job_id: {name for key in keys.get(job_id, ()) for name in reports[key].outputs} for job_id in job_ids}

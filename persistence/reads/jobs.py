from collections.abc import Collection, Sequence
from typing import NamedTuple

import msgspec
from sqlalchemy import case, func, literal, select

from domain.catalog.entities import EntityType, Job, ProcessingType, QualifiedName
from domain.history.facts import in_force
from domain.history.jobs import JobRecord, group_key, job_key
from domain.history.reports import Report
from domain.history.runs import RunState
from domain.history.steps import Step
from domain.instants import FOREVER, now
from domain.keys import Key
from domain.lineage.evidence import NOWHERE
from domain.lineage.view import TODAY, Origin, View
from domain.lineage.walk import Direction
from domain.naming.names import normalise
from domain.naming.technologies import PathSegment
from domain.producers.job_names import without_run_ids
from domain.search.documents import Label
from persistence.database import Transaction
from persistence.database.blobs import load_blobs
from persistence.engine import AnySelect, Row
from persistence.reads.analyses import analyses_by_run
from persistence.reads.labels import has_labels
from persistence.reads.paging import Listing, ListOwners, contains
from persistence.reads.steps import latest_steps
from persistence.reads.views import ends, shown, shown_links
from persistence.tables import flows, job_aliases, job_records, job_redirects, jobs
from persistence.tables.paths import beneath

_JOBS = select(jobs, job_records.c.key, job_records.c.record).where(job_records.c.id == jobs.c.id)
# A page is chosen by ids and sort keys alone, and its jobs are read afterwards.
_IDS = select(jobs.c.id, jobs.c.sort_key)
# Leaves out deleted virtual jobs, ignored and grouped ones, and a job that has neither sent an event nor kept a run.
EXISTS = jobs.c.reported | jobs.c.last_run_state.is_not(None)


class JobFilter(NamedTuple):
    search: str | None = None
    origin: Origin | None = None
    namespace: str | None = None
    processing_type: ProcessingType | None = None
    last_run_state: RunState | None = None
    data_source_id: int | None = None
    path: tuple[str, ...] = ()
    overdue: bool | None = None
    labels: tuple[Label, ...] = ()

    @property
    def scans(self) -> bool:
        """Whether to scan the table. Following the index of names could take long to fill a page with rare matches."""
        return bool(self.search or self.path or self.overdue) or self.last_run_state not in (None, RunState.COMPLETED)


async def jobs_by_id(db: Transaction, ids: Collection[int]) -> dict[int, Job]:
    """The id of a job that is now one with another gives that job."""
    rows = await db.matching(_JOBS, jobs.c.id, ids)
    found = {row.id: _job(row) for row in rows if not row.home_id}
    homes = {row.id: row.home_id for row in rows if row.home_id}
    homes |= await db.by_key(job_redirects.c.id, set(ids) - found.keys() - homes.keys(), job_redirects.c.job_id)
    at_home = await jobs_by_id(db, set(homes.values())) if homes else {}
    return found | {number: at_home[home] for number, home in homes.items()}


async def jobs_by_name(db: Transaction, wanted: Collection[QualifiedName]) -> dict[QualifiedName, Job]:
    # A job that is named after a dataset has the key of that dataset's normal form.
    keys = {
        name: (group_key(*name), job_key(name.namespace, without_run_ids(name.name)), normalise(*name).key)
        for name in wanted
    }
    query = _JOBS.where(db.among(job_records.c.key, {key for each in keys.values() for key in each}))
    is_known = EXISTS | (jobs.c.home_id != NOWHERE)
    found = {
        row.key: row for row in await db.rows(query.where(is_known)) if not (row.home_id and _record(row).is_group)
    }
    of_datasets = {key: row for key, row in found.items() if _record(row).dataset_key}
    if others := {exact for _, exact, _ in keys.values()} - found.keys():
        # One name may stand for a model in several schemas. The one that was heard of last is meant.
        query = _JOBS.add_columns(job_aliases.c.key.label("alias")).where(jobs.c.id == job_aliases.c.job_id, is_known)
        rows = await db.rows(query.where(db.among(job_aliases.c.key, others)))
        found |= {row.alias: row for row in sorted(rows, key=lambda row: (_record(row).last_heard, row.key))}
    by_name = {
        name: row
        for name, (group, exact, normal) in keys.items()
        if (row := found.get(group) or found.get(exact) or of_datasets.get(normal))
    }
    groups = await jobs_by_id(db, {row.home_id for row in by_name.values() if row.home_id})
    return {name: groups.get(row.home_id) or _job(row) for name, row in by_name.items()}


async def job_homes(db: Transaction, keys: Collection[Key]) -> dict[Key, tuple[int, Key]]:
    """The id under which each job's steps are kept, and its own key if that is a group's id."""
    found = {row.key: (row.id, _record(row)) for row in await db.where(job_records.c.key, keys, *job_records.c)}
    groups = await db.by_key(job_records.c.key, {job.group_key for _, job in found.values()}, job_records.c.id)
    return {key: (groups.get(job.group_key, number), job.group_key and key) for key, (number, job) in found.items()}


async def warnings_by_job(db: Transaction, ids: Collection[int]) -> dict[int, list[str]]:
    """The warnings of each job's latest step."""
    last = await latest_steps(db, ids)
    reports = await load_blobs(db, {key for step in last.values() for key in step.report_keys}, Report)
    runs = {run for step in last.values() for run in step.content.runs}
    analyses, interruptions = await analyses_by_run(db, runs, reports)

    def warnings(step: Step) -> set[str]:
        runs = zip(step.content.runs, step.read_times, strict=True)
        about_sql = [analyses[run].at(time).warning for run, time in runs if run in analyses]
        about_sql += map(interruptions.get, step.content.runs)
        return {text for key in step.report_keys for text in reports[key].warnings}.union(filter(None, about_sql))

    return {job_id: sorted(warnings(step)) for job_id, step in last.items()}


def all_jobs(_db: Transaction, _owner: ListOwners, wanted: JobFilter) -> Listing[Job]:
    query = _IDS.where(EXISTS, *has_labels(jobs.c.id, EntityType.JOB, wanted.labels))
    if wanted.origin:
        query = query.where(jobs.c.origin == wanted.origin.name)
    if wanted.namespace is not None:
        query = query.where(jobs.c.namespace == wanted.namespace)
    if wanted.data_source_id is not None:
        query = query.where(jobs.c.data_source_id == wanted.data_source_id)
    if wanted.path:
        query = query.where(beneath(jobs, wanted.path))
    if wanted.processing_type:
        query = query.where(jobs.c.processing_type == wanted.processing_type.name)
    if wanted.last_run_state:
        query = query.where(jobs.c.last_run_state == wanted.last_run_state.name)
    if wanted.overdue is not None:
        due = func.coalesce(jobs.c.overdue_at, FOREVER)
        query = query.where(due <= now() if wanted.overdue else due > now())
    if not wanted.search:
        return Listing(query, ("sort_key", "id"), _build)
    rank = case((jobs.c.search_text == wanted.search.casefold(), 0), else_=func.length(jobs.c.sort_key))
    query = query.add_columns(rank.label("rank")).where(contains(jobs.c.search_text, wanted.search))
    return Listing(query, ("rank", "sort_key", "id"), _build)


def jobs_among(db: Transaction, _owner: ListOwners, ids: Collection[int]) -> Listing[Job]:
    return Listing(_IDS.where(db.among(jobs.c.id, ids)), ("sort_key", "id"), _build, total=select(literal(len(ids))))


def child_jobs(_db: Transaction, parent: ListOwners) -> Listing[Job]:
    query = _IDS.add_columns(parent.slot).where(jobs.c.parent_id == parent.id)
    return Listing(query, ("sort_key", "id"), _build)


def asset_jobs(_db: Transaction, asset: ListOwners, direction: Direction) -> Listing[Job]:
    """Upstream of an asset are its writers."""
    near, _ = ends(direction)
    return listed_jobs(select(asset.slot, flows.c.job_id).where(near == asset.id, shown(TODAY)))


def link_jobs(_db: Transaction, link: ListOwners, view: View) -> Listing[Job]:
    on_link = (flows.c.source_id == link.id) & (flows.c.target_id == link.other_id)
    return listed_jobs(select(link.slot, flows.c.job_id).where(on_link, shown_links(view)))


def listed_jobs(members: AnySelect) -> Listing[Job]:
    """`members` selects an owner's slot and a job_id."""
    member = members.distinct().subquery()
    query = _IDS.add_columns(member.c.slot).join_from(jobs, member, member.c.job_id == jobs.c.id)
    return Listing(query, ("sort_key", "id"), _build, members=member)


async def _build(db: Transaction, rows: Sequence[Row]) -> list[Job]:
    found = await jobs_by_id(db, {row.id for row in rows})
    return [found[row.id] for row in rows]


def _record(row: Row) -> JobRecord:
    return msgspec.json.decode(row.record, type=JobRecord)


def _job(row: Row) -> Job:
    record = _record(row)
    return Job(
        row.id,
        Origin[row.origin],
        row.namespace,
        record.name,
        producer=record.producer[1] if record.producer else record.namespace,
        path=msgspec.json.decode(row.path, type=list[PathSegment]),
        technology_id=row.technology_id,
        data_source_id=row.data_source_id,
        processing_type=ProcessingType[row.processing_type] if row.processing_type else None,
        parent_id=row.parent_id,
        last_run_key=row.last_run_key,
        facet_keys=in_force([record.facets]),
        deleted=row.origin == Origin.VIRTUAL.name and not row.reported,
        overdue_at=row.overdue_at,
        depends_on=record.depends_on[1] if record.depends_on else (),
        aliases=record.aliases,
        is_test=bool(record.type and record.type.is_test),
    )

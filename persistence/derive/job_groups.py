"""Applies name rules to stored jobs. A group has its members' runs and declarations, as if they had used its name."""

from collections.abc import Collection, Mapping

import msgspec
from sqlalchemy import ColumnElement, select

from domain.catalog.entities import EntityType
from domain.history.jobs import JobRecord
from domain.history.reports import Report
from domain.history.run_changes import RunChanges, RunVersion
from domain.history.runs import RunRecord
from domain.keys import Key
from persistence.database import Transaction
from persistence.database.blobs import as_text, load_blobs
from persistence.derive.stale import Stale
from persistence.reads.mappings import current_mappings
from persistence.reads.records import step_of
from persistence.record.analyses import save_sql_usages
from persistence.record.ids import new_ids
from persistence.record.jobs import connect_jobs, home_of, job_row
from persistence.record.names import name_ids
from persistence.record.runs import unfold_reports
from persistence.record.steps import save_steps
from persistence.record.unindexed import mark_unindexed
from persistence.record.usages import Usage, save_usages
from persistence.tables import analysed_runs, job_records, jobs, runs, steps, usages

Records = dict[int, JobRecord]
_REAL = select(*job_records.c["id", "record"]).where(jobs.c.id == job_records.c.id, jobs.c.namespace.is_not(None))


async def remap_jobs(db: Transaction, ids: Collection[int]) -> Stale:
    mappings, found = await current_mappings(db), await _records(db, db.among(jobs.c.id, ids))
    moving = {
        number: msgspec.structs.replace(job, group=group)
        for number, job in found.items()
        if (group := job.group_under(mappings)) != job.group
    }
    await _save(db, found | moving)
    if not moving:
        return Stale()

    left = {found[number].group_key for number in moving} - {""}
    group_ids, members = await _regroup(db, moving, left)
    homes = {job.key: group_ids.get(job.group_key, number) for number, job in members.items()}
    # A usage is only a latest time, so those of a group that has lost a member are made anew.
    await db.execute(usages.delete().where(db.among(usages.c.job_id, [group_ids[key] for key in left])))
    holders = {number: job.key for number, job in moving.items()} | {group_ids[key]: key for key in left}
    await _move_history(db, holders, homes, {job.key for job in members.values() if job.group_key})

    changed = {*moving, *group_ids.values()}
    children = await db.values(select(jobs.c.id).where(db.among(jobs.c.parent_id, changed)))
    await connect_jobs(db, changed.union(children), (), {})
    return Stale.of_whole_jobs(changed)


async def _regroup(db: Transaction, moving: Records, left: set[Key]) -> tuple[dict[Key, int], Records]:
    """Makes the record of each group that these jobs leave or join from its members.

    Returns the groups' ids, and these jobs with the members that they leave behind.
    """
    keys = left.union(job.group_key for job in moving.values()) - {""}
    ids: dict[Key, int] = await db.by_key(job_records.c.key, keys, job_records.c.id)
    groups = {job.key: job for job in (await _records(db, db.among(jobs.c.id, ids.values()))).values()}
    heirs = await db.pairs(
        select(jobs.c.home_id, jobs.c.id).where(db.among(jobs.c.id, moving)).order_by(jobs.c.id.desc())
    )
    ids |= await new_ids(db, job_records, sorted(keys - ids.keys()))
    await db.update(jobs.c.home_id, {number: home_of(job, ids) for number, job in moving.items()})

    groups |= {key: JobRecord(groups[key].namespace, groups[key].name, is_group=True) for key in left}
    members = moving | await _records(db, db.among(jobs.c.home_id, [ids[key] for key in left]), groups=False)
    for share in (job.as_group(job.group) for job in members.values() if job.group):
        groups.setdefault(share.key, share).merge(share)
    await _save(db, {ids[key]: job for key, job in groups.items()})
    # The id of a group that has no member left goes on resolving, to its oldest one.
    emptied = left - {job.group_key for job in members.values()}
    await db.update(jobs.c.home_id, {ids[key]: heirs[ids[key]] if key in emptied else None for key in keys})
    return ids, members


async def _move_history(
    db: Transaction, holders: Mapping[int, Key], homes: Mapping[Key, int], grouped: set[Key]
) -> None:
    """Gives each run and declaration of the holders to the home of the job that reported it."""
    run_rows = await db.where(runs.c.job_id, holders, *runs.c["key", "job_id", "record"])
    records = {row.key: msgspec.json.decode(row.record, type=RunRecord) for row in run_rows}
    step_rows = await db.rows(select(steps).where(db.among(steps.c.job_id, holders), steps.c.until.is_(None)))
    declared = {(row.job_id, row.key): step_of(row) for row in step_rows}
    # When each input was read is known only to the reports that named it.
    unfolded = {key: msgspec.structs.replace(run) for key, run in records.items()}
    await unfold_reports(db, list(unfolded.values()))
    keys = set[Key]().union(
        *(run.report_keys for run in (*records.values(), *unfolded.values())),
        *(each.report_keys for each in declared.values()),
    )
    reports = await load_blobs(db, keys, Report)

    def version(job_id: int, run: RunRecord) -> RunVersion:
        return RunVersion(job_id, run, [reports[key] for key in run.report_keys])

    changes, new_homes = RunChanges(), dict[Key, int]()
    for row in run_rows:
        run = records[row.key]
        home = homes[run.job.key]
        changes.add(row.key, version(row.job_id, run), version(home, run), names_other_job=True)
        changes.usages.update((home, *each) for each in version(home, unfolded[row.key]).usages())
        new_homes[row.key] = home
    for (job_id, key), step in declared.items():
        member = step.member or holders[job_id]
        new_homes[key] = homes[member]
        changes.old_steps[job_id, key] = step
        changes.new_steps[homes[member], key] = step._replace(member=member if member in grouped else "")
        used = (each for one in step.report_keys for each in reports[one].usages(step.at, has_written=True))
        changes.usages.update((homes[member], *each) for each in used)

    for table, column in ((runs, runs.c.key), (analysed_runs, analysed_runs.c.origin)):
        rows = await db.where(column, new_homes, *table.c)
        await db.upsert(table, [row.as_dict() | {"job_id": new_homes[getattr(row, column.name)]} for row in rows])
    await save_steps(db, changes)
    ids = await name_ids(db, {name for _, name, _, _ in changes.usages}, {})
    await save_usages(db, (Usage(ids[name], writes, job_id, at) for job_id, name, writes, at in changes.usages))
    await save_sql_usages(db, analysed_runs.c.origin, new_homes)


async def _records(db: Transaction, condition: ColumnElement[bool], *, groups: bool = True) -> Records:
    found = {row.id: msgspec.json.decode(row.record, type=JobRecord) for row in await db.rows(_REAL.where(condition))}
    return {number: job for number, job in found.items() if groups or not job.is_group}


async def _save(db: Transaction, records: Records) -> None:
    mappings = await current_mappings(db)
    await db.upsert(
        job_records, [{"id": number, "key": job.key, "record": as_text(job)} for number, job in records.items()]
    )
    await db.upsert(jobs, [job_row(number, job, mappings) for number, job in records.items()])
    await mark_unindexed(db, EntityType.JOB, records)

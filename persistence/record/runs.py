from collections.abc import Mapping, Sequence

import msgspec
from msgspec.structs import replace
from sqlalchemy import select

from domain.events.admission import check_job
from domain.events.event import Event
from domain.history.families import inherited_nominal, is_lone_stream
from domain.history.jobs import JobRecord
from domain.history.long_runs import folded, is_due_to_fold, unfolded_once
from domain.history.reports import Report
from domain.history.run_changes import RunChanges, RunVersion
from domain.history.runs import RunRecord
from domain.keys import Blobs, Key
from domain.limits import Limits
from persistence.database import Transaction
from persistence.database.blobs import as_text, load_blobs, save_blobs
from persistence.reads.records import load_records
from persistence.record import families
from persistence.record.families import Versions
from persistence.record.merging import Merged, merge_records, stored_records
from persistence.tables import job_records, jobs, runs

_WITH_NAMESPACES = select(runs.c.key, jobs.c.namespace, runs.c.record).where(jobs.c.id == runs.c.job_id)


async def save_runs(db: Transaction, events: Sequence[Event], job_ids: Mapping[Key, int], limits: Limits) -> RunChanges:
    news = [run for event in events for run in event.runs]
    deployments = await _deployments(db, events)
    deployed = await db.where(runs.c.job_id, [job_ids[key] for key in deployments], runs.c.record)
    stoppable = [msgspec.json.decode(row.record, type=RunRecord) for row in deployed]
    merged = await merge_records(db, runs, RunRecord, [*news, *stoppable], runs.c.job_id)
    for each in merged.values():
        if deployment := deployments.get(each.record.job.key):
            each.record.stop = deployment.stop_after(each.record.deployed_at)
    # Mostly the ancestors are all here, and then the rows are written only once.
    records = {key: each.record for key, each in merged.items()}
    for run in records.values():
        run.inherited_nominal = inherited_nominal(run, records) or run.inherited_nominal
    await unfold_reports(db, [each.record for each in merged.values() if _has_first_snapshot(each)])
    await _fold_reports(db, [each.record for each in merged.values() if is_due_to_fold(each.before, each.record)])
    reports = {event.payload.report_key: event.report for event in events}
    versions = await _versions(db, merged, job_ids, reports)
    for _, after in versions.values():
        if len(after.reports) > 1:
            after.report.check_links(limits)
    await db.upsert(runs, [_row(key, after) for key, (_, after) in versions.items()])
    versions = await _with_families(db, versions, reports)

    changes = RunChanges()
    disputed = {run.key for run in news if run.job.key != merged[run.key].record.job.key}
    for key, (before, after) in versions.items():
        changes.add(key, before, after, names_other_job=key in disputed)
    return changes


def _has_first_snapshot(run: Merged[RunRecord]) -> bool:
    """It may supersede only some of a fold's parts. No reports are folded after it."""
    return bool(run.before and not run.before.snapshot and run.record.snapshot)


async def unfold_reports(db: Transaction, some: Sequence[RunRecord]) -> None:
    """Gives each run the reports of its own events again, with their times."""
    while some:
        reports = await load_blobs(db, {key for run in some for key in run.reports}, Report)
        some = [run for run in some if any(reports[key].parts for key in run.reports)]
        for run in some:
            run.reports = unfolded_once(run.reports, reports)


async def _fold_reports(db: Transaction, long: Sequence[RunRecord]) -> None:
    reports, contents = await load_blobs(db, {key for run in long for key in run.reports}, Report), Blobs()
    for run in long:
        run.reports = folded(run.reports, reports, contents)
    await save_blobs(db, contents)


async def _versions(
    db: Transaction, merged: Mapping[Key, Merged[RunRecord]], job_ids: Mapping[Key, int], reports: dict[Key, Report]
) -> dict[Key, Versions]:
    """Each run before and after. It adds the reports that it loads to `reports`."""
    needed = {key for each in merged.values() for run in (each.record, each.before) if run for key in run.report_keys}
    reports |= await load_blobs(db, needed - reports.keys(), Report)

    def version(job_id: int, run: RunRecord) -> RunVersion:
        return RunVersion(job_id, run, [reports[key] for key in run.report_keys])

    return {
        key: (
            version(each.row.job_id, each.before) if each.before else None,
            version(job_ids.get(each.record.job.key) or each.row.job_id, each.record),
        )
        for key, each in merged.items()
    }


async def _with_families(
    db: Transaction, versions: dict[Key, Versions], reports: dict[Key, Report]
) -> dict[Key, Versions]:
    """Adds the relatives of these runs, and gives each run what it now learns from its family."""
    versions = await _with_relatives(db, versions, reports)
    records = {key: after.record for key, (_, after) in versions.items()}
    contents, rows = Blobs(), []
    for key, report in (await families.learnt(db, {key: after for key, (_, after) in versions.items()})).items():
        before, after = versions[key]
        run = after.record
        report_key, nominal = report and contents.add(report), inherited_nominal(run, records)
        if (report_key, nominal) != (run.from_family, run.inherited_nominal):
            own = [reports[each] for each in run.own_report_keys]
            run = replace(run, from_family=report_key, inherited_nominal=nominal)
            versions[key] = before, RunVersion(after.job_id, run, [*own, report] if report else own)
            rows.append(_row(key, versions[key][1]))
    await save_blobs(db, contents)
    await db.upsert(runs, rows)
    return versions


async def _with_relatives(
    db: Transaction, versions: dict[Key, Versions], reports: dict[Key, Report]
) -> dict[Key, Versions]:
    """Adds all the ancestors of these runs, and the other runs that may learn something new from them."""
    wanted = await families.relatives(db, versions)
    while wanted:
        stored = await stored_records(db, runs.c.key, RunRecord, wanted, runs.c.job_id)
        versions = versions | await _versions(db, stored, {}, reports)
        wanted = {each.record.parent.key for each in stored.values() if each.record.parent} - versions.keys()
    return versions


async def check_run_owners(db: Transaction, events: Sequence[Event]) -> None:
    """Refuses another team's run id, with which an event could end that run, take it over or give it a parent."""
    scoped = [(run.key, event.sender) for event in events if event.sender and event.sender.scope for run in event.runs]
    owners = {
        row.key: row.namespace
        for row in await db.matching(_WITH_NAMESPACES, runs.c.key, {key for key, _ in scoped})
        if msgspec.json.decode(row.record, type=RunRecord).reported
    }
    for key, sender in scoped:
        if key in owners:
            check_job(sender, owners[key], "A runId in the event is that of a run")


async def _deployments(db: Transaction, events: Sequence[Event]) -> dict[Key, JobRecord]:
    """The jobs whose earlier runs these events stop."""
    keys = {job.key for event in events for job in event.jobs if job.stops}
    return await load_records(db, job_records, JobRecord, keys)


def _row(key: Key, version: RunVersion) -> dict[str, object]:
    run, in_step = version.record, version.step_run
    return {
        "key": key,
        "run_id": run.run_id,
        "job_id": version.job_id,
        "at": in_step.at,
        "state": in_step.state.name,
        "parent_key": run.parent.key if run.parent else None,
        "batch_key": (run.batch and run.batch.key) or None,
        "step_key": run.step_key if run.reported and run.parent else None,
        "report_keys": " ".join(in_step.reports),
        "record": as_text(run),
        "senders": "\n".join(sorted(run.senders)),
        "writes": in_step.writes,
        "until": in_step.until,
        "read_at": in_step.read_at,
        "nominal_at": in_step.nominal,
        "stream_in": run.parent.key if run.parent and is_lone_stream(version.own_report) else None,
    }

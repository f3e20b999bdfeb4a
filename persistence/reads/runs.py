from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import msgspec
from sqlalchemy import ColumnElement, and_, literal_column, select, union

from domain.catalog.entities import Asset, Run, RunAsset
from domain.history.facts import Facts, in_force
from domain.history.lifecycle import EntryKind
from domain.history.reports import Report, names_in
from domain.history.run_changes import RunVersion, Touch
from domain.history.runs import RowCount, RunRecord, RunState
from domain.instants import Instant
from domain.keys import Key
from domain.lineage.evidence import NOWHERE
from domain.lineage.resolving import ResolvedName
from persistence.database import Transaction
from persistence.database.blobs import load_blobs
from persistence.engine import Row
from persistence.reads.assets import assets_by_name_key
from persistence.reads.paging import Listing, ListOwners
from persistence.tables import analysed_names, analysed_runs, jobs, names, run_names, runs
from persistence.tables.received import UNFINISHED

_RUNS = select(*runs.c["key", "job_id", "record", "at", "run_id"])
# Joins runs to the names that only their SQL says they write.
_WRITES_UNLISTED = (
    analysed_names.c.name_id == names.c.id,
    analysed_names.c.effect == EntryKind.WRITTEN.value,
    analysed_runs.c.analysis_key == analysed_names.c.analysis_key,
)


class RunFilter(NamedTuple):
    state: RunState | None = None
    since: Instant | None = None
    until: Instant | None = None
    namespace: str | None = None


class RunAssets(NamedTuple):
    inputs: list[RunAsset]
    outputs: list[RunAsset]


async def runs_by_key(db: Transaction, keys: Collection[Key]) -> dict[Key, Run]:
    return {run.key: run for run in await _build(db, await db.matching(_RUNS, runs.c.key, keys))}


async def assets_by_run(db: Transaction, keys: Collection[Key]) -> dict[Key, RunAssets]:
    versions = await run_versions(db, keys)
    assets = await assets_by_name_key(db, names_in(report for each in versions for report in each.reports))
    found = {}
    for record, report in ((each.record, each.report) for each in versions):
        inputs = report.inputs.union(*(output.declared or () for output in report.outputs.values()))
        found[record.key] = RunAssets(
            _used(inputs, assets, record.input_facets, record.rows_read, {}),
            _used(
                [*report.outputs, *report.trimmed],
                assets,
                record.output_facets,
                record.rows_written,
                record.bytes_written,
            ),
        )
    return found


async def assets_touched(db: Transaction, keys: Collection[Key]) -> dict[Key, set[int]]:
    """What each run wrote or tested."""
    versions = await run_versions(db, keys)
    touches = set[Touch]().union(*(each.touches() for each in versions))
    asset_ids = await db.by_key(names.c.key, {name for name, _, _ in touches}, names.c.asset_id)
    touched: dict[Key, set[int]] = {each.record.key: set() for each in versions}
    for name, _, key in touches:
        touched[key].add(asset_ids[name])
    by_sql = select(analysed_runs.c.origin, names.c.asset_id).where(*_WRITES_UNLISTED)
    for row in await db.rows(by_sql.where(db.among(analysed_runs.c.origin, touched))):
        touched[row.origin].add(row.asset_id)
    return touched


async def run_versions(db: Transaction, keys: Collection[Key]) -> list[RunVersion]:
    records = [(row.job_id, _record(row)) for row in await db.matching(_RUNS, runs.c.key, keys)]
    reports = await load_blobs(db, {key for _, run in records for key in run.report_keys}, Report)
    return [RunVersion(job_id, run, [reports[key] for key in run.report_keys]) for job_id, run in records]


def all_runs(_db: Transaction, owner: ListOwners, wanted: RunFilter) -> Listing[Run]:
    conditions: list[ColumnElement[bool]] = [runs.c.job_id.not_in(select(jobs.c.id).where(jobs.c.home_id == NOWHERE))]
    if wanted.state:
        conditions.append(runs.c.state == wanted.state.name)
    if wanted.state not in (None, RunState.COMPLETED):
        conditions.append(literal_column(UNFINISHED))
    if wanted.since is not None:
        conditions.append(runs.c.at >= wanted.since)
    if wanted.until is not None:
        conditions.append(runs.c.at < wanted.until)
    if wanted.namespace is not None:
        conditions.append(runs.c.job_id.in_(select(jobs.c.id).where(jobs.c.namespace == wanted.namespace)))
    return _newest_first(owner, and_(*conditions))


def asset_runs(_db: Transaction, asset: ListOwners) -> Listing[Run]:
    reported = select(asset.slot, run_names.c.at, run_names.c.run_key).where(run_names.c.name_id == names.c.id)
    by_sql = select(asset.slot, runs.c.at, runs.c.key).where(*_WRITES_UNLISTED, runs.c.key == analysed_runs.c.origin)
    both = union(*(each.where(names.c.asset_id == asset.id) for each in (reported, by_sql))).subquery()
    return Listing(select(both), ("at", "run_key"), _build_by_key, descending=True)


async def _build_by_key(db: Transaction, rows: Sequence[Row]) -> list[Run]:
    found = await runs_by_key(db, {row.run_key for row in rows})
    return [found[row.run_key] for row in rows]


def job_runs(_db: Transaction, job: ListOwners) -> Listing[Run]:
    return _newest_first(job, runs.c.job_id == job.id)


def child_runs(_db: Transaction, parent: ListOwners) -> Listing[Run]:
    return _newest_first(parent, runs.c.parent_key == parent.id)


def _newest_first(owner: ListOwners, belongs: ColumnElement[bool]) -> Listing[Run]:
    query = _RUNS.add_columns(owner.slot).where(belongs)
    return Listing(query, ("at", "run_id"), _build, descending=True)


async def _build(_db: Transaction, rows: Sequence[Row]) -> list[Run]:
    return [run_of(row.job_id, _record(row)) for row in rows]


def _record(row: Row) -> RunRecord:
    return msgspec.json.decode(row.record, type=RunRecord)


def run_of(job_id: int, run: RunRecord) -> Run:
    parent_key = run.parent.key if run.parent else None
    times, facet_keys = (run.started_at, run.ended_at), in_force([run.facets])
    return Run(run.key, run.run_id, job_id, run.state, *times, parent_key, facet_keys, sorted(run.senders))


def _used(
    named: Iterable[Key], assets: Mapping[Key, Asset], facets: Mapping[Key, Facts], *counts: Mapping[Key, RowCount]
) -> list[RunAsset]:
    """Each asset once, with its rows, its bytes and its facets."""
    rows, sizes = (rows_by_asset(each.values(), assets) for each in counts)
    facts = defaultdict(list)
    for name in facets.keys() & assets.keys():
        facts[assets[name].id].append(facets[name])
    used = {assets[name].id: assets[name] for name in named if name in assets}.values()
    return [
        RunAsset(asset, rows.get(asset.id), sizes.get(asset.id), in_force(facts[asset.id]))
        for asset in sorted(used, key=lambda each: (each.name, each.namespace))
    ]


def rows_by_asset(counts: Iterable[RowCount], assets: Mapping[Key, Asset | ResolvedName]) -> Counter[int]:
    """An asset's partitions and files add up."""
    rows = Counter[int]()
    for count in counts:
        if count.name in assets:
            rows[assets[count.name].id] += count.rows
    return rows

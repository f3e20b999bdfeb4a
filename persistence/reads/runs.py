from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import msgspec
from sqlalchemy import ColumnElement, select

from domain.catalog.entities import Asset, Run, RunAsset
from domain.history.facts import in_force
from domain.history.reports import Report, names_in, unite
from domain.history.runs import RowCount, RunRecord
from domain.keys import Key
from domain.lineage.resolving import ResolvedName
from persistence.database import Transaction
from persistence.database.blobs import load_blobs
from persistence.engine import Row
from persistence.reads.assets import assets_by_name_key
from persistence.reads.paging import Listing, ListOwners
from persistence.tables import runs

_RUNS = select(*runs.c["key", "job_id", "record", "at", "run_id"])


class RunAssets(NamedTuple):
    inputs: list[RunAsset]
    outputs: list[RunAsset]


async def runs_by_key(db: Transaction, keys: Collection[Key]) -> dict[Key, Run]:
    return {run.key: run for run in await _build(db, await db.matching(_RUNS, runs.c.key, keys))}


async def assets_by_run(db: Transaction, keys: Collection[Key]) -> dict[Key, RunAssets]:
    records = {row.key: _record(row) for row in await db.matching(_RUNS, runs.c.key, keys)}
    reports = await load_blobs(db, {key for record in records.values() for key in record.report_keys}, Report)
    assets = await assets_by_name_key(db, names_in(reports.values()))
    found = {}
    for key, record in records.items():
        report = unite([reports[each] for each in record.report_keys])
        inputs = report.inputs.union(*(output.declared or () for output in report.outputs.values()))
        found[key] = RunAssets(
            _counted(inputs, record.rows_read.values(), assets),
            _counted([*report.outputs, *report.trimmed], record.rows_written.values(), assets),
        )
    return found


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


def _counted(names: Iterable[Key], counts: Iterable[RowCount], assets: Mapping[Key, Asset]) -> list[RunAsset]:
    """Each asset once, with its rows."""
    rows = rows_by_asset(counts, assets)
    used = {assets[name].id: assets[name] for name in names if name in assets}.values()
    return [RunAsset(asset, rows.get(asset.id)) for asset in sorted(used, key=lambda each: (each.name, each.namespace))]


def rows_by_asset(counts: Iterable[RowCount], assets: Mapping[Key, Asset | ResolvedName]) -> Counter[int]:
    """An asset's partitions and files add up."""
    rows = Counter[int]()
    for count in counts:
        if count.name in assets:
            rows[assets[count.name].id] += count.rows
    return rows

from collections.abc import Collection, Sequence
from typing import NamedTuple

import msgspec
from sqlalchemy import ColumnElement, select

from domain.errors import InvalidInputError, LimitError
from domain.history.pools import step_of_runs
from domain.history.reports import LifecycleChange
from domain.history.run_changes import RunVersion
from domain.history.runs import RunRecord, batch_key, run_key
from domain.instants import format_instant
from domain.investigation.batches import group_into_batches, runs_that_move_data
from domain.investigation.records import BatchRun, Input, RecordOrigin, trace
from domain.keys import Key
from domain.lineage.evidence import NOWHERE
from persistence.database import Transaction
from persistence.reads.analyses import interpreter_of
from persistence.reads.assets import assets_by_id, names_by_asset
from persistence.reads.details import details_by_asset, details_of
from persistence.reads.jobs import jobs_by_id
from persistence.reads.runs import rows_by_asset, run_of
from persistence.tables import runs

_MOST_RUNS = 10_000
_MOST_BATCHES = 50


class RecordKeys(NamedTuple):
    batch_id: str
    source_system_id: str | None
    transformation_id: str | None


class _Stored(NamedTuple):
    job_id: int
    record: RunRecord


async def record_origins(db: Transaction, wanted: Collection[RecordKeys]) -> dict[RecordKeys, RecordOrigin]:
    return {keys: origin for keys in wanted if (origin := await _origin(db, keys))}


async def _origin(db: Transaction, keys: RecordKeys) -> RecordOrigin | None:
    batches = await _batches(db, keys.batch_id)
    if len(batches) > _MOST_BATCHES:
        raise _ambiguity([batch.record for batch, _ in batches])
    fitting = []
    for batch, members in batches:
        steps = await _batch_runs(db, await _with_descendants(db, members))
        origin = await trace(run_of(*batch), steps, await _inputs(db, steps), *keys[1:])
        fitting += [(batch.record, origin)] if origin else []
    if len(fitting) > 1:
        raise _ambiguity([record for record, _ in fitting])
    return fitting[0][1] if fitting else None


def _ambiguity(batches: list[RunRecord]) -> InvalidInputError:
    newest = sorted(batches, key=lambda run: (-run.at, run.run_id))[:_MOST_BATCHES]
    listed = ", ".join(f"{run.run_id} ({format_instant(run.at)})" for run in newest)
    return InvalidInputError(f"The keys fit {len(batches)} batches. Give one of their run ids as batchId: {listed}")


async def _batches(db: Transaction, batch_id: str) -> list[tuple[_Stored, list[_Stored]]]:
    """Each batch that the id fits, with the runs that it consists of."""
    found = await _runs(db, runs.c.key == run_key(batch_id)) or await _runs(db, runs.c.batch_key == batch_key(batch_id))
    families = group_into_batches({key: run.record for key, run in found.items()})
    parents = await _runs(db, db.among(runs.c.key, [key for key, members in families.items() if len(members) > 1]))
    return [(parents.get(key, found[keys[0]]), [found[each] for each in keys]) for key, keys in families.items()]


async def _with_descendants(db: Transaction, members: list[_Stored]) -> dict[Key, _Stored]:
    found = newest = {run.record.key: run for run in members}
    while newest:
        children = await _runs(db, db.among(runs.c.parent_key, newest))
        newest = {key: run for key, run in children.items() if key not in found}
        found = found | newest
        _check_size(found)
    return found


async def _runs(db: Transaction, condition: ColumnElement[bool]) -> dict[Key, _Stored]:
    rows = await db.rows(select(*runs.c["key", "job_id", "record"]).where(condition).limit(_MOST_RUNS + 1))
    _check_size(rows)
    return {row.key: _Stored(row.job_id, msgspec.json.decode(row.record, type=RunRecord)) for row in rows}


def _check_size(found: Collection[object]) -> None:
    if len(found) > _MOST_RUNS:
        raise LimitError(f"batchId fits more than {_MOST_RUNS} runs, which is the limit")


async def _batch_runs(db: Transaction, family: dict[Key, _Stored]) -> list[BatchRun]:
    interpreter = await interpreter_of(db, {run.record.report_keys for run in family.values()})
    versions = {
        key: RunVersion(job_id, record, [interpreter.reports[each] for each in record.report_keys])
        for key, (job_id, record) in family.items()
    }
    lineages = {key: interpreter.step_lineage(step_of_runs([each.step_run])) for key, each in versions.items()}
    moving = runs_that_move_data({key: run.record for key, run in family.items()}, lineages)
    found = {key: run_of(*family[key]) for key in moving}
    jobs = await jobs_by_id(db, {run.job_id for run in found.values()})
    details = await details_of(db, {run.facet_keys for run in found.values()})

    def batch_run(key: Key) -> BatchRun:
        run, record, assets = found[key], family[key].record, interpreter.assets
        outputs, overwriting = versions[key].report.outputs, (LifecycleChange.WRITE, LifecycleChange.TRUNCATE)
        overwritten = {assets[name].id for name, output in outputs.items() if output.change in overwriting}
        return BatchRun(
            run,
            jobs[run.job_id],
            record.at,
            details[run.facet_keys].tags(),
            lineages[key].sources,
            overwritten | lineages[key].replaced,
            rows_by_asset(record.rows_read.values(), assets),
            rows_by_asset(record.rows_written.values(), assets),
        )

    return [batch_run(key) for key in moving]


async def _inputs(db: Transaction, steps: Sequence[BatchRun]) -> dict[int, Input]:
    ids = {source for step in steps for sources in step.flows.values() for source in sources} - {NOWHERE}
    found, names = await assets_by_id(db, ids), await names_by_asset(db, ids)
    details = await details_by_asset(db, ids, all_facets=False)
    return {
        asset_id: Input(found[asset_id], {name for _, name in names[asset_id].spellings}, details[asset_id].tags())
        for asset_id in ids
    }

from collections.abc import Collection, Iterable, Mapping

import msgspec
from sqlalchemy import BigInteger, bindparam, or_, select

from domain.analysis import PROMPT_TRIES, AnalysisTask, interruption
from domain.history.analyses import Analysis, AnalysisInput, SqlText, analysis_input_of
from domain.history.names import NameRecord
from domain.history.reports import Report, names_in
from domain.identity.columns import selectable, spelling_of
from domain.instants import now
from domain.keys import Key
from domain.lineage.interpreter import Interpreter
from domain.lineage.resolving import ResolvedName, ResolvedNames
from persistence.database import Transaction
from persistence.database.blobs import load_blobs
from persistence.engine import Row
from persistence.reads.records import load_records
from persistence.tables import analyses, names, schemas

_PENDING = select(analyses).where(analyses.c.round >= 0)
_IS_DUE = or_(analyses.c.retry_at.is_(None), analyses.c.retry_at <= bindparam("now", callable_=now, type_=BigInteger))
# A retry that lies far ahead does not count as backlog yet, or a command would wait for it.
WAITING = _PENDING.where(_IS_DUE | (analyses.c.failures < PROMPT_TRIES))
_NAMES = select(*names.c["key", "asset_id", "normal_key", "namespace_key"])
_WITH_SCHEMAS = _NAMES.add_columns(schemas.c.schema_columns).where(schemas.c.id == names.c.asset_id)
_TASKS_AT_ONCE = 100

RunReports = tuple[Key, ...]


async def analysis_rows(db: Transaction, keys: Collection[Key]) -> list[Row]:
    return await db.where(analyses.c.key, keys, *analyses.c["key", "answer_key", "round", "failures"])


async def analyses_by_run(
    db: Transaction, runs: Iterable[RunReports], reports: Mapping[Key, Report]
) -> tuple[dict[RunReports, Analysis], dict[RunReports, str]]:
    """Each run's analysis, and a warning for each run whose last try ended with a failed process."""
    keys = {run: given.key for run in set(runs) if (given := analysis_input_of([reports[key] for key in run]))}
    stored = {row.key: row for row in await analysis_rows(db, set(keys.values()))}
    rows = {run: stored[key] for run, key in keys.items() if key in stored}
    found = await load_blobs(db, {row.answer_key for row in stored.values() if row.answer_key}, Analysis)
    return (
        {run: found[row.answer_key] for run, row in rows.items() if row.answer_key},
        {run: interruption(will_retry=row.round is not None) for run, row in rows.items() if row.failures},
    )


async def next_tasks(db: Transaction, wanted: Collection[Key] | None) -> list[AnalysisTask]:
    """Some of the analyses that are due, all of the earliest round."""
    query = _PENDING if wanted is None else _PENDING.where(db.among(analyses.c.key, wanted))
    waiting = await db.rows(query.where(_IS_DUE).order_by(analyses.c.round).limit(_TASKS_AT_ONCE))
    rows = [row for row in waiting if row.round == waiting[0].round]
    if not rows:
        return []
    inputs = [msgspec.json.decode(row.question, type=AnalysisInput) for row in rows]
    texts = await load_blobs(db, {given.sql for given in inputs}, SqlText)
    earlier = await load_blobs(db, {row.answer_key for row in rows if row.answer_key}, Analysis)
    needs = [
        {*given.inputs, *given.outputs, *earlier.get(row.answer_key, Analysis()).consulted}
        for row, given in zip(rows, inputs, strict=True)
    ]
    keys = set[Key]().union(*needs)
    records, columns = await load_records(db, names, NameRecord, keys), await schemas_by_name(db, keys)
    return [
        AnalysisTask(
            given,
            texts[given.sql],
            {key: records[key] for key in need},
            {key: columns[key] for key in need if key in columns},
            row.round,
            row.failures or 0,
        )
        for row, given, need in zip(rows, inputs, needs, strict=True)
    ]


async def schemas_by_name(db: Transaction, keys: Collection[Key]) -> dict[Key, tuple[str, ...]]:
    """The columns that `*` gives, for the names whose assets have a full schema."""
    rows = await db.matching(_WITH_SCHEMAS, names.c.key, keys)
    return {row.key: columns for row in rows if (columns := selectable(row.schema_columns))}


async def interpreter_of(db: Transaction, runs: Collection[RunReports]) -> Interpreter:
    """With all that it takes to say what these runs did to which assets."""
    reports = await load_blobs(db, {key for run in runs for key in run}, Report)
    analyses, _ = await analyses_by_run(db, runs, reports)
    named = names_in(reports.values()).union(*(analysis.names() for analysis in analyses.values()))
    resolved = {
        row.key: ResolvedName(row.asset_id, row.normal_key, row.namespace_key, spelling_of(row.schema_columns))
        for row in await db.matching(_WITH_SCHEMAS, names.c.key, named)
    }
    return Interpreter(reports, analyses, ResolvedNames(resolved))

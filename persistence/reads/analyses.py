from collections.abc import Collection, Iterable, Mapping

import msgspec
from sqlalchemy import BigInteger, bindparam, or_, select

from domain.analysis import PROMPT_TRIES, AnalysisTask, interruption
from domain.history.analyses import Analysis, AnalysisInput, SqlText, analysis_input_of
from domain.history.names import NameRecord
from domain.history.reports import Report
from domain.identity.columns import selectable
from domain.instants import now
from domain.keys import Key
from persistence import tables
from persistence.database.blobs import load_blobs
from persistence.database.transaction import AnySelect, Transaction
from persistence.engine.dialects.base import Dialect, Parameter
from persistence.tables import analyses, names

_OPEN = select(analyses).where(analyses.c.round >= 0)
_IS_DUE = or_(analyses.c.retry_at.is_(None), analyses.c.retry_at <= bindparam("now", callable_=now, type_=BigInteger))
# A late retry is no backlog until its time has come, or a command would wait for it.
WAITING = _OPEN.where(_IS_DUE | (analyses.c.failures < PROMPT_TRIES))
_TASKS_AT_ONCE = 100

RunReports = tuple[Key, ...]


async def analyses_by_run(
    db: Transaction, runs: Iterable[RunReports], reports: Mapping[Key, Report]
) -> dict[RunReports, Analysis]:
    questions = _questions(runs, reports)
    stored = await db.by_key(analyses.c.key, set(questions.values()), analyses.c.answer_key)
    keys = {question: answer for question, answer in stored.items() if answer}
    answers = await load_blobs(db, set(keys.values()), Analysis)
    return {run: answers[keys[question]] for run, question in questions.items() if question in keys}


async def interruptions_by_run(
    db: Transaction, runs: Iterable[RunReports], reports: Mapping[Key, Report]
) -> dict[RunReports, str]:
    """A warning for each run whose SQL was last tried by a process that failed."""
    questions = _questions(runs, reports)
    rows = await db.where(analyses.c.key, set(questions.values()), *analyses.c["key", "round", "failures"])
    texts = {key: interruption(will_retry=number is not None) for key, number, failures in rows if failures}
    return {run: texts[question] for run, question in questions.items() if question in texts}


def _questions(runs: Iterable[RunReports], reports: Mapping[Key, Report]) -> dict[RunReports, Key]:
    return {run: question.key for run in set(runs) if (question := analysis_input_of([reports[key] for key in run]))}


async def next_tasks(db: Transaction, wanted: Collection[Key] | None) -> list[AnalysisTask]:
    """Some of the analyses that are due, all of the earliest round."""
    query = _OPEN if wanted is None else _OPEN.where(db.among(analyses.c.key, wanted))
    waiting = await db.rows(query.where(_IS_DUE).order_by(analyses.c.round).limit(_TASKS_AT_ONCE))
    rows = [row for row in waiting if row.round == waiting[0].round]
    if not rows:
        return []
    questions = [msgspec.json.decode(row.question, type=AnalysisInput) for row in rows]
    texts = await load_blobs(db, {question.sql for question in questions}, SqlText)
    earlier = await load_blobs(db, {row.answer_key for row in rows if row.answer_key}, Analysis)
    needs = [
        {*question.inputs, *question.outputs, *earlier.get(row.answer_key, Analysis()).consulted}
        for row, question in zip(rows, questions, strict=True)
    ]
    keys = set[Key]().union(*needs)
    stored = await db.by_key(names.c.key, keys, names.c.record)
    records = {key: msgspec.json.decode(text, type=NameRecord) for key, text in stored.items()}
    schemas = await schemas_by_name(db, keys)
    return [
        AnalysisTask(
            question,
            texts[question.sql],
            {key: records[key] for key in need},
            {key: schemas[key] for key in need if key in schemas},
            row.round,
            row.failures or 0,
        )
        for row, question, need in zip(rows, questions, needs, strict=True)
    ]


async def schemas_by_name(db: Transaction, keys: Collection[Key]) -> dict[Key, tuple[str, ...]]:
    """The columns that `*` gives, for the names whose assets have a full schema."""
    return {key: columns for key, text in await db.look_up(_schemas, keys=keys) if (columns := selectable(text))}


def _schemas(sql: Dialect) -> AnySelect:
    query = select(names.c.key, tables.schemas.c.schema_columns).where(tables.schemas.c.id == names.c.asset_id)
    return query.where(sql.among(names.c.key, Parameter("keys")))

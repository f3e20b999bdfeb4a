from collections.abc import Collection, Iterable, Mapping

import msgspec
from sqlalchemy import select

from domain.history.analyses import Answer, Question, SqlText, question_of
from domain.history.names import NameRecord
from domain.history.reports import Report
from domain.identity.columns import selectable
from domain.keys import Key
from domain.sql.answers import Task
from persistence import tables
from persistence.blobs import load_blobs
from persistence.dialects.base import Dialect, Given
from persistence.tables import analyses, names
from persistence.transaction import AnySelect, Transaction

WAITING = select(analyses).where(analyses.c.round >= 0)
_TASKS_AT_ONCE = 100

RunReports = tuple[Key, ...]


async def answers_by_run(
    db: Transaction, runs: Iterable[RunReports], reports: Mapping[Key, Report]
) -> dict[RunReports, Answer]:
    questions = {run: question.key for run in set(runs) if (question := question_of([reports[key] for key in run]))}
    stored = await db.by_key(analyses.c.key, set(questions.values()), analyses.c.answer_key)
    keys = {question: answer for question, answer in stored.items() if answer}
    answers = await load_blobs(db, set(keys.values()), Answer)
    return {run: answers[keys[question]] for run, question in questions.items() if question in keys}


async def next_tasks(db: Transaction, wanted: Collection[Key] | None) -> list[Task]:
    """Some of the analyses that wait, all of the earliest round."""
    query = WAITING if wanted is None else WAITING.where(db.among(analyses.c.key, wanted))
    waiting = await db.rows(query.order_by(analyses.c.round).limit(_TASKS_AT_ONCE))
    rows = [row for row in waiting if row.round == waiting[0].round]
    if not rows:
        return []
    questions = [msgspec.json.decode(row.question, type=Question) for row in rows]
    texts = await load_blobs(db, {question.sql for question in questions}, SqlText)
    earlier = await load_blobs(db, {row.answer_key for row in rows if row.answer_key}, Answer)
    needs = [
        {*question.inputs, *question.outputs, *earlier.get(row.answer_key, Answer()).consulted}
        for row, question in zip(rows, questions, strict=True)
    ]
    keys = set[Key]().union(*needs)
    stored = await db.by_key(names.c.key, keys, names.c.record)
    records = {key: msgspec.json.decode(text, type=NameRecord) for key, text in stored.items()}
    schemas = await schemas_by_name(db, keys)
    return [
        Task(
            question,
            texts[question.sql],
            {key: records[key] for key in need},
            {key: schemas[key] for key in need if key in schemas},
            rows[0].round,
        )
        for question, need in zip(questions, needs, strict=True)
    ]


async def schemas_by_name(db: Transaction, keys: Collection[Key]) -> dict[Key, tuple[str, ...]]:
    """The columns that `*` gives, for the names whose assets have a full schema."""
    return {key: columns for key, text in await db.look_up(_schemas, keys=keys) if (columns := selectable(text))}


def _schemas(sql: Dialect) -> AnySelect:
    query = select(names.c.key, tables.schemas.c.schema_columns).where(tables.schemas.c.id == names.c.asset_id)
    return query.where(sql.among(names.c.key, Given("keys")))

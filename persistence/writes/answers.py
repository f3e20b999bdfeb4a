"""Stores what the analysis of SQL found, and derives what follows from it."""

from collections.abc import Mapping, Sequence

from sqlalchemy import func, select

from domain.history.analyses import Answer
from domain.identity.columns import select_list_schema
from domain.keys import Blobs, Key, encode
from domain.sql.answers import Result, Task
from persistence.blobs import save_blobs
from persistence.reads.analyses import schemas_by_name
from persistence.tables import analysed_names, analysed_runs, analyses, steps
from persistence.transaction import Transaction
from persistence.writes.assets import derive_assets
from persistence.writes.graph import derive_graph
from persistence.writes.names import name_ids, save_names
from persistence.writes.questions import SHAPES_NAME, reopen, reshape_names, save_sql_usages
from persistence.writes.staleness import Stale


async def store_answers(db: Transaction, done: Sequence[tuple[Task, Result]]) -> set[Key]:
    """Returns the analyses that now wait, since a schema that they use is not the one they were given."""
    asked = db.among(analyses.c.key, [task.question.key for task, _ in done])
    # Another process may have been quicker.
    held = await db.pairs(select(analyses.c.key, analyses.c.answer_key).where(asked, analyses.c.round.is_not(None)))
    done = [(task, result) for task, result in done if task.question.key in held]
    if not done:
        return set()
    answers = {task.question.key: result.answer for task, result in done}
    blobs = Blobs()
    rows = [
        {
            "key": key,
            "question": encode(task.question).decode(),
            "answer_key": blobs.add(answers[key]),
            "round": None,
        }
        for task, _ in done
        for key in [task.question.key]
    ]
    await db.upsert(analyses, rows)
    changed = {key: answers[key] for key in answers if blobs.add(answers[key]) != held[key]}

    stale = Stale(round=1 + max(task.round for task, _ in done))
    names = await save_names(
        db, [name for task, result in done if task.question.key in changed for name in result.names]
    )
    ids = await name_ids(db, {name for answer in changed.values() for name in answer.names()}, names.ids)
    shaped = await _save_parts(db, changed, ids, blobs)
    await save_blobs(db, blobs)
    of_changed = db.among(analysed_runs.c.analysis_key, changed)
    await save_sql_usages(db, of_changed)
    its_step = (steps.c.job_id == analysed_runs.c.job_id) & (steps.c.key == analysed_runs.c.step_key)
    starts = select(steps.c.job_id, func.min(steps.c.at)).join_from(analysed_runs, steps, its_step).where(of_changed)
    stale.jobs = await db.pairs(starts.group_by(steps.c.job_id))

    await derive_assets(db, names.changed | await reshape_names(db, shaped), (), stale)
    await derive_graph(db, stale)
    schemas = await schemas_by_name(db, {name for answer in answers.values() for name in answer.consulted})
    outdated = (
        task.question.key
        for task, result in done
        if any(schemas.get(name) != task.schemas.get(name) for name in result.answer.consulted)
    )
    await reopen(db, outdated, stale)
    return stale.analyses


async def _save_parts(db: Transaction, answers: Mapping[Key, Answer], ids: Mapping[Key, int], blobs: Blobs) -> set[int]:
    """Returns the names to which the old or the new answers give a select list or a spelling."""
    earlier = db.among(analysed_names.c.analysis_key, answers)
    shaped = set(await db.values(select(analysed_names.c.name_id).where(earlier, SHAPES_NAME)))
    await db.execute(analysed_names.delete().where(earlier))
    rows = [
        {
            "analysis_key": key,
            "name_id": ids[name],
            "consulted": name in answer.consulted,
            "is_read": name in read,
            "is_written": name in answer.writes,
            "select_list_key": blobs.add(select_list_schema(columns)) if columns else None,
            "true_spelling": answer.respelled.get(name),
        }
        for key, answer in answers.items()
        for read in [answer.read()]
        for name in answer.names()
        for columns in [answer.selected.get(name)]
    ]
    await db.insert(analysed_names, rows)
    return shaped.union(ids[name] for answer in answers.values() for name in (*answer.selected, *answer.respelled))

"""Stores what the analysis of SQL found, and derives what follows from it."""

from collections.abc import Mapping, Sequence

from sqlalchemy import Delete, func, select

from domain.analysis import MOST_TRIES, AnalysisResult, AnalysisTask, next_try
from domain.history.analyses import Analysis
from domain.identity.columns import select_list_schema
from domain.instants import now
from domain.keys import Blobs, Key
from persistence.database.blobs import as_text, save_blobs
from persistence.database.transaction import AnySelect, Transaction
from persistence.derive.assets import derive_assets
from persistence.derive.graph import derive_graph
from persistence.derive.staleness import Stale
from persistence.engine.dialects.base import Dialect, Parameter
from persistence.reads.analyses import schemas_by_name
from persistence.record.analyses import reopen, reshape_names, save_sql_usages, shaped_names
from persistence.record.names import name_ids, save_names
from persistence.tables import analysed_names, analysed_runs, analyses, steps


async def store_analyses(db: Transaction, tried: Sequence[tuple[AnalysisTask, AnalysisResult | None]]) -> set[Key]:
    """Returns the analyses that now wait, since a schema that they use is not the one they were given."""
    await _put_off(db, [task for task, result in tried if result is None])
    asked = [task.question.key for task, _ in tried]
    rows = await db.where(analyses.c.key, asked, *analyses.c["key", "answer_key", "round", "failures"])
    # Another process may have been quicker.
    held = {key: answer_key for key, answer_key, number, failures in rows if number is not None or failures}
    done = [(task, result) for task, result in tried if result and task.question.key in held]
    if not done:
        return set()
    answers, blobs = {task.question.key: result.answer for task, result in done}, Blobs()
    answer_keys = {key: blobs.add(answer) for key, answer in answers.items()}
    closed = [
        _row(task, answer_key=answer_keys[task.question.key], round=None, failures=None, retry_at=None)
        for task, _ in done
    ]
    await db.upsert(analyses, closed)
    changed = {key: answer for key, answer in answers.items() if answer_keys[key] != held[key]}

    stale = Stale(round=1 + max(task.round for task, _ in done))
    names = await save_names(
        db, [name for task, result in done if task.question.key in changed for name in result.names]
    )
    ids = await name_ids(db, {name for answer in changed.values() for name in answer.names()}, names.ids)
    shaped = await _save_parts(db, changed, ids, blobs)
    await save_blobs(db, blobs)
    await save_sql_usages(db, analysed_runs.c.analysis_key, changed)
    stale.jobs = dict(map(tuple, await db.look_up(_first_askings, keys=changed)))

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


async def _put_off(db: Transaction, failed: Sequence[AnalysisTask]) -> None:
    """Count a failure of each one's process, and set the time of the next try. An earlier answer stands."""
    tasks = {task.question.key: task for task in failed}
    rows = []
    for key, number, failures in await db.where(analyses.c.key, tasks, *analyses.c["key", "round", "failures"]):
        # Another caller may have answered it meanwhile, or counted this very try.
        if number is not None and (failures or 0) == tasks[key].failures:
            count = tasks[key].failures + 1
            retry = {"round": number if count < MOST_TRIES else None, "retry_at": next_try(count, now())}
            rows.append(_row(tasks[key], failures=count, **retry))
    await db.upsert(analyses, rows)


def _row(task: AnalysisTask, **columns: object) -> dict[str, object]:
    return {"key": task.question.key, "question": as_text(task.question), **columns}


async def _save_parts(
    db: Transaction, answers: Mapping[Key, Analysis], ids: Mapping[Key, int], blobs: Blobs
) -> set[int]:
    """Returns the names to which the old or the new answers give a select list or a spelling."""
    shaped = await shaped_names(db, answers)
    await db.look_up(_without_parts, keys=answers)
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


def _first_askings(sql: Dialect) -> AnySelect:
    its_step = (steps.c.job_id == analysed_runs.c.job_id) & (steps.c.key == analysed_runs.c.step_key)
    starts = select(steps.c.job_id, func.min(steps.c.at)).join_from(analysed_runs, steps, its_step)
    return starts.where(sql.among(analysed_runs.c.analysis_key, Parameter("keys"))).group_by(steps.c.job_id)


def _without_parts(sql: Dialect) -> Delete:
    return analysed_names.delete().where(sql.among(analysed_names.c.analysis_key, Parameter("keys")))

"""Stores what the analysis of SQL found, and derives what follows from it."""

from collections.abc import Mapping, Sequence

from sqlalchemy import Delete, func, select

from domain.analysis import MOST_TRIES, AnalysisResult, AnalysisTask, next_try
from domain.history.analyses import Analysis
from domain.identity.columns import select_list_schema
from domain.instants import now
from domain.keys import Blobs, Key
from persistence.database import Transaction
from persistence.database.blobs import as_text, save_blobs
from persistence.derive.assets import derive_assets
from persistence.derive.graph import derive_graph
from persistence.derive.stale import Stale
from persistence.engine import AnySelect, Dialect, Parameter
from persistence.reads.analyses import analysis_rows, schemas_by_name
from persistence.record.analyses import described_names, save_sql_usages, update_from_sql
from persistence.record.names import name_ids, save_names
from persistence.tables import analysed_names, analysed_runs, analyses, steps


async def store_analyses(db: Transaction, tried: Sequence[tuple[AnalysisTask, AnalysisResult | None]]) -> set[Key]:
    """Returns the analyses that must be done again, since a schema that they depend on has changed."""
    await _schedule_retries(db, [task for task, result in tried if result is None])
    rows = await analysis_rows(db, [task.input.key for task, _ in tried])
    # Another process may have stored some of them meanwhile.
    earlier = {row.key: row.answer_key for row in rows if row.round is not None or row.failures}
    done = {task.input.key: (task, result) for task, result in tried if result and task.input.key in earlier}
    if not done:
        return set()
    blobs = Blobs()
    blob_keys = {key: blobs.add(result.analysis) for key, (_, result) in done.items()}
    closed = {"round": None, "failures": None, "retry_at": None}
    await db.upsert(analyses, [_row(task, answer_key=blob_keys[key], **closed) for key, (task, _) in done.items()])
    changed = {key: result for key, (_, result) in done.items() if blob_keys[key] != earlier[key]}

    names = await save_names(db, [name for result in changed.values() for name in result.names])
    described = await _save_analysed_names(db, {key: result.analysis for key, result in changed.items()}, names.ids)
    await save_blobs(db, blobs)
    await save_sql_usages(db, analysed_runs.c.analysis_key, changed)
    first_uses = Stale({row.job_id: row.at for row in await db.look_up(_first_uses, keys=changed)})

    stale = await derive_assets(db, names.changed | await update_from_sql(db, described))
    schemas = await schemas_by_name(db, {name for _, result in done.values() for name in result.analysis.consulted})
    outdated = {
        key
        for key, (task, result) in done.items()
        if any(schemas.get(name) != task.schemas.get(name) for name in result.analysis.consulted)
    }
    next_round = 1 + max(task.round for task, _ in done.values())
    return await derive_graph(db, stale | first_uses | Stale(analyses=outdated), next_round)


async def _schedule_retries(db: Transaction, failed: Sequence[AnalysisTask]) -> None:
    """Counts a failure of each one's process. An earlier analysis stays in force."""
    tasks, rows = {task.input.key: task for task in failed}, []
    for row in await analysis_rows(db, tasks):
        # Another process may have finished it meanwhile, or counted this same failure.
        if row.round is not None and (row.failures or 0) == tasks[row.key].failures:
            count = tasks[row.key].failures + 1
            retry = {"round": row.round if count < MOST_TRIES else None, "retry_at": next_try(count, now())}
            rows.append(_row(tasks[row.key], failures=count, **retry))
    await db.upsert(analyses, rows)


def _row(task: AnalysisTask, **columns: object) -> dict[str, object]:
    return {"key": task.input.key, "question": as_text(task.input), **columns}


async def _save_analysed_names(
    db: Transaction, found: Mapping[Key, Analysis], known_ids: Mapping[Key, int]
) -> set[int]:
    """Saves how each analysis uses each name. Returns the names that an old or a new analysis describes."""
    ids = await name_ids(db, {name for analysis in found.values() for name in analysis.names()}, known_ids)
    described, select_lists = await described_names(db, found), Blobs()
    await db.look_up(_deletion_of_names, keys=found)
    rows = [
        {
            "analysis_key": key,
            "name_id": ids[name],
            "consulted": name in analysis.consulted,
            "is_read": name in read,
            "is_written": name in analysis.writes,
            "select_list_key": select_lists.add(select_list_schema(columns)) if columns else None,
            "true_spelling": analysis.respelled.get(name),
        }
        for key, analysis in found.items()
        for read in [analysis.read()]
        for name in analysis.names()
        for columns in [analysis.selected.get(name)]
    ]
    await db.insert(analysed_names, rows)
    await save_blobs(db, select_lists)
    return described.union(ids[name] for each in found.values() for name in (*each.selected, *each.respelled))


def _first_uses(sql: Dialect) -> AnySelect:
    its_step = (steps.c.job_id == analysed_runs.c.job_id) & (steps.c.key == analysed_runs.c.step_key)
    starts = select(steps.c.job_id, func.min(steps.c.at).label("at")).join_from(analysed_runs, steps, its_step)
    return starts.where(sql.among(analysed_runs.c.analysis_key, Parameter("keys"))).group_by(steps.c.job_id)


def _deletion_of_names(sql: Dialect) -> Delete:
    return analysed_names.delete().where(sql.among(analysed_names.c.analysis_key, Parameter("keys")))

"""Which runs ask which questions about SQL, and what the answers in force say of names."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from sqlalchemy import Column, Update, func, or_, select

from domain.history.analyses import AnalysisInput
from domain.history.facts import Fact, greatest
from domain.history.names import FromSql
from domain.identity.columns import WRITERS_RANK
from domain.identity.components import Name
from domain.instants import BEGINNING, Instant
from domain.keys import Key
from persistence.database.blobs import as_text
from persistence.database.transaction import AnySelect, Transaction
from persistence.derive.staleness import Stale
from persistence.engine.dialects.base import Dialect, Parameter, unindexed
from persistence.record.names import names_by_id, write_names
from persistence.record.usages import Usage, save_usages
from persistence.tables import analysed_names, analysed_runs, analyses

# Lineage has cycles, in which select lists could go on changing each other.
_MOST_ROUNDS = 100
_SHAPES_NAME = or_(analysed_names.c.select_list_key.is_not(None), analysed_names.c.true_spelling.is_not(None))


class AnalysisUse(NamedTuple):
    """What a run or declaration asked before an event, and asks now."""

    before: AnalysisInput | None
    question: AnalysisInput | None
    job_id: int
    step_key: Key
    # BEGINNING until it has completed, since only then is its select list the table's schema.
    at: Instant
    last_at: Instant


async def save_analysis_uses(
    db: Transaction, askings: Mapping[Key, AnalysisUse]
) -> tuple[dict[Key, Key], dict[Key, Name]]:
    """Returns the analysis that each origin waits for, and the names of which SQL now says something else."""
    if not askings:
        return {}, {}
    questions = {each.question.key: each.question for each in askings.values() if each.question}
    known = await db.where(analyses.c.key, questions, *analyses.c["key", "round", "failures"])
    rounds = {key: number for key, number, _ in known}
    # A run earns an analysis that was given up one more try, which still waits for its `retry_at`.
    if given_up := {key for key, number, failures in known if number is None and failures}:
        await db.look_up(_reopening, 0, keys=given_up)
        rounds |= dict.fromkeys(given_up, 0)
    new = [{"key": key, "question": as_text(questions[key]), "round": 0} for key in questions.keys() - rounds.keys()]
    await db.insert(analyses, new)
    asked = {origin: each.question.key for origin, each in askings.items() if each.question}
    await db.delete(analysed_runs, [{"origin": origin} for origin in askings.keys() - asked.keys()])
    rows = [
        {"origin": origin, "analysis_key": key, "job_id": job_id, "step_key": step_key, "at": at, "last_at": last_at}
        for origin, key in asked.items()
        for _, _, job_id, step_key, at, last_at in [askings[origin]]
    ]
    await db.upsert(analysed_runs, rows)
    await save_sql_usages(db, analysed_runs.c.origin, asked)

    touched = {each.before.key for each in askings.values() if each.before}.union(questions)
    waiting = {origin: key for origin, key in asked.items() if rounds.get(key, 0) is not None}
    return waiting, await reshape_names(db, await shaped_names(db, touched))


async def save_sql_usages(db: Transaction, of_runs: Column[Key], keys: Collection[Key]) -> None:
    """These runs used what their SQL reads and writes, whether or not their events list it."""
    uses = [
        Usage(name_id, writes, job_id, at)
        for job_id, name_id, is_read, is_written, at in await db.look_up(_roles, of_runs, keys=keys)
        for writes, is_so in ((False, is_read), (True, is_written))
        if is_so
    ]
    await save_usages(db, uses)


def _roles(sql: Dialect, of_runs: Column[Key]) -> AnySelect:
    roles = (analysed_runs.c.job_id, *analysed_names.c["name_id", "is_read", "is_written"])
    query = select(*roles, func.max(analysed_runs.c.last_at)).where(sql.among(of_runs, Parameter("keys")))
    return query.where(analysed_names.c.analysis_key == analysed_runs.c.analysis_key).group_by(*roles)


async def shaped_names(db: Transaction, analysis_keys: Collection[Key]) -> set[int]:
    """Those to which these answers give a select list or a spelling."""
    return {name_id for (name_id,) in await db.look_up(_shaped, keys=analysis_keys)}


def _shaped(sql: Dialect) -> AnySelect:
    return select(analysed_names.c.name_id).where(
        sql.among(analysed_names.c.analysis_key, Parameter("keys")), _SHAPES_NAME
    )


async def reshape_names(db: Transaction, ids: Collection[int]) -> dict[Key, Name]:
    """Give names the select list and spelling of the analyses that runs ask for, and return those that change."""
    if not ids:
        return {}
    said: dict[int, FromSql] = defaultdict(FromSql)
    for name_id, schema, spelling, at in await db.look_up(_shapes, ids=ids):
        if at is not None:
            held, select_list = said[name_id], Fact(WRITERS_RANK, at, schema) if schema and at > BEGINNING else None
            said[name_id] = FromSql(greatest(held.select_list, select_list), greatest(held.true_spelling, spelling))
    found = await names_by_id(db, ids)
    changed = {key: name for key, name in found.items() if name.record.from_sql != said.get(name.id)}
    for name in changed.values():
        name.record.from_sql = said.get(name.id)
    await write_names(db, changed.values())
    return changed


def _shapes(sql: Dialect) -> AnySelect:
    latest = select(func.max(analysed_runs.c.at)).where(analysed_runs.c.analysis_key == analysed_names.c.analysis_key)
    query = select(*analysed_names.c["name_id", "select_list_key", "true_spelling"], latest.scalar_subquery())
    return query.where(sql.among(analysed_names.c.name_id, Parameter("ids")), _SHAPES_NAME)


async def reopen_consulting(db: Transaction, name_ids: Collection[int], stale: Stale) -> None:
    """The schemas of these names have changed."""
    parts = await db.where(analysed_names.c.name_id, name_ids, *analysed_names.c["analysis_key", "consulted"])
    await reopen(db, (key for key, consulted in parts if consulted), stale)


async def reopen(db: Transaction, keys: Iterable[Key], stale: Stale) -> None:
    if stale.round < _MOST_ROUNDS and (keys := set(keys)):
        await db.look_up(_reopening, stale.round, keys=keys)
        stale.analyses |= keys


def _reopening(sql: Dialect, number: int) -> Update:
    is_closed = unindexed(analyses.c.round).is_(None)
    return analyses.update().where(sql.among(analyses.c.key, Parameter("keys")), is_closed).values(round=number)

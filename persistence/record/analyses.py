"""Which runs need which analyses of SQL, and what those analyses say of names."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from sqlalchemy import BigInteger, Column, Update, func, select

from domain.history.analyses import AnalysisUse
from domain.history.facts import Fact, greatest
from domain.history.names import FromSql
from domain.identity.columns import WRITERS_RANK
from domain.identity.components import Name
from domain.instants import BEGINNING
from domain.keys import Key
from persistence.database import Transaction
from persistence.database.blobs import as_text
from persistence.engine import AnySelect, Dialect, Parameter, unindexed
from persistence.reads.analyses import analysis_rows
from persistence.record.names import names_by_id, write_names
from persistence.record.usages import Usage, save_usages
from persistence.tables import analysed_names, analysed_runs, analyses

# Lineage has cycles, in which select lists could go on changing each other.
_MOST_ROUNDS = 100
_DESCRIBED = select(analysed_names).where(
    analysed_names.c.select_list_key.is_not(None) | analysed_names.c.true_spelling.is_not(None)
)
_LAST_USE = select(func.max(analysed_runs.c.at)).where(analysed_runs.c.analysis_key == analysed_names.c.analysis_key)
_DESCRIPTIONS = _DESCRIBED.add_columns(_LAST_USE.label("at"))


async def save_analysis_uses(
    db: Transaction, uses: Mapping[Key, AnalysisUse]
) -> tuple[dict[Key, Key], dict[Key, Name]]:
    """Returns the analysis that each run or declaration waits for, and the names whose `from_sql` changed."""
    if not uses:
        return {}, {}
    inputs = {use.now.key: use.now for use in uses.values() if use.now}
    known = await analysis_rows(db, inputs)
    # A new run gives an abandoned analysis one more try, which still waits for its `retry_at`.
    await reopen(db, {row.key for row in known if row.round is None and row.failures})
    done = {row.key for row in known if row.round is None and not row.failures}
    new = inputs.keys() - {row.key for row in known}
    await db.insert(analyses, [{"key": key, "question": as_text(inputs[key]), "round": 0} for key in new])
    needed = {user: use.now.key for user, use in uses.items() if use.now}
    await db.delete(analysed_runs, [{"origin": user} for user in uses.keys() - needed.keys()])
    rows = [
        {"origin": user, "analysis_key": key, "job_id": job_id, "step_key": step_key, "at": at, "last_at": last_at}
        for user, key in needed.items()
        for _, _, job_id, step_key, at, last_at in [uses[user]]
    ]
    await db.upsert(analysed_runs, rows)
    await save_sql_usages(db, analysed_runs.c.origin, needed)

    affected = {use.before.key for use in uses.values() if use.before}.union(inputs)
    pending = {user: key for user, key in needed.items() if key not in done}
    return pending, await update_from_sql(db, await described_names(db, affected))


async def save_sql_usages(db: Transaction, of_runs: Column[Key], keys: Collection[Key]) -> None:
    """These runs used what their SQL reads and writes, whether or not their events list it."""
    usages = [
        Usage(row.name_id, writes, row.job_id, row.last_at)
        for row in await db.look_up(_sql_usages, of_runs, keys=keys)
        for writes, is_so in ((False, row.is_read), (True, row.is_written))
        if is_so
    ]
    await save_usages(db, usages)


def _sql_usages(sql: Dialect, of_runs: Column[Key]) -> AnySelect:
    roles = (analysed_runs.c.job_id, *analysed_names.c["name_id", "is_read", "is_written"])
    query = select(*roles, func.max(analysed_runs.c.last_at).label("last_at")).group_by(*roles)
    return query.where(
        sql.among(of_runs, Parameter("keys")), analysed_names.c.analysis_key == analysed_runs.c.analysis_key
    )


async def described_names(db: Transaction, analysis_keys: Collection[Key]) -> set[int]:
    """The names to which these analyses give a select list or a spelling."""
    return {row.name_id for row in await db.matching(_DESCRIBED, analysed_names.c.analysis_key, analysis_keys)}


async def update_from_sql(db: Transaction, ids: Collection[int]) -> dict[Key, Name]:
    """Gives names the select list and spelling of the analyses that some run needs. Returns those that changed."""
    if not ids:
        return {}
    said: dict[int, FromSql] = defaultdict(FromSql)
    for row in await db.matching(_DESCRIPTIONS, analysed_names.c.name_id, ids):
        if row.at is not None:
            held, key = said[row.name_id], row.select_list_key
            select_list = greatest(
                held.select_list, Fact(WRITERS_RANK, row.at, key) if key and row.at > BEGINNING else None
            )
            said[row.name_id] = FromSql(select_list, greatest(held.true_spelling, row.true_spelling))
    found = await names_by_id(db, ids)
    changed = {key: name for key, name in found.items() if name.record.from_sql != said.get(name.id)}
    for name in changed.values():
        name.record.from_sql = said.get(name.id)
    await write_names(db, changed.values())
    return changed


async def analyses_consulting(db: Transaction, name_ids: Collection[int]) -> set[Key]:
    """Those that depend on the schemas of these names."""
    rows = await db.where(analysed_names.c.name_id, name_ids, *analysed_names.c["analysis_key", "consulted"])
    return {row.analysis_key for row in rows if row.consulted}


async def reopen(db: Transaction, keys: set[Key], round_number: int = 0) -> set[Key]:
    """Has these analyses done again. Returns those that now wait, which is none after too many rounds."""
    if not keys or round_number >= _MOST_ROUNDS:
        return set()
    await db.look_up(_reopening, keys=keys, number=round_number)
    return keys


def _reopening(sql: Dialect) -> Update:
    done = analyses.update().where(sql.among(analyses.c.key, Parameter("keys")), unindexed(analyses.c.round).is_(None))
    return done.values(round=Parameter("number", type_=BigInteger()))

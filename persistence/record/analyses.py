"""Which runs need which analyses of SQL."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from sqlalchemy import BigInteger, Column, Update, func, select

from domain.history.analyses import AnalysisUse
from domain.history.names import FromSql
from domain.instants import BEGINNING, FOREVER, Instant
from domain.keys import Key
from persistence.database import Transaction
from persistence.database.blobs import as_text
from persistence.engine import AnySelect, Dialect, Parameter, Row, unindexed
from persistence.reads.analyses import analysis_rows
from persistence.record.from_sql import describes, said_by_sql
from persistence.record.usages import Usage, save_usages
from persistence.tables import analysed_names, analysed_runs, analyses

# A select list rests only on earlier ones, so rounds come to an end. This is a guard against the unforeseen.
_MOST_ROUNDS = 1_000


class SavedUses(NamedTuple):
    # The analysis that each run or declaration waits for.
    pending: dict[Key, Key]
    from_sql: dict[int, FromSql | None]
    usages: list[Usage]
    # For each job, the time from which the analyses of these runs stay the same.
    steady_from: dict[int, Instant]


async def save_analysis_uses(db: Transaction, uses: Mapping[Key, AnalysisUse]) -> SavedUses:
    if not uses:
        return SavedUses({}, {}, [], {})
    needed = {user: use.now.key for user, use in uses.items() if use.now}
    earlier = {user: use.before.key for user, use in uses.items() if use.before}
    known = {row.key: row for row in await analysis_rows(db, {*needed.values(), *earlier.values()})}
    served = {user for user, key in needed.items() if key in known and _serves(known[key], uses[user].last_at)}
    pending = {user: key for user, key in needed.items() if user not in served}
    # A new run also gives an abandoned analysis one more try, which still waits for its `retry_at`.
    await reopen(db, known.keys() & set(pending.values()))
    new = {key: uses[user].now for user, key in pending.items() if key not in known}
    await db.insert(analyses, [{"key": key, "question": as_text(given), "round": 0} for key, given in new.items()])
    await db.delete(analysed_runs, [{"origin": user} for user in uses.keys() - needed.keys()])
    columns = ("job_id", "step_key", "at", "last_at", "written_at")
    rows = [
        {"origin": user, "analysis_key": key, **dict(zip(columns, uses[user][2:], strict=True))}
        for user, key in needed.items()
    ]
    await db.upsert(analysed_runs, rows)

    named = await db.where(analysed_names.c.analysis_key, known, *analysed_names.c)
    runs = defaultdict(list)
    for user, key in needed.items():
        runs[key].append(uses[user])
    usages = [usage for name in named for run in runs[name.analysis_key] for usage in _usages(name, run)]
    # Until a new run completes, its SQL tells only how names are spelled.
    telling = {*earlier.values(), *(key for user, key in needed.items() if uses[user].at != BEGINNING)}
    told = (name for name in named if name.true_spelling or name.analysis_key in telling)
    from_sql = await said_by_sql(db, {name.name_id for name in told if describes(name.as_dict())})

    used = [(uses[user].job_id, known.get(key)) for user, key in (*needed.items(), *earlier.items())]
    steady_from = dict(sorted((job_id, row.steady_from) for job_id, row in used if row and row.steady_from))
    return SavedUses(pending, from_sql, usages, steady_from)


def _serves(analysis: Row, time: Instant) -> bool:
    is_done = analysis.round is None and not analysis.failures
    return is_done and (analysis.serves_from or BEGINNING) <= time < (analysis.serves_until or FOREVER)


async def save_sql_usages(db: Transaction, of_runs: Column[Key], keys: Collection[Key]) -> None:
    rows = await db.look_up(_sql_usages, of_runs, keys=keys) if keys else []
    await save_usages(db, (usage for row in rows for usage in _usages(row, row)))


def _usages(name: Row, run: AnalysisUse | Row) -> Iterator[Usage]:
    """A run used what its SQL reads and writes, whether or not its events list it."""
    written_at = run.written_at or BEGINNING
    if name.is_read:
        yield Usage(name.name_id, False, run.job_id, max(run.last_at, written_at))
    if name.is_written:
        yield Usage(name.name_id, True, run.job_id, written_at)


def _sql_usages(sql: Dialect, of_runs: Column[Key]) -> AnySelect:
    roles = (analysed_runs.c.job_id, *analysed_names.c["name_id", "is_read", "is_written"])
    times = (func.max(column).label(column.name) for column in analysed_runs.c["last_at", "written_at"])
    query = select(*roles, *times).group_by(*roles)
    return query.where(
        sql.among(of_runs, Parameter("keys")), analysed_names.c.analysis_key == analysed_runs.c.analysis_key
    )


async def analyses_consulting(db: Transaction, changed: Mapping[int, Instant]) -> set[Key]:
    """Those that depend on the schemas of these names, each of which has changed from a time on."""
    return {row.key for row in await db.look_up(_consulting, changed=changed.items())} if changed else set()


def _consulting(sql: Dialect) -> AnySelect:
    changed = sql.inline_table(Parameter("changed"), name_id=int, since=int)
    query = select(analysed_names.c.analysis_key.label("key")).join(
        changed, analysed_names.c.name_id == changed.c.name_id
    )
    until = select(analyses.c.serves_until).where(analyses.c.key == analysed_names.c.analysis_key).scalar_subquery()
    return query.where(analysed_names.c.consulted, func.coalesce(until, FOREVER) >= changed.c.since)


async def reopen(db: Transaction, keys: set[Key], round_number: int = 0) -> set[Key]:
    """Has these analyses done again. Returns those that now wait, which is none after too many rounds."""
    if not keys or round_number >= _MOST_ROUNDS:
        return set()
    await db.look_up(_reopening, keys=keys, number=round_number)
    return keys


def _reopening(sql: Dialect) -> Update:
    done = analyses.update().where(sql.among(analyses.c.key, Parameter("keys")), unindexed(analyses.c.round).is_(None))
    return done.values(round=Parameter("number", type_=BigInteger()))

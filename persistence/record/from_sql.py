"""Gives names what the analyses of SQL say of them: select lists, spellings, and drops."""

from collections import defaultdict
from collections.abc import Collection, Iterator

import msgspec
from sqlalchemy import Column, ScalarSelect, or_, select

from domain.history.facts import Fact, greatest
from domain.history.lifecycle import EntryKind
from domain.history.names import FromSql, SelectList
from domain.identity.components import Name
from domain.identity.schemas import WRITERS_RANK
from domain.instants import BEGINNING, FOREVER, Instant
from domain.keys import Key
from persistence.database import Transaction
from persistence.engine import AnySelect, Dialect, Parameter, Row
from persistence.record.names import names_by_id, write_names
from persistence.tables import analysed_names, analysed_runs

_DESCRIBED = select(analysed_names).where(
    or_(*(column.is_not(None) for column in analysed_names.c["select_list_key", "true_spelling", "effect"]))
)


async def described_names(db: Transaction, analysis_keys: Collection[Key]) -> set[int]:
    """The names of which these analyses say something."""
    return {row.name_id for row in await db.matching(_DESCRIBED, analysed_names.c.analysis_key, analysis_keys)}


async def update_from_sql(db: Transaction, ids: Collection[int]) -> dict[Key, Name]:
    """Goes by the analyses that some run needs. Returns the names that changed."""
    if not ids:
        return {}
    eras = [(row, *era) for row in await db.matching(_DESCRIBED, analysed_names.c.name_id, ids) for era in _eras(row)]
    spans = [(number, row.analysis_key, since, until) for number, (row, since, until, _) in enumerate(eras)]
    said: dict[int, FromSql] = defaultdict(FromSql)
    for runs in await db.look_up(_runs_in_eras, spans=spans) if spans else ():
        row, _, _, key = eras[runs.number]
        if runs.any_at is not None:
            said[row.name_id] = _with_era(said[row.name_id], row, key, runs)
    found = await names_by_id(db, ids)
    changed = {key: name for key, name in found.items() if name.record.from_sql != said.get(name.id)}
    for name in changed.values():
        name.record.from_sql = said.get(name.id)
    await write_names(db, changed.values())
    return changed


def _eras(row: Row) -> Iterator[tuple[Instant, Instant, Key | None]]:
    since = BEGINNING
    earlier = msgspec.json.decode(row.earlier_select_lists or "[]", type=list[tuple[Instant, Key | None]])
    for until, key in (*earlier, (FOREVER, row.select_list_key)):
        yield since, until, key
        since = until


def _with_era(held: FromSql, row: Row, key: Key | None, runs: Row) -> FromSql:
    held = held._replace(true_spelling=greatest(held.true_spelling, row.true_spelling))
    if runs.last_at is None:
        return held
    if row.effect == EntryKind.DROPPED:
        held = held._replace(dropped_at=max(held.dropped_at, runs.ended_at))
    elif row.effect == EntryKind.WRITTEN:
        held = held._replace(written_at=max(held.written_at, runs.ended_at))
    if key is None:
        return held
    new = SelectList(runs.last_at, runs.first_at, runs.known_at, key, bool(row.is_literal))
    same = [new, *(each for each in held.select_lists if each[3:] == new[3:])]
    new = max(same)._replace(first_at=min(each.first_at for each in same), known_at=min(each.known_at for each in same))
    lists = tuple(sorted([new, *(each for each in held.select_lists if each[3:] != new[3:])]))
    latest = max(Fact(WRITERS_RANK, each.last_at, each.key) for each in lists)
    return held._replace(select_list=latest, select_lists=lists)


def _runs_in_eras(sql: Dialect) -> AnySelect:
    """The times of the first and the last completed run in each era, and of any run at all."""
    era = sql.inline_table(Parameter("spans"), number=int, key=str, since=int, until=int)
    at, last_at = analysed_runs.c["at", "last_at"]
    within = (analysed_runs.c.analysis_key == era.c.key, last_at >= era.c.since, last_at < era.c.until)

    def of_completed(column: Column[int], *, is_last: bool) -> ScalarSelect[int]:
        order = (last_at.desc(), at.desc()) if is_last else (last_at, at)
        return select(column).where(*within, at > BEGINNING).order_by(*order).limit(1).scalar_subquery()

    return select(
        era.c.number,
        select(at).where(*within).limit(1).label("any_at"),
        of_completed(at, is_last=False).label("first_at"),
        of_completed(last_at, is_last=False).label("known_at"),
        of_completed(at, is_last=True).label("last_at"),
        of_completed(last_at, is_last=True).label("ended_at"),
    )

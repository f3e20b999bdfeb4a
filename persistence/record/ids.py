"""Gives out the ids of names, jobs and systems. An id outlives a rereading, and is never given to anything else."""

from collections.abc import Mapping, Sequence

from sqlalchemy import Table, func, select

from domain.keys import Key
from persistence.database import Transaction
from persistence.engine import AnySelect, Dialect, Parameter
from persistence.tables import reserved_ids


async def new_ids(db: Transaction, table: Table, keys: Sequence[Key]) -> dict[Key, int]:
    """Ids for keys that have no row in the table: a reserved id, the live table's id, or the next free one."""
    if not keys:
        return {}
    ids: dict[Key, int] = {row.key: row.id for row in await db.look_up(_reserved, table, keys=keys)}
    if db.is_draft:
        live = await db.live.by_key(table.c.key, keys, table.c.id)
        # An id that has moved to a job's new key does not stay with the old key too.
        moved = {row.id for row in await db.look_up(_reserved_among, table, ids=live.values())} if live else set()
        ids = {key: number for key, number in live.items() if number not in moved} | ids
    # An id that is reserved for a job's new key stays in use under its old key until the draft is in place.
    taken = await db.by_key(table.c.id, ids.values(), table.c.key) if not db.is_draft else {}
    if unseen := [key for key in keys if key not in ids or ids[key] in taken]:
        fresh = {key: number for number, key in enumerate(unseen, await next_number(db, table))}
        ids |= fresh
        if db.is_draft:
            await reserve(db, table, fresh)
    return ids


async def next_number(db: Transaction, table: Table) -> int:
    """The next free id. Safe because there is one writer."""
    (last,) = await db.live.look_up(_last_ids, table)
    return int(max(last.used or 0, last.reserved or 0)) + 1


async def reserve(db: Transaction, table: Table, ids: Mapping[Key, int]) -> None:
    await db.upsert(reserved_ids, [{"series": table.name, "key": key, "id": number} for key, number in ids.items()])


def _reserved(sql: Dialect, table: Table) -> AnySelect:
    query = select(reserved_ids.c.key, reserved_ids.c.id).where(reserved_ids.c.series == str(table.name))
    return query.where(sql.among(reserved_ids.c.key, Parameter("keys")))


def _reserved_among(sql: Dialect, table: Table) -> AnySelect:
    query = select(reserved_ids.c.id).where(reserved_ids.c.series == str(table.name), reserved_ids.c.key != "")
    return query.where(sql.among(reserved_ids.c.id, Parameter("ids")))


def _last_ids(_sql: Dialect, table: Table) -> AnySelect:
    reserved = select(func.max(reserved_ids.c.id)).where(reserved_ids.c.series == str(table.name))
    return select(select(func.max(table.c.id)).label("used"), reserved.label("reserved"))

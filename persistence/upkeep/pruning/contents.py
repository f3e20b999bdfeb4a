"""Drops the payloads and blobs that only pruned events had.

They are shared, and nothing counts their users. So an event that goes marks its own as loose, and one that comes stores
a loose one again as if it were new. What is still loose, and was named nowhere in a later snapshot, has no user.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import partial

from sqlalchemy import Table, select

from domain.events.decoder import Decoder
from domain.events.event import Event
from domain.events.lazy_json import parse_rest
from domain.events.outlines import keys_in_outline
from domain.events.payload_cache import contents_of
from domain.events.remnants import Remnant
from domain.instants import Instant, now
from domain.keys import Key
from persistence.database import Database, Transaction
from persistence.database.blobs import decompress
from persistence.engine import Position
from persistence.tables import blobs, payloads
from persistence.upkeep.copying import Part, all_parts
from persistence.upkeep.pacing import write_each
from persistence.upkeep.stored_events import StoredEvent, event_rows, load_events

_KEY = re.compile(r"[0-9a-f]{32}")
_ROWS_AT_ONCE, _EVENTS_AT_ONCE = 200, 1_000


async def loosen(db: Transaction, payload_keys: Collection[Key], keys_of_blobs: Collection[Key]) -> None:
    for table, keys in ((payloads, payload_keys), (blobs, keys_of_blobs)):
        await db.execute(table.update().where(db.among(table.c.key, keys)).values(loose_at=now()))


async def drop_unused_contents(database: Database, decoder: Decoder) -> None:
    async with database.reading() as snapshot:
        loose = {table: await _loose(snapshot, table) for table in (payloads, blobs)}
        unused = set[Key]().union(*loose.values())
        if unused:
            await _rule_out_used(snapshot, unused, decoder)
    for table, since in loose.items():
        doomed = [(key, since[key]) for key in sorted(unused & since.keys())]
        await write_each(database, partial(_drop, table=table), doomed, _ROWS_AT_ONCE)


async def _loose(db: Transaction, table: Table) -> dict[Key, Instant]:
    return await db.pairs(select(*table.c["key", "loose_at"]).where(table.c.loose_at.is_not(None)))


async def _rule_out_used(db: Transaction, keys: set[Key], decoder: Decoder) -> None:
    """Any text counts that looks like a key, so no table can be overlooked."""
    async for part in all_parts(db):
        if part.table != payloads.name:
            keys.difference_update(_KEY.findall(" ".join(_texts(part))))
    # A whole payload does not name its blobs. They must stay, since an event that finds it stored brings none again.
    seen = set[Key]()
    after: Position = ()
    while True:
        rows, after = await event_rows(db, after, most=_EVENTS_AT_ONCE)
        new = {row.subject_key: row for row in rows if row.subject_key not in seen}
        seen.update(new)
        for stored in await load_events(db, list(new.values())):
            keys -= blob_keys(stored, stored.decode(decoder))
        if not after:
            return


def _texts(part: Part) -> Iterable[str]:
    for row in part.rows:
        for column, value in row.as_dict().items():
            if isinstance(value, bytes):
                yield decompress(value).decode(errors="ignore")
            elif isinstance(value, str) and (part.table, column) != (blobs.name, "key"):
                yield value


def blob_keys(stored: StoredEvent, event: Event, *, of_payload: bool = True) -> set[Key]:
    """Those that storing the event makes, and cutting it to an outline."""
    keys = {*event.blobs, *(contents_of(event.payload_contents).blobs if of_payload else ())}
    if not isinstance(stored.content, Remnant):
        keys |= keys_in_outline(parse_rest(stored.content) if of_payload else {"run": stored.content.get("run")})
    return keys


async def _drop(db: Transaction, doomed: Sequence[tuple[Key, Instant]], table: Table) -> None:
    since = dict(doomed)
    rows = await db.where(table.c.key, since, *table.c["key", "loose_at"])
    await db.delete(table, [row.as_dict() for row in rows if row.loose_at == since[row.key]])

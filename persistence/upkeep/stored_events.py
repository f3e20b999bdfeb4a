"""Reads stored events back, in the order of their times and a few at a time."""

from collections.abc import Collection, Sequence
from itertools import accumulate
from typing import NamedTuple

import msgspec
from sqlalchemy import ColumnElement, ScalarSelect, Table, func, select, tuple_

from domain.access import Sender
from domain.events.decoder import Decoder
from domain.events.event import Event, StoredForm
from domain.events.lazy_json import split_members
from domain.events.outlines import Json, facet_keys, fill_in, to_outline
from domain.events.remnants import Remnant, decode_remnant
from domain.history.reports import Report
from domain.instants import Instant
from domain.keys import Blobs, Key, encode
from persistence.database import Transaction
from persistence.database.blobs import compress, decompress, load_blobs, save_blobs
from persistence.engine import Position, Row
from persistence.engine.runner import as_row
from persistence.reads.records import is_event
from persistence.tables import events, payloads

# Few enough for one piece of a transaction that stores them again.
_EVENTS_AT_ONCE = 50
# Large events come in smaller numbers.
_USUAL_BYTES = 4_000
_MOST_PASSED_OVER = 2_000


class StoredEvent(NamedTuple):
    sender: Sender | None
    content: Json | Remnant

    def decode(self, decoder: Decoder) -> Event:
        """The decoder must have the limits `for_stored_events`."""
        if isinstance(self.content, Remnant):
            return decode_remnant(self.content, decoder, self.sender)
        return decoder.decode(self.content, self.sender)


async def event_rows(
    db: Transaction, after: Position, *conditions: ColumnElement[bool], most: int = _EVENTS_AT_ONCE
) -> tuple[list[Row], Position]:
    """The next few events that meet the conditions, and where to go on."""
    payload_size = select(func.length(payloads.c.body)).where(payloads.c.key == events.c.subject_key).scalar_subquery()
    order = list(events.primary_key)
    # Where few events meet the conditions, a step must still not go through them all.
    _, farthest = await db.page(select(*order).offset(_MOST_PASSED_OVER), order, after, 1)
    if farthest:
        conditions += (tuple_(*order) <= as_row(order, farthest),)
    query = select(*order, (func.length(events.c.body) + payload_size).label("size")).where(*conditions)
    sizes, _ = await db.page(query, order, after, most)
    totals = enumerate(accumulate(row.size for row in sizes), 1)
    count = next((count for count, total in totals if total > most * _USUAL_BYTES), most)
    rows, position = await db.page(select(events).where(*conditions), order, after, count)
    return rows, position or farthest


async def rows_at(
    db: Transaction, places: Collection[tuple[Instant, Key]], *conditions: ColumnElement[bool]
) -> list[Row]:
    """The events with these times and stored keys, in order."""
    wanted = db.inline_table(places, at=int, key=str)
    query = select(events).join_from(wanted, events, (events.c.at == wanted.c.at) & (events.c.key == wanted.c.key))
    return await db.rows(query.where(*conditions).order_by(*events.primary_key)) if places else []


def senders_of_event(at: ColumnElement[int], key: ColumnElement[str]) -> ScalarSelect[str]:
    """A text that is the same for two events if their senders are."""
    return select(func.min(events.c.sender) + func.max(events.c.sender)).where(is_event(at, key)).scalar_subquery()


async def load_events(db: Transaction, rows: Sequence[Row]) -> list[StoredEvent]:
    outlines: list[Json] = []

    def read(body: bytes, form: int, *, is_payload: bool = False) -> Json:
        if form == StoredForm.OUTLINE:
            outlines.append(msgspec.json.decode(decompress(body)))
            return outlines[-1]
        # A payload is left unparsed, since the decoder may have it cached.
        return split_members(decompress(body)) if is_payload else msgspec.json.decode(decompress(body))

    stored = await db.where(payloads.c.key, {row.subject_key for row in rows}, *payloads.c["key", "body", "form"])
    said = {row.key: read(row.body, row.form, is_payload=True) for row in stored}
    bodies = [
        msgspec.json.decode(decompress(row.body), type=Remnant)
        if row.form == StoredForm.REMNANT
        else read(row.body, row.form)
        for row in rows
    ]
    facets = await load_blobs(db, {key for outline in outlines for key in facet_keys(outline)}, object)
    for outline in outlines:
        fill_in(outline, facets)
    remnants = [body for body in bodies if isinstance(body, Remnant)]
    await load_reports(db, remnants)
    await load_contents(db, remnants)
    return [
        StoredEvent(
            Sender(row.sender) if row.sender else None,
            body if isinstance(body, Remnant) else body | said[row.subject_key],
        )
        for row, body in zip(rows, bodies, strict=True)
    ]


async def load_reports(db: Transaction, remnants: Sequence[Remnant]) -> None:
    reports = await load_blobs(db, {each.report_key for each in remnants if each.report_key}, Report)
    for each in remnants:
        each.report = reports.get(each.report_key)


async def load_contents(db: Transaction, remnants: Sequence[Remnant]) -> None:
    """Call it after `load_reports`, since a report has the key of its SQL."""
    contents = await load_blobs(db, {key for each in remnants for key in each.content_keys}, object)
    for each in remnants:
        each.contents = {key: contents[key] for key in each.content_keys}


async def cut_to_outlines(db: Transaction, rows: Sequence[Row]) -> None:
    """Cuts these whole events, and their payloads, down to outlines."""
    whole = select(payloads).where(db.among(payloads.c.key, {row.subject_key for row in rows}))
    await _cut(db, payloads, await db.rows(whole.where(payloads.c.form == StoredForm.WHOLE)))
    await _cut(db, events, rows)


async def _cut(db: Transaction, table: Table, rows: Sequence[Row]) -> None:
    blobs, changed = Blobs(), []
    for row in rows:
        to_outline(document := msgspec.json.decode(decompress(row.body)), blobs)
        changed.append(row.as_dict() | {"body": compress(encode(document)), "form": int(StoredForm.OUTLINE)})
    await save_blobs(db, blobs)
    await db.upsert(table, changed)

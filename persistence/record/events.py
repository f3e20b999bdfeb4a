"""Keeps events as they were received, so that they can be read again."""

from collections.abc import Sequence

from sqlalchemy import select

from domain.events.event import Event
from domain.events.payload_cache import contents_of
from persistence.database import Transaction
from persistence.database.blobs import compress, lacking, save_blobs
from persistence.engine import AnySelect, Dialect, Parameter
from persistence.tables import events, payloads


async def keep_events(db: Transaction, received: Sequence[Event]) -> list[Event]:
    """Returns those that were not stored yet."""
    new = {event.stored_key: event for event in received}
    for row in await db.look_up(_stored, wanted=[(event.at, key) for key, event in new.items()]):
        del new[row.key]
    await _keep_contents(db, list(new.values()))
    rows = [
        {
            "at": event.at,
            "key": key,
            "subject_key": event.payload.key,
            "body": compress(event.body),
            "sender": event.sender and event.sender.name,
            "run_key": event.runs[0].key if event.runs else None,
            "form": int(event.form),
        }
        for key, event in new.items()
    ]
    await db.insert(events, rows)
    return list(new.values())


def _stored(sql: Dialect) -> AnySelect:
    wanted = sql.inline_table(Parameter("wanted"), at=int, key=str)
    return select(events.c.key).join(wanted, (events.c.at == wanted.c.at) & (events.c.key == wanted.c.key))


async def _keep_contents(db: Transaction, new: list[Event]) -> None:
    # Of the events with one payload, the first is the likeliest to have its contents at hand.
    by_key = {event.payload.key: event.payload_contents for event in reversed(new)}
    contents = {key: contents_of(by_key[key]) for key in await lacking(db, payloads, by_key)}
    await db.insert(payloads, [{"key": key, "body": compress(each.body)} for key, each in contents.items()])
    bundles = [*(each.blobs for each in contents.values()), *(event.blobs for event in new)]
    await save_blobs(db, {key: blob for bundle in bundles for key, blob in bundle.items()})

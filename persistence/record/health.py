"""Keeps which runs wrote or tested each name, and the latest result of each check."""

from collections.abc import Collection, Mapping, Sequence
from operator import itemgetter

from domain.events.event import Event
from domain.history.run_changes import Touch
from domain.keys import Key
from persistence.database import Transaction
from persistence.database.blobs import as_text
from persistence.tables import assertions, run_names


async def save_touches(db: Transaction, old: set[Touch], new: set[Touch], name_ids: Mapping[Key, int]) -> None:
    def rows(touches: Collection[Touch]) -> list[dict[str, object]]:
        return [{"name_id": name_ids[name], "at": at, "run_key": run} for name, at, run in touches]

    await db.delete(run_names, rows(old - new))
    await db.insert_new(run_names, rows(new - old))


async def save_assertions(db: Transaction, events: Sequence[Event], name_ids: Mapping[Key, int]) -> None:
    rows = [
        {
            "name_id": name_ids[result.subject],
            "key": result.key,
            "rank": result.rank(run_key),
            "run_key": run_key,
            "is_failure": result.is_failure,
            "record": as_text(result),
        }
        for event in events
        for result in event.assertions
        for run_key in [event.runs[0].key if event.runs else None]
    ]
    latest = {(row["name_id"], row["key"]): row for row in sorted(rows, key=itemgetter("rank"))}
    await db.upsert(assertions, latest.values(), if_greater="rank")

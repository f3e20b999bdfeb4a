"""Drops the inventories that list the same as their neighbours, and that took nothing away."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter

from sqlalchemy import select

from domain.instants import Instant
from persistence.database import Database, Transaction
from persistence.engine import Row
from persistence.tables import assets, inventories, steps
from persistence.upkeep.pacing import write_each
from persistence.upkeep.stored_events import senders_of_event

_JOBS_AT_ONCE, _ROWS_AT_ONCE = 100, 500


async def drop_repeated_inventories(database: Database, before: Instant) -> None:
    async with database.reading() as snapshot:
        job_ids = await snapshot.values(select(inventories.c.job_id).distinct())
        if not job_ids:
            return
        # Even a repeat archives a table of its scope that was written meanwhile, and ends a link that it does not list.
        archivals = select(assets.c.archived_at).where(assets.c.archived_at < before).distinct()
        endings = select(steps.c.tiebreak).where(steps.c.until.is_(None), steps.c.key != steps.c.tiebreak).distinct()
        needed_times, needed_keys = set(await snapshot.values(archivals)), set(await snapshot.values(endings))
    query = select(inventories, senders_of_event(*inventories.c["at", "key"]).label("senders"))
    query = query.order_by(*inventories.c["job_id", "at", "complete", "key"])
    for start in range(0, len(job_ids), _JOBS_AT_ONCE):
        async with database.reading() as snapshot:
            some = snapshot.among(inventories.c.job_id, job_ids[start : start + _JOBS_AT_ONCE])
            rows = await snapshot.rows(query.where(some))
        doomed = [
            row
            for _, own in groupby(rows, attrgetter("job_id"))
            for row in _repeats(list(own))
            if row.at < before and row.at not in needed_times and row.key not in needed_keys
        ]
        await write_each(database, _drop, doomed, _ROWS_AT_ONCE)


def _repeats(own: Sequence[Row]) -> Iterator[Row]:
    """Of one job's, in order. A partial one only adds names, so it repeats any like it since the last complete one."""
    said, added = [(row.complete, row.names_key, row.senders) for row in own], set[object]()
    for number, row in enumerate(own):
        if row.complete:
            added.clear()
            if 0 < number < len(own) - 1 and said[number - 1] == said[number] == said[number + 1]:
                yield row
        elif said[number] in added:
            yield row
        else:
            added.add(said[number])


async def _drop(db: Transaction, doomed: Sequence[Row]) -> None:
    await db.delete(inventories, [row.as_dict() for row in doomed])

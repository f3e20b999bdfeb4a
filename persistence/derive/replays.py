"""Replays as much as a short transaction has room for, and leaves the rest to the backlog as rows.

A job that waits has the right flows up to its time, and its later ones as they were. New events go on top of those.
"""

from collections.abc import Iterable, Mapping
from itertools import accumulate
from operator import itemgetter
from typing import NamedTuple

from sqlalchemy import BigInteger, Delete, func, select, tuple_

from domain.instants import FOREVER, Instant
from domain.lineage.effort import effort_of
from domain.lineage.replay import Flow
from persistence.database import Transaction
from persistence.derive.flows import derive_flows
from persistence.derive.stale import Stale
from persistence.derive.withdrawals import withdraw_late_flows
from persistence.engine import AnySelect, Dialect, Parameter
from persistence.tables import steps, waiting_replays

WAITING_REPLAYS = select(waiting_replays)
# About a tenth of a second.
ROOM = 4_000
_ROOM_FOR_OWN_STEP = effort_of(2, 2)


class Replays(NamedTuple):
    job_ids: set[int]
    # The flows that came or went.
    changed: list[Flow]
    # Those that were open, on links that no longer are.
    ended: list[Flow]


async def replay_some(db: Transaction, starts: Mapping[int, Instant], own_steps: int, done: Replays) -> Replays:
    """Adds to `done`. The transaction has changed `own_steps` steps itself, and there is always room for those."""
    waiting, room = dict(starts), ROOM + own_steps * _ROOM_FOR_OWN_STEP
    while waiting and room > 0:
        replayed = await derive_flows(db, await _fitting(db, waiting, room), room)
        done.job_ids.update(replayed.since)
        done.changed.extend(replayed.changed)
        done.ended.extend(replayed.ended)
        room -= max(replayed.effort, len(replayed.since) * effort_of(0, 0))
        stale = Stale({job: since for job, since in waiting.items() if since < replayed.since.get(job, FOREVER + 1)})
        if replayed.until < FOREVER:
            # Jobs that were replayed together go on together.
            await db.look_up(_overtaken, starts=replayed.since.items())
            stale |= Stale({job: max(since, replayed.until) for job, since in replayed.since.items()})
        waiting = (stale | replayed.outdated | await withdraw_late_flows(db, replayed.changed)).jobs
    await leave_to_backlog(db, waiting.items())
    return done


async def leave_to_backlog(db: Transaction, starts: Iterable[tuple[int, Instant]]) -> None:
    if rows := [{"job_id": job_id, "since": since} for job_id, since in starts]:
        await db.insert_new(waiting_replays, rows)
        db.has_left_replays = True


async def take_waiting(db: Transaction) -> Stale:
    """Some of the replays that wait. Their rows go, so the same transaction must derive them."""
    rows = await db.rows(WAITING_REPLAYS.order_by(*waiting_replays.primary_key).limit(_most_jobs(ROOM)))
    await db.delete(waiting_replays, [row.as_dict() for row in rows])
    return Stale.of_jobs((row.job_id, row.since) for row in rows) | Stale(to_sum_up={row.job_id for row in rows})


def _most_jobs(room: int) -> int:
    return 1 + room // effort_of(1, 1)


async def _fitting(db: Transaction, waiting: Mapping[int, Instant], room: int) -> dict[int, Instant]:
    """One job at least. The latest starts come first, since those are new events' and cost least."""
    starts = sorted(waiting.items(), key=itemgetter(1), reverse=True)[: _most_jobs(room)]
    rows = await db.look_up(_sizes, starts=starts, most=room) if starts[1:] else []
    sizes = {row.job_id: (row.steps, row.contents) for row in rows}
    totals = accumulate(effort_of(*sizes.get(job_id, (0, 0))) for job_id, _ in starts)
    return dict(starts[: max(1, sum(total <= room for total in totals))])


def _sizes(sql: Dialect) -> AnySelect:
    """It stops counting once it is clear that not all the jobs fit."""
    wanted = sql.inline_table(Parameter("starts"), job_id=int, since=int)
    is_later = (steps.c.job_id == wanted.c.job_id) & (steps.c.at >= wanted.c.since)
    later = select(*steps.c["job_id", "content"]).join_from(wanted, steps, is_later)
    some = later.limit(Parameter("most", type_=BigInteger())).subquery()
    counts = func.count().label("steps"), func.count(some.c.content.distinct()).label("contents")
    return select(some.c.job_id, *counts).group_by(some.c.job_id)


def _overtaken(sql: Dialect) -> Delete:
    job, row = sql.inline_table(Parameter("starts"), id=int, since=int), waiting_replays.alias()
    is_later = (row.c.job_id == job.c.id) & row.c.since.between(job.c.since, FOREVER - 1)
    return waiting_replays.delete().where(tuple_(*waiting_replays.c).in_(select(row).join_from(job, row, is_later)))

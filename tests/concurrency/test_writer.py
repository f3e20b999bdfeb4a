import asyncio

import pytest
from sqlalchemy import select

from api.workers.backlog import Backlog
from api.workers.scheduling import QueryPriority
from api.workers.watchdog import Watchdog
from api.workers.writer import Writer
from domain.errors import BusyError, LimitError, UnavailableError
from domain.events.decoder import Decoder
from domain.limits import Limits
from persistence.database import Database
from persistence.database.commits import last_commit
from persistence.derive import replays
from persistence.intake.events import PendingWork
from persistence.tables import runs
from tests.concurrency.tasks import Gate, cancel, started
from tests.support.events import run

LIMITS = Limits(max_run_links=3)


def event(name, inputs="a", outputs=None, minute=1):
    return Decoder(LIMITS).decode(run(minute, inputs, outputs or name, job=name, run_id=name))


async def stored_runs(opened):
    return sorted(await opened.read_once(lambda db: db.values(select(runs.c.run_id))))


@pytest.fixture
def priority():
    """Its clock stands still, so a query has always just begun."""
    return QueryPriority(clock=lambda: 100.0)


@pytest.fixture
async def writer(opened, priority):
    made = Writer(opened, LIMITS, priority, retry_if_busy=False)
    yield made
    await made.drain()


async def test_requests_that_arrive_together_share_a_commit(opened, writer):
    await asyncio.gather(*(writer.commit([event(name)]) for name in "xyz"))

    assert (await stored_runs(opened), await opened.read_once(last_commit)) == (["x", "y", "z"], 1)


async def test_a_request_s_fault_fails_no_other(opened, writer):
    # Each event is within the limit on links, and their run is not.
    too_wide = [event("wide", "a b", "c"), event("wide", "a b", "d", minute=2)]

    outcomes = await asyncio.gather(
        writer.commit([event("x")]), writer.commit(too_wide), writer.commit([event("y")]), return_exceptions=True
    )

    assert [type(each) for each in outcomes] == [PendingWork, LimitError, PendingWork]
    assert await stored_runs(opened) == ["x", "y"]


async def test_cancelled_requests_are_stored_and_fail_no_other(opened, writer):
    gate = Gate()
    other_write = await gate.holding(opened.write(gate.pass_through))
    # The first is in the worker's hands, and the others in its queue.
    first, second, third = [await started(writer.commit([event(name)])) for name in "xyz"]
    await cancel(first)
    await cancel(second)
    gate.open.set()
    await asyncio.gather(other_write, third)

    assert await stored_runs(opened) == ["x", "y", "z"]


async def test_a_request_that_is_refused_as_busy_leaves_the_queue(opened, writer):
    gate = Gate()
    other_write = await gate.holding(opened.write(gate.pass_through))
    first = await started(writer.commit([event("x")]))
    with pytest.raises(BusyError, match="waiting to be stored"):
        await writer.commit([event("late")], deadline=0)
    gate.open.set()
    await asyncio.gather(other_write, first, writer.drain())

    assert await stored_runs(opened) == ["x"]


async def test_draining_stores_what_nobody_waits_for(opened, writer):
    request = asyncio.create_task(writer.commit([event("x")]))
    await asyncio.sleep(0)
    await cancel(request)

    await writer.drain()

    assert await stored_runs(opened) == ["x"]


@pytest.mark.parametrize(("names", "has_paused"), [("x", False), ("xy", True)])
async def test_only_a_batch_pauses_for_a_query(writer, priority, names, has_paused):
    with priority.query():
        await writer.commit([event(name) for name in names])

        # A batch that has paused has used up the query's priority.
        assert (list(priority.pauses()) == []) is has_paused


async def test_the_watchdog_raises_only_for_a_database_that_is_gone(opened, tmp_path):
    slow_write = asyncio.Future()
    await Watchdog(opened).check(slow_write)

    watchdog = Watchdog(Database(str(tmp_path / "no such folder" / "catchment.db")))
    cancelled, other = (asyncio.create_task(watchdog.check(slow_write)) for _ in range(2))
    await asyncio.sleep(0)
    await cancel(cancelled)

    with pytest.raises(UnavailableError):
        await other


async def test_analyses_that_are_asked_for_together_share_a_task_unless_slow(opened):
    async with Backlog(opened, LIMITS) as backlog:
        one, slow, other = (backlog.analyse([key], is_slow=key == "slow") for key in ("one", "slow", "other"))
        await asyncio.gather(one, slow)

        assert one is other is not slow
        later = backlog.analyse(["later"], is_slow=False)
        assert later is not one
        await later


async def test_only_the_request_that_leaves_replays_is_told_to_wait_for_them(writer, monkeypatch):
    early, *later = (Decoder(LIMITS).decode(run(minute, f"s{minute}", "t")) for minute in range(20))
    await writer.commit(later)
    monkeypatch.setattr(replays, "ROOM", 30)

    late, beside = await asyncio.gather(writer.commit([early]), writer.commit([event("other")]))

    assert (late.has_replays, beside.has_replays) == (True, False)

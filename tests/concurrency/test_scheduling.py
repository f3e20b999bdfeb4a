import asyncio
from itertools import islice

import pytest

from api.intake import storing
from api.workers.scheduling import HeavyQueryPacer, QueryPriority
from tests.concurrency.tasks import Gate, cancel, started
from tests.support.client import serving
from tests.support.events import run


class Clock:
    now = 100.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


def is_pausing(priority):
    return next(priority.pauses(), None) is not None


def test_a_batch_pauses_only_while_a_query_is_young(clock):
    priority = QueryPriority(clock)
    seen = [is_pausing(priority)]
    with priority.query():
        seen.append(is_pausing(priority))
        clock.now += 1
        seen.append(is_pausing(priority))

    assert seen == [False, True, False]


def test_a_batch_keeps_half_of_its_time_among_endless_queries(clock):
    priority, paused, worked = QueryPriority(clock), 0, 0
    for _ in range(5_000):
        with priority.query():
            for seconds in islice(priority.pauses(), 1_000):
                paused += seconds
                clock.now += seconds
            worked += 0.001
            clock.now += 0.001

    assert paused == pytest.approx(worked, rel=0.05)


async def test_a_cancelled_query_gives_up_its_priority(clock):
    priority, gate = QueryPriority(clock), Gate()

    async def query():
        with priority.query():
            await gate.pass_through()

    running = await gate.holding(query())
    assert is_pausing(priority)
    await cancel(running)

    assert not is_pausing(priority)


def test_a_server_s_queries_and_batches_share_one_priority(tmp_path, monkeypatch):
    calls = set()

    class Watched(QueryPriority):
        def __getattribute__(self, name):
            calls.add((id(self), name))
            return super().__getattribute__(name)

    monkeypatch.setattr(storing, "QueryPriority", Watched)
    with serving(str(tmp_path / "catchment.db")) as api:
        api.query("{ __typename }")
        api.send_batch([run(1, "a", "b"), run(2, "b", "c")])

    assert len({priority for priority, _ in calls}) == 1
    assert {"query", "pause", "pause_thread"} <= {name for _, name in calls}


async def test_a_query_within_its_stretch_does_not_pause():
    assert (await started(HeavyQueryPacer(stretch_seconds=3600).pause("query"))).done()


async def test_a_query_past_its_stretch_pauses_others_too():
    pacer = HeavyQueryPacer(stretch_seconds=0.05)
    await pacer.pause("one")
    await asyncio.sleep(0.06)

    waiting = [await started(pacer.pause(each)) for each in ("one", "another")]

    assert not any(each.done() for each in waiting)
    await asyncio.wait_for(asyncio.gather(*waiting), 30)


async def test_resolvers_wait_out_a_write_though_the_first_is_cancelled():
    writes = ["one"]
    pacer = HeavyQueryPacer(lambda: bool(writes), stretch_seconds=3600)

    first, *others = [await started(pacer.pause("query")) for _ in range(3)]
    await cancel(first)
    assert not any(each.done() for each in others)
    writes.clear()
    await asyncio.wait_for(asyncio.gather(*others), 30)

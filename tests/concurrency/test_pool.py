import asyncio
from contextlib import AsyncExitStack

import pytest

from domain.errors import BusyError
from tests.concurrency.tasks import Gate, cancel, rounds, started


async def use(pool, work=None):
    async with pool.borrow() as queue:
        await queue.call(queue.connection.begin_reading, None)
        if work:
            await work()
        return queue.connection


async def both_connections(pool):
    """Raises BusyError if the pool has lost one."""
    async with pool.borrow() as one, pool.borrow() as other:
        for queue in (one, other):
            await queue.call(queue.connection.begin_reading, None)
        return one.connection, other.connection


async def test_the_first_connection_is_lent_whenever_it_is_free(pool):
    gate = Gate()
    holder = await gate.holding(use(pool, gate.pass_through))
    async with pool.borrow() as second:
        gate.open.set()
        first = await holder

    assert await use(pool) is first is not second.connection


async def test_waiters_are_served_in_order_but_for_a_cancelled_one(pool):
    served = []

    async def wait(name):
        async with pool.borrow():
            served.append(name)

    async with pool.borrow():
        async with pool.borrow():
            waiting = [await started(wait(name)) for name in "abc"]
            await cancel(waiting.pop(1))
        # Whoever has just given a connection back goes to the end of the line.
        await wait("again")
        await asyncio.gather(*waiting)

    assert served == ["a", "c", "again"]


async def test_a_borrower_may_be_cancelled_at_any_step(pool):
    await both_connections(pool)
    cancelled = 0
    for steps in range(30):
        borrower = asyncio.create_task(use(pool))
        await rounds(steps)
        borrower.cancel()
        await asyncio.wait([borrower])
        cancelled += borrower.cancelled()

        assert not any(connection.is_closed for connection in await both_connections(pool))
    assert cancelled > 1


async def test_a_full_pool_says_that_it_is_busy(pool):
    async with AsyncExitStack() as stack:
        for _ in range(2):
            await stack.enter_async_context(pool.borrow())
        with pytest.raises(BusyError):
            await use(pool)

    assert len(set(await both_connections(pool))) == 2


async def test_an_open_connection_is_lent_before_a_closed_one_is_replaced(pool):
    first, second = await both_connections(pool)
    await first.close()

    assert await use(pool) is second
    assert first not in await both_connections(pool)

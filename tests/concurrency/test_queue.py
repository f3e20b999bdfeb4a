"""Many tasks on one connection."""

import asyncio
import time

import pytest

from domain.access import Role
from persistence.engine.compiling import insert_sql
from persistence.engine.dialects.base import FEW_ROWS
from persistence.tables import blobs, payloads
from persistence.tokens import create_token, list_tokens
from tests.concurrency.tasks import Gate, cancel, rounds, started

ENDLESS = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"


async def select(queue, number):
    return (await queue.call(queue.connection.fetch, f"SELECT {number}", ()))[0][0]


async def token_names(opened):
    return [token.name for token in await opened.read_once(list_tokens)]


async def test_calls_wait_for_each_other_and_a_cancelled_one_never_runs(pool):
    gate, ran = Gate(), []

    async def note(name):
        ran.append(name)

    async with pool.borrow() as queue:
        first = await gate.holding(queue.call(gate.pass_through))
        waiting = [await started(queue.call(note, name)) for name in "abc"]
        await cancel(waiting.pop(1))
        assert ran == []
        gate.open.set()
        await asyncio.gather(first, *waiting)

    assert ran == ["a", "c"]


async def test_after_a_failure_no_call_runs_until_the_next_borrower(pool):
    async with pool.borrow() as queue:
        failure, later = await asyncio.gather(select(queue, "nothing"), select(queue, 1), return_exceptions=True)
    async with pool.borrow() as queue:
        assert await select(queue, 2) == 2

    assert "nothing" in str(failure)
    assert later is failure


async def test_a_task_that_outlives_its_borrower_is_cancelled(pool):
    async with pool.borrow() as queue:
        pass
    late = asyncio.create_task(select(queue, 1))
    await asyncio.wait([late])

    assert late.cancelled()


@pytest.mark.parametrize("again", [False, True], ids=["once", "also while it rolls back"])
async def test_a_cancelled_write_leaves_nothing(opened, again):
    gate = Gate()

    async def work(db):
        await create_token(db, "cancelled", Role.VIEWER)
        await gate.pass_through()

    writing = await gate.holding(opened.write(work))
    if again:
        writing.cancel()
        await asyncio.sleep(0)
    await cancel(writing)
    await opened.write(lambda db: create_token(db, "next", Role.VIEWER), retry_if_busy=False)

    assert await token_names(opened) == ["next"]


async def test_a_reader_that_is_cancelled_in_a_statement_spoils_no_connection(opened):
    running = asyncio.Event()

    async def read():
        async with opened.reading(0.5) as snapshot:
            running.set()
            await snapshot.run(ENDLESS)

    reading = asyncio.create_task(read())
    await running.wait()
    await cancel(reading)

    async with opened.reading() as snapshot:
        assert (await snapshot.run("SELECT 7"))[0][0] == 7


async def test_a_connection_that_cannot_be_rolled_back_is_closed(pool):
    gate, queues = Gate(), []

    async def borrow():
        async with pool.borrow() as queue:
            queues.append(queue)
            await queue.call(queue.connection.begin_writing)
            # The rollback must wait for this call.
            queues.append(await started(queue.call(gate.pass_through)))

    borrower = await gate.holding(borrow())
    await rounds(50)
    await cancel(borrower)
    queue, stray = queues
    await cancel(stray)

    assert queue.connection.is_closed


async def test_a_write_that_fails_behind_its_caller_fails_the_commit(opened):
    async def refuse():
        raise ValueError("refused")

    async def work(db):
        await create_token(db, "lost", Role.ADMIN)
        await db.queue.write_behind(refuse)

    with pytest.raises(ValueError, match="refused"):
        await opened.write(work)

    assert await token_names(opened) == []


async def test_a_cancelled_borrower_does_not_wait_for_its_writes(pool):
    gate = Gate()

    async def borrow():
        async with pool.borrow() as queue:
            await queue.write_behind(gate.pass_through)
            await asyncio.Event().wait()

    await cancel(await gate.holding(borrow()))

    async with pool.borrow() as queue:
        assert await select(queue, 1) == 1


async def test_closing_frees_the_write_lock_while_a_cancelled_write_is_still_held(opened):
    connection = await opened.dialect.connect(False)
    await connection.begin_writing()
    sql = insert_sql(opened.dialect, blobs, ("key", "body"), None)
    write = asyncio.create_task(
        connection.write_rows(sql, [(f"key {number}", b"body") for number in range(FEW_ROWS + 1)])
    )
    await asyncio.sleep(0)
    # Holds up the loop, so that the database's response and the cancellation reach the task together.
    time.sleep(0.05)  # noqa: ASYNC251
    await asyncio.sleep(0)
    await cancel(write)

    await connection.close()

    assert await opened.write(lambda db: db.missing(blobs.c.key, ["key 0"]), retry_if_busy=False) == {"key 0"}


def blob(key, body=b""):
    return {"key": key, "body": body}


async def test_small_writes_keep_their_order_and_are_seen_by_every_kind_of_read(opened):
    many = [blob(f"many {number}") for number in range(200)]

    async def work(db):
        await db.insert(blobs, [blob("a", b"first"), blob("b"), blob("many 0", b"early")])
        await db.insert(payloads, [blob("other")])
        await db.delete(blobs, [blob("a"), blob("many 0")])
        await db.insert(blobs, many)
        await db.insert(blobs, [blob("a", b"second")])
        by_key = await db.by_key(blobs.c.key, ["a", "many 0"], blobs.c.body)
        await db.delete(blobs, [blob("b")])
        count = await db.count(blobs.select())
        await db.delete(payloads, [blob("other")])
        await db.upsert(blobs, [blob("last")])
        return by_key, count

    assert await opened.write(work) == ({"a": b"second", "many 0": b""}, 201)
    assert await opened.read_once(lambda db: db.missing(blobs.c.key, ["b", "last"])) == {"b"}
    assert await opened.read_once(lambda db: db.count(payloads.select())) == 0


async def test_a_small_write_of_a_failed_transaction_does_not_come_with_the_next(opened):
    async def fail(db):
        await db.insert(blobs, [blob("lost")])
        raise ValueError("refused")

    with pytest.raises(ValueError, match="refused"):
        await opened.write(fail)
    await opened.write(lambda db: db.insert(payloads, [blob("next")]))

    assert await opened.read_once(lambda db: db.missing(blobs.c.key, ["lost"])) == {"lost"}


async def test_a_last_small_write_that_is_refused_fails_the_commit(opened):
    async def work(db):
        await db.insert(payloads, [blob("lost")])
        await db.insert(blobs, [blob("twice"), blob("twice")])

    with pytest.raises(Exception, match=r"(?i)unique"):
        await opened.write(work)

    assert await opened.read_once(lambda db: db.count(payloads.select())) == 0

import asyncio
import copy
import math
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import TypeVar

from domain.errors import BusyError, UnavailableError
from persistence.database.commits import last_commit, log_commit
from persistence.database.rereading import open_draft
from persistence.database.transaction import Transaction
from persistence.engine import PAUSE_SECONDS
from persistence.engine.dialects import dialect_for
from persistence.engine.dialects.base import UNAVAILABLE, WAIT_SECONDS
from persistence.engine.pool import Pool
from persistence.engine.queue import CallQueue, Pause
from persistence.engine.timeouts import LoopAwareTimeout
from persistence.tables import blobs
from persistence.tables.migrating import migrate

T = TypeVar("T")

_PROBE_BYTES, _PROBE_SECONDS = 2**18, 1
_LONGEST_PROBE_SECONDS = WAIT_SECONDS + 1


class NoDraftError(Exception):
    """The rereading has ended meanwhile, so there are no draft tables."""


class Database:
    def __init__(self, location: str) -> None:
        self.dialect = dialect_for(location)
        # Token checks and background work have pools of their own, so that slow queries cannot lock producers out.
        self._queries, self._readers = Pool(self.dialect, 9), Pool(self.dialect, 2)
        self._quick_readers = Pool(self.dialect, 2)
        # Writers queue here in order. With only the database's own lock, back-to-back batches would starve an edit.
        self._writer = Pool(self.dialect, 1)
        self._cannot_write = self._is_draft = False
        self._had_writer_at = -math.inf
        self._probing: asyncio.Task[None] | None = None

    def draft(self) -> "Database":
        """The same connections, on the tables that a rereading is filling."""
        draft = copy.copy(self)
        draft._is_draft = True
        return draft

    @property
    def is_writing(self) -> bool:
        """Whether anything in this process writes, or waits to."""
        return self._writer.is_exhausted

    async def read_once(self, read: Callable[[Transaction], Awaitable[T]]) -> T:
        """Runs one short statement, without a snapshot. Waiting, connecting and running share one time limit."""
        async with _within(WAIT_SECONDS), self._quick_readers.borrow() as queue:
            return await read(Transaction(queue))

    async def ping(self) -> None:
        await self.read_once(last_commit)

    async def read(self, work: Callable[[Transaction], Awaitable[T]]) -> T:
        async with self.reading() as snapshot:
            return await work(snapshot)

    def reading(self, seconds: float | None = None) -> AbstractAsyncContextManager[Transaction]:
        """One snapshot. A statement that is still running after `seconds` from now raises TimeoutError."""
        return self._snapshot(self._readers, WAIT_SECONDS, seconds)

    def querying(self, seconds: float) -> AbstractAsyncContextManager[Transaction]:
        """Like `reading`, for a client's query. It may wait as long again for its turn."""
        return self._snapshot(self._queries, max(seconds, WAIT_SECONDS), seconds)

    @asynccontextmanager
    async def writing(self, pause: Pause | None = None) -> AsyncIterator[Transaction]:
        """A transaction as the only writer, across processes and machines. Leaving without an exception commits it.

        It raises BusyError after waiting a few seconds. `pause` is awaited after each statement.
        """
        try:
            async with self._writer.borrow() as queue:
                await queue.call(queue.connection.begin_writing)
                queue.pause, self._had_writer_at = pause, time.monotonic()
                yield (transaction := await self._transaction(queue))
                await log_commit(transaction.live)
                await queue.call(queue.connection.commit)
        except UnavailableError as error:
            self._cannot_write |= not isinstance(error, BusyError)
            raise
        except TimeoutError as error:
            # The database's administrator, or a statement_timeout of theirs, has cancelled a statement.
            raise UnavailableError(UNAVAILABLE) from error

    async def write(
        self, work: Callable[[Transaction], Awaitable[T]], *, retry_if_busy: bool = True, pause: Pause | None = None
    ) -> T:
        while True:
            try:
                async with self.writing(pause) as transaction:
                    return await work(transaction)
            except BusyError:
                if not retry_if_busy:
                    raise
                await asyncio.sleep(PAUSE_SECONDS)

    async def check(self) -> None:
        """Raises UnavailableError unless an event could be stored now."""
        # Callers share a task. SQLite's wait for its lock cannot be interrupted, and they must not wait with it.
        if self._probing is None or self._probing.done():
            self._probing = asyncio.create_task(self._probe())
        async with _within(_LONGEST_PROBE_SECONDS):
            await asyncio.shield(self._probing)

    async def migrate(self) -> None:
        # Connecting first gives a clear error if the database is down. A busy one is being created elsewhere.
        with suppress(BusyError):
            async with self._quick_readers.borrow():
                pass
        await migrate(self.dialect)

    async def close(self) -> None:
        if self._probing:
            self._probing.cancel()
            await asyncio.gather(self._probing, return_exceptions=True)
        for pool in (self._queries, self._readers, self._quick_readers, self._writer):
            await pool.close()

    @asynccontextmanager
    async def _snapshot(self, pool: Pool, wait_seconds: float, seconds: float | None) -> AsyncIterator[Transaction]:
        async with pool.borrow(wait_seconds) as queue:
            await queue.call(queue.connection.begin_reading, seconds)
            yield await self._transaction(queue)

    async def _probe(self) -> None:
        async with _within(_LONGEST_PROBE_SECONDS):
            await self.ping()
            if self._cannot_write:
                # A full disk may still have room for a small row.
                probe = [{"key": "probe", "body": secrets.token_bytes(_PROBE_BYTES)}]
                await self.write(lambda db: db.upsert(blobs, probe), retry_if_busy=False)
                await self.write(lambda db: db.delete(blobs, probe), retry_if_busy=False)
                self._cannot_write = False
            elif time.monotonic() > self._had_writer_at + _PROBE_SECONDS:
                # It finds no row, but fails on a database that is read-only.
                await self.write(lambda db: db.delete(blobs, [{"key": "probe"}]), retry_if_busy=False)

    async def _transaction(self, queue: CallQueue) -> Transaction:
        live = Transaction(queue)
        if not self._is_draft:
            return live
        if draft := await open_draft(live):
            return draft
        raise NoDraftError


@asynccontextmanager
async def _within(seconds: float) -> AsyncIterator[None]:
    try:
        async with LoopAwareTimeout(seconds):
            yield
    except TimeoutError:
        raise UnavailableError(UNAVAILABLE) from None


@asynccontextmanager
async def open_database(location: str) -> AsyncIterator[Database]:
    database = Database(location)
    try:
        await database.migrate()
        yield database
    finally:
        await database.close()

import asyncio
import copy
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

from domain.errors import BusyError, UnavailableError
from persistence.database.commits import last_commit, log_commit
from persistence.database.rereading import open_draft
from persistence.database.transaction import Transaction
from persistence.engine.dialects import dialect_for
from persistence.engine.dialects.base import PAUSE_SECONDS, UNAVAILABLE, WAIT_SECONDS
from persistence.engine.pool import Pool
from persistence.engine.queue import CallQueue, Pause
from persistence.engine.timeouts import LoopAwareTimeout
from persistence.tables import blobs
from persistence.tables.migrating import migrate

T = TypeVar("T")

_PROBE_BYTES = 2**18


class NoDraftError(Exception):
    """Another process has put it in place."""


class Database:
    def __init__(self, location: str) -> None:
        self.dialect = dialect_for(location)
        # Apart, so that slow queries keep neither producers' tokens from being checked nor their events out.
        self._readers, self._quick_readers = Pool(self.dialect, 10), Pool(self.dialect, 2)
        # First come, first served: the databases' own locks would let back-to-back batches starve an edit.
        self._writer = Pool(self.dialect, 1)
        self._cannot_write = self._is_draft = False

    def draft(self) -> "Database":
        """The same connections, on the tables that a rereading is filling."""
        draft = copy.copy(self)
        draft._is_draft = True
        return draft

    async def read_once(self, read: Callable[[Transaction], Awaitable[T]]) -> T:
        """One short statement, which needs no snapshot. Queueing, connecting and asking share one time limit."""
        try:
            async with LoopAwareTimeout(WAIT_SECONDS), self._using(self._quick_readers) as queue:
                return await read(Transaction(queue))
        except TimeoutError:
            raise UnavailableError(UNAVAILABLE) from None

    async def ping(self) -> None:
        await self.read_once(last_commit)

    @asynccontextmanager
    async def reading(self, seconds: float | None = None) -> AsyncIterator[Transaction]:
        """One snapshot. A statement that is still running after `seconds` from now raises TimeoutError."""
        async with self._using(self._readers) as queue:
            await queue.call(queue.connection.begin_reading, seconds)
            yield await self._transaction(queue)

    async def write(
        self, work: Callable[[Transaction], Awaitable[T]], *, retry_if_busy: bool = True, pause: Pause | None = None
    ) -> T:
        """Do and commit `work` as the only writer, across processes and machines.

        Without patience it raises BusyError if its turn does not come within a few seconds.
        `pause` is awaited after each statement.
        """
        while True:
            try:
                async with self._using(self._writer) as queue:
                    await queue.call(queue.connection.begin_writing)
                    queue.pause = pause
                    result = await work(transaction := await self._transaction(queue))
                    await log_commit(transaction.live)
                    await queue.call(queue.connection.commit)
                    return result
            except BusyError:
                if not retry_if_busy:
                    raise
                await asyncio.sleep(PAUSE_SECONDS)
            except UnavailableError:
                self._cannot_write = True
                raise
            except TimeoutError as error:
                # Its administrator, or a time limit of theirs, has cancelled a statement.
                raise UnavailableError(UNAVAILABLE) from error

    async def check(self) -> None:
        """Raises UnavailableError unless it can be read and, if a write has failed, written again."""
        try:
            async with LoopAwareTimeout(WAIT_SECONDS + 1):
                await self.ping()
                if self._cannot_write:
                    # A full disk may still have room for a small row.
                    probe = [{"key": "probe", "body": secrets.token_bytes(_PROBE_BYTES)}]
                    await self.write(lambda db: db.upsert(blobs, probe), retry_if_busy=False)
                    await self.write(lambda db: db.delete(blobs, probe), retry_if_busy=False)
                    self._cannot_write = False
        except TimeoutError:
            raise UnavailableError(UNAVAILABLE) from None

    async def migrate(self) -> None:
        # A database that cannot be reached says why here. One that is busy is being created by another process.
        with suppress(BusyError):
            self._quick_readers.give_back(await self._quick_readers.take())
        await migrate(self.dialect)

    async def close(self) -> None:
        for pool in (self._readers, self._quick_readers, self._writer):
            await pool.close()

    async def _transaction(self, queue: CallQueue) -> Transaction:
        live = Transaction(queue)
        if not self._is_draft:
            return live
        if draft := await open_draft(live):
            return draft
        raise NoDraftError

    @asynccontextmanager
    async def _using(self, pool: Pool) -> AsyncIterator[CallQueue]:
        queue = CallQueue(await pool.take(), self.dialect)
        try:
            yield queue
        except asyncio.CancelledError:
            queue.abandon_writes()
            raise
        finally:
            try:
                await queue.finish()
            finally:
                pool.give_back(queue.connection)


@asynccontextmanager
async def open_database(location: str) -> AsyncIterator[Database]:
    database = Database(location)
    try:
        await database.migrate()
        yield database
    finally:
        await database.close()

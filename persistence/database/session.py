import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from persistence.database.database import Database
from persistence.database.transaction import Transaction


class Session:
    """One operation's reads and writes. Its reads share a snapshot, or the transaction in which it is writing."""

    def __init__(self, database: Database, seconds: float) -> None:
        self._database, self._seconds = database, seconds
        self._reading, self._writing = AsyncExitStack(), AsyncExitStack()
        self._opening = asyncio.Lock()
        self._snapshot: Transaction | None = None
        self._transaction: Transaction | None = None
        self._closed = False

    async def snapshot(self) -> Transaction:
        async with self._opening:
            if self._closed:
                raise asyncio.CancelledError
            if self._transaction:
                return self._transaction
            if self._snapshot is None:
                self._snapshot = await self._reading.enter_async_context(self._database.querying(self._seconds))
            return self._snapshot

    @asynccontextmanager
    async def saving(self) -> AsyncIterator[None]:
        """Leaving without an exception commits the `transaction`, if one was begun inside."""
        async with self._writing:
            try:
                yield
            finally:
                self._transaction = None

    async def transaction(self) -> Transaction:
        """It begins only when it is first asked for, so that others wait no longer than they must."""
        if self._transaction is None:
            await self.release()
            self._transaction = await self._writing.enter_async_context(self._database.writing())
        return self._transaction

    async def aclose(self) -> None:
        self._closed = True
        await self.release()

    async def release(self) -> None:
        """Ends the snapshot. The next read opens another."""
        async with self._opening:
            self._snapshot = None
            await self._reading.aclose()

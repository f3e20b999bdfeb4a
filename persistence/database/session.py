import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from typing import TypeVar

from persistence.database.database import Database
from persistence.database.transaction import Transaction

T = TypeVar("T")


class Session:
    """One operation's reads and writes. Its reads share a snapshot, or the transaction in which it is writing."""

    def __init__(self, database: Database, seconds: float) -> None:
        self._database, self._seconds = database, seconds
        self._stack = AsyncExitStack()
        self._opening = asyncio.Lock()
        self._snapshot: Transaction | None = None
        self._closed = False

    async def snapshot(self) -> Transaction:
        async with self._opening:
            if self._closed:
                raise asyncio.CancelledError
            if self._snapshot is None:
                self._snapshot = await self._stack.enter_async_context(self._database.reading(self._seconds))
            return self._snapshot

    async def write(self, work: Callable[[Transaction], Awaitable[T]]) -> T:
        async def writing(db: Transaction) -> T:
            self._snapshot = db
            try:
                return await work(db)
            finally:
                self._snapshot = None

        await self.release()
        return await self._database.write(writing, retry_if_busy=False)

    async def aclose(self) -> None:
        self._closed = True
        await self.release()

    async def release(self) -> None:
        """Ends the snapshot. The next read opens another."""
        async with self._opening:
            self._snapshot = None
            await self._stack.aclose()

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext

from domain.errors import BusyError, InvalidInputError, UnavailableError
from persistence.engine.dialects.base import BUSY, UNAVAILABLE, WAIT_SECONDS, Connection, Dialect
from persistence.engine.queue import CallQueue
from persistence.engine.timeouts import LoopAwareTimeout


class Pool:
    """Lends connections, first come, first served. It prefers the lowest open slot, so slot 0's caches stay warm."""

    def __init__(self, dialect: Dialect, size: int) -> None:
        self._dialect, self._room, self._free = dialect, asyncio.Semaphore(size), set(range(size))
        self._connections: dict[int, Connection] = {}

    @property
    def is_exhausted(self) -> bool:
        return self._room.locked()

    @asynccontextmanager
    async def borrow(self, wait_seconds: float = WAIT_SECONDS) -> AsyncIterator[CallQueue]:
        """Whatever is not committed on leaving is rolled back."""
        try:
            async with LoopAwareTimeout(wait_seconds) if self.is_exhausted else nullcontext():
                await self._room.acquire()
        except TimeoutError:
            raise BusyError(BUSY) from None
        open_slots = {slot for slot in self._free & self._connections.keys() if not self._connections[slot].is_closed}
        self._free.remove(slot := min(open_slots or self._free))
        try:
            if not open_slots:
                self._connections[slot] = await self._connect(is_first=slot == 0)
            async with CallQueue(self._connections[slot], self._dialect) as queue:
                yield queue
        finally:
            self._free.add(slot)
            self._room.release()

    async def close(self) -> None:
        for slot in self._free & self._connections.keys():
            if not (connection := self._connections.pop(slot)).is_closed:
                await connection.close()

    async def _connect(self, is_first: bool) -> Connection:
        try:
            return await self._dialect.connect(is_first)
        except InvalidInputError:
            raise
        except Exception as error:
            meaning = self._dialect.translate(error)
            raise (meaning if isinstance(meaning, BusyError) else UnavailableError(UNAVAILABLE)) from error

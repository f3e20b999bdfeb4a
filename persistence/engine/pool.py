import asyncio
from contextlib import nullcontext

from domain.errors import BusyError, InvalidInputError, UnavailableError
from persistence.engine.dialects.base import BUSY, UNAVAILABLE, WAIT_SECONDS, Connection, Dialect
from persistence.engine.timeouts import LoopAwareTimeout


class Pool:
    def __init__(self, dialect: Dialect, size: int) -> None:
        self._dialect = dialect
        self._room = asyncio.Semaphore(size)
        self._idle: list[Connection] = []
        # The first is taken whenever it is free, so that its caches stay warm.
        self._has_begun = False
        self._first: Connection | None = None

    async def take(self) -> Connection:
        try:
            async with LoopAwareTimeout(WAIT_SECONDS) if self._room.locked() else nullcontext():
                await self._room.acquire()
        except TimeoutError:
            raise BusyError(BUSY) from None
        try:
            while self._idle:
                if not (connection := self._idle.pop()).is_closed:
                    return connection
            return await self._connect()
        except BaseException:
            self._room.release()
            raise

    def give_back(self, connection: Connection) -> None:
        is_behind = bool(self._idle) and self._idle[-1] is self._first
        self._idle.insert(len(self._idle) - is_behind, connection)
        self._room.release()

    async def close(self) -> None:
        while self._idle:
            if not (connection := self._idle.pop()).is_closed:
                await connection.close()

    async def _connect(self) -> Connection:
        is_first, self._has_begun = not self._has_begun, True
        try:
            connection = await self._dialect.connect(is_first)
        except InvalidInputError:
            raise
        except Exception as error:
            meaning = self._dialect.translate(error)
            raise (meaning if isinstance(meaning, BusyError) else UnavailableError(UNAVAILABLE)) from error
        self._first = connection if is_first else self._first
        return connection

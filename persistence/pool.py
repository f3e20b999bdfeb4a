import asyncio
from contextlib import nullcontext

from domain.errors import BusyError, InvalidInputError, UnavailableError
from persistence.dialects.base import BUSY, UNAVAILABLE, WAIT_SECONDS, Connection, Dialect
from persistence.patience import Patience


class Pool:
    def __init__(self, dialect: Dialect, size: int) -> None:
        self._dialect = dialect
        self._room = asyncio.Semaphore(size)
        self._idle: list[Connection] = []

    async def take(self) -> Connection:
        try:
            async with Patience(WAIT_SECONDS) if self._room.locked() else nullcontext():
                await self._room.acquire()
        except TimeoutError:
            raise BusyError(BUSY) from None
        try:
            while self._idle:
                # The last one in has the warmest caches.
                if not (connection := self._idle.pop()).is_closed:
                    return connection
            return await self._connect()
        except BaseException:
            self._room.release()
            raise

    def give_back(self, connection: Connection) -> None:
        self._idle.append(connection)
        self._room.release()

    async def close(self) -> None:
        while self._idle:
            if not (connection := self._idle.pop()).is_closed:
                await connection.close()

    async def _connect(self) -> Connection:
        try:
            return await self._dialect.connect()
        except InvalidInputError:
            raise
        except Exception as error:
            meaning = self._dialect.translate(error)
            raise (meaning if isinstance(meaning, BusyError) else UnavailableError(UNAVAILABLE)) from error

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from domain.errors import UnavailableError
from persistence.engine.dialects.base import UNAVAILABLE, Connection, Dialect

T = TypeVar("T")
Pause = Callable[[], Awaitable[None]]

_MOST_WRITES = 4


class CallQueue:
    """Lets any number of tasks call one connection in turn, and says what its errors mean."""

    def __init__(self, connection: Connection, dialect: Dialect) -> None:
        self.connection, self.dialect = connection, dialect
        self.pause: Pause | None = None
        self._turn = asyncio.Lock()
        self._callers = 0
        self._writes: list[asyncio.Task[None]] = []
        self._failure: Exception | None = None
        self._finished = False

    async def call(self, action: Callable[..., Awaitable[T]], *arguments: object) -> T:
        self._callers += 1
        try:
            async with self._turn:
                if self._finished:
                    raise asyncio.CancelledError
                if self._failure:
                    raise self._failure
                try:
                    result = await action(*arguments)
                except Exception as error:
                    is_away = self.connection.is_closed
                    self._failure = UnavailableError(UNAVAILABLE) if is_away else self.dialect.translate(error) or error
                    if self._failure is error:
                        raise
                    raise self._failure from error
                if self.pause:
                    await self.pause()
        finally:
            self._callers -= 1
        if self._callers:
            # The next statement goes out first, so that the database works while this task does.
            await asyncio.sleep(0)
        return result

    async def write_behind(self, action: Callable[..., Awaitable[None]], *arguments: object) -> None:
        """Takes its place in the queue, and leaves the caller to go on. If it fails, so does the next call."""
        await self._settle(keep=_MOST_WRITES)
        self._writes.append(asyncio.create_task(self.call(action, *arguments)))
        await asyncio.sleep(0)

    def abandon_writes(self) -> None:
        """Whoever gives up must not have to wait for a database that does not answer."""
        for write in self._writes:
            write.cancel()

    async def finish(self) -> None:
        """Tasks that outlive their operation must not use the connection once it is another's."""
        self._finished = True
        try:
            await self._settle(keep=0)
            async with self._turn:
                await self.connection.rollback()
        except BaseException as error:
            # That ends the transaction too.
            await self.connection.close()
            if not isinstance(error, Exception):
                raise

    async def _settle(self, keep: int) -> None:
        while len(self._writes) > keep:
            await asyncio.gather(self._writes.pop(0), return_exceptions=True)

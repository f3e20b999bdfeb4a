import asyncio
from collections.abc import Awaitable, Callable
from typing import Self, TypeVar

from domain.errors import UnavailableError
from persistence.engine.dialects.base import UNAVAILABLE, Connection, Dialect

T = TypeVar("T")
Pause = Callable[[], Awaitable[None]]

_MOST_WRITES = 4


class CallQueue:
    """Lets any number of tasks call one connection, one after another. Once a call fails, so do all later ones."""

    def __init__(self, connection: Connection, dialect: Dialect) -> None:
        self.connection, self.dialect = connection, dialect
        self.pause: Pause | None = None
        self._lock, self._callers, self._finished = asyncio.Lock(), 0, False
        self._writes: list[asyncio.Task[None]] = []
        self._failure: Exception | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, _kind: object, cause: BaseException | None, _traceback: object) -> None:
        """Rolls back. Later calls are cancelled, since the connection may then be serving another request."""
        self._finished = True
        if isinstance(cause, asyncio.CancelledError):
            # A cancelled caller must not have to wait for a database that has stopped responding.
            for write in self._writes:
                write.cancel()
        try:
            await self._await_writes(keep=0)
            async with self._lock:
                await self.connection.rollback()
        except BaseException as error:
            # Closing ends the transaction too.
            await self.connection.close()
            if not isinstance(error, Exception):
                raise

    async def call(self, action: Callable[..., Awaitable[T]], *arguments: object) -> T:
        self._callers += 1
        try:
            async with self._lock:
                if self._finished:
                    raise asyncio.CancelledError
                if self._failure:
                    raise self._failure
                try:
                    result = await action(*arguments)
                except Exception as error:
                    is_lost = self.connection.is_closed
                    self._failure = UnavailableError(UNAVAILABLE) if is_lost else self.dialect.translate(error) or error
                    if self._failure is error:
                        raise
                    raise self._failure from error
                if self.pause:
                    await self.pause()
        finally:
            self._callers -= 1
        if self._callers:
            # Lets the next caller send its statement first, so that the database works while this task does.
            await asyncio.sleep(0)
        return result

    async def write_behind(self, action: Callable[..., Awaitable[None]], *arguments: object) -> None:
        """Queues a write and returns at once, so that Python and the database work at the same time."""
        await self._await_writes(keep=_MOST_WRITES)
        self._writes.append(asyncio.create_task(self.call(action, *arguments)))
        await asyncio.sleep(0)

    async def _await_writes(self, keep: int) -> None:
        while len(self._writes) > keep:
            await asyncio.gather(self._writes.pop(0), return_exceptions=True)

import asyncio
from contextvars import Context
from typing import Any

from domain.errors import UnavailableError
from persistence.database import Database


class Watchdog:
    """Tells a slow write from a database that has stopped responding. All who wait at one time share a ping."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.pinging: asyncio.Task[UnavailableError | None] | None = None

    async def check(self, write: "asyncio.Future[Any]") -> None:
        """Raises UnavailableError if a ping fails before the write is done."""
        if self.pinging is None or self.pinging.done():
            self.pinging = asyncio.create_task(self._ping(), context=Context())
        await asyncio.wait([write, pinging := self.pinging], return_when=asyncio.FIRST_COMPLETED)
        if not write.done() and (failure := pinging.result()):
            raise failure

    async def _ping(self) -> UnavailableError | None:
        try:
            await self._database.ping()
        except UnavailableError as error:
            return error
        return None

"""Works off the backlog while the server runs."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from domain.errors import UnavailableError
from persistence.backlog import work_off
from persistence.database import Database

# Another process may have left work behind.
_POLL_SECONDS = 2

logger = logging.getLogger("catchment")


@asynccontextmanager
async def working_off(database: Database) -> AsyncIterator[None]:
    task = asyncio.create_task(_keep_working(database))
    try:
        yield
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


async def _keep_working(database: Database) -> None:
    while True:
        try:
            await work_off(database)
        except UnavailableError:
            pass
        except Exception:
            logger.exception("The backlog could not be worked off")
        await asyncio.sleep(_POLL_SECONDS)

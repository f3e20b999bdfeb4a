import asyncio
import gc
from collections.abc import Awaitable, Callable
from typing import Annotated, TypeVar

from typer import Option

from api.settings import Settings
from persistence.database import Database, open_database

T = TypeVar("T")

DatabaseOption = Annotated[str, Option(help="A SQLite file's path, or a postgresql:// URL.")]
DEFAULT_DATABASE: str = Settings.model_fields["database"].default


def with_database(location: str, work: Callable[[Database], Awaitable[T]]) -> T:
    async def run() -> T:
        async with open_database(location) as database:
            return await work(database)

    return asyncio.run(run())


def relax_garbage_collector() -> None:
    """Large answers and batches make many objects that are all in use, which the defaults scan again and again."""
    gc.freeze()
    gc.set_threshold(100_000, 10, 10)

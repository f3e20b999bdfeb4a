import asyncio
import gc
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn
from typer import BadParameter, Option

from api.settings import Settings
from domain.errors import InvalidInputError
from domain.instants import Instant, parse_instant
from domain.secrets.text import blank_urls
from domain.text import storable

# Collectors use this module too. They open no database, and start in half the time without `persistence`.
if TYPE_CHECKING:
    from persistence.database import Database

T = TypeVar("T")

DatabaseOption = Annotated[str, Option(help="A SQLite file's path, or a postgresql:// URL.")]
DEFAULT_DATABASE: str = Settings.model_fields["database"].default


def with_database(location: str, work: Callable[["Database"], Awaitable[T]]) -> T:
    from persistence.database import open_database

    async def run() -> T:
        async with open_database(location) as database:
            return await work(database)

    return asyncio.run(run())


def existing(location: str) -> str:
    """Refuses a SQLite file that does not exist, so that a mistyped path is not taken for an empty database."""
    from persistence.engine.dialects import dialect_for

    if (path := dialect_for(location).path) and not path.exists():
        raise InvalidInputError(f"There is no database at {path}")
    return location


def instant_of(text: str, option: str) -> Instant:
    try:
        return parse_instant(text)
    except ValueError:
        raise BadParameter("it is no ISO 8601 date or time", param_hint=option) from None


def relax_garbage_collector() -> None:
    """Large results and batches make many live objects, which the default thresholds would scan again and again."""
    gc.freeze()
    # Young objects are collected early, since a million of them at once would hold up every request.
    gc.set_threshold(100_000, 1, 40)


def known_encoding(encoding: str) -> str:
    try:
        b"a".decode(encoding, "replace")
    except (LookupError, ValueError):
        raise InvalidInputError(f"{encoding!r} is not a known encoding. Some are: utf-8, cp1252, shift-jis") from None
    return encoding


def clean_namespace(namespace: str | None) -> str | None:
    return namespace and storable(blank_urls(namespace))


def progress_bar() -> Progress:
    """On standard error, since events may go to standard output."""
    columns = (TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn())
    return Progress(*columns, console=Console(stderr=True), redirect_stdout=False)

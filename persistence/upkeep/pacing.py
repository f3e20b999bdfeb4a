"""Upkeep shares the one writer with producers. So it works in small pieces, and commits and pauses after a few."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TypeVar

from persistence.database import Database, Transaction
from persistence.engine import PAUSE_SECONDS, Position

T = TypeVar("T")
# Does some hundredths of a second of work from a position, and returns where to go on. Empty at the start and the end.
Piece = Callable[[Transaction, Position], Awaitable[Position]]

_SECONDS_AT_ONCE, _PIECES_AT_ONCE = 0.07, 5


async def write_some(piece: Piece, db: Transaction, after: Position) -> Position:
    """Does as many pieces as one transaction has time for."""
    deadline = time.monotonic() + _SECONDS_AT_ONCE
    for _ in range(_PIECES_AT_ONCE):
        if not (after := await piece(db, after)) or time.monotonic() > deadline:
            break
    return after


async def write_all(database: Database, piece: Piece) -> None:
    after: Position = ()
    while True:
        after = await database.write(partial(write_some, piece, after=after))
        await asyncio.sleep(PAUSE_SECONDS)
        if not after:
            return


async def write_each(
    database: Database, write: Callable[[Transaction, Sequence[T]], Awaitable[None]], items: Sequence[T], size: int
) -> None:
    """Hands the items to `write` in order, `size` of them to a piece."""

    async def piece(db: Transaction, after: Position) -> Position:
        (start,) = after or (0,)
        await write(db, items[start : start + size])
        return (start + size,) if start + size < len(items) else ()

    if items:
        await write_all(database, piece)

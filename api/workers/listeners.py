"""Hears of commits, made by any process, that change the assets which someone is looking at."""

import asyncio
from collections.abc import AsyncGenerator, Collection
from contextlib import suppress
from contextvars import Context
from functools import partial

from domain.errors import UnavailableError
from domain.instants import Instant
from persistence.database import Database
from persistence.database.commits import Commit, commits_after, last_commit
from persistence.reads.merges import current_asset_ids

_POLL_SECONDS = 0.1


class Listener:
    """One subscription. Commits that come faster than its client reads are merged, so a slow client costs no memory."""

    def __init__(self, listeners: "Listeners", position: int) -> None:
        self._listeners, self.position = listeners, position
        # For each id that was asked for, the asset that it is part of today.
        self._current_ids: dict[int, int] = {}
        self._changed: set[int] = set()
        self._at: Instant = 0
        self._has_news = asyncio.Event()

    async def changes(self, asset_ids: Collection[int]) -> AsyncGenerator[tuple[Instant, set[int]]]:
        self._current_ids = {asset_id: asset_id for asset_id in asset_ids}
        await self._follow_merges()
        self._listeners.add(self)
        try:
            while await self._has_news.wait():
                self._has_news.clear()
                changed, self._changed = self._changed, set()
                with suppress(UnavailableError):
                    await self._follow_merges()
                yield self._at, changed
        finally:
            self._listeners.remove(self)

    def hear(self, change: Commit) -> None:
        if change.id > self.position:
            self.position, touched = change.id, change.asset_ids
            changed = [asked for asked, current in self._current_ids.items() if touched is None or current in touched]
            if changed:
                self._changed.update(changed)
                self._at = change.at
                self._has_news.set()

    async def _follow_merges(self) -> None:
        read = partial(current_asset_ids, ids=list(self._current_ids))
        self._current_ids |= await self._listeners.database.read_once(read)


class Listeners:
    """Polls the log of commits once for all listeners, and not at all while there are none."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self._listening: set[Listener] = set()
        self._polling: asyncio.Task[None] | None = None

    async def from_now_on(self) -> Listener:
        return Listener(self, await self.database.read_once(last_commit))

    def add(self, listener: Listener) -> None:
        self._listening.add(listener)
        if self._polling is None or self._polling.done():
            self._polling = asyncio.create_task(self._poll(), context=Context())

    def remove(self, listener: Listener) -> None:
        self._listening.discard(listener)

    async def aclose(self) -> None:
        self._listening.clear()
        if self._polling:
            await self._polling

    async def _poll(self) -> None:
        while listening := list(self._listening):
            with suppress(UnavailableError):
                position = min(listener.position for listener in listening)
                for change in await self.database.read_once(partial(commits_after, number=position)):
                    for listener in listening:
                        listener.hear(change)
            await asyncio.sleep(_POLL_SECONDS)

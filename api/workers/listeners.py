"""Hears of commits, made by any process, that change the assets or systems which someone is looking at, or runs."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator, Collection, Mapping
from contextlib import suppress
from contextvars import Context
from functools import partial
from itertools import islice

from domain.catalog.entities import Asset, System
from domain.errors import UnavailableError
from domain.instants import Instant
from domain.keys import Key
from persistence.database import Database
from persistence.database.commits import Commit, commits_after, last_commit
from persistence.reads.merges import current_ids
from persistence.reads.runs import assets_touched
from persistence.reads.systems import systems_of_assets

_POLL_SECONDS = 0.1
_MOST_WAITING_RUNS = 10_000

# An asset or a system, and its number.
Subject = tuple[type[Asset | System], int]


class Listener:
    """One subscription. Commits that come faster than its client reads are merged, so a slow client costs no memory."""

    def __init__(self, listeners: "Listeners", position: int) -> None:
        self._listeners, self.position = listeners, position
        self.hears_runs = False
        # For each id that was asked for, the asset or system that it is part of today.
        self.current_ids: dict[type[Asset | System], dict[int, int]] = {Asset: {}, System: {}}
        self._changed: set[Subject] = set()
        self._runs: dict[Key, None] = {}
        self._at: Instant = 0
        self._has_news = asyncio.Event()

    async def changes(self, subjects: Collection[Subject]) -> AsyncGenerator[tuple[Instant, set[Subject], list[Key]]]:
        """The subjects that changed and, if it `hears_runs`, the assets' runs that began or ended."""
        for model, number in subjects:
            self.current_ids[model][number] = number
        await self._follow_merges()
        self._listeners.add(self)
        try:
            while await self._has_news.wait():
                self._has_news.clear()
                changed, self._changed, runs, self._runs = self._changed, set(), self._runs, {}
                with suppress(UnavailableError):
                    await self._follow_merges()
                yield self._at, changed, list(runs)
        finally:
            self._listeners.remove(self)

    def hear(self, change: Commit, runs: Mapping[Key, set[int]]) -> None:
        """`runs` has what each run wrote or tested, by the ids that listeners have asked for."""
        if change.id <= self.position:
            return
        self.position, touched = change.id, {Asset: change.asset_ids or frozenset(), System: change.system_ids}
        changed = [
            (model, asked)
            for model, ids in self.current_ids.items()
            for asked, current in ids.items()
            if change.asset_ids is None or current in touched[model]
        ]
        heard = change.run_keys if self.hears_runs else ()
        own_runs = [key for key in heard if not self.current_ids[Asset].keys().isdisjoint(runs.get(key, ()))]
        if changed or own_runs:
            self._changed.update(changed)
            self._runs |= dict.fromkeys(own_runs)
            for oldest in list(islice(self._runs, max(len(self._runs) - _MOST_WAITING_RUNS, 0))):
                del self._runs[oldest]
            self._at = change.at
            self._has_news.set()

    async def _follow_merges(self) -> None:
        for model, ids in self.current_ids.items():
            if ids:
                ids.update(await self._listeners.database.read_once(partial(current_ids, ids=list(ids), model=model)))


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
                changes = await self.database.read_once(partial(commits_after, number=position))
                if any(each.current_ids[System] for each in listening):
                    changes = await self._with_systems(changes)
                runs = await self._runs_of(changes, [each for each in listening if each.hears_runs])
                for change in changes:
                    for listener in listening:
                        listener.hear(change, runs)
            await asyncio.sleep(_POLL_SECONDS)

    async def _with_systems(self, changes: list[Commit]) -> list[Commit]:
        """Adds the systems of the changed assets. That is done here, so that a commit costs no more for it."""
        if not (asset_ids := {each for change in changes for each in change.asset_ids or ()}):
            return changes
        async with self.database.reading() as snapshot:
            systems = await systems_of_assets(snapshot, asset_ids)
        return [
            each._replace(system_ids=each.system_ids.union(filter(None, map(systems.get, each.asset_ids or ()))))
            for each in changes
        ]

    async def _runs_of(self, changes: Collection[Commit], listening: Collection[Listener]) -> dict[Key, set[int]]:
        if not listening or not (keys := {key for change in changes for key in change.run_keys}):
            return {}
        async with self.database.reading() as snapshot:
            touched = await assets_touched(snapshot, keys)
            asked = await current_ids(
                snapshot, {each for listener in listening for each in listener.current_ids[Asset]}
            )
        ids = defaultdict(set)
        for old, current in asked.items():
            ids[current].add(old)
        return {key: {old for each in own for old in ids.get(each, ())} for key, own in touched.items()}

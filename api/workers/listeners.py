"""Hears of commits, made by any process, that change the assets or systems which someone is looking at, or runs."""

import asyncio
from collections.abc import AsyncGenerator, Collection, Iterator
from contextlib import suppress
from contextvars import Context
from functools import partial

from strawberry.dataloader import DataLoader

from api.lanes import Turnstile
from api.workers.subjects import Subject, Subjects
from domain.catalog.entities import Asset, System
from domain.errors import UnavailableError
from domain.instants import Instant
from domain.keys import Key
from persistence.database import Database, Transaction
from persistence.database.commits import Commit, commits_after, last_commit
from persistence.reads.runs import assets_touched
from persistence.reads.systems import systems_of_assets

_POLL_SECONDS = 0.1
_MOST_WAITING_RUNS = 10_000


class Listener:
    """One subscription. Commits that come faster than its client reads are merged, so a slow client costs no memory."""

    def __init__(self, listeners: "Listeners", position: int) -> None:
        self._listeners, self.position = listeners, position
        self.hears_runs = False
        self._changed: set[Subject] = set()
        self._runs: dict[Key, None] = {}
        self._at: Instant = 0
        self._has_news = asyncio.Event()

    async def changes(self, subjects: Collection[Subject]) -> AsyncGenerator[tuple[Instant, set[Subject], list[Key]]]:
        """The subjects that changed and, if it `hears_runs`, the assets' runs that began or ended."""
        self._listeners.add(self, subjects)
        try:
            while await self._has_news.wait():
                self._has_news.clear()
                changed, self._changed, runs, self._runs = self._changed, set(), self._runs, {}
                if changed or runs:
                    yield self._at, changed, list(runs)
        finally:
            self._listeners.remove(self, subjects)

    def hear(self, at: Instant, subject: Subject) -> None:
        self._changed.add(subject)
        self._at = max(self._at, at)

    def hear_of_run(self, key: Key) -> None:
        self._runs[key] = None
        if len(self._runs) > _MOST_WAITING_RUNS:
            del self._runs[next(iter(self._runs))]

    def wake(self) -> None:
        self._has_news.set()


class Listeners:
    """Polls the log of commits once for all listeners, and not at all while there are none."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._listening: set[Listener] = set()
        self._by_subject: dict[Subject, set[Listener]] = {}
        self._subjects, self._waking = Subjects(), Turnstile()
        self._polling: asyncio.Task[None] | None = None
        # Those who start together share a read.
        self._positions = DataLoader[None, int](self._read_positions, cache=False)

    async def from_now_on(self) -> Listener:
        return Listener(self, await self._positions.load(None))

    def add(self, listener: Listener, subjects: Collection[Subject]) -> None:
        self._listening.add(listener)
        for subject in subjects:
            self._by_subject.setdefault(subject, set()).add(listener)
            self._subjects.watch(subject)
        if self._polling is None or self._polling.done():
            self._polling = asyncio.create_task(self._poll(), context=Context())

    def remove(self, listener: Listener, subjects: Collection[Subject]) -> None:
        self._listening.discard(listener)
        for subject in subjects:
            self._by_subject[subject].remove(listener)
            if not self._by_subject[subject]:
                del self._by_subject[subject]
                self._subjects.unwatch(subject)

    async def aclose(self) -> None:
        self._listening.clear()
        if self._polling:
            await self._polling

    async def _read_positions(self, asking: list[None]) -> list[int]:
        return [await self._database.read_once(last_commit)] * len(asking)

    async def _poll(self) -> None:
        while listening := set(self._listening):
            with suppress(UnavailableError):
                position = min(listener.position for listener in listening)
                changes = await self._database.read_once(partial(commits_after, number=position))
                if changes or self._subjects.unresolved:
                    async with self._database.reading() as snapshot:
                        told = await self._tell(snapshot, listening, changes)
                    for listener in told:
                        await self._waking.pass_through()
                        listener.wake()
            await asyncio.sleep(_POLL_SECONDS)

    async def _tell(self, db: Transaction, listening: set[Listener], changes: list[Commit]) -> set[Listener]:
        """Returns those who have news. If a read fails, nobody has heard anything."""
        await self._subjects.resolve(db, self._subjects.unresolved)
        if not changes:
            return set()
        latest = await self._latest_changes(db, changes)
        await self._subjects.resolve(db, latest)
        has_runs = any(each.hears_runs for each in listening)
        touched = await assets_touched(db, {key for each in changes for key in each.run_keys}) if has_runs else {}

        def hearing(change: Commit, subject: Subject) -> Iterator[Listener]:
            found = self._by_subject.get(subject, ())
            return (each for each in found if each in listening and each.position < change.id)

        told = set()
        for subject, change in latest.items():
            for listener in hearing(change, subject):
                listener.hear(change.at, subject)
                told.add(listener)
        for change in changes if touched else ():
            for key in change.run_keys:
                subjects = self._subjects.parts_of(Asset, touched.get(key, ()))
                for listener in {each for subject in subjects for each in hearing(change, subject) if each.hears_runs}:
                    listener.hear_of_run(key)
                    told.add(listener)
        for listener in listening:
            listener.position = max(listener.position, changes[-1].id)
        return told

    async def _latest_changes(self, db: Transaction, changes: list[Commit]) -> dict[Subject, Commit]:
        """Of each subject that changed. Assets' systems are looked up here, so that a commit costs no more for them."""
        asset_ids = {each for change in changes for each in change.asset_ids or ()}
        systems = await systems_of_assets(db, asset_ids) if asset_ids and self._subjects.watches(System) else {}
        latest: dict[Subject, Commit] = {}
        for change in changes:
            if change.asset_ids is None:
                latest |= dict.fromkeys(self._by_subject, change)
                continue
            system_ids = change.system_ids.union(filter(None, map(systems.get, change.asset_ids)))
            latest |= dict.fromkeys(self._subjects.parts_of(Asset, change.asset_ids), change)
            latest |= dict.fromkeys(self._subjects.parts_of(System, system_ids), change)
        return latest

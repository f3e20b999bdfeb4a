"""Commits events. Requests that arrive together share a transaction."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from contextvars import Context
from dataclasses import dataclass, field

from api.workers.scheduling import QueryPriority
from api.workers.watchdog import Watchdog
from domain.errors import BusyError, UnavailableError
from domain.events.event import Event
from domain.limits import Limits
from persistence.database import Database, Transaction
from persistence.intake.analyses import Attempt
from persistence.intake.events import PendingWork, store_events

EVENTS_PER_COMMIT = 250
_CHECK_SECONDS = 0.5
_LINGER_SECONDS = 0.01
_DRAIN_SECONDS = 4


class _MustPartError(Exception):
    """One of the requests will have to wait for replays, and the others must not."""


@dataclass(eq=False)
class _Request:
    events: Sequence[Event]
    started: bool = False
    outcome: asyncio.Future[Exception | PendingWork] = field(default_factory=asyncio.Future)


class Writer:
    def __init__(
        self,
        database: Database,
        limits: Limits,
        priority: QueryPriority,
        *,
        retry_if_busy: bool,
        attempt: Attempt | None = None,
    ) -> None:
        """A command retries while another process writes. A server tells its client to try again."""
        self._database, self._limits, self._priority, self._retry_if_busy = database, limits, priority, retry_if_busy
        self._watchdog, self._attempt = Watchdog(database), attempt
        self._queue: deque[_Request] = deque()
        self._worker: asyncio.Task[None] | None = None
        self._arrival = asyncio.Event()
        # How many requests there were at once, when the last commit ended.
        self._crowd = 0

    async def commit(self, events: Sequence[Event], deadline: float = math.inf) -> PendingWork:
        """Stores all of them or none, and returns what their commit has left to do.

        Raises BusyError if their write has not begun by the deadline. Cancelling this does not take them back.
        """
        self._queue.append(request := _Request(events))
        self._arrival.set()
        if self._worker is None or self._worker.done():
            # In a context of its own, or its log lines would carry this request's id.
            self._worker = asyncio.create_task(self._work(), context=Context())
        await asyncio.wait([request.outcome], timeout=None if self._retry_if_busy else _CHECK_SECONDS)
        while not request.outcome.done():
            seconds = _CHECK_SECONDS
            if request.started:
                await self._watchdog.check(request.outcome)
            elif (seconds := min(seconds, deadline - time.monotonic())) <= 0:
                with suppress(ValueError):
                    self._queue.remove(request)
                raise BusyError("Too many events are waiting to be stored")
            await asyncio.wait([request.outcome], timeout=seconds)
        if isinstance(outcome := request.outcome.result(), Exception):
            raise outcome
        return outcome

    async def drain(self) -> None:
        """At shutdown. No client waits for what is left, so a database that does not respond is given up."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_DRAIN_SECONDS):
                await asyncio.gather(*filter(None, [self._worker, self._watchdog.pinging]))

    async def _work(self) -> None:
        while self._queue:
            await self._linger()
            requests, room = list[_Request](), EVENTS_PER_COMMIT
            while self._queue and (not requests or len(self._queue[0].events) <= room):
                requests.append(self._queue.popleft())
                room -= len(requests[-1].events)
            if requests:
                await self._write(requests)
            self._crowd = len(requests) + len(self._queue)

    async def _linger(self) -> None:
        """Waits briefly for the last commit's clients to send again, since a commit costs much the same with them."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_LINGER_SECONDS):
                while len(self._queue) < self._crowd and all(len(each.events) == 1 for each in self._queue):
                    self._arrival.clear()
                    await self._arrival.wait()

    async def _write(self, requests: list[_Request]) -> None:
        async def work(db: Transaction) -> PendingWork:
            for request in requests:
                request.started = True
            events = [event for request in requests for event in request.events]
            left = await store_events(db, events, self._limits, self._attempt)
            if left.has_replays and len(requests) > 1:
                raise _MustPartError
            return left

        pause = self._priority.pause if all(len(request.events) > 1 for request in requests) else None
        outcome: Exception | PendingWork
        try:
            outcome = await self._database.write(work, retry_if_busy=self._retry_if_busy, pause=pause)
        except Exception as error:
            outcome = error
        for request in requests:
            if len(requests) > 1 and not isinstance(outcome, PendingWork | UnavailableError):
                # One request's fault must not fail those that shared its transaction.
                await self._write([request])
            else:
                request.outcome.set_result(outcome)

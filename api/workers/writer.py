"""Lets concurrent requests share a commit."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import suppress
from contextvars import Context
from dataclasses import dataclass, field
from typing import Any

from api.intake.files import Entry
from api.workers.backlog import Backlog
from api.workers.scheduling import Precedence
from domain.errors import BusyError, RefusalError, UnavailableError
from domain.events.decode import Event
from domain.limits import MEGABYTE, Limits
from persistence.database.database import Database
from persistence.database.transaction import Transaction
from persistence.intake.events import Unanalysed, store_events

_EVENTS_PER_COMMIT = 250
_BYTES_PER_COMMIT = 4 * MEGABYTE
# Producers give up after five seconds, and must hear "retry" before that.
_PATIENCE_SECONDS = 4
_LOOK_SECONDS = 0.5
_LINGER_SECONDS = 0.01


@dataclass(eq=False)
class _Ticket:
    events: Sequence[Event]
    started: bool = False
    # Once the events are committed: the analysis of their SQL, if they need one.
    outcome: asyncio.Future[Exception | asyncio.Task[None] | None] = field(default_factory=asyncio.Future)


class Writer:
    def __init__(
        self, database: Database, limits: Limits, backlog: Backlog | None = None, *, patient: bool = False
    ) -> None:
        """A patient writer outwaits others, where a server tells its client to try again.

        With a backlog it waits for the events' SQL to be analysed, and without one it leaves that for later.
        """
        self._database, self._limits, self._backlog, self._patient = database, limits, backlog, patient
        self.precedence = Precedence()
        self._queue: deque[_Ticket] = deque()
        self._worker: asyncio.Task[None] | None = None
        self._pinging: asyncio.Task[UnavailableError | None] | None = None
        self._arrival = asyncio.Event()
        # How many requests there were at once, when the last commit ended.
        self._crowd = 0

    async def store(self, events: Sequence[Event], waited: float = 0) -> dict[int, RefusalError]:
        """Commit the events, and return by index those that history refused. Their sender has `waited` seconds."""
        try:
            await self._commit(events, time.monotonic() + max(_PATIENCE_SECONDS - waited, _LOOK_SECONDS))
        except UnavailableError:
            raise
        except RefusalError as refusal:
            if len(events) == 1:
                return {0: refusal}
            alone = [await self.store([event]) for event in events]
            return {index: refused[0] for index, refused in enumerate(alone) if refused}
        return {}

    async def store_entries(self, entries: Iterator[Entry]) -> AsyncIterator[tuple[Entry, RefusalError | None]]:
        """Decode off the event loop and commit in batches. Yields each entry with its error, if any."""
        while batch := await asyncio.to_thread(self._next_batch, entries):
            events = {index: entry.content for index, entry in enumerate(batch) if isinstance(entry.content, Event)}
            refused = await self.store(list(events.values()))
            errors = {index: refused.get(number) for number, index in enumerate(events)}
            for index, entry in enumerate(batch):
                yield entry, entry.content if isinstance(entry.content, RefusalError) else errors[index]

    async def drain(self) -> None:
        """Nobody waits for what is left, so it is not worth outwaiting a database that does not answer."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE_SECONDS):
                await asyncio.gather(*filter(None, [self._worker, self._pinging]))

    def _next_batch(self, entries: Iterator[Entry]) -> list[Entry]:
        batch, size = [], 0
        for entry in entries:
            batch.append(entry)
            size += entry.size
            if len(batch) == _EVENTS_PER_COMMIT or size > _BYTES_PER_COMMIT:
                break
            self.precedence.give_in_thread()
        return batch

    async def _commit(self, events: Sequence[Event], deadline: float) -> None:
        if not events:
            return
        ticket = _Ticket(events)
        self._queue.append(ticket)
        self._arrival.set()
        if self._worker is None or self._worker.done():
            # In a context of its own, or its log lines would carry this request's id.
            self._worker = asyncio.create_task(self._work(), context=Context())
        await asyncio.wait([ticket.outcome], timeout=None if self._patient else _LOOK_SECONDS)
        while not ticket.outcome.done():
            await self._wait_longer(ticket, deadline)
        outcome = ticket.outcome.result()
        if isinstance(outcome, Exception):
            raise outcome
        if outcome:
            # Past the patience, it goes on in the background.
            patience = deadline - time.monotonic() if len(events) == 1 else self._limits.max_sql_seconds
            await asyncio.wait([outcome], timeout=patience)

    async def _wait_longer(self, ticket: _Ticket, deadline: float) -> None:
        """A write that has begun may take its time, as long as the database shows signs of life."""
        pause = _LOOK_SECONDS
        if ticket.started:
            if self._pinging is None or self._pinging.done():
                self._pinging = asyncio.create_task(self._ping(), context=Context())
            pinging = self._pinging
            either: list[asyncio.Future[Any]] = [ticket.outcome, pinging]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if not ticket.outcome.done() and (failure := pinging.result()):
                raise failure
        elif (pause := min(pause, deadline - time.monotonic())) <= 0:
            with suppress(ValueError):
                self._queue.remove(ticket)
            raise BusyError("Too many events are waiting to be stored")
        await asyncio.wait([ticket.outcome], timeout=pause)

    async def _ping(self) -> UnavailableError | None:
        try:
            await self._database.ping()
        except UnavailableError as error:
            return error
        return None

    async def _work(self) -> None:
        while self._queue:
            await self._linger()
            tickets, room = list[_Ticket](), _EVENTS_PER_COMMIT
            while self._queue and (not tickets or len(self._queue[0].events) <= room):
                tickets.append(self._queue.popleft())
                room -= len(tickets[-1].events)
            if tickets:
                await self._write(tickets)
            self._crowd = len(tickets) + len(self._queue)

    async def _linger(self) -> None:
        """Clients that were just answered are about to send again, and a commit costs much the same with them."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_LINGER_SECONDS):
                while len(self._queue) < self._crowd and all(len(each.events) == 1 for each in self._queue):
                    self._arrival.clear()
                    await self._arrival.wait()

    async def _write(self, tickets: list[_Ticket]) -> None:
        async def work(db: Transaction) -> Unanalysed:
            for ticket in tickets:
                ticket.started = True
            return await store_events(db, [event for ticket in tickets for event in ticket.events], self._limits)

        pause = self.precedence.give if all(len(ticket.events) > 1 for ticket in tickets) else None
        try:
            unanalysed = await self._database.write(work, retry_if_busy=self._patient, pause=pause)
        except Exception as error:
            for ticket in tickets:
                if len(tickets) > 1 and not isinstance(error, UnavailableError):
                    # One request's fault must not fail those that shared its commit.
                    await self._write([ticket])
                else:
                    ticket.outcome.set_result(error)
            return
        # They share the analysis too, but for one whose long SQL would hold up the rest.
        slow = [ticket for ticket in tickets if any(event.payload.has_long_sql for event in ticket.events)]
        for group in ([ticket for ticket in tickets if ticket not in slow], *zip(slow)):
            keys = unanalysed.of(event for ticket in group for event in ticket.events) if group else ()
            analysis = self._backlog.analyse(keys) if self._backlog and keys else None
            for ticket in group:
                ticket.outcome.set_result(analysis if unanalysed.of(ticket.events) else None)

"""Takes decoded events to the writer, in batches, and says which of them were refused."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import nullcontext

from api.intake.files import Entry
from api.workers.backlog import Backlog
from api.workers.scheduling import QueryPriority
from api.workers.writer import EVENTS_PER_COMMIT, Writer
from domain.errors import RefusalError, UnavailableError
from domain.events.event import Event
from domain.limits import MEGABYTE, Limits
from persistence.database import Database
from persistence.intake.events import PendingWork

_BYTES_PER_COMMIT = 4 * MEGABYTE
# Producers give up after five seconds, and must be told to retry before that.
_RESPONSE_SECONDS, _LEAST_SECONDS = 4, 0.5


class EventStore:
    def __init__(self, database: Database, limits: Limits, backlog: Backlog | None = None) -> None:
        """A server gives its backlog, and waits for the analysis of the events' SQL. A command does that later."""
        self._limits, self._backlog, self.priority = limits, backlog, QueryPriority()
        attempt = backlog.analyst.attempt if backlog else None
        self._before_indexing = backlog.indexer.giving_way if backlog else nullcontext
        self.writer = Writer(database, limits, self.priority, retry_if_busy=backlog is None, attempt=attempt)

    async def store(self, events: Sequence[Event], waited: float = 0) -> dict[int, RefusalError]:
        """Returns the refused events by index. Their sender has already `waited` so many seconds."""
        with self._before_indexing():
            return await self._store(events, time.monotonic() + max(_RESPONSE_SECONDS - waited, _LEAST_SECONDS))

    async def _store(self, events: Sequence[Event], deadline: float) -> dict[int, RefusalError]:
        try:
            left = await self.writer.commit(events, deadline) if events else PendingWork()
        except UnavailableError:
            raise
        except RefusalError as refusal:
            if len(events) == 1:
                return {0: refusal}
            alone = [await self.store([event]) for event in events]
            return {index: refused[0] for index, refused in enumerate(alone) if refused}
        if self._backlog and (pending := left.of(events)):
            analysing = self._backlog.analyse(pending, is_slow=any(event.payload.has_long_sql for event in events))
            # If it takes longer, it goes on in the background.
            seconds = deadline - time.monotonic() if len(events) == 1 else self._limits.max_sql_seconds
            await asyncio.wait([analysing], timeout=seconds)
        if self._backlog and left.has_replays:
            await asyncio.wait([self._backlog.derive()], timeout=deadline - time.monotonic())
        return {}

    async def store_entries(self, entries: Iterator[Entry]) -> AsyncIterator[tuple[Entry, RefusalError | None]]:
        """Decodes in a thread and commits in batches. Yields each entry with its error, if any."""
        while batch := await self._decode_some(entries):
            events = {index: entry.content for index, entry in enumerate(batch) if isinstance(entry.content, Event)}
            refused = await self.store(list(events.values()))
            errors = {index: refused.get(number) for number, index in enumerate(events)}
            for index, entry in enumerate(batch):
                yield entry, entry.content if isinstance(entry.content, RefusalError) else errors[index]

    async def _decode_some(self, entries: Iterator[Entry]) -> list[Entry]:
        with self._before_indexing():
            return await asyncio.to_thread(self._next_batch, entries)

    def _next_batch(self, entries: Iterator[Entry]) -> list[Entry]:
        batch, size = [], 0
        for entry in entries:
            batch.append(entry)
            size += entry.size
            if len(batch) == EVENTS_PER_COMMIT or size > _BYTES_PER_COMMIT:
                break
            self.priority.pause_thread()
        return batch

"""Stores a topic's messages, and only then lets their offsets be committed."""

import asyncio
import logging
import signal
from collections.abc import Sequence
from contextlib import suppress

from confluent_kafka import Message

from api.intake.files import Entry
from api.intake.json_stream import parse_alone
from api.intake.kafka.subscription import Subscription
from api.intake.storing import EventStore
from api.settings import Settings
from api.telemetry.logs import loggable
from api.workers.backlog import Backlog
from domain.access import Sender
from domain.errors import InvalidInputError, RefusalError, UnavailableError
from domain.events.admission import admit
from domain.events.decoder import Decoder
from domain.events.unreadable import without_secrets
from domain.instants import now
from persistence.database import Database, open_database
from persistence.unreadable import UnreadableMessage, keep_unreadable

_GRACE_SECONDS = 10
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.25, 10
# These errors are the database's fault, not a message's. A timeout is an OSError too.
_TRANSIENT = (UnavailableError, OSError)

logger = logging.getLogger("catchment")


async def consume(subscription: Subscription, settings: Settings) -> None:
    """Until SIGTERM or Ctrl+C, after which the batch in hand gets a while to finish."""
    async with open_database(settings.database) as database, Backlog(database, settings) as backlog:
        backlog.keep_working()
        consumer = _Consumer(subscription, database, settings)
        running, loop = asyncio.create_task(consumer.run()), asyncio.get_running_loop()

        def stop() -> None:
            consumer.stopping.set()
            loop.call_later(_GRACE_SECONDS, running.cancel)

        for each in (signal.SIGTERM, signal.SIGINT):
            signal.signal(each, lambda *_: loop.is_closed() or loop.call_soon_threadsafe(stop))
        with suppress(asyncio.CancelledError):
            await running


class _Consumer:
    def __init__(self, subscription: Subscription, database: Database, settings: Settings) -> None:
        self._subscription, self._database = subscription, database
        self._events, self._decoder = EventStore(database, settings), Decoder(settings)
        self.stopping = asyncio.Event()

    async def run(self) -> None:
        while not self.stopping.is_set():
            batch = await asyncio.to_thread(self._subscription.next_batch)
            if batch and await self._store_with_retries(batch):
                self._subscription.mark_done(batch)

    async def _store_with_retries(self, batch: Sequence[Message]) -> bool:
        logger.debug("Storing %d messages", len(batch))
        pause = _FIRST_PAUSE_SECONDS
        while not self.stopping.is_set():
            try:
                await self._store(batch)
            except _TRANSIENT as error:
                logger.warning("Waiting for the database: %s", error.__cause__ or error)
            except Exception:
                logger.exception("Messages could be neither stored nor kept aside. Trying again")
            else:
                return True
            with suppress(TimeoutError):
                await asyncio.wait_for(self.stopping.wait(), pause)
            pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)
        return False

    async def _store(self, batch: Sequence[Message]) -> None:
        causes = await self._store_events(batch)
        failed = [(message, cause) for message, cause in zip(batch, causes, strict=True) if cause is not None]
        if failed:
            unreadable = await asyncio.to_thread(lambda: [_unreadable(*each) for each in failed])
            await self._database.write(lambda db: keep_unreadable(db, unreadable))
            for each in unreadable:
                logger.warning("Kept aside %s[%d]@%d: %s", each.topic, each.partition, each.offset, each.cause)

    async def _store_events(self, batch: Sequence[Message]) -> list[str | None]:
        """For each message, why it was not stored."""
        try:
            outcomes = self._events.store_entries(map(self._entry, batch))
            return [None if error is None else str(error) async for _, error in outcomes]
        except _TRANSIENT:
            raise
        except Exception as error:
            # A fault of ours that one message brings out must not hold up the topic.
            if len(batch) > 1:
                return [cause for message in batch for cause in await self._store_events([message])]
            logger.exception("A message could not be stored")
            return [f"Internal error ({type(error).__name__}). The consumer's log has the cause"]

    def _entry(self, message: Message) -> Entry:
        try:
            if not (value := message.value()):
                raise InvalidInputError("The message is empty")
            self._decoder.limits.check("max_event_bytes", len(value), "The size of the message")
            document = parse_alone(value, "The message")
            return Entry("message", None, admit(document, Sender("catchment-consume"), self._decoder), len(value))
        except RefusalError as error:
            return Entry("message", None, error)


def _unreadable(message: Message, cause: str) -> UnreadableMessage:
    place = message.topic() or "", message.partition() or 0, message.offset() or 0
    return UnreadableMessage(*place, now(), loggable(cause), without_secrets(message.value()))

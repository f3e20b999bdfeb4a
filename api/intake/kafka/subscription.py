"""Membership of a consumer group. Its methods block."""

import logging
import math
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from domain.errors import InvalidInputError, UnavailableError

_BATCH_SIZE = 250
_POLL_SECONDS = 0.25
_CONNECT_SECONDS = 30
_ATTEMPT_SECONDS = 2
_LEAVE_SECONDS = 5
_QUIET_SECONDS = 10
# Waiting does not mend these.
_REFUSALS = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.GROUP_AUTHORIZATION_FAILED, KafkaError.TOPIC_EXCEPTION)

logger = logging.getLogger("catchment")


class _FewerFailures(logging.Filter):
    """The client reports each failed connection, many times a second."""

    _quiet_until = -math.inf

    def filter(self, record: logging.LogRecord) -> bool:
        if not record.getMessage().startswith("FAIL"):
            return True
        if time.monotonic() < self._quiet_until:
            return False
        self._quiet_until = time.monotonic() + _QUIET_SECONDS
        return True


_client_logger = logging.getLogger("librdkafka")
_client_logger.addFilter(_FewerFailures())


class Subscription:
    def __init__(self, properties: dict[str, str], topic: str) -> None:
        self._topic, self._brokers = topic, properties["bootstrap.servers"]
        self._last_failure, self._all_down = "no answer", False
        try:
            self._consumer = Consumer({**properties, "logger": _client_logger, "error_cb": self._note_failure})
        except (KafkaException, TypeError, ValueError) as error:
            cause = error.args[0].str() if isinstance(error, KafkaException) else error
            raise InvalidInputError(f"The Kafka settings are not valid: {cause}") from None

    def join(self) -> None:
        """At the start, brokers that cannot be reached are most likely a wrong setting. Later they are waited for."""
        # The one cause is reported, and not each attempt.
        _client_logger.disabled = True
        deadline = time.monotonic() + _CONNECT_SECONDS
        while not self._is_connected():
            if self._all_down or time.monotonic() > deadline:
                raise UnavailableError(f"Cannot connect to Kafka at {self._brokers}: {self._last_failure}")
        _client_logger.disabled = False
        try:
            self._consumer.subscribe([self._topic], on_assign=self._log_assignment)
        except KafkaException as error:
            raise InvalidInputError(f"Cannot subscribe to {self._topic!r}: {error.args[0].str()}") from None

    def next_batch(self) -> list[Message]:
        """What has arrived, without waiting for a batch to fill."""
        batch: list[Message] = []
        while len(batch) < _BATCH_SIZE and (message := self._consumer.poll(0 if batch else _POLL_SECONDS)) is not None:
            if (error := message.error()) is None:
                batch.append(message)
            elif error.fatal() or error.code() in _REFUSALS:
                raise UnavailableError(f"Cannot read {self._topic}: {error.str()}")
            else:
                logger.warning("Kafka: %s", error.str())
        return batch

    def mark_done(self, batch: Sequence[Message]) -> None:
        """Let the offsets be committed: within a second, before a partition is handed over, and on leaving."""
        for last in {(message.topic(), message.partition()): message for message in batch}.values():
            # The partition may be another consumer's by now. That one reads these again, which changes nothing.
            with suppress(KafkaException):
                self._consumer.store_offsets(last)

    def close(self) -> None:
        # With the brokers away, the client would try to commit for as long as a session lasts.
        leaving = threading.Thread(target=self._consumer.close, daemon=True)
        leaving.start()
        leaving.join(_LEAVE_SECONDS)
        if leaving.is_alive():
            logger.warning("Kafka did not answer, so the last messages may be read again")

    def _is_connected(self) -> bool:
        try:
            self._consumer.list_topics(self._topic, timeout=_ATTEMPT_SECONDS)
        except KafkaException:
            # Runs the callback that tells why.
            self._consumer.poll(0.1)
            return False
        return True

    def _note_failure(self, error: KafkaError) -> None:
        if error.code() == KafkaError._ALL_BROKERS_DOWN:
            self._all_down = True
        else:
            self._last_failure = error.str()

    def _log_assignment(self, _consumer: Consumer, partitions: list[TopicPartition]) -> None:
        logger.info("Assigned the partitions %s of %s", sorted(each.partition for each in partitions), self._topic)

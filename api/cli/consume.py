"""The `consume` command."""

import asyncio
import logging
import signal
import sys
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from api.cli.common import DEFAULT_DATABASE, DatabaseOption, relax_garbage_collector
from api.intake.kafka.config import KafkaOptions, Mechanism, Protocol
from api.settings import Settings
from api.telemetry.logs import LogLevel, log_as_json
from domain.errors import InvalidInputError

logger = logging.getLogger("catchment")


def _file(description: str) -> Any:
    return Option(help=description, exists=True, dir_okay=False)


def consume_command(
    kafka_brokers: Annotated[str | None, Option(help="HOST:PORT, separated by commas.")] = None,
    kafka_topic: Annotated[str, Option(help="The topic that producers write to.")] = "openlineage.events",
    kafka_group: Annotated[str | None, Option(help="The consumer group; catchment unless given.")] = None,
    kafka_protocol: Annotated[
        Protocol | None, Option(help="SASL_SSL with a username, SSL with a certificate file.", case_sensitive=False)
    ] = None,
    kafka_mechanism: Annotated[Mechanism | None, Option(help="PLAIN unless given.", case_sensitive=False)] = None,
    kafka_username: Annotated[str | None, Option(help="Its password goes in CATCHMENT_KAFKA_PASSWORD.")] = None,
    kafka_ca_file: Annotated[Path | None, _file("The authority that signed the brokers' certificates.")] = None,
    kafka_cert_file: Annotated[Path | None, _file("This client's certificate.")] = None,
    kafka_key_file: Annotated[Path | None, _file("This client's private key.")] = None,
    kafka_config_file: Annotated[Path | None, _file("Any other librdkafka properties, as NAME=VALUE lines.")] = None,
    log_level: Annotated[LogLevel, Option(help="The least that is logged.", case_sensitive=False)] = LogLevel.INFO,
    database: DatabaseOption = DEFAULT_DATABASE,
) -> None:
    """Store the OpenLineage events of a Kafka topic, until stopped."""
    if find_spec("confluent_kafka") is None:
        raise InvalidInputError("consume needs confluent-kafka: install Catchment with its extra, as in '.[kafka]'")
    # Imported only here, since the extra is optional.
    from api.intake.kafka.consumer import consume
    from api.intake.kafka.subscription import Subscription

    settings = Settings(database=database, log_level=log_level)
    options = KafkaOptions(
        kafka_brokers,
        kafka_group,
        kafka_protocol,
        kafka_mechanism,
        kafka_username,
        kafka_ca_file,
        kafka_cert_file,
        kafka_key_file,
        kafka_config_file,
    )
    log_as_json(log_level)
    relax_garbage_collector()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with closing(Subscription(options.properties(), kafka_topic)) as subscription:
        subscription.join()
        asyncio.run(consume(subscription, settings))
    logger.info("Stopped")

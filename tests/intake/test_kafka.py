"""`catchment consume`, over the wire against librdkafka's mock cluster."""

import asyncio
import itertools
import json
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import asyncpg
import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

from domain.events.unreadable import without_secrets
from tests.support.client import serving
from tests.support.events import run
from tests.support.gateway import secured, write_certificate
from tests.support.processes import catchment, started
from tests.support.watching import eventually, log_lines

TOPIC = "openlineage.events"
PARTITIONS = range(4)
# The mock makes a classic group wait three seconds for its first member, and a session for the next.
CLASSIC = "session.timeout.ms=3500\nheartbeat.interval.ms=200"
QUICK = "group.protocol=consumer"


class Cluster:
    def __init__(self, folder):
        self._folder, self._numbers = folder, itertools.count()
        self._producer = Producer({"test.mock.num.brokers": 1, "log_level": 0, "linger.ms": 0})
        (broker,) = self._producer.list_topics(TOPIC, timeout=60).brokers.values()
        self.port, self.address = broker.port, f"{broker.host}:{broker.port}"

    def send(self, *messages, partition=0):
        for each in messages:
            self._producer.produce(TOPIC, json.dumps(each) if isinstance(each, dict) else each, partition=partition)
        assert self._producer.flush(60) == 0

    def committed(self):
        with closing(Consumer({"bootstrap.servers": self.address, "group.id": "catchment"})) as observer:
            found = observer.committed([TopicPartition(TOPIC, each) for each in PARTITIONS], timeout=60)
        return sum(max(each.offset, 0) for each in found)

    @contextmanager
    def consumer(self, database, *arguments, properties=QUICK, **variables):
        log, config = (self._folder / f"{next(self._numbers)}.{kind}" for kind in ("log", "properties"))
        config.write_text(f"# For a short test\nauto.commit.interval.ms=10\nfetch.wait.max.ms=20\n{properties}")
        command = ["consume", "--database", database, "--kafka-config-file", config, *arguments]
        usual = {"CATCHMENT_KAFKA_BROKERS": self.address, "CATCHMENT_LOG_LEVEL": "debug"}
        with log.open("w") as stderr, started(*command, stderr=stderr, variables=usual | variables) as it:
            it.log = log
            yield it


@pytest.fixture
def kafka(tmp_path):
    return Cluster(tmp_path)


def said(consumer, start):
    return [line["message"] for line in log_lines(consumer.log) if line["message"].startswith(start)]


def stopped(consumer):
    consumer.terminate()
    return consumer.wait(60)


def link(name):
    return run(1, name, "all", job=name)


def kept_aside(database):
    return [json.loads(line) for line in catchment("unreadable", "--json", "--database", database).stdout.splitlines()]


@contextmanager
def out_of_reach(database, request):
    """PostgreSQL drops and refuses connections; SQLite is held by another writer."""
    if "://" not in database:
        with closing(sqlite3.connect(database, timeout=60)) as other:
            other.execute("BEGIN IMMEDIATE")
            yield
        return

    async def allow(allowed):
        name = urlsplit(database).path[1:]
        connection = await asyncpg.connect(request.getfixturevalue("postgres").url("postgres"))
        await connection.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS {allowed}")
        await connection.execute(
            "SELECT pg_terminate_backend(pid, 9000) FROM pg_stat_activity WHERE datname = $1", name
        )
        await connection.close()

    asyncio.run(allow(False))
    yield
    asyncio.run(allow(True))


def test_a_message_that_cannot_be_read_is_kept_aside_once_and_blocks_nothing(kafka, api):
    nameless = {"eventTime": "2026-03-02T10:00:00Z", "job": {"namespace": "jobs"}, "password": "hunter2"}
    kafka.send(link("a"), b'{"password": "hunter2", "job', nameless, b"\xff\x00\x01", None)
    kafka.send(json.dumps(link("b"), indent=2).encode("utf-8-sig"))

    with kafka.consumer(api.database) as first, kafka.consumer(api.database, "--kafka-group", "again") as second:
        eventually(lambda: all(len(said(each, "Kept aside")) == 4 for each in (first, second)))
        eventually(lambda: kafka.committed() == 6)
        assert (stopped(first), stopped(second)) == (0, 0)

    assert api.links() == ["a>all", "b>all"]
    kept = kept_aside(api.database)
    assert [(each["topic"], each["partition"], each["offset"]) for each in kept] == [
        (TOPIC, 0, n) for n in (1, 2, 3, 4)
    ]
    assert [each["cause"].partition(":")[0] for each in kept] == [
        "The message is not valid JSON",
        "job.name is missing",
        "The message is not valid JSON",
        "The message is empty",
    ]
    assert json.loads(kept[1]["message"]) == nameless | {"password": "***"}
    assert "hunter2" not in f"{kept}{first.log.read_text()}"
    assert "catchment_unreadable_messages 4.0" in api.http.get("/metrics").text


def test_offsets_wait_for_the_database_so_that_a_kill_loses_nothing(kafka, database, request):
    with kafka.consumer(database, properties=CLASSIC) as consumer:
        kafka.send(link("a"))
        eventually(lambda: kafka.committed() == 1)
        with out_of_reach(database, request):
            kafka.send(link("b"))
            eventually(lambda: len(said(consumer, "Storing")) == 2)
            eventually(lambda: "://" not in database or len(said(consumer, "Waiting for the database")) > 1)
            assert kafka.committed() == 1
        eventually(lambda: kafka.committed() == 2)

        with out_of_reach(database, request):
            kafka.send(link("c"))
            eventually(lambda: len(said(consumer, "Storing")) == 3)
            assert kafka.committed() == 2
            consumer.kill()
            consumer.wait()

    with kafka.consumer(database, properties=CLASSIC), serving(database) as api:
        eventually(lambda: kafka.committed() == 3)
        assert api.links() == ["a>all", "b>all", "c>all"]


def test_two_consumers_share_a_topic(kafka, postgres):
    database = postgres.create_database()
    with kafka.consumer(database, properties=CLASSIC) as one, kafka.consumer(database, properties=CLASSIC) as other:
        for consumer in (one, other):
            eventually(lambda each=consumer: any(line.count(",") == 1 for line in said(each, "Assigned")))
        for partition in PARTITIONS:
            kafka.send(*(link(f"t{partition}{number}") for number in range(5)), partition=partition)
        eventually(lambda: kafka.committed() == 20)

        assert [sum(int(line.split()[1]) for line in said(each, "Storing")) for each in (one, other)] == [10, 10]
    with serving(database) as api:
        assert len(api.links()) == 20


def test_a_message_that_breaks_the_store_blocks_nothing_and_can_be_listed_and_cleared(kafka, tmp_path):
    database = str(tmp_path / "catchment.db")
    with serving(database) as api, closing(sqlite3.connect(database)) as direct:
        direct.execute(
            "CREATE TRIGGER fault BEFORE INSERT ON run WHEN NEW.run_id = 'b-1' BEGIN SELECT RAISE(ABORT, ''); END"
        )
        kafka.send(link("a"), link("b"), link("c"))
        with kafka.consumer(database):
            eventually(lambda: kafka.committed() == 3)
            kafka.send(*[b"[]"] * 120)
            eventually(lambda: kafka.committed() == 123)

        assert api.links() == ["a>all", "c>all"]
        listed = catchment("unreadable", "--database", database).stdout.splitlines()
        assert (len(listed), f"{TOPIC}[0]@1  Internal error" in listed[0]) == (121, True)
        assert catchment("unreadable", "--clear", "--database", database).stdout == "Messages deleted: 121.\n"
        assert "catchment_unreadable_messages 0.0" in api.http.get("/metrics").text


def test_it_signs_in_with_sasl_over_tls(kafka, tmp_path):
    certificate, key = write_certificate(tmp_path)
    database = tmp_path / "catchment.db"
    kafka.send(link("a"))
    with secured(kafka.port, certificate, key, "lineage", "hunter2") as address:
        untrusting = ["--kafka-brokers", address, "--kafka-username", "lineage"]
        options = [
            *untrusting,
            "--kafka-ca-file",
            certificate,
            "--kafka-cert-file",
            certificate,
            "--kafka-key-file",
            key,
        ]
        with (
            kafka.consumer(database, *options, CATCHMENT_KAFKA_PASSWORD="hunter2") as right,
            kafka.consumer(database, *options, CATCHMENT_KAFKA_PASSWORD="hunter3") as mistyped,
            kafka.consumer(database, *untrusting, CATCHMENT_KAFKA_PASSWORD="hunter2") as unverified,
        ):
            eventually(lambda: kafka.committed() == 1)
            assert (stopped(right), mistyped.wait(60), unverified.wait(60)) == (0, 1, 1)

    for consumer, cause in [(mistyped, "Invalid username or password"), (unverified, "certificate verify failed")]:
        (line,) = consumer.log.read_text().splitlines()
        assert (line.startswith("Error: Cannot connect to Kafka"), cause in line) == (True, True)
    assert not any("hunter" in each.log.read_text() for each in (right, mistyped, unverified))


@pytest.mark.parametrize(
    ("properties", "cause"),
    [
        ("sasl.username=lineage", "CATCHMENT_KAFKA_PASSWORD"),
        ("sasl.password=hunter2\nsecurity.protocol=plaintext", "SASL settings unused"),
        ("enable.auto.offset.store=true", "cannot be changed"),
        ("pasword=hunter2", 'No such configuration property: "pasword"'),
    ],
)
def test_a_bad_setting_is_explained_in_one_line(kafka, tmp_path, properties, cause):
    with kafka.consumer(tmp_path / "catchment.db", properties=properties) as consumer:
        assert consumer.wait(60) == 1

    (line,) = consumer.log.read_text().splitlines()
    assert (cause in line, "hunter2" in line) == (True, False)


def test_without_the_extra_it_says_what_to_install():
    program = "import sys; sys.modules['confluent_kafka'] = None; from api.cli.main import app; app(['consume'])"

    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)

    assert (result.returncode, result.stderr.count("\n"), "[kafka]" in result.stderr) == (1, 1, True)


@pytest.mark.parametrize(
    "broken",
    [
        '{"url": "postgres://etl:hunter2@db/shop", ',
        '{"env": [{"name": "DB_PASSWORD", "value": "hunter2"}, ',
        '{"arguments": ["--password", "hunter2", ',
        '{"facets": {"credentials": {"main": "hunter2"}, ',
        '{"token": "hunter2',
        '{"url": "postgres://etl:hunter2',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_secrets_are_blanked_in_json_that_is_cut_short(broken, encoding):
    kept = without_secrets(broken.encode(encoding))

    assert (kept[:5], "hunter2" in kept, "***" in kept) == (broken[:5], False, True)

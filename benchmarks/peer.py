"""Catchment beside Data.Rentgen 0.7.2, on one interpreter and one PostgreSQL.

The peer's events go straight to its extractor and saver in batches of 1 MiB, as its consumer sends them. That leaves
out its broker, which favours it. Its queries go to its REST server.
"""

import asyncio
import http.client
import json
import logging
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import islice
from urllib.parse import urlencode

from benchmarks import estate
from benchmarks.harness import QUIET, Client, empty_database, medians_in_turns, rates_in_turns, report, serving, vacuum
from benchmarks.walks import checked_walk, questions, repeats_for

_ROUNDS = 7


def compare(postgres, count):
    tables, now = estate.build(count, 1), datetime.now(UTC)
    edges, events_in_a_round = estate.adjacency(tables), 2 * len(estate.built(tables))
    with ExitStack() as stack:
        databases = [stack.enter_context(empty_database(url)) for url in (postgres, postgres, None)]
        peer = stack.enter_context(running_peer(databases[0], now))
        ours = [stack.enter_context(serving(database)) for database in databases[1:]]
        report("", f"{'peer':>9}{'PostgreSQL':>18}{'SQLite':>18}")
        streams = [(each.send, estate.events(tables, 1, 2, now)) for each in (peer, *ours)]
        for label in ("first load", "repeated runs"):
            theirs, *rates = rates_in_turns([(send, islice(events, events_in_a_round)) for send, events in streams])
            report_beside(f"{label}, events/s", theirs, [(rate, rate / theirs) for rate in rates])
            for database in databases:
                vacuum(database)
        for label, question in questions(tables).items():
            walks = [checked_walk(each, tables, edges, question, more) for more in (False, True) for each in ours]
            requests = [peer.checked_walk(tables, edges, question), *(request for request, *_ in walks)]
            theirs, *times = medians_in_turns(requests, _ROUNDS, repeats_for(walks[0][1]))
            report_beside(f"{label}, ms", theirs, [(each, theirs / each) for each in times[:2]])
            report_beside("  with columns", theirs, [(each, theirs / each) for each in times[2:]])


def report_beside(label, theirs, ours):
    report(label, f"{theirs:>9,}" + "".join(f"{value:>10,} {times:>6.1f}x" for value, times in ours))


@contextmanager
def running_peer(database, now):
    os.environ |= {
        "DATA_RENTGEN__DATABASE__URL": database.replace("postgresql:", "postgresql+asyncpg:"),
        "DATA_RENTGEN__AUTH__ACCESS_TOKEN__SECRET_KEY": os.urandom(24).hex(),
        "DATA_RENTGEN__AUTH__PERSONAL_TOKENS__ENABLED": "false",
        "DATA_RENTGEN__SERVER__STATIC_FILES__ENABLED": "false",
    }
    # Airflow's run ids carry the logical date, which may be long past.
    partitions = ["data_rentgen.db.scripts.create_partitions", "--start", f"{now - timedelta(days=400):%Y-%m-01}"]
    for module in (["data_rentgen.db.migrations", "upgrade", "head"], partitions):
        subprocess.run([sys.executable, "-m", *module], check=True, **QUIET)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "data_rentgen.server", "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, **QUIET) as server, asyncio.Runner() as runner:
        try:
            yield _Peer(database, port, now, runner)
        finally:
            server.terminate()


class _Peer:
    def __init__(self, database, port, now, runner):
        from data_rentgen.consumer.extractors import BatchExtractor
        from data_rentgen.consumer.saver import DatabaseSaver
        from data_rentgen.consumer.subscribers import OpenLineageRunEventAdapter
        from data_rentgen.db.factory import create_session_factory
        from data_rentgen.db.settings import DatabaseApplicationSettings

        self._database, self._since, self._runner = database, now - timedelta(days=1), runner
        self._extractor, self._saver, self._adapter = BatchExtractor, DatabaseSaver, OpenLineageRunEventAdapter
        self._sessions = create_session_factory(DatabaseApplicationSettings().database)
        self._client = Client(port, _sign_in(port))

    def send(self, lines):
        batches = max(1, round(sum(map(len, lines)) / 2**20))
        for number in range(batches):
            self._runner.run(self._save(lines[number * len(lines) // batches : (number + 1) * len(lines) // batches]))

    async def _save(self, lines):
        extractor = self._extractor()
        for line in lines:
            extractor.add_events([self._adapter.validate_json(line)])
        async with self._sessions() as session:
            await self._saver(session, logging.getLogger("load")).save(extractor.result)

    def checked_walk(self, tables, edges, question):
        table, direction, depth = question
        lookup = ["psql", "-At", self._database, "-c", f"SELECT id FROM dataset WHERE name = '{tables[table]['name']}'"]
        arguments = {
            "start_node_id": int(subprocess.check_output(lookup)),
            "since": self._since.isoformat(),
            "depth": depth,
            "direction": direction,
            "granularity": "DATASET",
        }
        request = partial(self._client.request, "GET", f"/v1/datasets/lineage?{urlencode(arguments)}", None)
        found = {each["name"] for each in json.loads(request())["nodes"]["datasets"].values()}
        assert found == {tables[number]["name"] for number in estate.reach(edges[direction], table, depth)}
        return request


def _sign_in(port):
    for _ in range(120):
        try:
            client = http.client.HTTPConnection("127.0.0.1", port)
            form = {"Content-Type": "application/x-www-form-urlencoded"}
            client.request("POST", "/v1/auth/token", "username=bench&password=bench", form)
            return json.load(client.getresponse())["access_token"]
        except ConnectionError:
            time.sleep(0.5)
    raise TimeoutError("The peer's server did not start")

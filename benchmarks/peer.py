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
import statistics
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from itertools import islice
from urllib.parse import urlencode

from benchmarks import estate
from benchmarks.harness import QUIET, empty_database, report, serving, vacuum
from benchmarks.walks import questions, time_walk

LOADS = ("first load, events/s", "repeated runs, events/s")


def compare(postgres, count):
    tables, now = estate.build(count, 1), datetime.now(UTC)
    with empty_database(postgres) as database:
        theirs = dict(_peer(database, tables, now))
    for kind, url in (("PostgreSQL", postgres), ("SQLite", None)):
        with empty_database(url) as database:
            for label, ours in _catchment(database, tables, now):
                peer = theirs[label.removesuffix(", with columns")]
                times = ours / peer if label in LOADS else peer / ours
                report(f"{kind}: {label}", f"{ours:>8,} against {peer:>8,}: {times:.1f} times")


def _catchment(database, tables, now):
    events, edges = estate.events(tables, 1, 2, now), estate.adjacency(tables)
    with serving(database) as server:
        for label in LOADS:
            yield label, server.load(islice(events, 2 * sum(bool(table["inputs"]) for table in tables)))
            vacuum(database)
        for suffix in ("", ", with columns"):
            for label, question in questions(tables).items():
                yield f"{label}, ms{suffix}", time_walk(server, tables, edges, question, bool(suffix))[0]


def _peer(database, tables, now):
    os.environ |= {
        "DATA_RENTGEN__DATABASE__URL": database.replace("postgresql:", "postgresql+asyncpg:"),
        "DATA_RENTGEN__AUTH__ACCESS_TOKEN__SECRET_KEY": os.urandom(24).hex(),
        "DATA_RENTGEN__AUTH__PERSONAL_TOKENS__ENABLED": "false",
        "DATA_RENTGEN__SERVER__STATIC_FILES__ENABLED": "false",
    }
    partitions = ["data_rentgen.db.scripts.create_partitions", "--start", f"{now - timedelta(days=7):%Y-%m-01}"]
    for module in (["data_rentgen.db.migrations", "upgrade", "head"], partitions):
        subprocess.run([sys.executable, "-m", *module], check=True, **QUIET)
    lines = [json.dumps(event, separators=(",", ":")) for event in estate.events(tables, 1, 2, now)]
    for label, part in zip(LOADS, (lines[: len(lines) // 2], lines[len(lines) // 2 :]), strict=True):
        yield label, asyncio.run(_load(part))
        vacuum(database)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "data_rentgen.server", "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, **QUIET) as server:
        try:
            yield from _ask(port, database, tables, now)
        finally:
            server.terminate()


async def _load(lines):
    from data_rentgen.consumer.extractors import BatchExtractor
    from data_rentgen.consumer.saver import DatabaseSaver
    from data_rentgen.consumer.subscribers import OpenLineageRunEventAdapter
    from data_rentgen.db.factory import create_session_factory
    from data_rentgen.db.settings import DatabaseApplicationSettings

    sessions = create_session_factory(DatabaseApplicationSettings().database)
    size = 2**20 * len(lines) // sum(map(len, lines))
    started = time.perf_counter()
    for start in range(0, len(lines), size):
        extractor = BatchExtractor()
        for line in lines[start : start + size]:
            extractor.add_events([OpenLineageRunEventAdapter.validate_json(line)])
        async with sessions() as session:
            await DatabaseSaver(session, logging.getLogger("load")).save(extractor.result)
    return round(len(lines) / (time.perf_counter() - started))


def _ask(port, database, tables, now):
    client, edges = http.client.HTTPConnection("127.0.0.1", port, timeout=120), estate.adjacency(tables)
    headers = {"Authorization": f"Bearer {_sign_in(client)}"}
    for label, (table, direction, depth) in questions(tables).items():
        lookup = ["psql", "-At", database, "-c", f"SELECT id FROM dataset WHERE name = '{tables[table]['name']}'"]
        arguments = {
            "start_node_id": int(subprocess.check_output(lookup)),
            "since": (now - timedelta(days=1)).isoformat(),
            "depth": depth,
            "direction": direction,
            "granularity": "DATASET",
        }
        truth, times = estate.reach(edges[direction], table, depth), []
        for _ in range(8 if len(truth) > 500 else 201):
            started = time.perf_counter()
            client.request("GET", f"/v1/datasets/lineage?{urlencode(arguments)}", headers=headers)
            body = client.getresponse().read()
            times.append(time.perf_counter() - started)
        found = json.loads(body)["nodes"]["datasets"].values()
        assert {each["name"] for each in found} == {tables[number]["name"] for number in truth}
        yield f"{label}, ms", round(statistics.median(times[1:]) * 1000, 1)


def _sign_in(client):
    for _ in range(120):
        try:
            form = {"Content-Type": "application/x-www-form-urlencoded"}
            client.request("POST", "/v1/auth/token", "username=bench&password=bench", form)
            return json.load(client.getresponse())["access_token"]
        except ConnectionError:
            client.close()
            time.sleep(0.5)
    raise TimeoutError("The peer's server did not start")

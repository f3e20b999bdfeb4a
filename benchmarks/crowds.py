"""Many readers at once, and what a producer notices of them."""

import asyncio
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime

import orjson
from websockets.asyncio.client import connect

from benchmarks import estate
from benchmarks.extremes import event, table
from benchmarks.harness import empty_database, report, serving, vacuum
from benchmarks.waiting import beside, other_event
from benchmarks.walks import named, questions, walk_query

_NESTED = f"""query($namespace: String!, $name: String!) {{ assetByName(namespace: $namespace, name: $name) {{
    {"downstream(depth: 10, maxNodes: 50000) { nodes { asset { " * 3} id name {"} } } " * 3} }} }}"""
_CHANGED = "subscription($ids: [ID!]!) { lineageChanged(assetIds: $ids, fireAtStart: true) { at } }"
_SOCKETS, _ON_EACH = 500, 10


def crowds(postgres, count):
    tables = estate.build(count, 1)
    hub = named(tables[questions(tables)["largest hub down 10"][0]])
    with empty_database(postgres) as database, serving(database) as server:
        server.load(estate.events(tables, 1, 1, datetime.now(UTC)))
        server.settle()
        vacuum(database)
        report("seconds: a producer's longest wait, and the whole", "")

        def at_once(clients, query, check, **variables):
            with ThreadPoolExecutor(clients) as pool:
                assert all(
                    map(check, pool.map(lambda _: server.another().asking(query, **variables)(), range(clients)))
                )

        canvas = walk_query("DOWNSTREAM", with_columns=True)
        whole = server.asking(canvas, **hub, depth=10)()
        beside(server, "50 canvases of the largest hub", lambda: at_once(50, canvas, whole.__eq__, **hub, depth=10))
        report("  the server's peak, MB", server.peak_megabytes())
        beside(server, "8 queries past the limit", lambda: at_once(8, _NESTED, _is_too_large, **hub))
        report("  the server's peak, MB", server.peak_megabytes())
        asyncio.run(_subscriptions(server))
        if postgres:
            _frozen_replica(server, database)


def _is_too_large(answer):
    return b"MAX_QUERY_OBJECTS" in answer


async def _subscriptions(server):
    """Each watches one table that all watch, and 20 others."""
    server.load([event("watched", [table("old")], [table("watched")])])
    watched = server.query('{ assetByName(namespace: "postgres://db:5432", name: "d.s.watched") { id } }')
    others = [each["id"] for each in server.query("{ assets(first: 1000) { nodes { id } } }")["assets"]["nodes"]]

    async def hear(socket):
        for _ in range(_ON_EACH):
            assert orjson.loads(await socket.recv())["type"] == "next"

    async def subscribe(number):
        socket = await connect(
            f"ws://127.0.0.1:{server.port}/graphql", subprotocols=["graphql-transport-ws"], proxy=None
        )
        greeting = {"type": "connection_init", "payload": {"Authorization": f"Bearer {server.token}"}}
        await socket.send(orjson.dumps(greeting), text=True)
        await socket.recv()
        for each in range(_ON_EACH):
            payload = {"query": _CHANGED, "variables": {"ids": [watched["assetByName"]["id"], *others[number:][:20]]}}
            await socket.send(orjson.dumps({"type": "subscribe", "id": str(each), "payload": payload}), text=True)
        await hear(socket)
        sockets.append(socket)

    async def change():
        await asyncio.to_thread(server.another().load, [event("changed", [table("new")], [table("watched")])])
        await asyncio.gather(*map(hear, sockets))

    async def start():
        await asyncio.gather(*map(subscribe, range(_SOCKETS)))

    sockets, loop = [], asyncio.get_running_loop()
    for label, work in (("starting", start), ("a change for", change)):
        label = f"{label} {_SOCKETS * _ON_EACH:,} subscriptions"
        await asyncio.to_thread(beside, server, label, asyncio.run_coroutine_threadsafe(work(), loop).result)
    await asyncio.gather(*(each.close() for each in sockets))


def _frozen_replica(server, database):
    holds = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND granted"
    with serving(database) as replica, ThreadPoolExecutor(1) as pool:
        pool.submit(replica.load, [event(f"frozen {n}", [table("a")], [table(f"b{n}")]) for n in range(5_000)])
        try:
            while True:
                time.sleep(0.3)
                replica.process.send_signal(signal.SIGSTOP)
                started = time.perf_counter()
                if int(subprocess.check_output(["psql", database, "-Atc", holds])):
                    break
                replica.process.send_signal(signal.SIGCONT)
            while True:
                with suppress(AssertionError):
                    server.post("/api/v1/lineage", other_event())
                    break
            report("from a replica's freezing in a write to the next 200, s", round(time.perf_counter() - started, 1))
        finally:
            replica.process.send_signal(signal.SIGCONT)

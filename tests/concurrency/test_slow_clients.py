"""Whoever is slow to read or to send keeps nobody else waiting."""

import asyncio
import json
import random
import subprocess

from api.cli.archives import write_archive
from api.graphql.transport import operations
from persistence.database import open_database
from persistence.database.commits import last_commit
from tests.concurrency.test_crowds import CANVAS, READERS
from tests.support.client import ADMIN_TOKEN, serving
from tests.support.events import run
from tests.support.processes import COMMAND

SOCKET = {"type": "websocket", "path": "/graphql", "headers": [], "query_string": b""}


def test_a_socket_that_stops_reading_gives_up_its_place(database, monkeypatch):
    monkeypatch.setattr(operations, "_PLACES", {20: 1})
    sent = [
        {"type": "connection_init", "payload": {"Authorization": f"Bearer {ADMIN_TOKEN}"}},
        {"type": "subscribe", "id": "1", "payload": {"query": CANVAS}},
    ]

    async def ask_and_stall(app):
        messages, is_stalled = asyncio.Queue(), asyncio.Event()
        messages.put_nowait({"type": "websocket.connect"})
        for each in sent:
            messages.put_nowait({"type": "websocket.receive", "text": json.dumps(each)})

        async def read(message):
            if json.loads(message.get("text", "{}")).get("type") == "next":
                is_stalled.set()
                await asyncio.Future()

        socket = asyncio.create_task(app(SOCKET | {"subprotocols": ["graphql-transport-ws"]}, messages.get, read))
        await asyncio.wait_for(is_stalled.wait(), 30)
        return socket

    with serving(database) as api:
        api.send_batch([run(1, "hub", each, job=each) for each in READERS])
        socket = api.http.portal.call(ask_and_stall, api.http.app)

        assert len(api.query(CANVAS)["assetByName"]["downstream"]["links"]) == len(READERS)
        api.http.portal.call(socket.cancel)


def test_a_restore_takes_the_writer_only_once_its_pipe_has_ended(database, tmp_path):
    with serving(str(tmp_path / "source.db")) as api:
        api.send(run(1, "a", "b", run_facets={"noise": {"values": random.Random(0).choices(range(10**9), k=60_000)}}))
        api.http.portal.call(write_archive, api.http.app.state.database, tmp_path / "all.gz")
    export = (tmp_path / "all.gz").read_bytes()

    async def write():
        async with open_database(database) as opened:
            return await opened.write(last_commit, retry_if_busy=False)

    with subprocess.Popen([COMMAND, "restore", "-", "--database", database], stdin=subprocess.PIPE) as restoring:
        # It is more than a pipe holds, so the command is reading by the time that this returns.
        restoring.stdin.write(export[:-1000])
        assert asyncio.run(write()) == 0
        restoring.stdin.write(export[-1000:])

    assert restoring.returncode == 0

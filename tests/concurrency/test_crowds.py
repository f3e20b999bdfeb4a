"""Many clients at once."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from starlette.requests import Request

from api.graphql.transport import operations
from api.http import bodies
from api.lanes import Lanes, Place
from domain.errors import BusyError, UnavailableError
from domain.limits import Limits
from tests.support.client import ADMIN_TOKEN, serving
from tests.support.events import run, table
from tests.support.processes import server
from tests.support.sockets import CHANGED, signed_in

READERS = [f"r{number}" for number in range(40)]
CANVAS = """{ assetByName(namespace: "postgres://db:5432", name: "shop.public.hub") {
    downstream { nodes { asset { label } } links { source { label } target { label } jobs { nodes { name } } } }
} }"""


def test_more_large_queries_than_there_are_places_all_get_their_answers(database, monkeypatch):
    monkeypatch.setattr(operations, "_PLACES", {20: 2, 100: 1})
    with serving(database) as api, ThreadPoolExecutor(30) as threads:
        api.send_batch([run(1, "hub", each, job=each) for each in READERS])
        alone = api.ask(CANVAS)

        def ask(number):
            if number % 2:
                return [api.ask(CANVAS)] * 2
            return api.post("/graphql", [{"query": CANVAS}] * 2).json()

        assert list(threads.map(ask, range(30))) == [[alone, alone]] * 30
        assert len(alone["data"]["assetByName"]["downstream"]["links"]) == 40


async def test_a_request_that_moves_up_frees_its_place_and_one_that_waits_too_long_is_refused():
    lanes = Lanes({10: 1, 100: 1}, most_seconds=0.01)
    with Place(lanes) as first, Place(lanes) as second:
        assert [first.grow_at_once(11), second.grow_at_once(10), second.grow_at_once(11)] == [True, True, False]
        await first.grow(101)
        assert second.grow_at_once(100)
        with pytest.raises(BusyError):
            await second.grow(101)

    assert Place(lanes).grow_at_once(101)


def test_each_of_many_subscriptions_hears_of_its_own_assets(database):
    with (
        server("--database", database, CATCHMENT_ADMIN_TOKEN=ADMIN_TOKEN) as running,
        running.client(ADMIN_TOKEN) as api,
        ExitStack() as stack,
    ):
        api.send(run(1, "a", "b"), run(1, "c", "d", job="other"))
        ids = [api.id(table(name)) for name in "bd"]
        sockets = [stack.enter_context(signed_in(running.url, ADMIN_TOKEN)) for _ in range(3)]
        for socket in sockets:
            for number in range(80):
                socket.start(str(number), CHANGED, ids=[ids[number % 2]])
            socket.ask("{ __typename }")

        for odd, event in enumerate([run(2, "new", "b"), run(2, "newer", "d", job="other")]):
            api.send(event)
            for socket in sockets:
                assert {int(socket.receive()["id"]) for _ in range(40)} == set(range(odd, 80, 2))


async def test_a_large_body_that_stops_coming_gives_up_its_place(monkeypatch):
    monkeypatch.setattr(bodies, "_PLACES", {10: 1})
    monkeypatch.setattr(bodies, "_MOST_SILENT_SECONDS", 0.05)
    reader = bodies.BodyReader(Limits(), "max_event_bytes")

    async def read(has_more):
        messages = asyncio.Queue()
        messages.put_nowait({"type": "http.request", "body": b"x" * 20, "more_body": has_more})
        async with reader.read(Request({"type": "http", "headers": []}, messages.get)) as body:
            return body

    stalled, whole = await asyncio.gather(read(True), read(False), return_exceptions=True)

    assert (type(stalled), whole) == (UnavailableError, b"x" * 20)

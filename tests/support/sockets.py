"""A client of graphql-transport-ws."""

import json
from contextlib import contextmanager

from websockets.sync.client import connect

CHANGED = "subscription($ids: [ID!]!) { lineageChanged(assetIds: $ids) { at assetIds } }"


class Socket:
    def __init__(self, connection):
        self.connection = connection

    def send(self, kind, **message):
        self.connection.send(json.dumps({"type": kind, **message}))

    def receive(self):
        return json.loads(self.connection.recv(timeout=30))

    def start(self, operation_id, query, **variables):
        self.send("subscribe", id=operation_id, payload={"query": query, "variables": variables})

    def ask(self, query, **variables):
        """The first message of an operation that ends by itself."""
        self.start("asked", query, **variables)
        message = self.receive()
        if message["type"] == "next":
            assert self.receive() == {"type": "complete", "id": "asked"}
        return message

    def listen(self, *asset_ids):
        self.start("changes", CHANGED, ids=asset_ids)
        # The protocol acknowledges no subscription, but the server has begun it before it answers what follows.
        assert self.ask("{ __typename }")["type"] == "next"

    def changed(self):
        return self.receive()["payload"]["data"]["lineageChanged"]["assetIds"]


@contextmanager
def opened(url, **options):
    with connect(f"ws{url[4:]}/graphql", subprotocols=["graphql-transport-ws"], proxy=None, **options) as connection:
        yield Socket(connection)


@contextmanager
def signed_in(url, token, **options):
    with opened(url, **options) as socket:
        socket.send("connection_init", payload={"Authorization": f"Bearer {token}"})
        assert socket.receive()["type"] == "connection_ack"
        yield socket

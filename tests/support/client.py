"""Catchment as a client sees it."""

import asyncio
import itertools
import json
import logging
import random
import re
import time
from contextlib import closing, contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from starlette.testclient import TestClient

from api.app import create_app
from api.graphql.schema import schema
from api.settings import Settings
from api.workers.indexer import index_all
from api.workers.rereading import work_off_rereading
from domain.access import Role
from persistence.database.rereading import Purpose, Rereading, begin_rereading
from persistence.engine.dialects import dialect_for
from persistence.engine.runner import statement_log
from persistence.tables.migrating import migrate
from persistence.tokens import create_token
from tests.support import shared_loop

ADMIN_TOKEN = "admin-token-of-the-tests"
MUTATIONS = schema._schema.mutation_type.fields
_tokens = itertools.count()
_in_backlog = ContextVar("in_backlog", default=False)


@contextmanager
def serving(database, **settings):
    if (path := dialect_for(database).path) and not path.exists():
        # Copying tables is quicker than making them.
        path.write_bytes(_migrated())
    app = create_app(Settings(database=database, admin_token=ADMIN_TOKEN, **settings))
    http = TestClient(app, headers=bearer(ADMIN_TOKEN))
    # Entering the client would start a loop of its own.
    http.portal = shared_loop.portal()
    with closing(http), http.portal.wrap_async_context_manager(app.router.lifespan_context(app)):
        yield Client(http, database)


@cache
def _migrated():
    with TemporaryDirectory() as folder:
        asyncio.run(migrate(dialect_for(f"{folder}/migrated.db")))
        return Path(folder, "migrated.db").read_bytes()


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def json_body(value):
    """Unlike httpx's own, this can carry a lone surrogate."""
    return json.dumps(value).encode()


def mutation_text(name, selection, arguments):
    types = MUTATIONS[name].args
    declared = ", ".join(f"${each}: {types[each].type}" for each in arguments)
    passed = ", ".join(f"{each}: ${each}" for each in arguments)
    return f"mutation({declared}) {{ {name}({passed}) {{ {selection} userErrors {{ code message field line }} }} }}"


def _is_backlog():
    """The server looks for left-over work by itself, at any time. The tasks that it starts inherit the mark."""
    if asyncio.current_task().get_name() == "backlog":
        _in_backlog.set(True)
    return _in_backlog.get()


class Client:
    def __init__(self, http, database):
        self.http = http
        self.database = database

    def post(self, path, value, **options):
        return self.http.post(path, content=json_body(value), **options)

    def send(self, *events):
        for each in events:
            response = self.post("/api/v1/lineage", each)
            assert response.status_code == 200, response.text

    def send_batch(self, events):
        response = self.post("/api/v1/lineage/batch", events)
        assert response.json().get("status") == "success", response.text

    def send_in_any_order(self, *events):
        """Shuffled, the same way each time."""
        self.send(*random.Random(len(events)).sample(events, len(events)))
        self.settle()

    def ask(self, query, **variables):
        return self.post("/graphql", {"query": query, "variables": variables}).json()

    def query(self, query, **variables):
        answer = self.ask(query, **variables)
        assert "errors" not in answer, answer["errors"]
        return answer["data"]

    def error(self, query, **variables):
        """The code and message of the only error."""
        (error,) = self.ask(query, **variables)["errors"]
        return error["extensions"]["code"], error["message"]

    def mutate(self, name, selection="", **arguments):
        """The payload, with its userErrors."""
        return self.query(mutation_text(name, selection, arguments), **arguments)[name]

    def edit(self, name, selection="", **arguments):
        payload = self.mutate(name, selection, **arguments)
        assert payload.pop("userErrors") == []
        return payload

    def refusal(self, name, **arguments):
        """The code and field of the only user error."""
        (error,) = self.mutate(name, **arguments)["userErrors"]
        return error["code"], ".".join(error["field"])

    def node(self, node_id, selection="id"):
        kind = node_id.partition(":")[0]
        return self.query(f"query($id: ID!) {{ node(id: $id) {{ ... on {kind} {{ {selection} }} }} }}", id=node_id)[
            "node"
        ]

    @contextmanager
    def acting_as(self, role, name=None):
        token = self.with_database(lambda db: create_token(db, name or f"{role}-{next(_tokens)}", Role(role)))
        self.http.headers.update(bearer(token))
        try:
            yield
        finally:
            self.http.headers.update(bearer(ADMIN_TOKEN))

    def asset(self, dataset, selection="id"):
        query = "query($ns: String!, $name: String!) { assetByName(namespace: $ns, name: $name) { SELECTION } }"
        named = {"ns": dataset["namespace"], "name": dataset["name"]}
        return self.query(query.replace("SELECTION", selection), **named)["assetByName"]

    def id(self, dataset):
        return self.asset(dataset)["id"]

    def job(self, name, selection):
        query = 'query($name: String!) { jobByName(namespace: "jobs", name: $name) { SELECTION } }'
        return self.query(query.replace("SELECTION", selection), name=name)["jobByName"]

    def run(self, run_id, selection):
        return self.query(f"query($id: String!) {{ run(runId: $id) {{ {selection} }} }}", id=run_id)["run"]

    def of_every_asset(self, field, selection, view=None):
        query = f"""query($view: View) {{ assets(filter: {{includeArchived: true}}, first: 1000) {{
            nodes {{ items: {field}(direction: UPSTREAM, view: $view, first: 1000) {{ nodes {{ {selection} }} }} }}
        }} }}"""
        assets = self.query(query, view=view)["assets"]["nodes"]
        return [item for asset in assets for item in asset["items"]["nodes"]]

    def links(self, **view):
        """Every link as 'source>target', by labels."""
        links = self.of_every_asset("links", "source { label } target { label }", view)
        return sorted(f"{link['source']['label']}>{link['target']['label']}" for link in links)

    def relations(self, **view):
        """Every column relation as 'source.column>target.column TYPE'."""
        selection = "sourceAsset { label } sourceColumn targetAsset { label } targetColumn type"
        form = "{sourceAsset[label]}.{sourceColumn}>{targetAsset[label]}.{targetColumn} {type}"
        return sorted(form.format(**each) for each in self.of_every_asset("columnRelations", selection, view))

    def settle(self):
        for tries in range(1200):
            if isinstance(self.http, TestClient):
                # The server would do this by itself within a second.
                self.http.portal.call(index_all, self.http.app.state.database)
            if not self.query("{ remapping }")["remapping"]:
                return
            time.sleep(min(0.01 * (tries + 1), 0.1))
        raise AssertionError("The server never finished its backlog")

    def reread(self, selection=None):
        """Has the server do what `rebuild` does, or with a selection `forget`."""
        wanted = Rereading(Purpose.FORGET, selection, "operator") if selection else Rereading(Purpose.REBUILD)
        assert self.with_database(lambda db: begin_rereading(db, wanted))
        self.http.portal.call(work_off_rereading, self.http.app.state.database, Settings())

    def with_database(self, work):
        """Run `work(transaction)` in a write transaction of the server's own."""
        return self.http.portal.call(self.http.app.state.database.write, work)

    @contextmanager
    def statements(self):
        """Collects the SQL that the server runs meanwhile."""
        seen, handler = [], logging.Handler()
        self.settle()
        handler.addFilter(lambda _: not _is_backlog())
        handler.emit = lambda record: seen.append(record.args[0])
        statement_log.addHandler(handler)
        statement_log.setLevel(logging.DEBUG)
        try:
            yield seen
        finally:
            statement_log.removeHandler(handler)
            statement_log.setLevel(logging.INFO)


def names(connection, field="name"):
    return [node[field] for node in connection["nodes"]]


def tables_written(statements):
    return {found[1] for each in statements if (found := re.match(r'(?:INSERT INTO|UPDATE|DELETE FROM) "?(\w+)', each))}

"""A real server with a token, and a client that costs little."""

import http.client
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import orjson

BATCH = 150
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
# The peer needs other versions of some libraries, so beside it Catchment runs from an environment of its own.
COMMAND = [os.environ.get("CATCHMENT", Path(sys.executable).with_name("catchment"))]


class Client:
    def __init__(self, port, token):
        self.port, self.token = port, token
        self._connection = http.client.HTTPConnection("127.0.0.1", port, timeout=600)

    def post(self, path, body):
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        try:
            self._connection.request("POST", path, body, headers)
            response = self._connection.getresponse()
        except ConnectionError:
            # The server closes a connection that has been idle.
            self._connection.close()
            return self.post(path, body)
        content = response.read()
        assert response.status == 200, content
        return content

    def query(self, query, **variables):
        return self.timed(query, 0, **variables)[1]

    def timed(self, query, repeats, **variables):
        """The median time in ms after a first request, and the data."""
        body, times = orjson.dumps({"query": query, "variables": variables}), []
        for _ in range(repeats + 1):
            started = time.perf_counter()
            content = self.post("/graphql", body)
            times.append(time.perf_counter() - started)
        answer = orjson.loads(content)
        assert "errors" not in answer, answer["errors"]
        return round(statistics.median(times[1:] or times) * 1000, 1), answer["data"]

    def load(self, events):
        """Sends batches one after another, and returns the events per second. Making them is not timed."""
        count, seconds, events = 0, 0, iter(events)
        while bodies := list(islice(iter(lambda: list(map(orjson.dumps, islice(events, BATCH))), []), 50)):
            started = time.perf_counter()
            for body in bodies:
                assert json.loads(self.post("/api/v1/lineage/batch", b"[%b]" % b",".join(body)))["status"] == "success"
            count, seconds = count + sum(map(len, bodies)), seconds + time.perf_counter() - started
        return round(count / seconds)

    def settle(self):
        while self.query("{ remapping }")["remapping"]:
            time.sleep(0.1)


class Server(Client):
    def __init__(self, process, port, token):
        super().__init__(port, token)
        self.process = process

    def another(self):
        return Client(self.port, self.token)

    def peak_megabytes(self):
        return peak_megabytes(self.process.pid)


def peak_megabytes(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) // 1024


@contextmanager
def serving(database, *options):
    """With default settings. The token is a stored one, so that each request looks it up."""
    create = [*COMMAND, "token", "create", f"bench-{time.time()}", "--role", "ADMIN", "--database", database]
    token = subprocess.check_output(create, text=True).strip()
    serve = [*COMMAND, "serve", "--port", "0", "--database", database, *options]
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(serve, stdout=subprocess.PIPE, stderr=log, text=True) as process,
    ):
        try:
            port = next(found[1] for line in process.stdout if (found := re.search(r":(\d+)/graphql", line)))
            server = Server(process, int(port), token)
            server.settle()
            yield server
        finally:
            process.terminate()


def sql(url, statement):
    subprocess.run(["psql", "--quiet", url, "-c", statement], check=True)


@contextmanager
def empty_database(postgres):
    """A new database on the PostgreSQL server at that URL, or without one a SQLite file."""
    if not postgres:
        with tempfile.TemporaryDirectory() as folder:
            yield f"{folder}/bench.db"
        return
    name = f"bench_{time.time_ns()}"
    sql(postgres, f"CREATE DATABASE {name}")
    try:
        yield f"{postgres.rpartition('/')[0]}/{name}"
    finally:
        sql(postgres, f"DROP DATABASE {name} WITH (FORCE)")


def vacuum(database):
    """As the peer gets between rounds, and as autovacuum would do in time."""
    if "://" in database:
        sql(database, "VACUUM ANALYZE")


def report(label, value):
    print(f"{label:<58}{value}", flush=True)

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
from functools import partial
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
        return self.request("POST", path, body)

    def request(self, method, path, body, more_headers=None):
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json", **(more_headers or {})}
        try:
            self._connection.request(method, path, body, headers)
            response = self._connection.getresponse()
        except ConnectionError:
            # The server closes a connection that has been idle.
            self._connection.close()
            return self.request(method, path, body, more_headers)
        content = response.read()
        assert response.status == 200, content
        return content

    def query(self, query, **variables):
        answer = orjson.loads(self.post("/graphql", orjson.dumps({"query": query, "variables": variables})))
        assert "errors" not in answer, answer["errors"]
        return answer["data"]

    def asking(self, query, **variables):
        """A request to time, which neither makes its body nor reads the answer's JSON."""
        return partial(self.post, "/graphql", orjson.dumps({"query": query, "variables": variables}))

    def timed(self, query, repeats, **variables):
        """The median time in ms after a first request, and the data."""
        data = self.query(query, **variables)
        return medians_in_turns([self.asking(query, **variables)], 1, repeats)[0], data

    def send(self, lines):
        """In batches, one after another."""
        for start in range(0, len(lines), BATCH):
            answer = self.post("/api/v1/lineage/batch", b"[%b]" % b",".join(lines[start : start + BATCH]))
            assert json.loads(answer)["status"] == "success"

    def load(self, events):
        return rates_in_turns([(self.send, events)])[0]

    def settle(self):
        while self.query("{ remapping }")["remapping"]:
            time.sleep(0.01)


class Server(Client):
    def __init__(self, process, port, token):
        super().__init__(port, token)
        self.process = process

    def another(self):
        return Client(self.port, self.token)

    def peak_megabytes(self):
        return peak_megabytes(self.process.pid)


def medians_in_turns(requests, rounds, repeats):
    """In ms. A machine's speed swings, so whatever is to be compared takes turns."""
    times = [[] for _ in requests]
    for _ in range(rounds):
        for request, own in zip(requests, times, strict=True):
            own += (_seconds(request) for _ in range(repeats))
    return [round(statistics.median(own) * 1000, 1) for own in times]


def rates_in_turns(loads):
    """Events per second, of each pair of a function that sends lines and its events. Making them is not timed."""
    counts, seconds = [0] * len(loads), [0.0] * len(loads)
    streams = [map(orjson.dumps, events) for _, events in loads]
    while any(parts := [list(islice(stream, 4 * BATCH)) for stream in streams]):
        for number, ((send, _), lines) in enumerate(zip(loads, parts, strict=True)):
            counts[number] += len(lines)
            seconds[number] += _seconds(partial(send, lines))
    return [round(count / taken) for count, taken in zip(counts, seconds, strict=True)]


def _seconds(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def peak_megabytes(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) // 1024


@contextmanager
def serving(database, *options, command=COMMAND):
    """With default settings. The token is a stored one, so that each request looks it up."""
    create = [*command, "token", "create", f"bench-{time.time()}", "--role", "ADMIN", "--database", database]
    token = subprocess.check_output(create, text=True).strip()
    serve = [*command, "serve", "--port", "0", "--database", database, *options]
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

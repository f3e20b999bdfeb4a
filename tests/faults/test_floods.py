"""Requests that are small to send and huge to serve, against one server with a cap on its memory."""

import gzip
import io
import json
import re
import resource
import zipfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import psutil
import pytest

from domain.limits import MEGABYTE
from tests.faults.producers import producing
from tests.support.events import run, sql, table
from tests.support.plans import plan_job, plan_table
from tests.support.processes import server
from tests.support.watching import eventually

pytestmark = pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="Only Linux can cap a running process.")

MEMORY = 1024 * MEGABYTE
# On a busy machine, a heavy query would meet the deadline before the limit that it is sent to meet.
SECONDS = 300
PATIENT = {"CATCHMENT_MAX_QUERY_SECONDS": str(SECONDS)}
EVENT, BATCH, GRAPHQL = "/api/v1/lineage", "/api/v1/lineage/batch", "/graphql"
GZIP = {"Content-Encoding": "gzip"}
BASE = 'assetByName(namespace: "postgres://db:5432", name: "shop.public.t0")'
CLIQUE = " ".join(f"t{number}" for number in range(30))


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    database = tmp_path_factory.mktemp("floods") / "catchment.db"
    with server("--database", database, "--log-level", "error", **PATIENT) as running, running.client() as api:
        resource.prlimit(running.process.pid, resource.RLIMIT_DATA, (MEMORY, MEMORY))
        api.send(run(1, CLIQUE, CLIQUE))
        yield running


@pytest.fixture
def api(running):
    """Meanwhile a producer is answered within its five seconds."""
    with running.client() as api, producing(running) as producer, producer.sending(1, pause=0.1):
        yield api


def balloon(megabytes, start=b"[", filling=b" "):
    return gzip.compress(start) + gzip.compress(filling * (MEGABYTE // len(filling))) * megabytes


def zipped(content, method=zipfile.ZIP_DEFLATED, name="events.gz"):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", method) as archive:
        archive.writestr(name, content)
    return packed.getvalue()


def crowded(start, megabytes):
    return balloon(megabytes, start, b"{},") + gzip.compress(b"{}]}}")


def nested(levels):
    return json.dumps(run(1, deep="HERE")).replace('"HERE"', '{"a":' * levels + "1" + "}" * levels).encode()


BODIES = {
    "event balloon": (EVENT, GZIP, lambda: balloon(4096), "MAX_EVENT_BYTES"),
    "batch balloon": (BATCH, GZIP, lambda: balloon(4096), "MAX_BODY_BYTES"),
    "query balloon": (GRAPHQL, GZIP, lambda: balloon(4096), "MAX_QUERY_BYTES"),
    "zipped balloon": (BATCH, {}, lambda: zipped(balloon(4096)), "MAX_BODY_BYTES"),
    "zipped empty lines": (BATCH, {}, lambda: zipped(balloon(4096, filling=b"\n")), "MAX_BODY_BYTES"),
    "bzip2": (BATCH, {}, lambda: zipped(b"[]", zipfile.ZIP_BZIP2), "Deflate"),
    "zips in zips": (BATCH, {}, lambda: zipped(zipped(zipped(zipped(b"[]")))), "nested more than 3"),
    "crowded event": (EVENT, GZIP, lambda: crowded(b'{"job":{"a":[', 31), "objects and arrays"),
    "crowded batch": (BATCH, GZIP, lambda: crowded(b'[{"job":{"a":[', 100), "objects and arrays"),
    "crowded query": (GRAPHQL, GZIP, lambda: crowded(b'{"query":"{a}","variables":{"a":[', 15), "objects and arrays"),
    "bad events": (BATCH, {}, lambda: b"[" + b"{}," * 200_000 + b"{}]", "More than 100000 events failed"),
    "deep event": (EVENT, {}, lambda: nested(201), "200 levels"),
    "deeper event": (EVENT, {}, lambda: nested(100_000), "nested too deeply"),
    "deep batch": (BATCH, {}, lambda: b"[%s]" % nested(100_000), "nested too deeply"),
    "deep variables": (GRAPHQL, {}, lambda: b'{"query":"{a}","variables":%s}' % nested(100_000), "nested too deeply"),
    "long name": (EVENT, {}, lambda: json.dumps(run(1, "x" * MEGABYTE)).encode(), "MAX_NAME_LENGTH"),
}


@pytest.mark.parametrize("kind", BODIES)
def test_a_body_is_refused_by_name(api, kind):
    path, headers, body, cause = BODIES[kind]

    response = api.http.post(path, content=body(), headers=headers)

    assert (response.status_code < 500, cause in response.text) == (True, True), response.text[:500]


def doubling(levels, kind, selection, last):
    """Fragments, of which each spreads the next twice."""
    chain = [f"fragment F{n} on {kind} {{ {selection.replace('NEXT', f'...F{n + 1}')} }}" for n in range(levels)]
    return " ".join([*chain, f"fragment F{levels} on {kind} {{ {last} }}"])


def walks(levels, selection="id"):
    return f"{{ {BASE} {{ {'upstream { nodes { asset { ' * levels} {selection} {'} } } ' * levels} }} }}"


def aliases(count, field):
    return " ".join(f"a{number}: {field}" for number in range(count))


BRANCHES = "parent { NEXT } lastRun { job { NEXT } }"
QUERIES = {
    "aliases": (f"{{ {aliases(1000, 'remapping')} }}", "MAX_QUERY_ALIASES"),
    "aliases in fragments": ("{ ...F0 } " + doubling(8, "Query", "NEXT NEXT", "a: remapping"), "MAX_QUERY_ALIASES"),
    "doubling fragments": ("{ ...F0 } " + doubling(100, "Query", "NEXT NEXT", "remapping"), "MAX_QUERY_TOKENS"),
    "branching fragments": ("{ jobs { nodes { ...F0 } } }" + doubling(99, "Job", BRANCHES, "id"), "MAX_QUERY_DEPTH"),
    "fragments in a ring": ("{ ...F0 } " + doubling(100, "Query", "NEXT NEXT", "...F0"), "within itself"),
    "repeated fields": ("{" + " remapping" * 4990 + "}", "Validation aborted"),
    "tokens": ("{" + " remapping" * 1_000_000 + "}", "MAX_QUERY_TOKENS"),
    "errors far down": ("\n" * 2_000_000 + "{" + " nothing" * 99 + "}", "'line': 2000001"),
    "long aliases": (walks(1, f"upstream {{ links {{ source {{ {'a' * 100_000}: id }} }} }}"), "MAX_QUERY_OBJECTS"),
}


@pytest.mark.parametrize("kind", QUERIES)
def test_a_query_is_refused_by_name(api, kind):
    query, cause = QUERIES[kind]

    assert cause in str(api.ask(query).get("errors"))[:1000]


def test_long_variables_are_refused_by_name(api):
    for uses, length in [(1, 3_000_000), (100, 400_000)]:
        query = f"query($names: [String!]) {{ {BASE} {{ {aliases(uses, 'facets(names: $names)')} }} }}"

        assert "MAX_QUERY_OBJECTS" in api.error(query, names=[""] * length)[1]


def test_too_many_links_rows_and_bytes_of_sql_are_named(api):
    many = [table(f"many{number}") for number in range(1002)]
    job = plan_job(api, plan_table(api, "source"), plan_table(api, "target"))
    csv = "Source,Target,Type\n" + "a,b,JOIN\n" * 1_000_000

    assert "MAX_RUN_LINKS" in api.post(EVENT, run(1, many[:501], many[501:], job="wide")).text
    assert "MAX_SQL_BYTES" in api.post(EVENT, run(1, "a", "b", job="long", **sql("SELECT 1;" * 120_000))).text
    importing = "mutation($id: ID!, $csv: String!) { virtualJobImportColumnRelations(id: $id, csv: $csv) { %s } }"
    assert "MAX_CSV_ROWS" in str(api.ask(importing % "userErrors { message }", id=job, csv=csv))


def test_heavy_queries_side_by_side_share_the_memory_and_do_not_hold_up_producers(api):
    api.http.timeout = SECONDS
    with ThreadPoolExecutor(5) as threads:
        errors = list(threads.map(api.error, [walks(6)] * 5))

    assert {(code, "MAX_QUERY_OBJECTS" in message) for code, message in errors} == {("LIMIT_EXCEEDED", True)}


def test_large_bodies_side_by_side_share_the_memory(tmp_path):
    with server("--database", tmp_path / "catchment.db") as running, running.client() as api:
        send = partial(api.http.post, BATCH, content=balloon(100) + gzip.compress(b"]"), headers=GZIP)
        with ThreadPoolExecutor(10) as threads:
            assert set(threads.map(lambda _: send().status_code, range(10))) == {200}

        assert peak_megabytes(running.process.pid) < 1_000


def peak_megabytes(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) // 1024


def is_idle(process):
    def seconds():
        return sum(sum(each.cpu_times()[:2]) for each in [process, *process.children()])

    before = seconds()
    process.cpu_percent(0.5)
    return seconds() - before < 0.05


def test_a_deadline_stops_the_work(tmp_path):
    limits = {"MAX_QUERY_SECONDS": "0.3", "MAX_SQL_SECONDS": "0.3", "MAX_QUERY_OBJECTS": str(10**12)}
    variables = {f"CATCHMENT_{name}": value for name, value in limits.items()}
    slow = "INSERT INTO b SELECT x FROM a;" * 30_000
    with server("--database", tmp_path / "catchment.db", **variables) as running, running.client() as api:
        resource.prlimit(running.process.pid, resource.RLIMIT_DATA, (MEMORY, MEMORY))
        api.send(run(1, CLIQUE, CLIQUE), run(1, "a", "b", job="slow", **sql(slow)))

        assert "MAX_QUERY_SECONDS" in api.error(walks(6))[1]
        warnings = '{ jobByName(namespace: "jobs", name: "slow") { warnings } }'
        eventually(lambda: "MAX_SQL_SECONDS" in str(api.ask(warnings)))
        eventually(lambda: is_idle(psutil.Process(running.process.pid)))

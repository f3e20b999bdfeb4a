"""How the figures change with the size of the estate, and with the number of runs."""

import subprocess
from datetime import UTC, datetime
from itertools import islice

import orjson

from benchmarks import estate
from benchmarks.harness import COMMAND, QUIET, empty_database, peak_megabytes, report, serving, vacuum
from benchmarks.walks import questions, time_walk

# The jobs whose events are timed, once all others are in.
_LAST_JOBS = 3_000
_END = datetime(2026, 1, 1, tzinfo=UTC)
_PAGE = "totalCount nodes { id name }"
LISTS = {
    "search for one table": '{ assets(filter: {search: "NAME"}) { PAGE } }',
    "search for a word in 5% of names": '{ assets(filter: {search: "invoice"}) { PAGE } }',
    "search of jobs for that word": '{ jobs(filter: {search: "invoice"}) { PAGE } }',
    "system map with asset counts": """{ systemMap {
        nodes { internalJobCount system { name assetCount } } links { source { id } target { id } jobCount } } }""",
    "jobs of the largest system link": "{ systemLink(ENDS) { jobs { PAGE } } }",
    "first page of assets": "{ assets { PAGE } }",
    "first page of a system's assets": '{ system(id: "SYSTEM") { assets { PAGE } } }',
    "first page of topics": "{ assets(filter: {kind: TOPIC}) { PAGE } }",
    "first page under a path": '{ assets(filter: {pathPrefix: ["DW", "MART"]}) { PAGE } }',
    "first page of a system's hierarchy": '{ system(id: "SYSTEM") { browse { nodes { name count } } } }',
    "first page of jobs": "{ jobs { PAGE } }",
    "first page of failed jobs": "{ jobs(filter: {lastRunState: FAILED}) { PAGE } }",
    "first page of the largest hub's links": '{ asset(id: "HUB") { links(direction: DOWNSTREAM) { nodes { id } } } }',
    "first page of the largest hub's readers": '{ asset(id: "HUB") { readers { nodes { id } } } }',
}


def _completions(tables):
    return (event for event in estate.events(tables, 1, 1, _END) if event["eventType"] == "COMPLETE")


def _job_count(tables):
    return sum(bool(table["inputs"]) for table in tables)


def fill(database, tables):
    """All but the last jobs, one event each, through a pipe."""
    with subprocess.Popen(
        [*COMMAND, "import", "-", "--database", database], stdin=subprocess.PIPE, **QUIET
    ) as importing:
        for event in islice(_completions(tables), _job_count(tables) - _LAST_JOBS):
            importing.stdin.write(orjson.dumps(event) + b"\n")
        report("import, peak MB", peak_megabytes(importing.pid))
    assert importing.returncode == 0
    vacuum(database)


def measure(database, tables):
    edges = estate.adjacency(tables)
    last = range(len(tables) - _LAST_JOBS, len(tables))
    with serving(database) as server:
        events = estate.events(tables, 1, 2, _END, only=last)
        for label in ("first load", "repeated runs"):
            report(f"{label}, events/s", server.load(islice(events, 2 * _LAST_JOBS)))
        asked = questions(tables)
        walks = {
            "typical up 3": asked["typical up 3"],
            "a hub down 3": (_reaching(tables, edges, 1_500), "DOWNSTREAM", 3),
        }
        for label, question in walks.items():
            time, size = time_walk(server, tables, edges, question)
            report(f"{label}, ms", f"{time} for {size} nodes and links")
        for label, query in _lists(server, tables, asked["largest hub down 10"][0]).items():
            report(f"{label}, ms", server.timed(query, 3)[0])
        report("server, peak MB", server.peak_megabytes())


def _reaching(tables, edges, size):
    """The table whose answer is nearest in size to the hub's at 10,000 tables."""
    down = edges["DOWNSTREAM"]
    candidates = [number for number in range(len(tables)) if size // 10 < len(down[number]) < size][:60]
    return min(candidates, key=lambda number: abs(len(estate.reach(down, number, 3)) - size))


def _lists(server, tables, hub):
    links = server.query("{ systemMap { links { source { id } target { id } jobCount } } }")["systemMap"]["links"]
    link = max(links, key=lambda each: each["jobCount"])
    found = server.query(
        f'{{ assetByName(namespace: "{tables[hub]["namespace"]}", name: "{tables[hub]["name"]}") {{ id }} }}'
    )
    values = {
        "PAGE": _PAGE,
        "NAME": tables[len(tables) // 2]["name"],
        "ENDS": f'sourceId: "{link["source"]["id"]}", targetId: "{link["target"]["id"]}"',
        "SYSTEM": link["source"]["id"],
        "HUB": found["assetByName"]["id"],
    }
    queries = dict(LISTS)
    for placeholder, value in values.items():
        queries = {label: query.replace(placeholder, value) for label, query in queries.items()}
    assert server.query(queries["first page of assets"])["assets"]["totalCount"] == len(_linked(tables))
    assert server.query(queries["search for one table"])["assets"]["nodes"][0]["name"] == values["NAME"]
    return queries


def _linked(tables):
    return {end for number, table in enumerate(tables) for source in table["inputs"] for end in (source, number)}


def by_size(postgres, count):
    tables = estate.build(count, 1)
    with empty_database(postgres) as database:
        fill(database, tables)
        measure(database, tables)


def by_runs(postgres, count):
    tables = estate.build(count, 1)
    events, edges = estate.events(tables, 1, 101, _END), estate.adjacency(tables)
    with empty_database(postgres) as database, serving(database) as server:
        for runs in range(101):
            speed = server.load(islice(events, 2 * _job_count(tables)))
            if runs in (1, 100):
                vacuum(database)
                times = [time_walk(server, tables, edges, question)[0] for question in questions(tables).values()]
                report(f"after {runs} runs of each job", f"{speed} events/s; walks of {times} ms")

"""How the figures change with the size of the estate, and with the number of runs."""

import subprocess
from contextlib import ExitStack
from datetime import UTC, datetime
from itertools import islice

import orjson

from benchmarks import estate
from benchmarks.harness import (
    COMMAND,
    QUIET,
    empty_database,
    medians_in_turns,
    peak_megabytes,
    rates_in_turns,
    report,
    serving,
    vacuum,
)
from benchmarks.walks import checked_walk, questions, repeats_for

# The jobs whose events are timed, once all others are in.
_LAST_JOBS = 3_000
_END = datetime(2026, 1, 1, tzinfo=UTC)
_PAGE = "totalCount nodes { id name }"
LISTS = {
    "search for one table": '{ assets(filter: {search: "NAME"}) { PAGE } }',
    "search for a word in 5% of names": '{ assets(filter: {search: "invoice"}) { PAGE } }',
    "search of jobs for that word": '{ jobs(filter: {search: "invoice"}) { PAGE } }',
    "search for a word in half of the names": '{ assets(filter: {search: "dw"}) { PAGE } }',
    "system map with asset counts": """{ systemMap {
        nodes { internalJobCount system { name assetCount } } links { source { id } target { id } jobCount } } }""",
    "jobs of the largest system link": "{ systemLink(ENDS) { jobs { PAGE } } }",
    "asset links of that link": "{ systemLink(ENDS) { assetLinks { nodes { id } } } }",
    "  their count": "{ systemLink(ENDS) { assetLinks { totalCount } } }",
    "first page of assets": "{ assets { PAGE } }",
    "first page of a system's assets": '{ system(id: "SYSTEM") { assets { PAGE } } }',
    "first page of topics": "{ assets(filter: {kind: TOPIC}) { PAGE } }",
    "first page under a path": '{ assets(filter: {pathPrefix: ["DW", "MART"]}) { PAGE } }',
    "first page of a system's hierarchy": '{ system(id: "SYSTEM") { browse { nodes { name count } } } }',
    "first page of jobs": "{ jobs { PAGE } }",
    "first page of failed jobs": "{ jobs(filter: {lastRunState: FAILED}) { PAGE } }",
    "first page of the largest hub's links": """{ asset(id: "HUB") {
        links(direction: DOWNSTREAM) { totalCount nodes { id } } } }""",
    "first page of the largest hub's readers": '{ asset(id: "HUB") { readers { PAGE } } }',
    "first page of the largest hub's column relations": """{ asset(id: "HUB") {
        columnRelations(direction: DOWNSTREAM) { nodes { targetColumn } } } }""",
}


def _completions(tables):
    return (event for event in estate.events(tables, 1, 1, _END) if event["eventType"] == "COMPLETE")


def fill(database, tables, left_out=_LAST_JOBS):
    """All but the last jobs, one event each, through a pipe."""
    with subprocess.Popen(
        [*COMMAND, "import", "-", "--database", database], stdin=subprocess.PIPE, **QUIET
    ) as importing:
        for event in islice(_completions(tables), len(estate.built(tables)) - left_out):
            importing.stdin.write(orjson.dumps(event) + b"\n")
        report("import, peak MB", peak_megabytes(importing.pid))
    assert importing.returncode == 0
    vacuum(database)


def measure(estates):
    """Each is a filled database and its tables."""
    with ExitStack() as stack:
        servers = [(stack.enter_context(serving(database)), tables) for database, tables in estates]
        _report("tables", [len(tables) for _, tables in servers])
        streams = [
            (server.send, estate.events(tables, 1, 2, _END, only=range(len(tables) - _LAST_JOBS, len(tables))))
            for server, tables in servers
        ]
        for label in ("first load", "repeated runs"):
            rates = rates_in_turns([(send, islice(events, 2 * _LAST_JOBS)) for send, events in streams])
            _report(f"{label}, events/s", rates)
        *sized, lists = zip(*(_requests(*each) for each in servers), strict=True)
        for label, walks in zip(("a small walk", "a medium walk", "a large walk"), sized, strict=True):
            requests, nodes, links = zip(*walks, strict=True)
            _report(f"{label}, ms", medians_in_turns(requests, 15, repeats_for(nodes[0])))
            _report("  its nodes", nodes)
            _report("  its links", links)
        # A list's turns are far apart, so that one slow moment does not decide its figure.
        times = iter(medians_in_turns([each[label] for label in LISTS for each in lists], 5, 1))
        for label in LISTS:
            _report(f"{label}, ms", islice(times, len(servers)))
        _report("server, peak MB", [server.peak_megabytes() for server, _ in servers])


def _report(label, values):
    report(label, "".join(f"{value:>11,}" for value in values))


def _requests(server, tables):
    edges, asked = estate.adjacency(tables), questions(tables)
    return (
        checked_walk(server, tables, edges, asked["typical up 3"]),
        *(
            checked_walk(server, tables, edges, (reaching(tables, edges, size), "DOWNSTREAM", 3))
            for size in (300, 1_500)
        ),
        _lists(server, tables, asked["largest hub down 10"][0]),
    )


def reaching(tables, edges, size):
    """A table that reaches about so many in three steps."""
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
    answers = {label: server.query(query) for label, query in queries.items()}
    linked = [tables[number]["name"] for number in _linked(tables)]
    first_page = answers["first page of assets"]["assets"]
    assert first_page["totalCount"] == len(linked)
    assert [each["name"] for each in first_page["nodes"]] == sorted(linked, key=str.casefold)[:50]
    assert answers["search for one table"]["assets"]["nodes"][0]["name"] == values["NAME"]
    matches = sum("invoice" in name.casefold() for name in linked)
    assert answers["search for a word in 5% of names"]["assets"]["totalCount"] == matches
    assert answers["jobs of the largest system link"]["systemLink"]["jobs"]["totalCount"] == link["jobCount"]
    return {label: server.asking(query) for label, query in queries.items()}


def _linked(tables):
    return {end for number, table in enumerate(tables) for source in table["inputs"] for end in (source, number)}


def by_size(postgres, count):
    with ExitStack() as stack:
        sizes = [size for size in (count // 100, count // 10) if size >= 10_000] + [count]
        estates = [(stack.enter_context(empty_database(postgres)), estate.build(size, 1)) for size in sizes]
        for database, tables in estates:
            fill(database, tables)
        measure(estates)


def by_runs(postgres, count):
    tables, runs = estate.build(count, 1), (1, 100)
    edges, events_in_a_round = estate.adjacency(tables), 2 * len(estate.built(tables))
    with ExitStack() as stack:
        servers, loads = [], []
        for number in runs:
            database = stack.enter_context(empty_database(postgres))
            servers.append(server := stack.enter_context(serving(database)))
            events = estate.events(tables, 1, number + 5, _END)
            server.load(islice(events, number * events_in_a_round))
            vacuum(database)
            loads.append((server.send, events))
        _report("runs of each job", runs)
        for label, question in questions(tables).items():
            requests, nodes, _ = zip(
                *(checked_walk(server, tables, edges, question) for server in servers), strict=True
            )
            _report(f"{label}, ms", medians_in_turns(requests, 15, repeats_for(nodes[0])))
        _report("five more runs, events/s", rates_in_turns(loads))

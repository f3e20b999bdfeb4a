"""Search, tags, health and impact on a large estate, and what indexing costs intake."""

import time
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from itertools import islice

import orjson

from benchmarks import estate, growth
from benchmarks.fast_paths import command_without
from benchmarks.harness import empty_database, medians_in_turns, report, serving, vacuum
from benchmarks.walks import named, questions

_START = datetime(2026, 1, 2, tzinfo=UTC)
_HITS = "nodes { matchedField entity { id name description ... on Column { asset { name } } } }"
_FACETS = "facets { types { count } systems { value count } tags { value count } owners { value count } }"
_ASSET = "query($namespace: String!, $name: String!) { assetByName(namespace: $namespace, name: $name) { %s } }"
_HEALTH = "health { lastWrittenAt rowsWritten overdue assertions { name success } }"
_ENTRIES = """query($namespace: String!, $name: String!, $after: String) {
    assetByName(namespace: $namespace, name: $name) { impact { entries(first: 1000, after: $after) {
        totalCount pageInfo { endCursor } nodes { depth asset { name } via { source { name } } } } } } }"""
_RUNS_OF_ONE = 2_000
SEARCHES = {
    "one table's full name": "NAME",
    "a word in 5% of names": "invoice",
    "a word in half of the names": "dw",
    "two words": "staging invoice",
    "one letter": "c",
    "a typing mistake": "invocie",
    "a common column": "customer_id",
    "a table's column": "LABEL.COLUMN",
    "an owner": "team:7",
    "words of descriptions": "nightly refund",
    "nothing that exists": "zebra",
}
LISTS = {
    "assets with an owner": '{ assets(filter: {owner: "team:7"}) { totalCount nodes { name } } }',
    "tags and owners in use": "{ tags { nodes { key count } } owners { nodes { name count } } }",
    "all columns": "{ columns { totalCount nodes { name asset { name } } } }",
    "columns with a tag": '{ columns(filter: {tag: {key: "pii"}}) { totalCount nodes { name } } }',
    "columns that inherit it": """{ columns(filter: {tag: {key: "pii"}, inherited: true}) {
        totalCount nodes { name inheritedTags { from { name } } } openLinks { totalCount } } }""",
    "health of 50 assets": f"{{ assets {{ nodes {{ {_HEALTH} runs(first: 5) {{ nodes {{ state }} }} }} }} }}",
    "the latest runs": "{ runs { nodes { state job { name } } } }",
    "failed runs": "{ runs(filter: {state: FAILED}) { totalCount nodes { job { name } } } }",
}


def described(tables):
    """One table in 20 has a description and an owner. A hundred sources have a column of personal data."""
    for number, table in enumerate(tables):
        facets = {}
        if number % 20 == 0:
            noun = estate.NOUNS[number // 20 % len(estate.NOUNS)]
            facets["documentation"] = {"description": f"One row for each {noun}, from the nightly load."}
            facets["ownership"] = {"owners": [{"name": f"team:{number // 20 % 50}"}]}
        if 100 <= number < 200:
            facets["tags"] = {"tags": [{"key": "pii", "value": "true", "field": table["columns"][0][0]}]}
        if facets:
            yield {"eventTime": _START.isoformat(), "dataset": named(table) | {"facets": facets}}


def checks(table):
    """Hourly tests of one table, of which one in 100 fails."""
    for hour in range(_RUNS_OF_ONE):
        stated = {"assertions": [{"assertion": "unique", "success": hour % 100 != 99}]}
        yield {
            "eventType": "FAIL" if hour % 100 == 99 else "COMPLETE",
            "eventTime": (_START + timedelta(hours=hour)).isoformat(),
            "run": {"runId": f"check-{hour}"},
            "job": {"namespace": "checks", "name": "check"},
            "inputs": [named(table) | {"inputFacets": {"dataQualityAssertions": stated}}],
        }


def by_size(postgres, count):
    with empty_database(postgres) as database:
        growth.fill(database, tables := estate.build(count, 1), left_out=0)
        measure(database, tables)


def measure(database, tables):
    asked = questions(tables)
    typical, hub = (tables[asked[each][0]] for each in ("typical up 3", "largest hub down 10"))
    with serving(database) as server:
        server.load([*described(tables), *checks(typical)])
        server.settle()
        vacuum(database)
        _searches(server, typical)
        requests = {label: server.asking(query) for label, query in LISTS.items()}
        of_one = {
            "one asset's health and schema changes": f"{_HEALTH} schemaChanges {{ totalCount }}",
            f"a page of its {_RUNS_OF_ONE:,} runs": "runs { totalCount nodes { state } }",
            "its upstream failures": "upstreamFailures { name }",
            "its columns' inherited tags": "columns { inheritedTags { from { name } } }",
        }
        requests |= {label: server.asking(_ASSET % each, **named(typical)) for label, each in of_one.items()}
        assert all(b'"errors"' not in request() for request in requests.values())
        for label, median in zip(requests, medians_in_turns(list(requests.values()), 5, 1), strict=True):
            report(f"{label}, ms", median)
        _impact(server, hub)
        report("server, peak MB", server.peak_megabytes())


def _searches(server, table):
    label = table["name"].rpartition(".")[2]
    report("search, ms", "a page, with totalCount, with facets too; hits")
    for title, text in SEARCHES.items():
        text = text.replace("NAME", table["name"]).replace("LABEL", label).replace("COLUMN", table["columns"][0][0])
        forms = [f"query($text: String!) {{ search(text: $text) {{ {_HITS} {more} }} }}" for more in ("", "totalCount")]
        forms.append(forms[1].replace("totalCount", f"totalCount {_FACETS}"))
        found = server.query(forms[2], text=text)["search"]
        assert bool(found["nodes"]) == (text != "zebra")
        times = medians_in_turns([server.asking(each, text=text) for each in forms], 5, 1)
        report(f"  {title}", f"{times} {found['totalCount']:,}")


def _impact(server, hub):
    def timed(label, query, **variables):
        started = time.perf_counter()
        found = server.query(query, **named(hub), **variables)["assetByName"]["impact"]
        report(f"{label}, ms", round((time.perf_counter() - started) * 1000))
        return found

    page = timed("the largest hub's impact, the first 1,000 entries", _ENTRIES)["entries"]
    report("  its assets", page["totalCount"])
    timed("  the next 1,000", _ENTRIES, after=page["pageInfo"]["endCursor"])
    timed("  5,000 more as CSV", _ASSET % "impact { csv(first: 5000, offset: 2000) }")
    by_name = "impact { assets { totalCount nodes { name } } jobs { totalCount } systems { name } owners }"
    timed("  anew by name, with jobs, systems and owners", _ASSET % by_name)


def cost_of_indexing(postgres, count):
    """Two servers take turns. After each, the index catches up, so that it does not slow the other server."""
    lines = list(map(orjson.dumps, estate.events(estate.build(count, 1), 1, 1, _START)))
    with ExitStack() as stack:
        servers = [
            stack.enter_context(serving(stack.enter_context(empty_database(postgres)), command=command_without(each)))
            for each in ("nothing", "indexing")
        ]
        sending, waiting, stream = [0.0, 0.0], [0.0, 0.0], iter(lines)
        while part := list(islice(stream, 4_500)):
            for number, server in enumerate(servers):
                started = time.perf_counter()
                server.send(part)
                sending[number] += (sent := time.perf_counter()) - started
                server.settle()
                waiting[number] = max(waiting[number], time.perf_counter() - sent)
        report("first load with the index and without, events/s", [round(len(lines) / each) for each in sending])
        report("the longest lag, s", round(waiting[0], 1))

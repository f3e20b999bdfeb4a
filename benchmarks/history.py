"""What an event costs at ten times the history, and how long a large derivation keeps another producer waiting."""

import gzip
import statistics
import subprocess
import time
from contextlib import ExitStack
from datetime import UTC, date, datetime, timedelta
from functools import partial
from itertools import chain
from uuid import NAMESPACE_URL, uuid5

import orjson

from benchmarks import recorded
from benchmarks.harness import COMMAND, QUIET, empty_database, report, serving, vacuum
from benchmarks.waiting import beside

_START = datetime(2026, 1, 1, tzinfo=UTC)
_TIMED_RUNS, _CRAWLED_TABLES = 40, 100
_SCHEMA = {"schema": {"fields": [{"name": name, "type": "int"} for name in ("id", "amount")]}}


def _time(second):
    return (_START + timedelta(seconds=second)).isoformat()


def _table(name, **facets):
    return {"namespace": "postgres://db:5432", "name": f"shop.public.{name}", "facets": facets}


def _file(path, **facets):
    return {"namespace": "s3://lake", "name": path, "facets": facets}


def _symlink(other, kind):
    return {"identifiers": [{"namespace": other["namespace"], "name": other["name"], "type": kind}]}


def _id(*parts):
    return str(uuid5(NAMESPACE_URL, repr(parts)))


def _event(job, run, second, inputs, outputs, state="COMPLETE", **run_facets):
    return {
        "eventTime": _time(second),
        "eventType": state,
        "job": {"namespace": "history", "name": job},
        "run": {"runId": _id(job, run), "facets": run_facets},
        "inputs": inputs,
        "outputs": outputs,
    }


def _run(job, number, inputs, outputs, **run_facets):
    return [
        _event(job, number, 2 * number + late, inputs, outputs, state, **run_facets)
        for late, state in enumerate(("START", "COMPLETE"))
    ]


def _day(number):
    return f"{date(2000, 1, 1) + timedelta(days=number):%Y%m%d}"


def _folder(number):
    declared = {"eventTime": _time(-1), "dataset": _file("inbox", datasetType={"datasetType": "FOLDER"})}
    run = _run("folder", number, [_file(f"inbox/n{number}.csv", **_SCHEMA)], [_table("delivered")])
    return run if number else [declared, *run]


def _location_names_table(number):
    location = _file(f"built/v{number}x", symlinks=_symlink(_table("built"), "TABLE"), **_SCHEMA)
    return _run("build", number, [_table("raw")], [location])


def _table_names_location(number):
    table = _table("moved", symlinks=_symlink(_file(f"moved/v{number}x"), "LOCATION"), **_SCHEMA)
    return _run("move", number, [_table("raw")], [table])


def _shard(number):
    shard = {"namespace": "bigquery", "name": f"shop.web.events_{_day(number)}", "facets": _SCHEMA}
    return _run("shard", number, [_table("raw")], [shard])


def _new_table(number):
    return _run("copy", number, [_table("raw")], [_table(f"copy_{_day(number)}_eu", **_SCHEMA)])


def _new_file(number):
    return _run("load", number, [_file(f"loose/n{number}.csv")], [_table("loaded")])


def sibling(number):
    parent = {"run": {"runId": _id("parent")}, "job": {"namespace": "history", "name": "parent"}}
    return _run("sibling", number, [_file(f"mapped/n{number}.csv")], [_table("gathered")], parent=parent)


def long_run(number):
    return [_event("long", 0, number, [_file(f"seen/n{number}.csv")], [_table("streamed")], "RUNNING")]


# Each gives the events of the run with a number.
CASES = {
    "a new file in a declared folder": _folder,
    "a new location that names its table": _location_names_table,
    "a table that names a new location": _table_names_location,
    "a new shard": _shard,
    "a new dated table": _new_table,
    "a new file in no folder": _new_file,
    "siblings that each read a file": sibling,
    "one run that reports new files": long_run,
}


def seconds_to_send(client, event):
    body, started = orjson.dumps(event), time.perf_counter()
    client.post("/api/v1/lineage", body)
    return time.perf_counter() - started


def costs(postgres, runs):
    """The median for a run's events, sent singly to two servers in turn."""
    with ExitStack() as stack:
        databases = [stack.enter_context(empty_database(postgres)) for _ in range(2)]
        servers = [stack.enter_context(serving(database)) for database in databases]
        report("ms an event, after so many runs", f"{runs // 10:>9,}{runs:>9,}")
        for label, events_of in CASES.items():
            sizes, times = (runs // 10, runs), ([], [])
            for server, database, size in zip(servers, databases, sizes, strict=True):
                past = (each for number in range(size) for each in events_of(number))
                server.load(each for each in past if each.get("eventType") != "START")
                server.settle()
                vacuum(database)
            for number in range(_TIMED_RUNS):
                for server, size, own in zip(servers, sizes, times, strict=True):
                    own.append(statistics.mean(seconds_to_send(server, each) for each in events_of(size + number)))
            short, long = (statistics.median(own) * 1000 for own in times)
            report(label, f"{short:>9.1f}{long:>9.1f}{long / short:>7.1f} times")


def _catching_up(server, event):
    return lambda: (server.post("/api/v1/lineage", orjson.dumps(event)), server.settle())


def _prune(database):
    subprocess.run([*COMMAND, "prune", "--runs", "--older-than", "0", "--database", database], check=True, **QUIET)


def holds(postgres, runs):
    with empty_database(postgres) as database, serving(database) as server:
        report("seconds: another producer's longest wait, and the whole", "")
        for job, source in (("alike", lambda _: _table("same")), ("unlike", lambda n: _file(f"each/n{n}.csv"))):
            server.load(_event(job, n, n, [source(n)], [_table(job)]) for n in range(2 * runs))
            server.settle()
            late = _event(job, -1, -1, [_table("early")], [_table(job)])
            beside(server, f"a late event before {2 * runs:,} runs that are {job}", _catching_up(server, late))

        # The older of two assets keeps its id, so all the hub's links move.
        server.load([{"eventTime": _time(0), "dataset": _file("hub")}])
        server.load(_event(f"reader {n}", 0, n, [_table("hub")], [_table(f"read_{n}x")]) for n in range(runs))
        server.settle()
        merge = {"eventTime": _time(runs), "dataset": _file("hub", symlinks=_symlink(_table("hub"), "TABLE"))}
        beside(server, f"the merge of a hub with {runs:,} readers", _catching_up(server, merge))
        hub = server.query('{ assetByName(namespace: "s3://lake", name: "hub") { readers { totalCount } } }')
        assert hub["assetByName"]["readers"]["totalCount"] == runs
        vacuum(database)
        beside(server, "prune --runs of all that", lambda: _prune(database))


def pruned_traffic(postgres):
    """Two teams' recorded events."""
    for days in (36, 360):
        lines = (list(chain.from_iterable(day)) for day in recorded.days(recorded.BIKES, 2, days))
        _pruned(postgres, f"{days} days of recorded traffic", lines)


def pruned_crawls(postgres):
    for hours in (24, 240):
        _pruned(postgres, f"{hours} hourly crawls", (list(map(orjson.dumps, _crawl(hour))) for hour in range(hours)))


def _pruned(postgres, label, parts):
    """A size is that of the export, which has every row but the search index."""
    with empty_database(postgres) as database, serving(database) as server:
        for lines in parts:
            server.send(lines)
        server.settle()
        vacuum(database)
        before = _exported_megabytes(database)
        beside(server, f"prune --runs of {label}", partial(_prune, database))
        # That has left the producer's events.
        _prune(database)
        report("  the export before and after, MB", (before, _exported_megabytes(database)))


def _crawl(hour):
    listed = [_table(f"crawled_{number}x") for number in range(_CRAWLED_TABLES)]
    inventory = {"catchment_inventory": {"datasets": listed, "complete": True}}
    yield {"eventTime": _time(3600 * hour), "job": {"namespace": "crawl", "name": "shop", "facets": inventory}}
    facets = _SCHEMA | {"lifecycleStateChange": {"lifecycleStateChange": "CREATE"}}
    yield from ({"eventTime": _time(3600 * hour), "dataset": each | {"facets": facets}} for each in listed)


def _exported_megabytes(database):
    export = subprocess.run([*COMMAND, "export", "-", "--database", database], capture_output=True, check=True)
    return round(len(gzip.decompress(export.stdout)) / 2**20, 2)


def by_history(postgres, runs):
    costs(postgres, runs)
    holds(postgres, runs)
    pruned_traffic(postgres)
    pruned_crawls(postgres)

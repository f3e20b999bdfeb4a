"""What each fast path earns: servers that each lack one take turns with a whole one, on the same work."""

import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import count, islice
from statistics import fmean

import orjson

from benchmarks import estate, history, recorded, traffic
from benchmarks.clients import elsewhere, send_batches, send_singly
from benchmarks.extremes import wide_event
from benchmarks.growth import reaching
from benchmarks.harness import QUIET, empty_database, medians_in_turns, rates_in_turns, report, serving, vacuum
from benchmarks.walks import checked_walk, questions

_OF_DECODING = ("payload cache", "member cache", "lazy JSON", "GC thresholds")
# Each earns little more than the noise, so they are also measured together.
_SMALL = ("one schema", "overlapped statements", "write-behind")
_OF_STORING = ("unchanged names", "repeated steps", *_SMALL, " + ".join(_SMALL))
_OF_SINGLE_EVENTS = ("lingering", "inline decoding")
_OF_WALKS = ("list executor", "shared objects", "document cache", "kept plans", "compiling once")
_OF_LISTS = ("system sums", "wide system links", "table scans", "counting scans", "large first cache")
# Walks within walks, until the limit on objects stops them.
_HEAVY_QUERY = "{ assets(first: 1000) { nodes { " + "lineage { nodes { asset { " * 4 + "id" + " }" * 15
_HEAVY_QUERIES = 4


def all_fast_paths(postgres, size):
    """`size` tables are for the lists. The rest has 3,000 for intake and 10,000 for queries."""
    in_batches(postgres, _OF_DECODING + _OF_STORING)
    singly(postgres, _OF_SINGLE_EVENTS)
    recorded_traffic(postgres, ("analysis in the commit", "held writes", "cache of run facets"))
    after_a_thousand(postgres, ("tails of goes", "idle first steps"), history.sibling)
    after_a_thousand(postgres, ["long runs"], history.long_run)
    analysing("plain queries")
    with _filled(postgres, 10_000) as (database, tables):
        walks(database, tables, _OF_WALKS)
        queries_beside_batches(database, tables, ["query priority"])
        wide_events(database, tables, ["COPY", "quick thread switches"])
        events_beside_heavy_queries(database, ["heavy-query gaps"])
    with _filled(postgres, size) as (database, tables):
        lists(database, tables, _OF_LISTS)


def command_without(fast_path):
    return [sys.executable, "-m", "benchmarks.without", fast_path]


@contextmanager
def _servers(fast_paths, database_of):
    """The first and the last lack nothing. The last is the yardstick, and the first shows the noise."""
    with ExitStack() as stack:
        names = ("nothing", *fast_paths, "nothing")
        databases = [database_of(stack) for _ in names]
        yield [
            (name, stack.enter_context(serving(database, command=command_without(name))), database)
            for name, database in zip(names, databases, strict=True)
        ]


@contextmanager
def _filled(postgres, size):
    tables = estate.build(size, 1)
    with empty_database(postgres) as database:
        with serving(database) as server:
            server.load(estate.events(tables, 1, 1, datetime.now(UTC) - timedelta(hours=2)))
        vacuum(database)
        yield database, tables


def _report(servers, figures):
    for label, values in figures.items():
        print(label)
        for (name, *_), value in zip(servers, values, strict=True):
            report(f"  without {name}", f"{value:>9,} {value / values[-1]:>6.2f}")


def in_batches(postgres, fast_paths):
    _intake(postgres, fast_paths, "batches", lambda server: server.send)


def singly(postgres, fast_paths):
    _intake(postgres, fast_paths, "single events", lambda server: partial(send_singly, server))


def _intake(postgres, fast_paths, label, sender_of):
    tables, now = estate.build(3_000, 1), datetime.now(UTC)
    with _servers(fast_paths, lambda stack: stack.enter_context(empty_database(postgres))) as servers:
        streams = [(sender_of(server), estate.events(tables, 1, 3, now)) for _, server, _ in servers]
        first = rates_in_turns([(send, islice(events, 2 * len(estate.built(tables)))) for send, events in streams])
        for *_, database in servers:
            vacuum(database)
        _report(servers, {f"{label}, first, events/s": first, f"{label}, repeated, events/s": rates_in_turns(streams)})


def recorded_traffic(postgres, fast_paths):
    first, *later = recorded.days(recorded.BIKES, 30, 3)
    with _servers(fast_paths, lambda stack: stack.enter_context(empty_database(postgres))) as servers:
        ways = [traffic.settled_singly(server) for _, server, _ in servers]
        rates = [traffic.rates_of_days(ways, days) for days in ([first], later)]
        _report(servers, dict(zip(("recorded, singly, first day", "later days"), rates, strict=True)))


def analysing(fast_path):
    """`catchment sql` reads the recorded dbt models, a hundred times over, in its own process."""
    ((lines,),) = recorded.days(recorded.BIKES, 1, 1)
    facets = (orjson.loads(line)["job"]["facets"] for line in lines)
    models = sorted(
        {each["sql"]["query"] for each in facets if "sql" in each and each["jobType"]["jobType"] == "MODEL"}
    )
    script = "\n;\n".join(f"CREATE TABLE t{number} AS {query}" for number, query in enumerate(models * 100))
    read = ["sql", "-", "--dialect", "postgres", "--namespace", "postgres://db:5432", "--job", "j"]
    names = ("nothing", fast_path, "nothing")
    runs = [
        partial(subprocess.run, [*command_without(each), *read], input=script.encode(), check=True, **QUIET)
        for each in names
    ]
    _report(list(zip(names)), {f"{len(models) * 100} dbt models, ms": medians_in_turns(runs, 3, 1)})


def after_a_thousand(postgres, fast_paths, events_of):
    def send_next(server, numbers):
        for event in events_of(next(numbers)):
            history.seconds_to_send(server, event)

    with _servers(fast_paths, lambda stack: stack.enter_context(empty_database(postgres))) as servers:
        for _, server, _ in servers:
            server.load(events_of(number)[-1] for number in range(1_000))
        sends = [partial(send_next, server, count(1_000)) for _, server, _ in servers]
        _report(servers, {f"{events_of.__name__}, after 1,000, ms": medians_in_turns(sends, 5, 4)})


def walks(database, tables, fast_paths):
    edges = estate.adjacency(tables)
    with _servers(fast_paths, lambda _: database) as servers:
        for label, repeats in (("typical up 3", 20), ("hub down 3", 2), ("largest hub down 10", 1)):
            requests = [checked_walk(server, tables, edges, questions(tables)[label])[0] for _, server, _ in servers]
            _report(servers, {f"{label}, ms": medians_in_turns(requests, 15, repeats)})


def lists(database, tables, fast_paths):
    with _servers(fast_paths, lambda _: database) as servers:
        system_map = "{ systemMap { links { id jobCount } } }"
        widest = max(servers[0][1].query(system_map)["systemMap"]["links"], key=lambda link: link["jobCount"])
        page = "{ ... on SystemLink { assetLinks { nodes { id } } sourceAssets { nodes { id } } } }"
        queries = {
            "the system map": system_map,
            f"a page of a system link with {widest['jobCount']:,} jobs": f'{{ node(id: "{widest["id"]}") {page} }}',
            "a search for one table": '{ assets(filter: {search: "_4711"}) { totalCount nodes { id } } }',
            "a page of failed jobs": "{ jobs(filter: {lastRunState: FAILED}) { nodes { id } } }",
        }
        edges = estate.adjacency(tables)
        question = reaching(tables, edges, 1_500), "DOWNSTREAM", 3
        requests = [checked_walk(server, tables, edges, question)[0] for _, server, _ in servers]
        _report(servers, {"a walk to about 1,500 tables, ms": medians_in_turns(requests, 7, 3)})
        for label, query in queries.items():
            assert len({repr(server.query(query)) for _, server, _ in servers}) == 1
            _report(servers, {f"{label}, ms": medians_in_turns([each.asking(query) for _, each, _ in servers], 7, 1)})


def queries_beside_batches(database, tables, fast_paths):
    question, slowest, rates = questions(tables)["typical up 3"], [], []
    with _servers(fast_paths, lambda _: database) as servers, ProcessPoolExecutor(1) as other:
        for number, (_, server, _) in enumerate(servers):
            request = checked_walk(server, tables, estate.adjacency(tables), question)[0]
            sending = other.submit(send_batches, server.port, server.token, f"{number}-posted", 3_000)
            times = _times(request, sending.done)
            slowest.append(times[len(times) * 99 // 100])
            rates.append(sending.result())
        _report(servers, {"a query beside batches, 99th percentile, ms": slowest, "those batches, events/s": rates})


def wide_events(database, tables, fast_paths):
    """Each has 200 by 200 column relations, and is decoded in a thread while a typical query runs."""
    question, numbers, durations, waits = questions(tables)["typical up 3"], count(), [], []
    with _servers(fast_paths, lambda _: database) as servers, ThreadPoolExecutor(1) as producer:
        for _, server, _ in servers:
            bodies = iter([orjson.dumps(wide_event(f"wide_{next(numbers)}", 200)) for _ in range(10)])

            def post(client=server.another(), bodies=bodies):  # noqa: B008
                client.post("/api/v1/lineage", next(bodies))

            durations += medians_in_turns([post], 1, 5)
            request = checked_walk(server, tables, estate.adjacency(tables), question)[0]
            times = _times(request, producer.submit(medians_in_turns, [post], 1, 5).done)
            waits.append(round(fmean(times), 1))
        _report(servers, {"a wide event, ms": durations, "a query beside such events, mean, ms": waits})


def events_beside_heavy_queries(database, fast_paths):
    events, slowest = map(orjson.dumps, elsewhere("single", 3_000)), []
    with _servers(fast_paths, lambda _: database) as servers, ThreadPoolExecutor(_HEAVY_QUERIES) as readers:
        for _, server, _ in servers:
            asking = [readers.submit(server.another().asking(_HEAVY_QUERY)) for _ in range(_HEAVY_QUERIES)]
            times = _times(
                lambda server=server: server.post("/api/v1/lineage", next(events)),
                lambda asking=asking: all(each.done() for each in asking),
            )
            slowest.append(times[-1])
        _report(servers, {"an event beside heavy queries, slowest, ms": slowest})


def _times(request, is_over):
    times = []
    while not is_over():
        started = time.perf_counter()
        request()
        times.append(round((time.perf_counter() - started) * 1000, 1))
        time.sleep(0.005)
    return sorted(times)

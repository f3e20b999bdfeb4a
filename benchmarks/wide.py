"""Every root field and command, on a small estate and a large one. `dbt` and `check` have a benchmark of their own."""

import re
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path

import orjson

from benchmarks import estate, finding, growth
from benchmarks.extremes import event, table
from benchmarks.harness import COMMAND, QUIET, empty_database, report, serving, vacuum
from benchmarks.walks import named, questions

_PAGE = "{ totalCount nodes { id } }"
_RULE = '{scope: DATASET, namespace: "*", name: "*_1234*", action: IGNORE}'
# A word in capitals stands for a value of the estate.
QUERIES = [
    'search(text: "invoice") { nodes { entity { id } } }',
    f"columns {_PAGE}",
    "tags { nodes { key count } }",
    "owners { nodes { name count } }",
    'paths(sourceId: "HUB", targetId: "FAR") { __typename }',
    'recordOrigin(batchId: "7") { __typename }',
    "changePreview(events: [DROPPING]) { __typename }",
    "technologies { id }",
    "dataSources { id }",
    "mappingRules { id }",
    "unmappedNamespaces { __typename }",
    'mappingPreview(scope: DATASET, namespace: "postgres://db:5432", name: "a.b.c") { __typename }',
    "nameRules { id }",
    f"nameRulePreview(input: {_RULE}) {{ __typename }}",
    "mappingSuggestions { __typename }",
    "remapping",
    "viewer { name }",
    'node(id: "HUB") { id }',
    'nodes(ids: ["HUB", "FAR", "JOB", "SYSTEM"]) { id }',
    'asset(id: "HUB") { name columns { name } }',
    'assetByName(namespace: "SPACE", name: "TABLE") { id }',
    f"assets {_PAGE}",
    'job(id: "JOB") { name lastRun { state } }',
    'jobByName(namespace: "checks", name: "check") { id }',
    f"jobs {_PAGE}",
    'run(runId: "check-7") { state }',
    f"runs {_PAGE}",
    'system(id: "SYSTEM") { name assetCount }',
    f"systems {_PAGE}",
    'link(sourceId: "NEAR", targetId: "FAR") { jobCount }',
    'systemLink(sourceId: "SYSTEM", targetId: "FED") { jobCount }',
    "systemMap { links { jobCount } }",
    "auditLog { nodes { action } }",
]
# Each with the name by which later ones refer to the entity that it makes. Together they leave the estate as it was.
MUTATIONS = [
    ('virtualSystemCreate(input: {name: "Plan"})', "system", "PLAN"),
    'virtualSystemUpdate(id: "PLAN", input: {description: "Planned"})',
    'virtualSystemSetEditors(id: "PLAN", editors: [])',
    ('virtualAssetCreate(input: {name: "planned"})', "asset", "PLANNED"),
    'virtualAssetUpdate(id: "PLANNED", input: {description: "Planned"})',
    'virtualAssetSetSystem(id: "PLANNED", systemId: "PLAN")',
    ('virtualJobCreate(input: {sourceId: "HUB", targetId: "PLANNED"})', "job", "STEP"),
    'virtualJobUpdate(id: "STEP", input: {description: "Planned"})',
    'virtualJobSetColumnRelations(id: "STEP", relations: [{sourceColumn: "FIELD", targetColumn: "b", type: IDENTITY}])',
    'virtualJobImportColumnRelations(id: "STEP", overwrite: true, csv: "Source,Target,Type\\n FIELD,,FILTER")',
    'virtualAssetDelete(id: "PLANNED")',
    'virtualRestore(id: "PLANNED")',
    'virtualAssetReplace(id: "PLANNED", realAssetId: "FAR")',
    'virtualJobDelete(id: "STEP")',
    'virtualSystemDelete(id: "PLAN")',
    'annotationSet(entityId: "HUB", input: {description: "The hub", tags: [{key: "gold"}]})',
    ('technologyCreate(input: {name: "Own", branch: "own", kind: DATABASE, levels: ["table"]})', "technology", "OWN"),
    'technologyUpdate(id: "OWN", input: {name: "Ours"})',
    ('dataSourceCreate(input: {name: "One", addresses: [{host: "one"}]})', "dataSource", "SOURCE"),
    'dataSourceUpdate(id: "SOURCE", input: {name: "Two", addresses: [{host: "two"}]})',
    (
        'mappingRuleCreate(input: {scope: DATASET, match: PREFIX, namespace: "own", technologyId: "OWN"})',
        "mappingRule",
        "MAPPING",
    ),
    'mappingRuleUpdate(id: "MAPPING", input: {scope: DATASET, match: PREFIX, namespace: "our", technologyId: "OWN"})',
    'mappingRuleDelete(id: "MAPPING")',
    'dataSourceDelete(id: "SOURCE")',
    'technologyDelete(id: "OWN")',
    (f"nameRuleCreate(input: {_RULE})", "nameRule", "RULE"),
    'nameRuleDelete(id: "RULE")',
]


def every_way_in(postgres, count):
    columns = []
    for size in (count // 100, count):
        with empty_database(postgres) as database, tempfile.TemporaryDirectory() as folder:
            tables = estate.build(size, 1)
            started = time.perf_counter()
            growth.fill(database, tables, left_out=0)
            times = {"import, s": time.perf_counter() - started}
            with serving(database) as server:
                times |= _fields(server, database, tables)
                times |= _collectors(server, Path(folder), size // 20)
                times["consume, s"] = _consuming(database, Path(folder), size // 10)
            columns.append(times | _upkeep(postgres, database, Path(folder)))
    report("tables", f"{count // 100:>11,}{count:>11,}")
    for label in columns[0]:
        report(label, "".join(f"{each[label]:>11,.1f}" for each in columns))


def _fields(server, database, tables):
    values = _values(server, database, tables)

    def filled(text):
        return re.sub(r"\b[A-Z]+\b", lambda word: values.get(word[0], word[0]), text)

    times = {f"{_name(each)}, ms": server.timed(f"{{ {filled(each)} }}", 5)[0] for each in QUERIES}
    for each in MUTATIONS:
        call, made, word = each if isinstance(each, tuple) else (each, None, None)
        started, selection = time.perf_counter(), f"{made} {{ id }}" if made else ""
        (payload,) = server.query(f"mutation {{ {filled(call)} {{ {selection} userErrors {{ message }} }} }}").values()
        times[f"{_name(call)}, ms"] = (time.perf_counter() - started) * 1000
        assert not payload["userErrors"], (call, payload)
        values[word] = made and payload[made]["id"]
        server.settle()
    roots = server.query("{ __schema { queryType { fields { name } } mutationType { fields { name } } } }")["__schema"]
    untimed = {field["name"] for root in roots.values() for field in root["fields"]} - set(map(_name, times))
    assert untimed <= {"_entities", "_service"}, untimed
    return times


def _name(text):
    return re.match(r"\w+", text)[0]


def _values(server, database, tables):
    asked = questions(tables)
    number = asked["largest hub down 10"][0]
    hub, far = tables[number], tables[max(estate.reach(estate.adjacency(tables)["DOWNSTREAM"], number, 10))]
    server.load([*finding.described(tables), *finding.checks(far)])
    server.settle()
    vacuum(database)

    def id_of(found):
        query = "query($namespace: String!, $name: String!) { assetByName(namespace: $namespace, name: $name) { id } }"
        return server.query(query, **named(found))["assetByName"]["id"]

    links = server.query("{ systemMap { links { source { id } target { id } jobCount } } }")["systemMap"]["links"]
    link = max(links, key=lambda each: each["jobCount"])
    narrower = {"schema": {"fields": [{"name": name} for name, _ in hub["columns"][1:]]}}
    dropping = orjson.dumps({"eventTime": "2026-06-01T00:00:00Z", "dataset": named(hub) | {"facets": narrower}})
    return {
        "HUB": id_of(hub),
        "FAR": id_of(far),
        "NEAR": id_of(tables[far["inputs"][0]]),
        "SPACE": hub["namespace"],
        "TABLE": hub["name"],
        "FIELD": hub["columns"][0][0],
        "JOB": server.query("{ jobs(first: 1) { nodes { id } } }")["jobs"]["nodes"][0]["id"],
        "SYSTEM": link["source"]["id"],
        "FED": link["target"]["id"],
        "DROPPING": re.sub(r'"(\w+)":', r"\1:", dropping.decode()),
    }


def _seconds(*arguments):
    started = time.perf_counter()
    subprocess.run([*COMMAND, *map(str, arguments)], check=True, **QUIET)
    return time.perf_counter() - started


def _collectors(server, folder, count):
    """Each finds so many scripts, tables or files."""
    for name in ("sql", "files"):
        (folder / name).mkdir()
    with closing(sqlite3.connect(folder / "source.db", isolation_level=None)) as source:
        source.execute("BEGIN")
        for number in range(count):
            source.execute(f"CREATE TABLE t{number}x (id INTEGER, amount INTEGER)")
            query = f"CREATE TABLE m{number + 1}x AS SELECT id, sum(amount) AS amount FROM m{number // 2}x GROUP BY id"
            (folder / f"sql/m{number}.sql").write_text(query)
            (folder / f"files/f{number}x.csv").write_text("id,amount\n1,2\n")
        source.execute("COMMIT")
    to = ["--url", f"http://127.0.0.1:{server.port}", "--token", server.token]
    where = ["--dialect", "postgres", "--namespace", "postgres://scripts:5432", "--default-schema", "d.s"]
    return {
        "sql, s": _seconds("sql", folder / "sql", *where, "--job", "scripts", *to),
        "crawl, s": _seconds("crawl", folder / "source.db", *to),
        "watch --once, s": _seconds("watch", folder / "files", "--once", "--settle", 0, *to),
    }


def _consuming(database, folder, count):
    """Of so many new jobs' events, from librdkafka's mock broker."""
    # The peer's environment lacks it.
    from confluent_kafka import Consumer, Producer, TopicPartition

    topic, producer = "openlineage.events", Producer({"test.mock.num.brokers": 1, "log_level": 0})
    (broker,) = producer.list_topics(topic).brokers.values()
    for number in range(count):
        producer.produce(
            topic, orjson.dumps(event(f"kafka {number}", [table("a")], [table(f"k{number}x")])), partition=0
        )
    producer.flush()
    address, config = f"{broker.host}:{broker.port}", folder / "kafka.properties"
    config.write_text("group.protocol=consumer\nauto.commit.interval.ms=10")
    command = [*COMMAND, "consume", "--database", database, "--kafka-brokers", address, "--kafka-config-file", config]
    started = time.perf_counter()
    with (
        closing(Consumer({"bootstrap.servers": address, "group.id": "catchment"})) as observer,
        subprocess.Popen(command, **QUIET) as consumer,
    ):
        while observer.committed([TopicPartition(topic, 0)])[0].offset < count:
            assert consumer.poll() is None
            time.sleep(0.02)
        consumer.terminate()
        return time.perf_counter() - started


def _upkeep(postgres, database, folder):
    on = ["--database", database]
    times = {
        "schema, s": _seconds("schema"),
        "token list, s": _seconds("token", "list", *on),
        "unreadable, s": _seconds("unreadable", *on),
        "export, s": _seconds("export", folder / "export", *on),
        "forget without --yes, s": _seconds("forget", "--job", "check", *on),
        "rebuild, s": _seconds("rebuild", *on),
        "prune --runs, s": _seconds("prune", "--runs", "--older-than", 0, *on),
    }
    with empty_database(postgres) as copy:
        return times | {"restore, s": _seconds("restore", folder / "export", "--database", copy)}

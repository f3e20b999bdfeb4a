"""Random event histories over a few names, dense enough that the rules collide."""

from datetime import datetime, timedelta

from tests.support import events as make

TABLES = [make.table(label) for label in "abc"] + [make.dataset("snowflake://acme", "DW.PUBLIC.D")]
FILES = [make.file(path) for path in ("in/one.csv", "in/two.csv", "lake/e")]
FOLDER = make.file("in")
DATASETS = [*TABLES, *FILES]
JOBS = ["load", "merge"]
RENAMED_JOB = "reload"
MINUTES = 12
QUERIES = [
    "insert into {target} (x) select y from {source}",
    "insert into {target} (x) select x from {source}; insert into {source} (y) select y from {other}",
    "truncate {target}; insert into {target} (x) select x from {source}",
    "delete from {target}; insert into {target} (y) select y from {source}",
    "create table {target} as select x, y from {source}",
    "create table if not exists {target} as select z, x from {source}",
    *["create table {target} as select * from {source}"] * 3,
    "drop table {target}; create table {target} as select * from {source}",
    "drop table {target}",
    "alter table {source} rename to {target}",
]


def respelled(rng, dataset):
    namespace, name = dataset["namespace"], dataset["name"]
    spellings = {
        "postgres://db:5432": [("postgresql://DB", name)],
        "snowflake://acme": [(namespace, name.lower())],
        "s3://bucket": [("s3a://bucket/", f"/{name}"), (namespace, f"{name}/day={rng.randint(1, 2)}")],
    }
    return make.dataset(*(rng.choice(spellings[namespace]) if rng.random() < 0.25 else (namespace, name)))


def some(rng, choices, most):
    return [respelled(rng, each) for each in rng.sample(choices, rng.randint(0, most))]


def random_schema(rng):
    names = [rng.choice([name, name.upper()]) for name in rng.sample("xyz", rng.randint(1, 3))]
    typed = rng.random() < 0.7
    return make.schema(", ".join(f"{name} int" if typed else name for name in names))


def random_output(rng, output):
    facets = output["facets"]
    if rng.random() < 0.4:
        kinds = ["IDENTITY", "FILTER"]
        sources = [make.source(each, rng.choice("xX"), rng.choice(kinds)) for each in some(rng, DATASETS, 2)]
        facets |= make.columns(**{rng.choice("xyY"): sources})
    if rng.random() < 0.15:
        facets |= random_schema(rng)
    if rng.random() < 0.2:
        change = rng.choice(["DROP", "DROP", "TRUNCATE", "ALTER", "CREATE", "RENAME"])
        facets |= make.lifecycle(change, rng.choice(DATASETS) if change == "RENAME" else None)
    return output


def random_lineage(rng):
    inputs = some(rng, DATASETS, 2)
    for each in inputs:
        if rng.random() < 0.1:
            each["facets"] |= random_schema(rng)
    outputs = [random_output(rng, each) for each in some(rng, [*TABLES[:2], TABLES[3], FILES[2]], 2)]
    facets = {}
    if rng.random() < 0.12:
        facets = make.declared(**{rng.choice("ab"): " ".join(rng.sample("abc", rng.randint(0, 2)))})
    return inputs, outputs, facets


def random_run(rng, number):
    job, start = rng.choice(JOBS), rng.randrange(MINUTES - 3)
    kind = rng.choices([{}, make.STREAMING, {"jobType": {"processingType": "BATCH"}}, make.TEST], [14, 1, 4, 1])[0]
    parent = make.under(f"parent-{rng.randint(1, 2)}") if rng.random() < 0.25 else {}
    states = rng.choice(["COMPLETE"] * 3 + ["START COMPLETE"] * 3 + ["START", "START FAIL", "COMPLETE OTHER FAIL"])
    for offset, state in enumerate(states.split()):
        inputs, outputs, facets = random_lineage(rng) if offset == 0 or rng.random() < 0.4 else ([], [], {})
        run_id = rng.choice([f"run-{number}", f"RUN-{number}"])
        run_facets = parent if rng.random() < 0.8 else {}
        yield make.run(start + offset, inputs, outputs, state, job, run_id, run_facets, **kind, **facets)


def random_dataset_event(rng, minute):
    path = FILES[2]
    choices = [
        (rng.choice(FILES), make.lifecycle("DROP")),
        (rng.choice(DATASETS), make.lifecycle(rng.choice(["DROP", "CREATE"]))),
        (rng.choice(DATASETS), random_schema(rng)),
        (path, make.symlinks(rng.choice(TABLES))),
        (TABLES[0], make.symlinks(path, kind="LOCATION")),
        (rng.choice([path, TABLES[0]]), {"symlinks": {"_deleted": True}}),
        (FOLDER, {"datasetType": {"datasetType": rng.choice(["FOLDER", "FOLDER", "FILE"])}}),
    ]
    dataset, facets = rng.choice(choices)
    return make.dataset_event(minute, {**respelled(rng, dataset), "facets": facets})


def plain_history(rng):
    """Runs may tie in time. Other events get times of their own, since their ties are broken by hash.

    The files in tests/data/format-1 were made from one of these, so a seed must keep its history.
    """
    events = [event for number in range(rng.randint(3, 9)) for event in random_run(rng, number)]
    minutes = rng.sample([minute + 0.5 for minute in range(MINUTES)], 8)
    events += [random_dataset_event(rng, minutes.pop()) for _ in range(rng.randint(0, 6))]
    for _ in range(rng.choice([0, 0, 1, 2])):
        inputs, outputs, facets = random_lineage(rng)
        events.append(make.declaration(minutes.pop(), inputs, outputs, rng.choice(JOBS), **facets))
    return events


def random_sql(rng):
    """A query with the datasets that its producer lists: not always all, and at times one too many."""
    target, source, other = rng.sample("abc", 3)
    query = rng.choice(QUERIES)
    read = [source] if "select" in query or "rename" in query else []
    inputs = [make.table(each) for each in read if rng.random() < 0.8]
    inputs += [rng.choice([make.table(other), make.file("in/one.csv")])] if read and rng.random() < 0.2 else []
    outputs = [make.table(target)]
    for each in (*inputs, *outputs):
        if rng.random() < 0.25:
            each["facets"] |= random_schema(rng)
    return inputs, outputs, make.sql(query.format(target=target, source=source, other=other))


def random_load(rng):
    """One table from a source or two, mostly by replacing it."""
    change = rng.choice(["OVERWRITE", "OVERWRITE", "CREATE", "TRUNCATE", None])
    output = respelled(rng, rng.choice([TABLES[0], TABLES[0], TABLES[1], FILES[2]]))
    output["facets"] |= make.lifecycle(change) if change else {}
    return [respelled(rng, each) for each in rng.sample(DATASETS, rng.randint(1, 2))], [output], {}


def random_task(rng, label):
    """The same work done up to three times, by one job, by two in turn, or by one that gets a new name."""
    draw = rng.choice([random_sql, random_sql, random_load])
    first, second = rng.sample(JOBS, 2)
    jobs = rng.choice([[first] * 3, [first, second, first], [first, RENAMED_JOB, RENAMED_JOB]])
    parent = make.under(f"parent-{rng.randint(1, 2)}") if rng.random() < 0.35 else {}
    inputs, outputs, facets = draw(rng)
    for job, start in zip(jobs, sorted(rng.sample(range(MINUTES - 2), rng.randint(1, 3))), strict=False):
        if rng.random() < 0.4:
            inputs, outputs, facets = draw(rng)
        nominal = {"nominalTime": {"nominalStartTime": make.time(-rng.randint(1, 3))}} if rng.random() < 0.4 else {}
        states = rng.choice(["COMPLETE"] * 4 + ["START COMPLETE"] * 4 + ["START", "START FAIL"])
        for offset, state in enumerate(states.split()):
            said = (inputs, outputs, facets) if offset == 0 or rng.random() < 0.5 else ([], [], {})
            yield make.run(start + offset, *said[:2], state, job, f"{label}-{start}", parent | nominal, **said[2])


def random_inventory(rng, minute):
    listed = [make.named(each) for each in rng.sample(TABLES, rng.randint(1, 3))]
    facets = {"catchment_inventory": {"datasets": listed, "complete": rng.random() < 0.8}}
    if rng.random() < 0.5:
        unlisted = [make.named(each) for each in rng.sample(TABLES[:3], rng.choice([0, 0, 1]))]
        scope = make.named(make.dataset(make.DATABASE, rng.choice(["shop", "shop.public", "shop.other"])))
        facets["catchment_scope"] = scope | {"unlisted": unlisted}
    return make.declaration(minute, job="crawl", **facets)


def stretched(at):
    """From the fourth minute on, each lasts seven hours, so that children of one parent can be days apart."""
    at, fourth = datetime.fromisoformat(at), datetime.fromisoformat(make.time(4))
    return (at + max(at - fourth, timedelta()) * (7 * 60 - 1)).isoformat()


def random_history(rng):
    """A plain history or a part of one, with SQL, replacements, renamed jobs, backfills and inventories."""
    share = rng.choice([0.3, 1])
    events = [event for event in plain_history(rng) if rng.random() < share]
    events += [event for number in range(rng.randint(2, 4)) for event in random_task(rng, f"task-{number}")]
    events += [random_inventory(rng, minute + 0.75) for minute in rng.sample(range(MINUTES), rng.choice([0, 0, 1, 3]))]
    return [event | {"eventTime": stretched(event["eventTime"])} for event in events]


def random_delivery(rng, events):
    """The events shuffled, some of them twice, and cut into batches."""
    events = [*events, *rng.sample(events, len(events) // 3)]
    rng.shuffle(events)
    while events:
        size = rng.choice([1, 1, 2, 5])
        yield events[:size]
        events = events[size:]

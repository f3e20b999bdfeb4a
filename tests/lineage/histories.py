"""Random event histories over a few names, dense enough that the rules collide."""

from tests.support import events as make

TABLES = [make.table(label) for label in "abc"] + [make.dataset("snowflake://acme", "DW.PUBLIC.D")]
FILES = [make.file(path) for path in ("in/one.csv", "in/two.csv", "lake/e")]
FOLDER = make.file("in")
DATASETS = [*TABLES, *FILES]
JOBS = ["load", "merge"]
MINUTES = 12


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


def random_history(rng):
    """Runs may tie in time. Other events get times of their own, since their ties are broken by hash."""
    events = [event for number in range(rng.randint(3, 9)) for event in random_run(rng, number)]
    minutes = rng.sample([minute + 0.5 for minute in range(MINUTES)], 8)
    events += [random_dataset_event(rng, minutes.pop()) for _ in range(rng.randint(0, 6))]
    for _ in range(rng.choice([0, 0, 1, 2])):
        inputs, outputs, facets = random_lineage(rng)
        events.append(make.declaration(minutes.pop(), inputs, outputs, rng.choice(JOBS), **facets))
    return events


def random_delivery(rng, events):
    """The events shuffled, some of them twice, and cut into batches."""
    events = [*events, *rng.sample(events, len(events) // 3)]
    rng.shuffle(events)
    while events:
        size = rng.choice([1, 1, 2, 5])
        yield events[:size]
        events = events[size:]

"""Random histories with all that a rereading must carry: SQL, facets, row counts, deployments and inventories."""

from tests.lineage.histories import TABLES, plain_history
from tests.support import events as make

QUERIES = [
    "insert into {0} (x) select x from {1}",
    "create table {0} as select x, y from {1}",
    "insert into shop.public.{0} select * from shop.public.{1} join only_in_sql using (x)",
]


def rich_history(rng):
    events = plain_history(rng)
    for number in range(rng.randint(1, 3)):
        source, target = rng.choice(["ab", "bc", "ac"])
        query = make.sql(rng.choice(QUERIES).format(target, source))
        events.append(make.run(rng.randrange(9) + 0.25, source, target, job="model", run_id=f"sql-{number}", **query))
    for minute in rng.sample(range(9), rng.choice([0, 3])):
        listed = {"datasets": [make.named(each) for each in rng.sample(TABLES, 2)], "complete": rng.random() < 0.8}
        events.append(make.declaration(minute + 0.75, job="crawl", catchment_inventory=listed))
    for minute in rng.sample(range(9), rng.choice([0, 2])):
        deployed = {"catchment_deployment": {"endsEarlierRun": True}}
        events.append(make.run(minute + 0.1, "c", "a", "START", "stream", run_facets=deployed, **make.STREAMING))
    for event in events:
        for holder in (*filter(None, map(event.get, ("job", "run", "dataset"))), *event.get("outputs", ())):
            if rng.random() < 0.25:
                holder["facets"] = holder["facets"] | {"documentation": {"description": f"Text {rng.randrange(99)}"}}
        for output in event.get("outputs", ()):
            if "run" in event and rng.random() < 0.3:
                output["outputFacets"] = {"outputStatistics": {"rowCount": rng.randrange(99)}}
    return events

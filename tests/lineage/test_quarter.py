"""Through a quarter of ordinary change, today's graph stays the pipeline's own definition."""

import random
from collections import Counter
from dataclasses import replace

from tests.lineage.pipeline import Pipeline
from tests.support.events import DAY, NOW, table, time

DAYS, SEED = 91, 3
CHANGES = ["rename", "rewire", "add", "delete", "backfill", "fail"]


def test_a_quarter(api):
    rng, made, age = random.Random(SEED), Counter(), Counter()
    pipeline = Pipeline(rng, NOW - DAYS * DAY)
    for pipeline.day in range(DAYS):
        task, change = rng.choice(list(pipeline.tasks.values())), rng.choice(CHANGES)
        # A job needs some runs before its silence can be told.
        if age[task.name] < 3 or (change == "backfill" and (task.is_model or task.stages)):
            change = "nothing"
        if change == "add" or (change == "delete" and len(pipeline.tasks) < 5):
            change = "add"
            pipeline.add()
        elif change in ("rename", "rewire", "delete"):
            getattr(pipeline, change)(task)
        made[change] += 1
        age.update(each.name for each in pipeline.tasks.values())

        events = list(pipeline.night(failing=task if change == "fail" else None))
        extra = set()
        if change == "backfill":
            events += pipeline.run(replace(task, sources=("archive",)), 600, days_back=30)
            extra = {f"archive>{task.target}"}
        api.send_batch(rng.sample(events, len(events)))
        api.settle()

        defined = pipeline.links((each, pipeline.day) for each in pipeline.tasks.values()) | extra
        assert set(api.links()) == defined | pipeline.links(pipeline.deleted.items()), (pipeline.day, change, task)
        lately = [(each, day) for each, day in pipeline.deleted.items() if day >= pipeline.day - 3]
        if not lately:
            assert set(api.links(asOf=time(pipeline.minute(700)), includeStale=False)) == defined
        assert api.asset(table(max(pipeline.tasks)), "upstreamFailures { name }") == {"upstreamFailures": []}

    assert all(made[change] >= 3 for change in CHANGES), made
    links = api.of_every_asset("links", "source { label } target { label } stale")
    stale = {f"{link['source']['label']}>{link['target']['label']}" for link in links if link["stale"]}
    assert stale == pipeline.links((each, day) for each, day in pipeline.deleted.items() if day < DAYS - 3)

"""Made tests/data/format-1/jobs.gz: an export with jobs that today's rules join. It runs as `format_1.py` does."""

import sys
import tempfile
from pathlib import Path

from tests.support import events as make
from tests.support.client import serving
from tests.support.processes import catchment

DBT = {"jobType": {"processingType": "BATCH", "integration": "DBT", "jobType": "MODEL"}}
NODE = DBT | {"dbt_node": {"unique_id": "model.shop.t", "database": "shop", "schema": "public"}}
UUIDS = [f"0000000{number}-0000-0000-0000-000000000000" for number in range(2)]
# The names of each job, in the order of their ids, which begin at 1.
GROUPS = [
    ["model.shop.t", "shop.public.shop.t.build.run"],
    [f"glue_jr_{letter * 64}" for letter in "ab"],
    [f"app-{each}" for each in UUIDS],
]


def events():
    """The first name of each job is used before minute 5, and pruned."""
    models, glue, apps = GROUPS
    for minute, source, model, glue_job, app, run_id in zip((1, 6), "ab", models, glue, apps, UUIDS, strict=True):
        yield make.run(minute, "logical", "t", job=model, **NODE, **make.sql(f"select x from shop.public.{source}"))
        yield make.run(minute, source, "u__dbt_tmp", job=glue_job)
        yield make.run(minute, source, "v", job=app, run_id=run_id)


def main(folder):
    order = [name for group in GROUPS for name in group]
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "catchment.db")
        with serving(str(path)) as api:
            api.send(*sorted(events(), key=lambda event: order.index(event["job"]["name"])))
            api.send(make.run(1, job="model.shop.t.sql.1", run_facets=make.under("model.shop.t-1", "model.shop.t")))
            for _, younger in GROUPS:
                api.edit("annotationSet", entityId=api.job(younger, "id")["id"], input={"owners": ["team:data"]})
            catchment("prune", "--before", make.time(5), "--database", path)
        catchment("export", folder / "jobs.gz", "--database", path)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

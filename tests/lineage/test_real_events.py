"""Events that dbt and Airflow really sent for a small bike-rental pipeline, and its model-labelled lineage."""

import gzip
import json
from pathlib import Path

from tests.support.events import dataset

BIKES = Path(__file__).parents[1] / "data/bikes"


def short(name):
    return name.removeprefix("bikes.")


def test_the_bike_pipeline(api):
    lines = [
        line for path in sorted(BIKES.glob("*.jsonl.gz")) for line in gzip.decompress(path.read_bytes()).splitlines()
    ]
    api.send_batch([json.loads(line) for line in lines])
    truth = json.loads(gzip.decompress((BIKES / "truth.json.gz").read_bytes()))
    true_links = {(short(edge[1]), short(edge[3])) for edge in truth["table_edges"]}

    links = api.of_every_asset("links", "source { name } target { name }")
    found = {(short(link["source"]["name"]), short(link["target"]["name"])) for link in links}

    # Only its SQL shows that an incremental model reads itself.
    assert true_links - found == {("analytics.fct_rides", "analytics.fct_rides")}
    assert not [link for link in found if "dbt_test__audit" in link[1]]
    rides = api.asset(dataset("postgres://127.0.0.1:55432", "bikes.analytics.fct_rides"), "readers { totalCount }")
    assert rides["readers"]["totalCount"] > 0
    failed = api.query("{ jobs(filter: {lastRunState: FAILED}) { nodes { name } } }")["jobs"]["nodes"]
    assert {"name": "bikes_nightly.export_tax"} in failed

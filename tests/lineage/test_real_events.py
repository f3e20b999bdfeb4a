"""Events that dbt and Airflow really sent for a small bike-rental pipeline, and its model-labelled lineage."""

import gzip
import json
import random
from pathlib import Path

import pytest

from tests.support.events import dataset

BIKES = Path(__file__).parents[1] / "data/bikes"
EVENTS = [
    json.loads(line)
    for path in sorted(BIKES.glob("*.jsonl.gz"))
    for line in gzip.decompress(path.read_bytes()).splitlines()
]
TRUTH = json.loads(gzip.decompress((BIKES / "truth.json.gz").read_bytes()))
TYPES = {
    "identity": "IDENTITY",
    "expression": "TRANSFORMATION",
    "aggregate": "AGGREGATION",
    "condition": "CONDITIONAL",
    "window": "WINDOW",
}


def deliveries(order):
    if order == "at once":
        return [EVENTS]
    by_time = sorted(EVENTS, key=lambda event: event["eventTime"], reverse=order == "backwards")
    if order == "shuffled":
        random.Random(1).shuffle(by_time)
    return [by_time[start : start + 7] for start in range(0, len(by_time), 7)]


@pytest.mark.parametrize("order", ["at once", "forwards", "backwards", "shuffled"])
def test_the_bike_pipeline(api, order):
    for batch in deliveries(order):
        api.send_batch(batch)
    api.settle()

    links = api.of_every_asset("links", "source { name } target { name }")
    true_links = {(edge[1], edge[3]) for edge in TRUTH["table_edges"]}
    of_failed_tasks = {(edge[1], edge[3]) for edge in TRUTH["table_edges_of_failed_tasks"]}
    assert len(true_links) == 23
    assert {(link["source"]["name"], link["target"]["name"]) for link in links} == true_links | of_failed_tasks

    selection = "sourceAsset { name } sourceColumn targetAsset { name } targetColumn type"
    relations = {
        (
            each["sourceAsset"]["name"],
            each["sourceColumn"],
            each["targetAsset"]["name"],
            each["targetColumn"],
            each["type"],
        )
        for each in api.of_every_asset("columnRelations", selection)
        if each["targetAsset"]["name"] in TRUTH["model_columns"]
    }
    true_edges = {(edge[1], edge[2], edge[4], edge[5], TYPES[edge[6]]) for edge in TRUTH["column_edges"]}
    assert len({edge[:4] for edge in true_edges}) == 51
    assert {each for each in relations if each[3]} == true_edges
    assert {each[:3] for each in relations if not each[3]} == {(e[1], e[2], e[4]) for e in TRUTH["row_influence"]}

    assets = api.query("{ assets(first: 1000) { nodes { name columns { name } } } }")["assets"]["nodes"]
    columns = {asset["name"]: sorted(column["name"] for column in asset["columns"]) for asset in assets}
    assert {name: columns[name] for name in TRUTH["model_columns"]} == TRUTH["model_columns"]
    assert columns.keys() == {name for link in true_links | of_failed_tasks for name in link}
    rides = api.asset(dataset("postgres://127.0.0.1:55432", "bikes.analytics.fct_rides"), "readers { totalCount }")
    assert rides["readers"]["totalCount"] > 0
    failed = api.query("{ jobs(filter: {lastRunState: FAILED}) { nodes { name } } }")["jobs"]["nodes"]
    assert {"name": "bikes_nightly.export_tax"} in failed

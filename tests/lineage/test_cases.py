"""Small histories with their right graphs. `source` in a case is the public report whose symptom it shows."""

import json
from pathlib import Path

import pytest

CASES = sorted((Path(__file__).parents[1] / "data/cases").glob("*.json"))


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
@pytest.mark.parametrize("order", ["as written", "reversed"])
def test_case(api, path, order):
    case = json.loads(path.read_text())
    numbered = list(enumerate(case["events"]))
    for index, event in numbered if order == "as written" else reversed(numbered):
        assert api.post("/api/v1/lineage", event).status_code == (400 if index in case.get("refused", ()) else 200)

    def id_of(namespace, name):
        return api.id({"namespace": namespace, "name": name})

    links = api.of_every_asset("links", "source { id } target { id }")
    assert sorted((link["source"]["id"], link["target"]["id"]) for link in links) == sorted(
        (id_of(*link[:2]), id_of(*link[2:])) for link in case["links"]
    )
    if "columns" in case:
        selection = "sourceAsset { id } sourceColumn targetAsset { id } targetColumn type"
        found = [
            (
                each["sourceAsset"]["id"],
                each["sourceColumn"],
                each["targetAsset"]["id"],
                each["targetColumn"],
                each["type"],
            )
            for each in api.of_every_asset("columnRelations", selection)
        ]
        expected = [(id_of(*row[:2]), row[2], id_of(*row[3:5]), *row[5:]) for row in case["columns"]]
        assert sorted(found, key=repr) == sorted(expected, key=repr)
    if "query" in case:
        assert api.query(case["query"]) == case["expected"]
    for run_id, state in case.get("runs", {}).items():
        assert api.run(run_id, "state") == {"state": state}
    assets = api.query("{ assets(filter: {includeArchived: true}) { nodes { id archivedAt } } }")["assets"]["nodes"]
    archived = {asset["id"] for asset in assets if asset["archivedAt"]}
    assert archived == {id_of(*name) for name in case.get("archived", [])}
    for group in case.get("same", []):
        assert len({id_of(*name) for name in group}) == 1
    for group in case.get("distinct", []):
        assert len({id_of(*name) for name in group}) == len(group)

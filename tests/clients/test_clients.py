"""Clients as they are installed, against a real server. Each script prints what it found."""

import json
import shutil
from collections import Counter
from pathlib import Path

import pytest

from tests.support.npm import installed, run_in
from tests.support.processes import server

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def folder(node, tmp_path_factory):  # noqa: ARG001
    folder = installed(HERE, tmp_path_factory.mktemp("clients") / "clients")
    shutil.copy(HERE.parents[1] / "schema.graphql", folder)
    return folder


@pytest.fixture(scope="module")
def findings(folder):
    with server("--demo") as demo:
        yield lambda script: json.loads(run_in(folder, "node", script, server=demo).stdout)


def test_every_audit_of_graphql_over_http_passes(findings):
    audits = findings("audits.js")

    assert [each for each in audits if each["status"] != "ok"] == []
    assert Counter(each["name"].split()[0] for each in audits) == {"MUST": 13, "SHOULD": 23, "MAY": 25}


def test_apollo_persists_queries_batches_them_and_reads_error_codes(findings):
    assert findings("apollo.js") == {
        "viewers": ["ADMIN"] * 2,
        "invalid": "GRAPHQL_VALIDATION_FAILED",
        "batched": ["ADMIN", "Apollo"],
        "requests": ["GET hash 200", "POST text 200", "GET hash 200", "POST text 400", "POST batch of 2 200"],
    }


def test_urql_works_with_its_defaults_and_with_persisted_queries(findings):
    assert findings("urql.js") == {
        "viewers": ["ADMIN"] * 3,
        "invalid": "GRAPHQL_VALIDATION_FAILED",
        "created": "urql",
        "requests": ["GET text 200", "GET hash 200", "GET text 200", "GET hash 200", "GET text 400", "POST text 200"],
    }


def test_relay_compiles_and_keeps_a_list_up_to_date(folder, findings):
    run_in(folder, "npm", "exec", "relay-compiler")
    one, two = "relay one", "relay two"

    assert findings("relay.js") == {"lists": [[one], [one, two], [two], [two, one]], "affected": 0}


def test_a_gateway_composes_the_subgraph_and_joins_its_entities_both_ways(findings):
    found = findings("federation.js")

    assert [each["id"].partition(":")[0] for each in found["extended"]] == ["Asset", "Column", "Job", "SystemOfRecord"]
    assert found["subjects"] == found["extended"]
    assert all(each["ticket"] == f"about {each['id']}" for each in [*found["extended"], found["created"]])

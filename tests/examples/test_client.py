import json
import shutil
from pathlib import Path

import pytest

from tests.support.npm import installed, run_in
from tests.support.processes import server

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def client(node, tmp_path_factory):  # noqa: ARG001
    root = tmp_path_factory.mktemp("example")
    folder = installed(ROOT / "examples/client", root / "examples/client")
    shutil.copy(ROOT / "schema.graphql", root)
    run_in(folder, "npm", "run", "build")
    with server("--demo") as demo:
        yield folder, demo


def test_the_example_client_type_checks_and_tours_the_demo(client):
    folder, demo = client
    tour = run_in(folder, "npm", "start", "--silent", server=demo)

    assert tour.stdout.splitlines() == [
        "Opened DAILY_REVENUE: 5 assets, 4 links",
        "Expanded FCT_ORDERS: 7 assets, 6 links",
        'Listed 5 of 13 for "DW."',
        'Listed 10 of 13 for "DW."',
        'Listed 13 of 13 for "DW."',
        'Listed 3 of 3 for "DW.MARTS."',
        "Listening to 7 assets",
        'Added "Subtract refunds"',
        "Heard of 2 changed assets: 7 assets, 7 links, virtual REFUNDS -> DAILY_REVENUE",
        "Refused a stale delete: VERSION_CONFLICT at expectedVersion",
        "Deleted it and evicted 2 ids: 7 assets, 6 links",
    ]
    assert tour.stderr == ""


def test_queries_for_different_fields_do_not_evict_each_other(client):
    folder, demo = client
    result = run_in(folder, "node", shutil.copy(Path(__file__).with_name("selections.js"), folder), server=demo)

    assert {name: count for name, count in json.loads(result.stdout).items() if count != 2} == {}
    assert result.stderr == ""

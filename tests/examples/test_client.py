import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.processes import server

ROOT = Path(__file__).parents[2]


def npm(folder, *arguments, **variables):
    options = {"cwd": folder, "env": os.environ | variables, "capture_output": True, "text": True, "timeout": 300}
    result = subprocess.run(["npm", *arguments], **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


@pytest.mark.usefixtures("node")
def test_the_example_client_type_checks_and_tours_the_demo(tmp_path):
    folder = tmp_path / "examples/client"
    built = shutil.ignore_patterns("node_modules", "dist", "generated.ts")
    shutil.copytree(ROOT / "examples/client", folder, ignore=built)
    shutil.copy(ROOT / "schema.graphql", tmp_path)
    npm(folder, "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline")
    npm(folder, "run", "build")

    with server("--demo") as demo:
        tour = npm(folder, "start", "--silent", CATCHMENT_URL=demo.url, CATCHMENT_TOKEN=demo.token)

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

"""The manual's recipe for CI, with a real dbt on a real warehouse."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

from tests.support.client import ADMIN_TOKEN
from tests.support.events import dataset, run
from tests.support.postgres import fetch
from tests.support.processes import COMMAND, catchment, server

ROOT = Path(__file__).parents[2]
DEPLOYMENT, PULL_REQUEST = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/check.md").read_text(), re.DOTALL)
WAREHOUSE = "postgres://warehouse:5432"


def test_renaming_a_column_that_another_producer_reads_fails_and_adding_one_passes(dbt, postgres, database, tmp_path):
    project, warehouse = shutil.copytree(ROOT / "tests/data/dbt", tmp_path / "shop"), postgres.create_database()
    fetch(warehouse, "CREATE TABLE people_v2 (id int, email text, code text, closed boolean)")
    shop, model = urlsplit(warehouse).path[1:], project / "models/customers.sql"
    customers, original = dataset(WAREHOUSE, f"{shop}.analytics.customers"), model.read_text()
    producer, viewer = (
        catchment("token", "create", role, "--role", role, "--database", database).stdout.strip()
        for role in ("PRODUCER", "VIEWER")
    )
    with (
        server("--database", database, CATCHMENT_ADMIN_TOKEN=ADMIN_TOKEN) as running,
        running.client(ADMIN_TOKEN) as api,
    ):

        def shell(script, token):
            variables = {"SHOP_HOST": str(postgres.folder), "SHOP_DATABASE": shop, "DO_NOT_TRACK": "1"}
            variables |= {"CATCHMENT_URL": running.url, "CATCHMENT_NAMESPACE": WAREHOUSE, "CATCHMENT_TOKEN": token}
            variables["PATH"] = os.pathsep.join([str(COMMAND.parent), str(Path(dbt).parent), os.environ["PATH"]])
            return subprocess.run(["sh", "-ec", script], cwd=project, env=os.environ | variables).returncode

        assert shell(f"dbt build\ncatchment dbt target\n{DEPLOYMENT}", producer) == 0
        api.settle()
        assert api.links() == ["countries>customers", "customers>history", "people_v2>customers"]
        assert "people_v2.email>customers.email IDENTITY" in api.relations()
        assert api.asset(customers, "kind owners readers { nodes { lastRun { state } } }") == {
            "kind": "VIEW",
            "owners": ["sales"],
            "readers": {"nodes": [{"lastRun": {"state": "COMPLETED"}}, {"lastRun": None}]},
        }
        lineage = {"fields": {"to": {"inputFields": [customers | {"field": "email"}]}}}
        api.send(run(1, [customers], [dataset("s3://lake", "audiences", columnLineage=lineage)], job="newsletter"))

        model.write_text(original.replace("active.email,", "active.email as address,"))
        assert shell(PULL_REQUEST, viewer) == 1
        assert "Breaks: `newsletter` in `jobs`, which writes `audiences`" in (project / "catchment.md").read_text()

        model.write_text(original.replace("active.email,", "active.email, active.code,"))
        assert shell(PULL_REQUEST, viewer) == 0
        assert (project / "catchment.md").read_text() == "### Catchment: Nothing breaks.\n"

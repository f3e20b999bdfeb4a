"""What the first release stored opens whole. `format_1.py` made the files."""

import asyncio
import gzip
import json
import re
import sqlite3
from pathlib import Path

import asyncpg
import pytest

from domain.forgetting.selection import Selection
from tests.support.client import bearer, names, serving
from tests.support.databases import in_database
from tests.support.events import named, run, table, time
from tests.support.everything import everything, in_order
from tests.support.finding import assert_index_is_true
from tests.support.processes import catchment
from tests.upkeep import format_1_names
from tests.upkeep.format_1 import PEOPLE_S, SECRETS, teradata
from tests.upkeep.format_1_jobs import GROUPS
from tests.upkeep.stored import all_text, exported_rows

FILES = Path(__file__).parents[1] / "data/format-1"


def unpacked(name):
    return gzip.decompress((FILES / name).read_bytes())


ANSWERS = json.loads(unpacked("answers.json.gz"))
for _answer in ANSWERS["everything"][1:]:
    for _link in (link for asset in _answer["assets"]["nodes"] for link in asset["links"]["nodes"]):
        # The first release counted a run that never completed.
        if (_link["lastSeenAt"], names(_link["jobs"])) == (time(1), ["load"]):
            _link["lastSeenAt"] = None
# Their namespaces differ only in a password, so they become one job.
OLDER, YOUNGER = sorted(
    (job["id"] for job in ANSWERS["everything"][0]["jobs"]["nodes"] if job["name"] == "rotated job"),
    key=lambda job_id: int(job_id.partition(":")[2]),
)


@pytest.fixture
def old_database(database):
    if "://" not in database:
        Path(database).write_bytes(unpacked("sqlite.db.gz"))
        return database

    async def load():
        connection = await asyncpg.connect(database)
        # The lines that begin with a backslash are for psql.
        await connection.execute(re.sub(r"(?m)^\\.*", "", unpacked("postgresql.sql.gz").decode()))
        await connection.close()

    asyncio.run(load())
    return database


def comparable(answers):
    """With the secrets blanked, and without the two datasets that are then one, or the id of a blanked system."""

    def kept(value):
        if isinstance(value, list):
            return [kept(each) for each in value if "rotated" not in str(isinstance(each, dict) and each.get("name"))]
        return {name: kept(each) for name, each in value.items()} if isinstance(value, dict) else value

    return [in_order(each) for each in kept(json.loads(re.sub("|".join(SECRETS), "***", json.dumps(answers))))]


def assert_whole(api, folder):
    assert comparable(everything(api, as_first_release=True)) == comparable(ANSWERS["everything"])
    assert_index_is_true(api)
    assert api.asset(table("r"), "health { lastWrite { job { name } } } runs { totalCount }") == {
        "health": {"lastWrite": {"job": {"name": "from teradata"}}},
        "runs": {"totalCount": 2},
    }
    assert api.query(PEOPLE_S) == ANSWERS["people"]
    for entity_id in set(re.findall(r'"id": "([^"]+)"', json.dumps(ANSWERS["everything"]))) - {YOUNGER}:
        assert api.node(entity_id), entity_id
    assert api.node(OLDER, "owners") == {"owners": ["team:data"]}
    statuses = {
        name: api.post("/graphql", {"query": "{ __typename }"}, headers=bearer(token)).status_code
        for name, token in ANSWERS["tokens"].items()
    }
    assert statuses == {"kept": 200, "revoked": 401}
    held = all_text(api, folder)
    assert "no event" in held
    assert [secret for secret in SECRETS if secret.lower() in held] == []


def test_the_files_hold_the_secrets_and_were_pruned():
    rows = exported_rows(FILES / "export.gz")

    assert all(secret in json.dumps(rows) for secret in SECRETS)
    assert "pruned only" in json.dumps(rows["job_record"])
    assert "pruned only" not in json.dumps(rows["subject"])


def test_a_server_upgrades_the_database_and_a_rebuild_changes_nothing_more(old_database, tmp_path):
    with serving(old_database) as api:
        assert_whole(api, tmp_path)
        rotated = [asset for asset in ANSWERS["everything"][0]["assets"]["nodes"] if "rotated" in asset["name"]]
        assert [api.node(asset["id"])["id"] for asset in rotated] == [api.id(teradata("***", "rotated"))] * 2

        api.reread()
        assert_whole(api, tmp_path)


def test_what_the_first_release_deleted_can_be_restored(old_database):
    with serving(old_database) as api:
        api.settle()
        log = api.query("{ auditLog(first: 1000) { nodes { action entityId } } }")["auditLog"]["nodes"]
        (job,) = (entry["entityId"] for entry in log if entry["action"] == "virtualJobDelete")

        api.edit("virtualRestore", id=job)

        assert api.node(job, "outputs { nodes { label } }") == {"outputs": {"nodes": [{"label": "q"}]}}


def test_a_server_of_the_first_release_can_store_no_more_events(old_database):
    assert catchment("token", "list", "--database", old_database).returncode == 0

    with pytest.raises((sqlite3.OperationalError, asyncpg.UndefinedTableError), match="event"):
        in_database(old_database, "INSERT INTO event (at, key, subject_key, body) VALUES (0, '', '', '')")


def test_an_export_is_upgraded_as_it_is_restored(database, tmp_path):
    assert catchment("restore", FILES / "export.gz", "--database", database).returncode == 0

    with serving(database) as api:
        assert api.query("{ remapping }") == {"remapping": False}
        assert_whole(api, tmp_path)


def test_an_export_of_an_old_database_has_no_secrets(old_database, tmp_path):
    assert catchment("export", tmp_path / "all.gz", "--database", old_database).returncode == 0

    assert not re.search("|".join(SECRETS), json.dumps(exported_rows(tmp_path / "all.gz")))


def test_what_was_pruned_before_the_upgrade_can_be_forgotten(old_database, tmp_path):
    with serving(old_database) as api:
        api.send(run(20, "r", "s", job="since"))
        api.settle()
        links = set(api.links())

        api.reread(Selection(job="pruned only"))
        assert set(api.links()) == links - {"p>r"}
        assert api.asset(table("p"), "columns { type }") == {"columns": [{"type": None}]}

        api.reread(Selection(dataset_namespace=named("vault")["namespace"], dataset=named("vault")["name"]))
        assert set(api.links()) == links - {"p>r", "vault>early", "vault>late"}
        assert names(api.job("early", "outputs { nodes { name } }")["outputs"]) == ["shop.public.early"]
        assert not re.search("pruned only|vault", all_text(api, tmp_path))


def test_jobs_that_become_one_keep_their_ids_names_and_annotations(database):
    assert catchment("restore", FILES / "jobs.gz", "--database", database).returncode == 0

    with serving(database) as api:
        for _ in ("upgraded", "rebuilt"):
            listed = names(api.query("{ jobs { nodes { name } } }")["jobs"])
            assert listed == ["app", "glue", "model.shop.t", "model.shop.t.sql.1"]
            assert api.links() == ["b>t", "b>u", "b>v"]
            assert api.links(asOf=time(2)) == ["a>t", "a>u", "a>v"]
            for older in (1, 3, 5):
                found = [api.node(f"Job:{number}", "id owners runs { totalCount }") for number in (older, older + 1)]
                assert found == [{"id": f"Job:{older}", "owners": ["team:data"], "runs": {"totalCount": 2}}] * 2
                log = api.query("query($id: ID) { auditLog(entityId: $id) { totalCount } }", id=f"Job:{older}")
                assert log == {"auditLog": {"totalCount": 1}}
            assert [api.job(name, "id")["id"] for name in GROUPS[0] + GROUPS[1]] == ["Job:1"] * 2 + ["Job:3"] * 2
            api.reread()


@pytest.mark.parametrize("export", ["names.gz", "names-pruned.gz"])
def test_names_join_up_as_in_a_fresh_database_and_every_id_resolves(database, tmp_path, export):
    assert catchment("restore", FILES / export, "--database", database).returncode == 0
    query = "{ assets { nodes { namespace name kind system { name } } } systems { nodes { name assetCount } } }"

    with serving(database) as api, serving(str(tmp_path / "fresh.db")) as fresh:
        fresh.send(*format_1_names.events())
        for _ in ("upgraded", "rebuilt"):
            assert (api.links(), api.relations()) == (fresh.links(), fresh.relations())
            assert in_order(api.query(query)) == in_order(fresh.query(query))
            assert all(api.node(f"Asset:{number}") for number in range(1, format_1_names.ASSETS + 1))
            assert all(api.node(f"SystemOfRecord:{number}") for number in range(1, format_1_names.SYSTEMS + 1))
            assert [api.asset(each, "owners") for each in format_1_names.OWNED] == [{"owners": ["team:data"]}] * 2
            api.reread()

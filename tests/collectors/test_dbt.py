"""`catchment dbt`."""

import gzip
import json
from itertools import permutations

import pytest

from tests.support.client import names, serving
from tests.support.dbt import SCHEMAS, Project
from tests.support.events import DATABASE, TEST, dataset_event, run, table, time
from tests.support.processes import catchment

PLACE = ("--namespace", DATABASE, "--job-namespace", "jobs")


@pytest.fixture
def shop(tmp_path):
    return Project(tmp_path / "target", orders="select * from {raw}", totals="select sum(amount) as sum from {orders}")


def printed(folder, *options):
    result = catchment("dbt", folder, *PLACE, *options)
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def jobs(api):
    return names(api.query("{ jobs { nodes { name } } }")["jobs"])


def test_a_project_s_tags_go_with_it_and_leave_those_of_others(api, shop):
    def deploy(*tags):
        shop.settings["orders"] = {"tags": list(tags)}
        api.send_batch(printed(shop.write()))
        return [each["key"] for each in api.asset(table("orders"), "tags { key }")["tags"]]

    api.send(dataset_event(1, table("orders", tags={"tags": [{"key": "scanned", "value": "true"}]})))

    assert sorted(deploy("nightly")) == ["nightly", "scanned"]
    assert deploy() == ["scanned"]


def test_models_have_their_columns_lineage_kinds_and_details(api, shop):
    column = {"name": "email", "description": "Where we write.", "config": {"tags": ["pii"]}}
    shop.settings["orders"] = {
        "description": "One row an order.",
        "tags": ["core"],
        "config": {"materialized": "view", "meta": {"owner": "sales", "tier": 1}},
        "columns": {"email": column, "gone": {"name": "gone", "data_type": "text"}},
    }
    shop.settings["totals"] = {"config": {"group": "finance"}}
    shop.settings["raw"] = {"identifier": "raw_v2", "source_meta": {"owner": {"email": "app@example.com"}}}
    shop.more["groups"] = {"group.shop.finance": {"name": "finance", "owner": {"name": "Finance"}}}

    api.send_batch(printed(shop.write()))
    api.settle()

    assert api.relations() == [
        "orders.amount>totals.sum AGGREGATION",
        *(f"raw_v2.{each}>orders.{each} IDENTITY" for each in ("amount", "email", "id")),
    ]
    orders = api.asset(
        table("orders"), "kind description owners tags { key value } columns { description tags { key } }"
    )
    assert orders == {
        "kind": "VIEW",
        "description": "One row an order.",
        "owners": ["sales"],
        "tags": [{"key": "core", "value": "true"}, {"key": "owner", "value": "sales"}, {"key": "tier", "value": "1"}],
        "columns": [
            {"description": None, "tags": []},
            {"description": "Where we write.", "tags": [{"key": "pii"}]},
            {"description": None, "tags": []},
        ],
    }
    assert api.job("shop.public.shop.totals", "owners parent { name }") == {
        "owners": ["Finance"],
        "parent": {"name": "dbt-run-shop"},
    }
    source = api.asset({"namespace": DATABASE, "name": "shop.app.raw_v2"}, "owners columns { type }")
    assert source == {
        "owners": ["app@example.com"],
        "columns": [{"type": each} for each in shop.sources["raw"].values()],
    }


def test_seeds_snapshots_ephemeral_and_python_models_and_other_projects(api, shop):
    shop.models = {
        "rates": None,
        "recent": "select id from {raw}",
        "theirs": None,
        "history": "select id from {recent}",
        "priced": "select * from {rates}",
        "scored": "{priced} {theirs}",
    }
    shop.settings = {
        "rates": {"resource_type": "seed", "original_file_path": "rates.csv", "config": {"delimiter": ";"}},
        "recent": {"config": {"materialized": "ephemeral"}},
        "theirs": {"original_file_path": "", "package_name": "other"},
        "history": {"resource_type": "snapshot", "config": {"materialized": "snapshot"}},
        "scored": {"language": "python"},
    }
    (shop.folder.parent / "rates.csv").write_text("\ufeffcode;rate\r\nEUR;1\r\n")

    shop.send(api)

    assert api.links() == ["priced>scored", "rates>priced", "raw>history", "theirs>scored"]
    assert api.asset(table("priced"), "columns { name }")["columns"] == [{"name": "code"}, {"name": "rate"}]
    assert api.job("shop.public.shop.scored", "warnings code { language }") == {
        "warnings": [],
        "code": {"language": "python"},
    }
    assert [each for each in jobs(api) if not each.startswith("dbt-")] == [
        "seed.shop.rates",
        "shop.public.shop.history.snapshot",
        "shop.public.shop.priced",
        "shop.public.shop.scored",
    ]


def test_an_old_catalog_gives_way_to_the_sql_and_to_a_crawl(api, shop):
    crawled = {"fields": [{"name": name, "type": "text"} for name in ("id", "amount", "note")]}
    api.send({"eventTime": time(1), "dataset": shop.table("raw", schema=crawled)})
    shop.built["orders"] = {"id": "integer", "email": "text"}

    shop.send(api)

    assert api.asset(table("orders"), "columns { name type }")["columns"] == [
        {"name": "id", "type": "integer"},
        {"name": "amount", "type": None},
        {"name": "note", "type": None},
    ]


def test_a_few_documented_types_are_not_taken_for_all_the_columns(api, shop):
    shop.sources["raw"] = {}
    for kind in ("integer", "bigint"):
        shop.settings["raw"] = {"columns": {"id": {"name": "id", "data_type": kind}}}
        shop.send(api)

    assert api.asset(shop.table("raw"), "columns { name type }")["columns"][0] == {"name": "id", "type": "bigint"}
    assert "raw.id>orders.id IDENTITY" not in api.relations()


def test_an_uncompiled_manifest_gives_table_links_and_keeps_the_known_columns(api, shop):
    result = catchment("dbt", shop.write(compiled=False), *PLACE)
    api.send_batch([json.loads(line) for line in result.stdout.splitlines()])

    assert "Run `dbt compile`" in result.stderr
    assert (api.links(), api.relations()) == (["orders>totals", "raw>orders"], [])

    shop.send(api)
    shop.models["totals"] = "select 1"
    shop.send(api, compiled=False)

    assert api.links() == ["raw>orders"]
    assert len(api.relations()) == 3


def test_it_adds_up_with_dbt_ol(api, shop):
    api.send(*shop.runs(1))
    shop.send(api, at=time(10))
    api.send(*shop.runs(20))
    api.settle()

    assert api.links() == ["orders>totals", "raw>orders"]
    assert jobs(api)[1:] == ["dbt-run-shop", "shop.public.shop.orders", "shop.public.shop.totals"]
    assert api.query("{ assets { totalCount } }")["assets"]["totalCount"] == 3


def test_a_model_that_has_gone_is_retired_for_its_project_and_target_only(api, shop, tmp_path):
    others = [
        Project(tmp_path / "dev", schema="public_dev", **shop.models),
        Project(tmp_path / "staging", namespace="postgres://staging:5432", **shop.models),
        Project(tmp_path / "other", name="shopping", sums="select id from {raw}"),
    ]
    for project in (shop, *others):
        project.send(api)
    del shop.models["totals"]

    shop.send(api)

    assert api.links() == ["orders>totals"] * 2 + ["raw>orders"] * 3 + ["raw>sums"]
    assert api.asset(table("totals"), "writers { totalCount }") == {"writers": {"totalCount": 0}}


def test_the_last_model_of_a_schema_a_seed_and_an_old_alias_are_retired_too(api, shop):
    shop.models["rates"] = None
    shop.settings = {"totals": {"config": {"schema": "marts"}}, "rates": {"resource_type": "seed"}}
    shop.send(api)
    shop.models, shop.settings = {"orders": shop.models["orders"]}, {"orders": {"alias": "sales"}}

    shop.send(api)

    assert api.links() == ["raw>sales"]
    assert api.asset(table("rates"), "writers { totalCount }") == {"writers": {"totalCount": 0}}


def test_what_only_dbt_ol_reported_is_retired_in_any_order(tmp_path, shop):
    hook = "select * from shop.app.raw; insert into shop.public.audit select id from shop.app.raw"
    earlier = [*shop.runs(1), run(3, "totals", job="shop.public.shop.totals.test", **TEST)]
    earlier[0]["job"]["facets"]["sql"]["query"] = f"create table shop.public.orders as {hook}"
    del shop.models["totals"]

    for number, order in enumerate(permutations([earlier, shop.events(at=time(10)), shop.events(at=time(20))])):
        with serving(str(tmp_path / f"{number}.db")) as api:
            for events in order:
                api.send_batch(events)
            api.settle()

            assert api.links() == api.links(asOf=time(11)) == ["raw>audit", "raw>orders"]
            assert api.links(asOf=time(9)) == ["orders>totals", "raw>audit", "raw>orders"]
            assert api.job("shop.public.shop.totals.test", "inputs { totalCount }") == {"inputs": {"totalCount": 0}}


def test_a_retirement_outlasts_a_rebuild_and_a_later_run_undoes_it(api, shop):
    later = list(shop.runs(30))
    shop.send(api, at=time(10))
    del shop.models["totals"]
    shop.send(api, at=time(20))

    api.reread()
    assert api.links() == ["raw>orders"]

    api.send(*later)
    assert api.links() == ["orders>totals", "raw>orders"]


def results(shop, which="build", **statuses):
    def test(name):
        node = {"unique_id": f"test.shop.{name}", "name": name, "resource_type": "test"}
        generic = {"test_metadata": {"name": name}, "column_name": "id", "attached_node": shop.key("orders")}
        return (
            node
            | {"depends_on": {"nodes": [shop.key("orders"), shop.key("totals")]}}
            | ({} if name == "adds_up" else generic)
        )

    shop.more["nodes"] = {f"test.shop.{name}": test(name) for name in statuses}
    timing = [{"name": "execute", "started_at": time(1), "completed_at": time(2)}]
    listed = [{"unique_id": f"test.shop.{name}", "status": each, "timing": timing} for name, each in statuses.items()]
    shop.save("run_results", "run-results/v6", results=listed, args={"which": which})
    return shop.write()


def test_results_of_tests_are_runs_with_assertions_however_often_they_are_sent(api, shop):
    folder = results(shop, unique="pass", not_null="fail", skipped="skipped", adds_up="warn")

    events = printed(folder)
    api.send_batch(events + printed(folder))

    ended = {each["job"]["name"]: each for each in events if each.get("eventType") in ("FAIL", "COMPLETE")}
    (tested,) = ended["shop.public.shop.orders.test"]["inputs"]
    assertions = tested["inputFacets"]["dataQualityAssertions"]["assertions"]
    assert [(each["assertion"], each["column"], each["success"]) for each in assertions] == [
        ("unique", "id", True),
        ("not_null", "id", False),
    ]
    assert {name: names(api.job(name, "runs { nodes { state } }")["runs"], "state") for name in ended} == {
        "shop.public.shop.orders.test": ["FAILED"],
        "shop.public.shop.totals.test": ["COMPLETED"],
        "test.shop.adds_up": ["COMPLETED"],
    }
    assert names({"nodes": api.asset(table("totals"), "upstreamFailures { name }")["upstreamFailures"]}) == [
        "shop.public.shop.orders.test"
    ]
    assert not [each for each in printed(folder, "--no-results") if "run" in each]


def test_tests_that_were_only_compiled_are_no_runs(shop):
    assert not [each for each in printed(results(shop, "generate", unique="success", other="error")) if "run" in each]


def test_exposures_are_dashboards_that_follow_the_manifest(api, shop):
    def expose(*models):
        board = {"unique_id": "exposure.shop.board", "name": "board", "owner": {"name": "Sales"}, "description": "KPIs"}
        needs = {"depends_on": {"nodes": list(map(shop.key, models))}}
        shop.more["exposures"] = {"exposure.shop.board": board | needs} if models else {}
        shop.send(api)
        return [link for link in api.links() if link.endswith(">board")]

    assert expose("orders", "totals") == ["orders>board", "totals>board"]
    found = api.asset({"namespace": "dbt://shop", "name": "board"}, "kind description owners")
    assert found == {"kind": "DASHBOARD", "description": "KPIs", "owners": ["Sales"]}
    del shop.models["totals"]
    assert expose("orders") == ["orders>board"]
    assert expose() == []


def test_an_exposure_of_a_metric_reads_the_tables_behind_it(api, shop):
    def needing(key):
        return {"depends_on": {"nodes": [key]}}

    shop.more |= {
        "exposures": {"exposure.shop.kpis": {"unique_id": "exposure.shop.kpis", "name": "kpis", **needing("metric.m")}},
        "metrics": {"metric.m": needing("semantic_model.s")},
        "semantic_models": {"semantic_model.s": needing(shop.key("totals"))},
    }
    shop.send(api)

    assert "totals>kpis" in api.links()


def test_secrets_are_not_printed(shop):
    shop.models["orders"] = "select pgp_sym_decrypt(email, 'hunter2') as email from {raw}"
    shop.settings["orders"] = {"meta": {"api_token": "hunter2"}}

    assert "hunter2" not in json.dumps(printed(shop.write()))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gzip"])
def test_a_manifest_as_people_save_it(shop, encoding):
    def timeless(path):
        return [each | {"eventTime": None} for each in printed(path)]

    shop.settings["orders"] = {"description": "Één bestelling"}
    expected, file = timeless(shop.write()), shop.folder / "manifest.json"
    text = json.dumps(json.loads(file.read_text()), indent=1, ensure_ascii=False).replace("\n", "\r\n")
    file.unlink()
    file = file.with_suffix(".json.gz") if encoding == "gzip" else file
    file.write_bytes(gzip.compress(text.encode()) if encoding == "gzip" else text.encode(encoding))

    assert timeless(shop.folder) == timeless(file) == expected


def versioned(version, **members):
    return json.dumps({"metadata": {"dbt_schema_version": f"{SCHEMAS}/{version}.json"}, **members})


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("manifest", None, "There is no manifest.json in it"),
        ("manifest", "", "not valid JSON"),
        ("manifest", versioned("manifest/v12")[:-1], "was cut short"),
        ("manifest", '{"name": "an extension"}', "not a dbt manifest file"),
        ("manifest", versioned("catalog/v1"), "It is dbt's catalog file"),
        ("manifest", versioned("manifest/v4"), "Its version is v4"),
        ("manifest", versioned("manifest/v13"), "Its version is v13"),
        ("manifest", versioned("manifest/v12", nodes={"a": {"name": "a"}}), "missing required field `unique_id`"),
        ("catalog", "[]", "catalog.json: It is not a dbt catalog file"),
        ("run_results", "{", "run_results.json: It is not valid JSON"),
    ],
)
def test_any_other_file_is_refused_with_its_cause(shop, file, content, cause):
    path = shop.write() / f"{file}.json"
    path.unlink() if content is None else path.write_text(content)

    result = catchment("dbt", shop.folder, *PLACE)

    assert (result.returncode, result.stdout) == (1, "")
    assert cause in result.stderr


def test_the_warehouse_must_be_named(shop):
    assert "Give --namespace, such as postgres://HOST:5432" in catchment("dbt", shop.write()).stderr


def test_a_table_that_two_targets_share_is_retired_once_both_have_lost_it(api, shop, tmp_path):
    dev = Project(tmp_path / "dev", schema="dev", **shop.models)
    for project in (shop, dev):
        project.models["kept"] = "select id from {raw}"
        project.settings["kept"] = {"schema": "shared", "config": {"target_schema": "shared"}}
        project.send(api)

    for project, is_kept in ((dev, True), (shop, False)):
        del project.models["kept"]
        project.send(api)
        assert ("raw>kept" in api.links()) == is_kept

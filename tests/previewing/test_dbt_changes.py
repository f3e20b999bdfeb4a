"""Changes to a dbt project, beside the jobs of other producers."""

import random

import pytest

from tests.previewing.asking import ask, preview, reader
from tests.previewing.conftest import new_shop
from tests.support.client import tables_written
from tests.support.dbt import Project
from tests.support.events import TEST, run, table, time, under
from tests.support.plans import plan_job, plan_table


def structured(shop):
    """As dbt-ol reports the runs with structured logs: the SQL is wrapped, and in a run of its own."""
    for event in shop.runs(1):
        facets, name = event["job"]["facets"], event["outputs"][0]["name"]
        query = f"create table {name}__dbt_tmp as (\n  {facets.pop('sql')['query']}\n);"
        event["job"]["name"] = facets["dbt_node"]["unique_id"]
        child = run(1, job=f"{name}.sql.1", sql={"query": query}, jobType=facets["jobType"] | {"jobType": "SQL"})
        child["run"]["facets"] = under(event["run"]["runId"], event["job"]["name"])
        yield from (event, child | {"eventTime": event["eventTime"]})


@pytest.fixture(params=["manifest", "dbt-ol", "structured logs"])
def known(request, api, shop):
    """The project as each way reports it, and a job that reads one of its columns."""
    ways = {"manifest": shop.events(at=time(1)), "dbt-ol": shop.runs(1), "structured logs": structured(shop)}
    api.send_batch([*ways[request.param], reader("mailer", "orders", "email")])
    api.settle()


@pytest.fixture
def sent(api, shop):
    shop.send(api)
    api.send(reader("mailer", "orders", "email"))


@pytest.mark.usefixtures("known")
def test_however_the_project_was_reported(api, shop):
    assert preview(api, shop.events()) == ["SAFE"]

    shop.models["staged"] = "select id, email, amount * 2 as amount, 1 as added from {raw}"
    assert ask(api, shop.events())["verdict"] == "SAFE"

    shop.models["staged"] = "select id, email::int as email, amount * 2 as amount from {raw}"
    assert "orders.email RETYPED: mailer BREAKS" in preview(api, shop.events())

    shop.models["staged"] = "select id, email as mail, amount * 2 as amount from {raw}"
    assert {"BREAKS", "orders.email REMOVED: mailer BREAKS", "staged.email REMOVED"} <= set(preview(api, shop.events()))

    shop.models = {"staged": "select id, email, amount * 2 as amount from {raw}"}
    assert preview(api, shop.events()) == ["BREAKS", "orders REMOVED: mailer BREAKS", "totals REMOVED"]


def test_a_breakage_has_its_job_target_and_owners_and_nothing_is_stored(api, shop):
    shop.send(api)
    mailer = reader("mailer", "orders", "email", ownership={"owners": [{"name": "growth"}]})
    mailer["outputs"][0]["facets"]["ownership"] = {"owners": [{"name": "crm"}]}
    api.send(mailer, run(2, mailer["outputs"], "campaigns", job="loader"), reader("counter", "orders", "id"))
    shop.models["staged"] = "select id, amount * 2 as amount from {raw}"

    with api.acting_as("VIEWER"), api.statements() as statements:
        found = ask(api, shop.events())

    assert found["breakages"] == [
        {
            "asset": {"label": "orders"},
            "column": "email",
            "job": {"name": "mailer"},
            "target": {"label": "mailer"},
            "owners": ["crm", "growth"],
        }
    ]
    assert found["affectedAssets"] == [{"label": "mailer"}, {"label": "campaigns"}]
    assert statements
    assert tables_written(statements) == set()


CHANGES = {
    "layout, case and comments": ({"staged": "SELECT ID,\n email, -- why\n amount*2 AS amount FROM {raw}"}, ["SAFE"]),
    "a new column": ({"staged": "select id, email, amount * 2 as amount, 1 as one from {raw}"}, ["SAFE"]),
    "a new model": ({"more": "select email from {orders}"}, ["SAFE"]),
    "a rename that the next model undoes": (
        {
            "staged": "select id, email as mail, amount * 2 as amount from {raw}",
            "orders": "select id, mail as email, amount from {staged}",
        },
        ["SAFE", "orders RECOMPUTED: mailer SAFE", "staged.email REMOVED"],
    ),
    "a rename that a model still uses": (
        {"staged": "select id, email, amount * 2 as price from {raw}"},
        ["BREAKS", "orders.amount REMOVED: totals BREAKS", "staged.amount REMOVED"],
    ),
    "a rename that is mended all the way": (
        {
            "staged": "select id, email, amount * 2 as price from {raw}",
            "totals": "select id, sum(price) as total from {orders} group by 1",
        },
        ["SAFE", "orders.amount REMOVED", "staged.amount REMOVED", "totals.total RECOMPUTED"],
    ),
    "a column that a model names and never uses": (
        {
            "staged": "select id, email from {raw}",
            "totals": "with o as (select id, amount from {orders}) select id, count(*) as total from o group by 1",
        },
        ["BREAKS", "orders.amount REMOVED: totals BREAKS", "staged.amount REMOVED", "totals RECOMPUTED"],
    ),
    "a new model that uses what goes": (
        {"totals": "select id from {orders} group by 1", "more": "select total from {totals}"},
        ["BREAKS", "totals.total REMOVED: more BREAKS"],
    ),
    "another literal": (
        {"staged": "select id, email, amount * 3 as amount from {raw}"},
        ["SAFE", "staged.amount RECOMPUTED"],
    ),
    "another formula, two models up": (
        {"staged": "select id, lower(email) as email, amount * 2 as amount from {raw}"},
        ["SAFE", "staged.email RECOMPUTED: mailer SAFE"],
    ),
    "a filter": (
        {"staged": "select id, email, amount * 2 as amount from {raw} where id > 5"},
        ["SAFE", "staged RECOMPUTED: mailer SAFE"],
    ),
    "a cast to another family": (
        {"staged": "select id, email::int as email, amount * 2 as amount from {raw}"},
        ["BREAKS", "orders.email RETYPED: mailer BREAKS", "staged.email RETYPED"],
    ),
    "a cast within the family": (
        {"staged": "select id::bigint as id, email, amount * 2 as amount from {raw}"},
        ["SAFE", "orders.id RETYPED", "staged.id RETYPED", "totals.id RETYPED"],
    ),
    "a cast around a column of the same name": (
        {
            "orders": "with a as (select id, lower(email) as email, amount from {staged}) "
            "select id, email::int as email, amount from a"
        },
        ["BREAKS", "orders RECOMPUTED: mailer SAFE", "orders.email RETYPED: mailer BREAKS"],
    ),
    "a cast under a model that computes with it": (
        {"staged": "select id, email, amount::text as amount from {raw}"},
        ["UNKNOWN", "orders.amount RETYPED: totals UNKNOWN", "staged.amount RETYPED"],
    ),
    "a CTE that no longer gives what the select names": (
        {"totals": "with o as (select id from {orders}) select id, sum(amount) as total from o group by 1"},
        ["UNKNOWN", "totals RECOMPUTED"],
    ),
    "a new model that names what its source lacks": ({"more": "select nothing from {orders}"}, ["UNKNOWN"]),
    "a column that a source may have gained": ({"more": "select gained from {raw}"}, ["SAFE"]),
    "a star over an unknown table": (
        {"orders": "select * from elsewhere.other.thing"},
        ["UNKNOWN", "orders RECOMPUTED: mailer SAFE", "orders UNKNOWN: mailer UNKNOWN, totals UNKNOWN"],
    ),
}


def built(shop):
    shop.built = dict.fromkeys(("staged", "orders"), shop.sources["raw"])
    return shop


@pytest.fixture(scope="module")
def production(module_api, tmp_path_factory):
    """Previews change nothing, so they can share it."""
    shop = new_shop(tmp_path_factory.mktemp("production"))
    shop.send(module_api)
    module_api.send(reader("mailer", "orders", "email"))
    built(shop).send(module_api)
    return module_api


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_of_sql(production, shop, change):
    models, expected = CHANGES[change]
    built(shop).models |= models

    assert preview(production, shop.events()) == expected


@pytest.mark.usefixtures("sent")
def test_a_reader_whose_columns_are_unknown_is_not_called_safe(api, shop):
    counts = "insert into shop.public.counts select count(*) from shop.public.totals"
    api.send(
        reader("export", "totals"),
        run(1, "totals", job="dashboard"),
        run(1, "totals", job="shop.public.shop.totals.test", **TEST),
        run(1, "totals", "counts", job="counter", sql={"query": counts}),
    )
    assert preview(api, shop.events()) == ["SAFE"]

    shop.models["totals"] = "select id from {orders} group by 1"
    assert preview(api, shop.events()) == ["UNKNOWN", "totals.total REMOVED: dashboard UNKNOWN, export UNKNOWN"]


@pytest.mark.usefixtures("sent")
def test_sql_that_is_uncompiled_or_unreadable_is_not_called_safe(api, shop):
    assert "orders UNKNOWN: mailer UNKNOWN, totals UNKNOWN" in preview(api, shop.events(compiled=False))

    shop.models["orders"] = "select id, (email from {staged}"
    assert "orders UNKNOWN: mailer UNKNOWN, totals UNKNOWN" in preview(api, shop.events())


@pytest.mark.usefixtures("sent")
def test_a_project_that_was_compiled_for_another_target_is_not_called_safe(api, shop, tmp_path):
    for place in ({"schema": "ci_12"}, {"namespace": "postgres://localhost:5432"}):
        found = ask(api, Project(tmp_path / "ci", **place, **shop.models).events())

        assert found["verdict"] == "UNKNOWN"
        assert "Compile for the production target" in found["warnings"][0]


@pytest.mark.usefixtures("sent")
def test_a_change_that_another_warehouse_has_already_is_still_a_change(api, shop, tmp_path):
    shop.models["orders"] = "select id, amount from {staged}"
    Project(tmp_path / "staging", namespace="postgres://staging:5432", **shop.models).send(api)

    assert preview(api, shop.events()) == ["BREAKS", "orders.email REMOVED: mailer BREAKS"]


@pytest.mark.usefixtures("sent")
def test_a_table_goes_with_its_alias_and_stays_as_another_model_or_a_source(api, shop):
    shop.settings["orders"] = {"alias": "sales"}
    assert "orders REMOVED: mailer BREAKS" in preview(api, shop.events())

    sql = shop.models.pop("orders")
    shop.models |= {"sales": sql, "totals": shop.models["totals"].replace("orders", "sales")}
    shop.settings = {"sales": {"alias": "orders"}}
    assert preview(api, shop.events()) == ["SAFE"]

    shop.sources["sales"], shop.settings = {}, {"sales": {"schema": "public", "identifier": "orders"}}
    del shop.models["sales"]
    assert preview(api, shop.events()) == ["SAFE"]


def test_types_by_a_catalog_or_a_contract_and_not_by_documentation_alone(api, shop):
    shop.built["orders"] = {"id": "integer", "email": "character varying(256)", "amount": "numeric"}
    shop.send(api)
    api.send(reader("mailer", "orders", "email"))
    retyped = ["BREAKS", "orders.email RETYPED: mailer BREAKS"]

    shop.built["orders"] = {"id": "INT4", "email": "date", "amount": "decimal(9,2)"}
    assert preview(api, shop.events()) == retyped

    shop.settings["orders"] = {
        "columns": {name: {"name": name, "data_type": kind} for name, kind in shop.built.pop("orders").items()}
    }
    assert preview(api, shop.events()) == ["SAFE"]

    shop.settings["orders"]["config"] = {"contract": {"enforced": True}}
    assert preview(api, shop.events()) == retyped


def test_a_seed_goes_by_its_header_and_a_python_model_by_its_checksum(api, shop):
    shop.models = {"rates": None, "scores": "{rates}"}
    shop.settings = {
        "rates": {"resource_type": "seed", "original_file_path": "rates.csv"},
        "scores": {"language": "python", "checksum": {"name": "sha256", "checksum": "a"}},
    }
    (seed := shop.folder.parent / "rates.csv").write_text("code,rate\n")
    shop.send(api)
    api.send(reader("pricer", "rates", "rate"), reader("ranker", "scores", "score"))
    assert preview(api, shop.events()) == ["SAFE"]

    seed.write_text("code,price\n")
    assert preview(api, shop.events()) == ["BREAKS", "rates.rate REMOVED: pricer BREAKS, scores UNKNOWN"]

    seed.write_text("code,rate\n")
    shop.settings["scores"]["checksum"]["checksum"] = "b"
    assert preview(api, shop.events()) == ["UNKNOWN", "scores UNKNOWN: ranker UNKNOWN"]


@pytest.mark.usefixtures("sent")
def test_a_planned_table_breaks_too(api, shop):
    plan_job(api, api.id(table("totals")), plan_table(api, "plan"), "total sum IDENTITY", name="planned")
    shop.models["totals"] = "select id from {orders} group by 1"

    assert preview(api, shop.events()) == ["BREAKS", "totals.total REMOVED: planned BREAKS"]


def test_the_columns_that_it_says_will_go_are_those_that_go_once_the_change_is_sent(api, shop):
    chance, names = random.Random(18), [f"m{number}" for number in range(6)]

    def model(position):
        source = chance.choice(["raw", *names[:position]])
        kept = [f"{chance.choice(['1', '2'])} as {each}" for each in "abcd" if chance.random() < 0.6]
        return f"select {', '.join(kept) if kept and chance.random() < 0.5 else '*'} from {{{source}}}"

    def columns():
        found = {name: api.asset(table(name), "columns { name }")["columns"] for name in names}
        return {f"{name}.{each['name']}" for name in names for each in found[name]}

    shop.models, gone = {name: model(position) for position, name in enumerate(names)}, 0
    shop.send(api)
    for _ in range(12):
        shop.models |= {names[position]: model(position) for position in chance.sample(range(6), 2)}
        before, said = columns(), {line.split()[0] for line in preview(api, shop.events()) if "REMOVED" in line}
        shop.send(api)

        assert said == before - columns()
        gone += len(said)
    assert gone > 20


def test_a_model_whose_columns_a_macro_lists_passes_a_loss_on(api, shop):
    shop.models["orders"] = "select id, email, amount from {staged}"
    shop.settings["orders"] = {
        "raw_code": "select {{ star(ref('staged')) }}",
        "depends_on": {"nodes": [shop.key("staged")], "macros": ["macro.star"]},
    }
    shop.more["macros"] = {"macro.star": {"macro_sql": "{{ adapter.get_columns_in_relation(of) }}"}}
    shop.send(api)
    shop.models["staged"] = "select id, amount * 2 as amount from {raw}"

    assert preview(api, shop.events()) == ["SAFE", "orders.email REMOVED", "staged.email REMOVED"]


@pytest.mark.usefixtures("sent")
def test_an_exposure_may_break(api, shop):
    board = {"unique_id": "exposure.shop.board", "name": "board", "depends_on": {"nodes": [shop.key("totals")]}}
    shop.more["exposures"] = {"exposure.shop.board": board}
    assert preview(api, shop.events()) == ["SAFE"]

    shop.models["totals"] = "select id from {orders} group by 1"
    assert preview(api, shop.events()) == ["UNKNOWN", "totals.total REMOVED: board UNKNOWN"]

    shop.send(api)
    del shop.models["totals"], shop.more["exposures"]
    assert preview(api, shop.events())[0] == "SAFE"


def test_before_the_first_manifest_a_schema_that_goes_is_not_called_safe(api, shop):
    shop.settings["totals"] = {"config": {"schema": "marts"}}
    api.send(*shop.runs(1), run(9, [shop.table("totals")], job="chart"))
    assert preview(api, shop.events()) == ["SAFE"]

    del shop.models["totals"]
    assert "in a schema that the manifest does not have" in ask(api, shop.events())["warnings"][0]


@pytest.mark.usefixtures("sent")
def test_a_job_namespace_that_is_not_known_is_not_called_safe(api, shop):
    events = shop.events()
    for job in (each["job"] for each in events if "job" in each):
        job["namespace"] = "mistyped"

    assert preview(api, events) == ["UNKNOWN"]


def test_a_model_whose_columns_depend_on_the_data_is_in_doubt_only_if_its_source_loses_one(api, shop):
    shop.models["orders"] = "select * from {staged}, elsewhere.other.thing"
    del shop.models["totals"]
    shop.send(api)
    api.send(reader("mailer", "orders", "email"))

    for columns, verdict in (("id, email, amount * 2 as amount, 1 as one", "SAFE"), ("id, email", "UNKNOWN")):
        shop.models["staged"] = f"select {columns} from {{raw}}"
        assert ask(api, shop.events())["verdict"] == verdict

import random

import pytest

from tests.support.databases import own_seed
from tests.support.events import run, schema, table
from tests.support.everything import everything
from tests.support.plans import moment, plan_job, plan_system, plan_table, rows


def delete(api, entity):
    api.edit(f"virtual{entity.partition(':')[0].removesuffix('OfRecord')}Delete", id=entity)


def restore(api, entity):
    assert api.edit("virtualRestore", "entity { id }", id=entity) == {"entity": {"id": entity}}


def today(api):
    """Without the versions, which only rise."""
    (now,) = everything(api, views=[None])
    return now | {"jobs": sorted(str(job | {"version": 0}) for job in now["jobs"]["nodes"])}


def system_of(api, asset):
    return (api.node(asset, "system { id }")["system"] or {}).get("id")


@pytest.fixture
def real(api):
    api.send(run(1, [table("a", **schema("x int"))], [table("b", **schema("Y int"))]))
    return api.id(table("a")), api.id(table("b"))


@pytest.mark.parametrize("turn", range(2))
def test_deletions_undone_in_reverse_leave_all_as_it_was(api, real, turn):
    rng = random.Random(own_seed(api, turn))
    systems = [plan_system(api, name) for name in ("One", "Two")]
    tables = [plan_table(api, f"t{number}", systemName=rng.choice(["One", "Two", None])) for number in range(5)]
    jobs = [plan_job(api, rng.choice([real[0], *tables]), rng.choice(tables), "x y IDENTITY") for _ in range(8)]
    for entity in (systems[0], tables[0], jobs[0], api.node(jobs[1], "outputs { nodes { columns { id } } }")):
        annotated = entity if isinstance(entity, str) else entity["outputs"]["nodes"][0]["columns"][0]["id"]
        api.edit("annotationSet", entityId=annotated, input={"owners": ["finance"]})
    steps = []
    for entity in rng.sample([*systems, *tables, *jobs], 10):
        if api.node(entity):
            steps.append((entity, today(api)))
            delete(api, entity)
    api.reread()

    for entity, before in reversed(steps):
        restore(api, entity)
        assert today(api) == before


def test_a_job_returns_with_the_later_of_its_ends_but_not_if_it_was_deleted_by_itself(api):
    a, b = plan_table(api, "a"), plan_table(api, "b")
    kept, dropped = plan_job(api, a, b), plan_job(api, a, b)
    for entity in (dropped, a, b):
        delete(api, entity)

    restore(api, a)
    (error,) = api.mutate("virtualRestore", id=kept)["userErrors"]
    assert error["message"] == f"Its table “b” is deleted. Restore that first: {b}"
    restore(api, b)

    assert (api.node(kept), api.node(dropped)) == ({"id": kept}, None)


def test_the_past_still_shows_the_gap(api, real):
    planned = plan_table(api, "planned")
    plan_job(api, real[1], planned)
    before = moment()
    delete(api, planned)
    between = moment()
    restore(api, planned)

    assert [api.links(origin="VIRTUAL", asOf=at) for at in (before, between, None)] == [
        ["b>planned"],
        [],
        ["b>planned"],
    ]
    log = api.query("query($id: ID) { auditLog(entityId: $id, first: 1) { nodes { action before } } }", id=planned)
    assert log["auditLog"]["nodes"] == [{"action": "virtualRestore", "before": None}]


def test_a_system_gets_back_the_tables_that_have_no_other(api):
    stays, moves, goes = (plan_table(api, name, systemName="Plan") for name in ("stays", "moves", "goes"))
    system, other = system_of(api, stays), plan_system(api, "Other")
    delete(api, system)
    api.edit("virtualAssetSetSystem", id=moves, systemId=other)
    delete(api, goes)

    restore(api, system)
    restore(api, goes)

    assert [system_of(api, each) for each in (stays, moves, goes)] == [system, other, system]


def test_a_table_whose_system_is_deleted_returns_to_it_when_it_is_back(api):
    planned, left = (plan_table(api, name, systemName="Plan") for name in ("planned", "left"))
    system = system_of(api, planned)
    api.edit("virtualAssetSetSystem", id=left)
    delete(api, planned)
    delete(api, system)

    restore(api, planned)
    assert system_of(api, planned) is None
    restore(api, system)

    assert (system_of(api, planned), system_of(api, left)) == (system, None)


@pytest.mark.parametrize("last", ["table system", "system table"])
def test_a_deleted_table_follows_its_system_through_any_number_of_deletions(api, last):
    planned = plan_table(api, "planned", systemName="Plan")
    system = system_of(api, planned)
    delete(api, system)
    delete(api, planned)
    restore(api, system)
    delete(api, system)
    log = api.query("query($id: ID) { auditLog(entityId: $id, first: 1) { nodes { before after } } }", id=planned)
    (entry,) = log["auditLog"]["nodes"]
    assert [(side["systemId"], side["deleted"]) for side in entry.values()] == [(system, True), (None, True)]

    for name in last.split():
        restore(api, {"table": planned, "system": system}[name])

    assert system_of(api, planned) == system


def test_a_replaced_table_gets_its_jobs_back(api, real):
    planned = plan_table(api, "planned")
    job = plan_job(api, real[0], planned, "x Y IDENTITY", ("x", None, "FILTER"))
    reader = plan_job(api, planned, real[0])
    api.edit("virtualAssetReplace", id=planned, realAssetId=real[1])
    delete(api, reader)
    assert api.links(origin="VIRTUAL") == ["a>b"]

    restore(api, planned)
    assert api.links(origin="VIRTUAL") == ["a>planned"]
    restore(api, reader)

    assert api.links(origin="VIRTUAL") == ["a>planned", "planned>a"]
    assert rows(api, job) == [("x", "Y", "IDENTITY", None), ("x", None, "FILTER", None)]


def test_what_cannot_be_restored_says_why_and_stays_deleted(api, real):
    planned, system = plan_table(api, "planned", systemName="Plan"), plan_system(api, "Old")
    delete(api, planned)
    delete(api, system)
    namesake = plan_table(api, "PLANNED", systemName="Plan")
    plan_system(api, "OLD")

    codes = [api.refusal("virtualRestore", id=each) for each in (planned, system, namesake, real[0], "Job:99", "x")]

    assert codes == [(code, "id") for code in ["NAME_TAKEN"] * 2 + ["INVALID", "READ_ONLY"] + ["NOT_FOUND"] * 2]
    assert (api.node(planned), api.node(system)) == (None, None)


def test_a_system_is_not_restored_with_two_tables_of_one_name(api):
    first, second = (plan_table(api, name, systemName="Plan") for name in ("first", "second"))
    system = system_of(api, first)
    delete(api, system)
    api.edit("virtualAssetUpdate", id=second, input={"name": "FIRST"})

    assert api.refusal("virtualRestore", id=system) == ("NAME_TAKEN", "id")
    assert api.node(system) is None

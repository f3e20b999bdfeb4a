import pytest

from tests.support.client import names
from tests.support.events import (
    columns,
    dataset,
    dataset_event,
    file,
    lifecycle,
    run,
    schema,
    source,
    symlinks,
    table,
    time,
)

DROP = lifecycle("DROP")


def archived_at(api, dataset):
    return api.asset(dataset, "archivedAt")["archivedAt"]


def column_names(api, label="t"):
    return [column["name"] for column in api.asset(table(label), "columns { name }")["columns"]]


def test_only_a_completed_drop_archives_and_only_a_completed_write_restores(api):
    api.send(run(1, "", [table("t", **DROP)], "START", run_id="drop"))
    assert archived_at(api, table("t")) is None

    api.send(run(2, run_id="drop"), run(3, "a", "t", "FAIL"), run(4, "t", "b", job="reader"))
    assert archived_at(api, table("t")) == time(2)
    assert names(api.query("{ assets { nodes { label } } }")["assets"], "label") == ["a", "b"]

    api.send(run(5, "a", "t"))
    assert archived_at(api, table("t")) is None


def test_dropping_a_partition_archives_nothing(api):
    api.send(run(1, "a", [file("sales/day=1")]), run(2, "", [file("sales/day=1", **DROP)]))

    assert archived_at(api, file("sales")) is None


def test_a_location_lasts_until_its_last_table_is_dropped(api):
    def over_location(label, **facets):
        return file("lake/data", **symlinks(label), **facets)

    api.send(run(1, "", [over_location("one")]), run(2, "", [over_location("two")]))

    api.send(run(3, "", [over_location("one", **DROP)]))
    assert api.asset(table("one"), "label archivedAt") == {"label": "two", "archivedAt": None}

    api.send(run(4, "", [over_location("two", **DROP)]))
    assert archived_at(api, table("one")) == time(4)


def test_a_writer_s_schema_outranks_a_reader_s_and_an_empty_one_says_nothing(api):
    api.send(run(1, "a", [table("t", **schema("x int, y int"))]))
    api.send(run(2, [table("t", **schema("value text"))], "b", job="reader"), run(3, "a", [table("t", schema={})]))
    assert column_names(api) == ["x", "y"]

    api.send(dataset_event(4, table("t", schema={"_deleted": True})))
    assert column_names(api) == []

    api.send(run(5, [table("t", **schema("value text"))], "b", job="reader"))
    assert column_names(api) == ["value"]


def test_a_schema_without_types_adds_and_removes_nothing(api):
    documented = {"fields": [{"name": "X", "description": "The amount."}, {"name": "z"}]}
    api.send(dataset_event(1, table("t", **schema("x int, y int"))), dataset_event(2, table("t", schema=documented)))

    assert api.asset(table("t"), "columns { name type description }")["columns"] == [
        {"name": "x", "type": "int", "description": "The amount."},
        {"name": "y", "type": "int", "description": None},
        {"name": "z", "type": None, "description": None},
    ]
    api.send(dataset_event(3, table("t", **schema("y int"))))
    assert column_names(api) == ["y"]


def test_columns_are_the_schema_and_what_current_relations_name(api):
    nested = {"fields": [{"name": "address", "type": "struct", "fields": [{"name": "city", "type": "text"}]}]}
    api.send(run(1, "a", [table("t", schema=nested, **columns(old=source("a", "x")))]))
    api.send(run(2, "a", [table("t", **columns(new=source("a", "x")))]))

    assert column_names(api) == ["address", "address.city", "new"]
    assert column_names(api, "a") == ["x"]


def test_facets_replace_whole_and_stay_until_deleted(api):
    tags = {"tags": [{"key": "tier", "value": "gold"}, {"key": "pii", "value": True, "field": "X"}]}
    first = {"documentation": {"description": "Old."}, "custom": {"a": 1}, "ownership": {"owners": [{"name": "ops"}]}}
    api.send(dataset_event(1, table("t", **first, tags=tags, **schema("x int"))))
    api.send(dataset_event(2, table("t", custom={"b": 2}, documentation={"_deleted": True})))

    selection = 'description owners tags { key value } facets(names: ["custom"]) columns { tags { key value } }'
    assert api.asset(table("t"), selection) == {
        "description": None,
        "owners": ["ops"],
        "tags": [{"key": "tier", "value": "gold"}],
        "facets": {"custom": {"b": 2}},
        "columns": [{"tags": [{"key": "pii", "value": "true"}]}],
    }


@pytest.mark.parametrize(("stated", "kind"), [("VIEW", "VIEW"), ("STREAM", "TOPIC"), ("JOB_OUTPUT", "TABLE")])
def test_the_dataset_type_gives_the_kind(module_api, stated, kind):
    module_api.send(dataset_event(1, table(stated, datasetType={"datasetType": stated})))

    assert module_api.asset(table(stated), "kind") == {"kind": kind}


def test_tables_over_one_location_are_told_apart(api):
    prod, dev = (dataset("trino://engine", f"{catalog}.s.t") for catalog in ("prod", "dev"))
    api.send(run(1, "", [file("shared", **symlinks(prod, dev))]), run(2, "", [{**dev, "facets": DROP}]))
    assert archived_at(api, prod) is None

    api.send(run(3, "", [file("w/t", **symlinks("old"))]))
    api.send(run(4, "", [file("w/t", **symlinks("new"), **lifecycle("RENAME", file("w/t")))]))
    api.send(run(5, "", [table("new", **DROP)]))
    assert api.asset(table("old"), "label archivedAt") == {"label": "new", "archivedAt": time(5)}


def test_a_reader_s_partial_schema_describes_columns_but_adds_none(api):
    documented = {"fields": [{"name": "x", "description": "The amount."}, {"name": "gone"}]}
    api.send(run(1, "a", [table("t", **schema("X int"))]), run(2, [table("t", schema=documented)], job="dbt"))

    assert api.asset(table("t"), "columns { name description }")["columns"] == [
        {"name": "X", "description": "The amount."}
    ]

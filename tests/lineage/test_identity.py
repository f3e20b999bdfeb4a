import pytest

from tests.support.client import names
from tests.support.events import (
    STREAMING,
    columns,
    dataset,
    dataset_event,
    file,
    lifecycle,
    named,
    run,
    schema,
    source,
    symlinks,
    table,
)

FOLDER = {"datasetType": {"datasetType": "FOLDER"}}
SAME = [
    (("postgres://one:5432", "a.b.c"), ("PostgreSQL://ONE/", "a.b.c")),
    (("mysql://two", "a.b"), ("jdbc:mysql://user:hunter2@two:3306", "a.b")),
    (("s3://three", "in/a"), ("s3n://THREE/", "/in/a/")),
    (("gs://four", "a"), ("gs://four", "a/year=2026/month=03/part-0.parquet")),
    (("kafka://a5:9092,b5:9092", "t"), ("kafka://PLAINTEXT://B5, a5:9092", "t")),
    (("hive://six:9083", "db.t"), ("hive://six", "DB.T")),
    (("mssql://seven", "a.dbo.t"), ("mssql://seven:1433", "A.DBO.T")),
    (("file", "/eight"), ("file://", "/eight/")),
    (("bigquery", "p.d.nine"), ("BigQuery", "p.d.nine")),
    (("postgres://[::10]", "a.b.c"), ("postgres://[::10]:5432", "a.b.c")),
    (("custom", "nul\x00\ud800"), ("custom", "nul\ufffd\ufffd")),
]
DISTINCT = [
    (("postgres://case", "a.b.c"), ("postgres://case", "a.b.C")),
    (("postgres://port:5432", "a.b.c"), ("postgres://port:5433", "a.b.c")),
    (("s3://keys", "a"), ("s3://keys", "A")),
    (("abfss://one@account.example.com", "a"), ("abfss://two@account.example.com", "a")),
    (("spanner://project:one", "a.b.c"), ("spanner://project:two", "a.b.c")),
    (("kafka://topics", "token=a"), ("kafka://topics", "token=b")),
    (("Plain", "a"), ("plain", "a")),
    (("bigquery", "p.d.t"), ("bigquery", "p.d.T")),
]


@pytest.mark.parametrize(("first", "later"), SAME, ids=ascii)
def test_spellings_of_one_name_are_one_asset(module_api, first, later):
    module_api.send(dataset_event(2, dataset(*later)), dataset_event(1, dataset(*first)))

    assert module_api.id(dataset(*first)) == module_api.id(dataset(*later))
    assert module_api.asset(dataset(*later), "namespace")["namespace"] == first[0]


@pytest.mark.parametrize(("one", "other"), DISTINCT, ids=ascii)
def test_other_names_stay_apart(module_api, one, other):
    module_api.send(dataset_event(1, dataset(*one)), dataset_event(2, dataset(*other)))

    assert module_api.id(dataset(*one)) != module_api.id(dataset(*other))


@pytest.mark.parametrize(
    ("name", "kind", "label", "path"),
    [
        (("postgres://paths", "shop.public.orders"), "TABLE", "orders", "Database:shop Schema:public Table:orders"),
        (("postgres://paths", "public.short"), "TABLE", "short", "Table:public.short"),
        (("s3://paths", "a/b/c.csv"), "FILE", "c.csv", "Bucket:paths Folder:a Folder:b File:c.csv"),
        (("s3://paths", "sales/day=1"), "FOLDER", "sales", "Bucket:paths Folder:sales"),
        (("kafka://paths", "orders.created"), "TOPIC", "orders.created", "Topic:orders.created"),
        (("arn:aws:glue:eu-west-1:1", "table/db/t"), "TABLE", "t", "Database:db Table:t"),
        (("unheard-of", "a.b/c"), "OTHER", "a.b/c", "Dataset:a.b/c"),
    ],
)
def test_a_name_is_read_by_its_technology(module_api, name, kind, label, path):
    module_api.send(dataset_event(1, dataset(*name)))

    asset = module_api.asset(dataset(*name), "kind label path { level name }")

    assert (asset["kind"], asset["label"]) == (kind, label)
    assert " ".join(f"{each['level']}:{each['name']}" for each in asset["path"]) == path


def test_ids_keep_resolving_through_a_merge_and_a_split(api):
    api.send(run(1, "a", [file("lake/t")]), run(2, "t", "b", job="other"))
    path_id, table_id = api.id(file("lake/t")), api.id(table("t"))
    both = "query($a: ID!, $b: ID!) { a: asset(id: $a) { name } b: asset(id: $b) { name } }"

    api.send(dataset_event(3, file("lake/t", **symlinks("t"))))
    assert api.query(both, a=path_id, b=table_id) == {"a": {"name": "shop.public.t"}, "b": {"name": "shop.public.t"}}
    assert api.asset(table("t"), "aliases { namespace name }") == {"aliases": [named(file("lake/t"))]}
    assert api.links() == ["a>t", "t>b"]
    assert names(api.query("{ systems { nodes { name } } }")["systems"]) == ["postgres://db:5432"]

    api.send(dataset_event(4, file("lake/t", symlinks={"_deleted": True})))
    assert api.query(both, a=path_id, b=table_id) == {"a": {"name": "lake/t"}, "b": {"name": "shop.public.t"}}
    assert api.asset(table("t"), "upstream { links { id } }") == {"upstream": {"links": []}}


def test_a_folder_stands_for_the_paths_beneath_it(api):
    api.send(run(1, [file("in/a.csv")], "t"), run(2, [file("inbox/c.csv")], "u", job="other"))
    api.send(dataset_event(3, file("in/", **FOLDER)), run(4, [file("in/deep/b.csv")], "t"))
    api.send(dataset_event(5, file("in/a.csv", **lifecycle("DROP"))))

    assert api.links() == ["c.csv>u", "in>t"]
    assert api.asset(file("in/never-reported.csv"), "kind archivedAt") == {"kind": "FOLDER", "archivedAt": None}


def test_job_local_names_join_no_two_jobs(api):
    local = dataset("kafka://broker", "default_catalog.default_database.sink")
    api.send(run(1, "a", [local], job="one", **STREAMING), run(2, [local], "b", job="two", **STREAMING))

    reached = api.asset(table("a"), "downstream(depth: 5) { nodes { asset { name } } }")["downstream"]["nodes"]

    assert [node["asset"]["name"] for node in reached] == ["shop.public.a", local["name"]]


def test_a_job_local_name_gives_way_to_its_physical_one(api):
    def local(topic):
        return dataset("kafka://broker", "default_catalog.db.source", **symlinks(dataset("kafka://broker", topic)))

    api.send(run(1, [local("old")], "t", **STREAMING), run(2, [local("new")], "t", **STREAMING))

    assert api.links() == ["new>t"]
    assert api.id(dataset("kafka://broker", "old")) != api.id(dataset("kafka://broker", "new"))


def test_a_rename_within_one_asset_only_changes_the_name_shown(api):
    api.send(run(1, "a", [file("lake/t", **symlinks("old"))]))
    api.send(
        run(2, "", [table("new", **lifecycle("RENAME", "old"), **symlinks(file("lake/t"), kind="LOCATION"))], job="mv")
    )

    assert api.links() == ["a>new"]
    assert api.asset(table("old"), "label archivedAt") == {"label": "new", "archivedAt": None}


def test_columns_follow_a_schema_that_comes_late_or_changes(api):
    api.send(run(1, "a", [table("b", **columns(total=source("a", "amount", "IDENTITY")))]))

    api.send(dataset_event(2, table("a", **schema("AMOUNT int"))))
    assert api.relations() == ["a.AMOUNT>b.total IDENTITY"]

    api.send(dataset_event(3, table("a", **schema("AMOUNT int, Amount int"))))
    assert api.relations() == ["a.amount>b.total IDENTITY"]


def test_a_merge_finds_a_run_whose_events_name_two_jobs(api):
    api.send(dataset_event(0, table("first")))
    api.send(run(1, [file("lake/a")], "", "START", "early", "r"), run(2, "", "b", "COMPLETE", "late", "r"))
    api.send(dataset_event(3, file("lake/a", **symlinks("first"))))

    assert api.run("r", "job { name }") == {"job": {"name": "late"}}
    assert api.links() == ["first>b"]


def test_an_expansion_by_an_id_from_before_a_merge_still_opens(api):
    api.send(dataset_event(0, table("q")))
    api.send(
        run(1, [file("merged/p")], [file("merged/q")], job="m1"),
        run(1, [file("merged/q")], [file("merged/r")], job="m2"),
    )
    old_id = api.id(file("merged/q"))
    api.send(dataset_event(2, file("merged/q", **symlinks("q"))))
    walk = f'lineage(expand: [{{id: "{old_id}", direction: DOWNSTREAM}}]) {{ nodes {{ asset {{ label }} }} }}'

    nodes = api.asset(file("merged/p"), walk)["lineage"]["nodes"]

    assert [node["asset"]["label"] for node in nodes] == ["p", "q", "r"]

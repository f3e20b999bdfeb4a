import asyncio
import json
import socket
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import asyncpg
import pytest

from tests.support.events import dataset, dataset_event, run
from tests.support.processes import catchment

SHOP = Path(__file__).with_name("scripts") / "shop.sql"
POSTGRES = "postgres://localhost:5432"


def in_postgres(url, script):
    async def run():
        connection = await asyncpg.connect(url)
        await connection.execute(script)
        await connection.close()

    asyncio.run(run())


def in_sqlite(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def crawl(*arguments, **variables):
    result = catchment("crawl", *arguments, **variables)
    assert result.returncode == 0, result.stderr
    return result


def warnings(result):
    return [line for line in result.stderr.splitlines() if line.startswith("Warning: ")]


def test_postgresql_over_time(live, postgres):
    url = postgres.create_database()
    db = url.partition("@/")[2].partition("?")[0]
    in_postgres(url, SHOP.read_text())

    (warning,) = warnings(crawl(url, *live.options))

    public = ["customers", "Customers", "v1.2", "everyone", "other_case", "catalogued", "constants", "odd"]
    names = [*(f"public.{each}" for each in public), "Sales.orders", "Sales.old", "Sales.Revenue", "scratch.notes"]
    assert live.archived(POSTGRES, f"{db}.") == dict.fromkeys(names, False)
    assert live.asset(
        "postgresql://localhost", f"{db}.public.customers", "kind description columns { name type description }"
    ) == {
        "kind": "TABLE",
        "description": "Who buys",
        "columns": [
            {"name": "id", "type": "integer", "description": None},
            {"name": "Full Name", "type": "character varying(80)", "description": None},
            {"name": "region", "type": "text", "description": "Where they live"},
        ],
    }
    assert live.asset(POSTGRES, f"{db}.public.v1.2", "label") == {"label": "v1.2"}
    assert live.asset(POSTGRES, f"{db}.Sales.Revenue", "kind") == {"kind": "VIEW"}
    assert live.relations(POSTGRES, f"{db}.Sales.Revenue") == {
        "everyone.Full Name>who IDENTITY",
        "orders.amount>total AGGREGATION",
        "everyone.id>None JOIN",
        "orders.customer>None JOIN",
        "everyone.region>None FILTER",
        "everyone.Full Name>None GROUP_BY",
    }
    assert len(live.relations(POSTGRES, f"{db}.public.everyone")) == 3
    assert live.relations(POSTGRES, f"{db}.public.other_case") == {"Customers.ID>a IDENTITY"}
    assert live.relations(POSTGRES, f"{db}.Sales.old") == {"orders.amount>amount IDENTITY"}
    assert live.sources(POSTGRES, f"{db}.public.catalogued") == {}
    assert f"{db}.public.odd has links but no column relations" in warning
    assert live.sources(POSTGRES, f"{db}.public.odd") == {"customers": False}

    in_postgres(
        url,
        """DROP SCHEMA scratch CASCADE; DROP VIEW "Sales".old;
        CREATE OR REPLACE VIEW other_case (a) AS SELECT id + 1 FROM customers""",
    )
    crawl(url.replace("postgresql://", "postgres://"), "--schema", "public", *live.options)

    assert not any(live.archived(POSTGRES, f"{db}.").values())
    assert live.relations(POSTGRES, f"{db}.public.other_case") == {"customers.id>a TRANSFORMATION"}
    assert live.sources(POSTGRES, f"{db}.public.other_case") == {"customers": False}

    crawl(url, *live.options)

    assert {name for name, gone in live.archived(POSTGRES, f"{db}.").items() if gone} == {"scratch.notes", "Sales.old"}


def test_sqlite_over_time(live, tmp_path):
    path = tmp_path / "my shop #1.db"
    namespace = f"sqlite://{path}"
    in_sqlite(
        path,
        """CREATE TABLE Orders (id INTEGER PRIMARY KEY AUTOINCREMENT, "Net Amount" REAL);
        CREATE TABLE notes (a, b); CREATE VIRTUAL TABLE words USING fts5(word);
        CREATE VIEW everything AS SELECT * FROM main.ORDERS;
        CREATE VIEW totals (total) AS SELECT sum([net amount]) FROM everything;
        CREATE VIEW jotted AS SELECT a FROM notes""",
    )
    before = path.read_bytes()

    assert not warnings(crawl(path, *live.options))

    assert path.read_bytes() == before
    assert live.archived(namespace).keys() == {"Orders", "notes", "words", "everything", "totals", "jotted"}
    assert live.relations(namespace, "everything") == {"Orders.id>id IDENTITY", "Orders.Net Amount>Net Amount IDENTITY"}
    assert live.relations(namespace, "totals") == {"everything.Net Amount>total AGGREGATION"}

    in_sqlite(path, "DROP TABLE notes; DROP VIEW totals; CREATE VIEW totals AS SELECT 1 AS total")
    (warning,) = warnings(
        crawl(CATCHMENT_SOURCE=f"sqlite:///{path}", CATCHMENT_URL=live.url, CATCHMENT_TOKEN=live.options[-1])
    )

    assert warning == "Warning: The view jotted has no lineage: no such table: main.notes"
    assert [name for name, gone in live.archived(namespace).items() if gone] == ["notes"]
    assert live.sources(namespace, "totals") == {}

    # More than one batch.
    in_sqlite(
        path, "BEGIN; CREATE TABLE notes (a);" + "".join(f"CREATE TABLE t{n} (a);" for n in range(510)) + "COMMIT"
    )
    crawl(path, *live.options)

    assert list(live.archived(namespace).values()) == [False] * 516
    assert (live.columns(namespace, "notes"), live.sources(namespace, "jotted")) == (["a"], {"notes": False})


def test_another_database_is_read_through_its_driver(live, tmp_path):
    # A driver is a package with an entry point. This one is SQLAlchemy's for SQLite, under another name.
    package = tmp_path / "otherdb-1.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Name: otherdb\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[sqlalchemy.dialects]\notherdb = sqlalchemy.dialects.sqlite:dialect\n")
    in_sqlite(tmp_path / "shop.db", "CREATE TABLE t (a INT); CREATE VIEW v AS SELECT a + 1 AS b FROM t")

    crawl(f"otherdb:///{tmp_path}/shop.db", "--namespace", "mysql://db", *live.options, PYTHONPATH=str(tmp_path))

    assert live.relations("mysql://db:3306", "main.v") == {"t.a>b TRANSFORMATION"}


def test_events_are_printed_without_the_password_and_need_no_privileges(postgres):
    url = postgres.create_database()
    in_postgres(url, "CREATE TABLE t (a int); CREATE VIEW v AS TABLE t; CREATE ROLE onlooker LOGIN")

    result = crawl(url.replace("catchment@", "onlooker:hunter2@"), "--namespace", "postgres://db:5432")

    inventory, table, view = map(json.loads, result.stdout.splitlines())
    assert "hunter2" not in result.stdout + result.stderr
    assert inventory["job"]["facets"]["catchment_inventory"]["complete"]
    assert table["dataset"]["namespace"] == "postgres://db:5432"
    assert [each["name"] for each in view["dataset"]["facets"]["lineage"]["inputs"]] == [table["dataset"]["name"]]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("sqlite:///{folder}/missing.db", "missing.db is neither a SQLite file nor a URL"),
        (__file__, "file is not a database"),
        ("host=db password=hunter2", "The database is neither a SQLite file nor a URL"),
        ("postgres://me:hunter2@127.0.0.1:{port}/shop", "Cannot read postgres://127.0.0.1:{port}: "),
        ("postgres://me:1/hunter2@127.0.0.1:{port}/shop", "percent-encode"),
        ("nosuchdb://me:hunter2@127.0.0.1:{port}/shop", "Install the SQLAlchemy driver for nosuchdb"),
    ],
)
def test_a_failed_crawl_is_one_line_and_no_event(tmp_path, source, message):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        places = {"folder": tmp_path, "port": unheard.getsockname()[1]}
        result = catchment("crawl", source.format(**places))

    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert message.format(**places) in result.stderr
    assert "hunter2" not in result.stderr
    assert not list(tmp_path.iterdir())


def test_a_crawl_archives_what_others_reported_and_it_does_not_find(live, postgres):
    url = postgres.create_database()
    db = url.partition("@/")[2].partition("?")[0]
    in_postgres(
        url,
        """CREATE SCHEMA other; CREATE TABLE kept (day int) PARTITION BY LIST (day);
        CREATE TABLE kept_1 PARTITION OF kept FOR VALUES IN (1)""",
    )

    def written(minute, *names):
        return run(minute, outputs=[dataset(POSTGRES, f"{db}.{name}") for name in names], job=db)

    def archived():
        return {name for name, gone in live.archived(POSTGRES, f"{db}.").items() if gone}

    live.api.send(written(1, "public.kept", "public.kept_1", "public.gone", "other.gone", "pg_catalog.pg_class"))
    crawl(url, "--schema", "public", *live.options)
    assert archived() == {"public.gone"}

    crawl(url, *live.options)
    live.api.send(written(2, "public.late"), written(3, "public.new") | {"eventTime": datetime.now(UTC).isoformat()})
    assert archived() == {"public.gone", "other.gone", "public.late"}

    live.api.send(written(4, "public.gone") | {"eventTime": datetime.now(UTC).isoformat()})
    assert archived() == {"other.gone", "public.late"}


def test_a_crawl_that_may_not_see_everything_archives_only_its_own(live, tmp_path):
    in_sqlite(tmp_path / "one.db", "CREATE TABLE found (a int)")
    namespace = f"sqlite://{tmp_path.name}"
    live.api.send(run(1, outputs=[dataset(namespace, "in_another_file")], job=tmp_path.name))

    crawl(tmp_path / "one.db", "--namespace", namespace, *live.options)

    assert live.archived(namespace) == {"found": False, "in_another_file": False}


def test_a_view_that_becomes_a_table_loses_its_links(live, tmp_path):
    path = tmp_path / "shop.db"
    namespace, view = f"sqlite://{path}", "CREATE VIEW v AS SELECT a FROM s"
    in_sqlite(path, f"CREATE TABLE s (a int); CREATE TABLE declared (a int); {view}")
    live.api.send(dataset_event(1, dataset(namespace, "declared", lineage={"inputs": [dataset(namespace, "s")]})))

    sources = []
    for change in (
        "",
        "DROP VIEW v; CREATE TABLE v (a int)",
        f"DROP TABLE v; {view}",
        "DROP VIEW v; CREATE TABLE v (a int)",
    ):
        in_sqlite(path, change)
        crawl(path, *live.options)
        sources.append(list(live.sources(namespace, "v")))

    assert sources == [["s"], [], ["s"], []]
    assert live.sources(namespace, "declared") == {"s": False}


def test_routines_are_jobs_whose_lineage_a_call_takes(live, postgres):
    url = postgres.create_database()
    db = url.partition("@/")[2].partition("?")[0]
    in_postgres(
        url,
        f"""CREATE TABLE a (x int); CREATE TABLE b (y int); CREATE TABLE c (z int); CREATE SCHEMA etl;
        CREATE PROCEDURE etl.load_{db}() LANGUAGE plpgsql AS $$ BEGIN INSERT INTO b SELECT * FROM a; END $$;
        CREATE FUNCTION twice(n int) RETURNS int LANGUAGE sql RETURN n * 2;
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN INSERT INTO c VALUES (NEW.y); RETURN NEW; END $$;
        CREATE TRIGGER noted AFTER INSERT ON b FOR EACH ROW EXECUTE FUNCTION note();""",
    )

    def jobs():
        fields = "name warnings links { nodes { source { label } target { label } } }"
        found = live.api.query(f"{{ jobs(first: 1000) {{ nodes {{ {fields} }} }} }}")["jobs"]["nodes"]
        return {
            job["name"].rpartition(f"{db}.")[2]: [
                f"{each['source']['label']}>{each['target']['label']}" for each in job["links"]["nodes"]
            ]
            + job["warnings"]
            for job in found
            if f"{db}." in job["name"]
        }

    assert not warnings(crawl(url, *live.options))
    live.api.send(run(1, job=f"{db}.nightly", run_id=db, sql={"query": f"CALL etl.load_{db}()"}))
    live.api.settle()

    assert jobs() == {f"etl.load_{db}": ["a>b"], "nightly": ["a>b"], "public.note": [], "public.noted": ["b>c"]}
    assert live.relations(POSTGRES, f"{db}.public.b") == {"a.x>y IDENTITY"}

    in_postgres(url, f"DROP PROCEDURE etl.load_{db}")
    crawl(url, *live.options)
    assert jobs()[f"etl.load_{db}"] == []

"""`catchment check` on folders of SQL."""

import json
from urllib.parse import urlsplit

import pytest

from tests.previewing.asking import lines
from tests.support.events import dataset, run
from tests.support.postgres import fetch
from tests.support.processes import catchment

FILES = {
    "1_people": "CREATE TABLE people (id int, email text, age int, fax text)",
    "1_people_less": "ALTER TABLE people DROP fax",
    "2_adults": "CREATE VIEW adults AS SELECT * FROM people WHERE age > 17",
    "3_fill": "CREATE PROCEDURE fill() AS $$ BEGIN INSERT INTO ages (age) SELECT age FROM people; END $$",
    "4_nightly": "CALL fill()",
    "4_once": "CREATE TABLE notes (id int, note text); INSERT INTO old_notes (note) SELECT note FROM notes",
    "4_view": "CREATE VIEW noted AS SELECT id, note FROM notes",
    "4_dead": "CREATE VIEW dead AS SELECT note FROM notes",
    "4_dead_gone": "DROP VIEW IF EXISTS s.dead",
    "V1": "CREATE VIEW repeated AS SELECT id FROM people",
    "R__repeated": "CREATE OR REPLACE VIEW repeated AS SELECT id, age FROM people",
    "1_p": "CREATE TABLE p (a int, b int)",
    "4_both": "INSERT INTO q (x) SELECT b FROM p; CREATE VIEW r AS SELECT a FROM p",
    "4_view_again": "CREATE OR REPLACE VIEW noted AS SELECT id FROM notes",
}


class Repository:
    """Sent once, with a job that reads a column and one that writes it. Each check has a copy with some changes."""

    def __init__(self, live, folders):
        self.live, self.folders, self.namespace = live, folders, "postgres://checked:5432"
        assert self.run("sql", {}).returncode == 0
        adults, ages, people = (dataset(self.namespace, f"d.s.{name}") for name in ("adults", "ages", "people"))
        copied = {"fields": {"email": {"inputFields": [adults | {"field": "email"}]}}}
        loaded = {"fields": {"id": {"inputFields": [{"namespace": "s3://in", "name": "people", "field": "id"}]}}}
        live.api.send(
            run(1, [adults], [dataset("s3://out", "mail", columnLineage=copied)], job="mailer"),
            run(1, [ages], job="chart"),
            run(1, [], [people | {"facets": {"columnLineage": loaded}}], job="loader"),
        )
        live.api.settle()

    def run(self, command, changes, *options):
        folder = self.folders.mktemp("sql")
        for name, text in (FILES | changes).items():
            if text is not None:
                (folder / f"{name}.sql").write_text(text)
        place = ("--namespace", self.namespace, "--default-schema", "d.s", "--job", "checked")
        return catchment(command, folder, "--dialect", "postgres", *place, *self.live.options, *options)


@pytest.fixture(scope="module")
def repository(live, tmp_path_factory):
    return Repository(live, tmp_path_factory)


EMAIL_GOES = ["BREAKS", "adults.email REMOVED: mailer BREAKS", "people.email REMOVED"]
CHANGES = {
    "nothing": ({}, ["SAFE"]),
    "a migration that adds": ({"5": "ALTER TABLE people ADD COLUMN note text; CREATE INDEX ON people (id)"}, ["SAFE"]),
    "a renamed column that a view follows": (
        {"5": "ALTER TABLE people RENAME COLUMN email TO mail"},
        ["SAFE", "people.email REMOVED"],
    ),
    "a renamed column that a procedure reads": (
        {"5": "ALTER TABLE people RENAME age TO years"},
        ["BREAKS", "people.age REMOVED: sql BREAKS, sql BREAKS"],
    ),
    "a view's column that is renamed and then dropped": (
        {"5": "ALTER TABLE people RENAME email TO mail", "6": "ALTER TABLE people DROP mail"},
        ["BREAKS", "people.email REMOVED: sql BREAKS"],
    ),
    "a new view on a column that an earlier migration dropped": (
        {"5": "CREATE VIEW late AS SELECT fax FROM people"},
        ["UNKNOWN"],
    ),
    "a new view on a column that the migration before adds": (
        {"5": "ALTER TABLE people ADD fax text", "6": "CREATE VIEW late AS SELECT fax FROM people"},
        ["SAFE"],
    ),
    "a column that a file without a number uses": (
        {"patch": "ALTER TABLE p DROP b"},
        ["BREAKS", "p.b REMOVED: sql BREAKS"],
    ),
    "an edited definition": ({"1_people": "CREATE TABLE people (id int, age int, fax text)"}, EMAIL_GOES),
    "a dropped column that another job fills": (
        {"5": "ALTER TABLE people DROP COLUMN id"},
        ["BREAKS", "people.id REMOVED: loader BREAKS, sql BREAKS, sql BREAKS"],
    ),
    "a column that only past migrations used": ({"5": "ALTER TABLE notes DROP note"}, ["SAFE", "notes.note REMOVED"]),
    "the same, by making the table anew": (
        {
            "5": """CREATE TABLE n (id int); INSERT INTO n SELECT id FROM notes; DROP VIEW noted; DROP TABLE notes;
            ALTER TABLE n RENAME TO notes"""
        },
        ["SAFE", "noted REMOVED", "notes.note REMOVED"],
    ),
    "the same beside a view": ({"5": "ALTER TABLE p DROP b"}, ["SAFE", "p.b REMOVED"]),
    "a migration that moves a column's values first": (
        {"5": "INSERT INTO old_notes (note) SELECT note FROM notes; ALTER TABLE notes DROP note"},
        ["SAFE", "notes.note REMOVED"],
    ),
    "a repeatable migration": (
        {"R__repeated": FILES["R__repeated"].replace(", age", "")},
        ["SAFE", "repeated.age REMOVED"],
    ),
    "a column that a view still uses": (
        {"5": "ALTER TABLE notes DROP id"},
        ["BREAKS", "notes.id REMOVED: sql BREAKS"],
    ),
    "a new type": (
        {"5": "ALTER TABLE people ALTER email TYPE int USING 0"},
        ["BREAKS", "adults.email RETYPED: mailer BREAKS", "people.email RETYPED"],
    ),
    "a new type that a procedure copies into another table": (
        {"5": "ALTER TABLE people ALTER age TYPE text"},
        ["UNKNOWN", "adults.age RETYPED", "people.age RETYPED: sql UNKNOWN", "repeated.age RETYPED"],
    ),
    "a dropped view": ({"5": "DROP VIEW adults"}, ["BREAKS", "adults REMOVED: mailer BREAKS"]),
    "a renamed table that a view follows": ({"5": "ALTER TABLE p RENAME TO o"}, ["SAFE", "p REMOVED"]),
    "the same, and then a column of that view goes": (
        {"5": "ALTER TABLE p RENAME TO o; ALTER TABLE o DROP a"},
        ["UNKNOWN", "p REMOVED"],
    ),
    "a view's own column renamed": ({"5": "ALTER VIEW r RENAME COLUMN a TO z"}, ["SAFE", "r.a REMOVED"]),
    "a column of a view that was made under another name": (
        {"5": "CREATE VIEW n AS SELECT b FROM p; DROP VIEW r; ALTER VIEW n RENAME TO r", "6": "ALTER TABLE p DROP b"},
        ["BREAKS", "p.b REMOVED: sql BREAKS", "r.a REMOVED"],
    ),
    "a view that is dropped if it is there": (
        {"5": "DO $$ BEGIN IF to_regclass('r') IS NOT NULL THEN DROP VIEW r; END IF; END $$; ALTER TABLE p DROP a"},
        ["SAFE", "p.a REMOVED", "r REMOVED"],
    ),
    "a table that is set aside, copied and dropped": (
        {
            "5": """ALTER TABLE q RENAME TO aside; CREATE TABLE q (x int); INSERT INTO q SELECT x FROM aside;
            DROP TABLE aside"""
        },
        ["SAFE"],
    ),
    "a new type, by making the table anew": (
        {"5": "CREATE TABLE n (a int, b text); DROP VIEW r; DROP TABLE p; ALTER TABLE n RENAME TO p"},
        ["SAFE", "p.b RETYPED", "r REMOVED"],
    ),
    "a renamed table whose column gets another type": (
        {"5": "ALTER TABLE p RENAME TO o", "6": "ALTER TABLE o ALTER a TYPE text"},
        ["UNKNOWN", "p REMOVED", "r.a RETYPED"],
    ),
    "a renamed view that goes with its table": (
        {"5": "ALTER VIEW r RENAME TO w; DROP TABLE p CASCADE"},
        ["UNKNOWN", "p REMOVED", "r REMOVED"],
    ),
    "a renamed view": ({"5": "ALTER VIEW adults RENAME TO grown"}, ["BREAKS", "adults REMOVED: mailer BREAKS"]),
    "a table that takes its view along": (
        {"5": "DROP TABLE p CASCADE"},
        ["BREAKS", "p REMOVED: sql BREAKS", "r REMOVED"],
    ),
    "the same, with the view dropped by its name afterwards": (
        {"5": "DROP TABLE p CASCADE; DROP VIEW IF EXISTS r"},
        ["SAFE", "p REMOVED", "r REMOVED"],
    ),
    "a view that a file of another series has dropped": (
        {"5": "ALTER TABLE p DROP a", "tidy": "DROP VIEW r"},
        ["SAFE", "p.a REMOVED", "r REMOVED"],
    ),
    "a table that takes its view along, though it is made again": (
        {"5": "DROP TABLE p CASCADE; CREATE TABLE p (a int, b int)"},
        ["BREAKS", "r REMOVED: sql BREAKS"],
    ),
    "the same with the view made again": (
        {"5": "DROP TABLE p CASCADE; CREATE TABLE p (a int, b int); CREATE VIEW r AS SELECT a FROM p"},
        ["SAFE"],
    ),
    "a deleted file": ({"2_adults": None}, ["BREAKS", "adults REMOVED: mailer BREAKS"]),
    "a renamed file": ({"2_adults": None, "2_grown": FILES["2_adults"]}, ["SAFE"]),
    "another filter": (
        {"2_adults": FILES["2_adults"].replace("17", "20")},
        ["SAFE", "adults RECOMPUTED: mailer SAFE"],
    ),
    "a procedure that writes elsewhere": (
        {"3_fill": FILES["3_fill"].replace("ages", "years")},
        ["BREAKS", "ages REMOVED: chart BREAKS"],
    ),
    "a table that is renamed in its definition": (
        {"4_once": FILES["4_once"].replace("TABLE notes", "TABLE memos")},
        ["BREAKS", "notes REMOVED: sql BREAKS, sql BREAKS"],
    ),
    "a dropped procedure": (
        {"5": "DROP PROCEDURE fill()", "4_nightly": None},
        ["BREAKS", "ages REMOVED: chart BREAKS"],
    ),
    "a dropped procedure that is still called": ({"5": "DROP PROCEDURE fill()"}, ["UNKNOWN"]),
    "a deleted procedure that is still called": ({"3_fill": None}, ["UNKNOWN"]),
    "squashed migrations": (
        {"1_people": None, "4_once": None, "0_all": f"{FILES['1_people']}; {FILES['4_once']}"},
        ["SAFE"],
    ),
    "a migration with a way back": (
        {
            "5": "-- +goose Up\nALTER TABLE people DROP email;\n-- +goose Down\nALTER TABLE people ADD email text",
            "6.down": "ALTER TABLE people ADD email text",
        },
        ["BREAKS", "people.email REMOVED: sql BREAKS"],
    ),
    "a column that is swapped for one of another type": (
        {"5": "ALTER TABLE people ADD e int; ALTER TABLE people DROP email; ALTER TABLE people RENAME e TO email"},
        ["BREAKS", "adults.email RETYPED: mailer BREAKS", "people.email RETYPED"],
    ),
    "DDL that is not read": ({"5": "ALTER SCHEMA public RENAME TO old"}, ["UNKNOWN"]),
    "a dropped schema": ({"5": "DROP SCHEMA s CASCADE"}, ["UNKNOWN"]),
    "a file that cannot be read": ({"5": "SELECT 'open"}, ["UNKNOWN"]),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_to_a_folder(repository, change):
    files, expected = CHANGES[change]

    result = repository.run("check", files, "--format", "json")

    assert lines(json.loads(result.stdout)) == expected
    assert result.returncode == ["SAFE", "BREAKS", "UNKNOWN"].index(expected[0])


def test_one_migration_is_checked_by_itself_unless_its_tables_are_unknown(repository):
    def check(schema, sql=b"ALTER TABLE adults DROP COLUMN email"):
        place = ("--namespace", repository.namespace, "--default-schema", schema, "--job", "migration")
        return catchment("check", "-", "--dialect", "postgres", *place, *repository.live.options, stdin=sql)

    assert (check("d.s").returncode, check("d.mistyped").returncode) == (1, 2)
    moved = check("d.s", b"INSERT INTO kept (a) SELECT email FROM adults; ALTER TABLE adults DROP email")
    assert "Breaks: mailer" in moved.stdout
    assert "Breaks: migration" not in moved.stdout


@pytest.mark.parametrize(("dialect", "after_rename"), [("postgres", 0), ("sqlite", 0), ("mysql", 1)])
def test_a_view_may_follow_a_rename_and_then_needs_the_new_name(live, tmp_path, dialect, after_rename):
    def command(name, number, sql):
        (tmp_path / f"V{number}.sql").write_text(sql)
        place = ("--namespace", f"{dialect}://renamed:1", "--default-schema", "d.s" if dialect == "postgres" else "d")
        status = catchment(name, tmp_path, "--dialect", dialect, *place, *live.options).returncode
        live.api.settle()
        return status

    command("sql", 1, "CREATE TABLE t (id int, a int); CREATE VIEW v AS SELECT id, a FROM t")
    statuses = [command(name, 2, "ALTER TABLE t RENAME COLUMN a TO z") for name in ("check", "sql")]

    assert statuses == [after_rename, 0]
    assert after_rename or command("check", 3, "ALTER TABLE t DROP COLUMN z") == 1


def test_a_view_needs_its_table_under_the_schema_s_new_name(live, tmp_path):
    def command(name, number, sql):
        (tmp_path / f"V{number}.sql").write_text(sql)
        place = ("--namespace", "postgres://moved:1", "--default-schema", "d.s")
        status = catchment(name, tmp_path, "--dialect", "postgres", *place, *live.options).returncode
        live.api.settle()
        return status

    command("sql", 1, "CREATE TABLE a.t (x int); CREATE VIEW a.v AS SELECT x FROM a.t")
    command("sql", 2, "ALTER SCHEMA a RENAME TO b")

    expected = {"ALTER TABLE b.t RENAME x TO z": 0, "ALTER TABLE b.t DROP x": 1, "DROP TABLE b.t CASCADE": 1}

    assert {sql: command("check", 3, sql) for sql in expected} == expected


def test_a_change_to_sqlite_without_a_default_schema(live, tmp_path):
    def command(name, file, sql):
        (tmp_path / file).write_text(sql)
        place = ("--namespace", "sqlite:///checked.db")
        return catchment(name, tmp_path, "--dialect", "sqlite", *place, *live.options).returncode

    command("sql", "V1.sql", "CREATE TABLE t (id int, a int); CREATE VIEW v AS SELECT a FROM t")
    expected = {
        "ALTER TABLE t DROP id": 0,
        "ALTER TABLE t RENAME a TO z": 0,
        "ALTER TABLE t DROP a": 1,
        "DROP TABLE t": 1,
    }

    assert {sql: command("check", "V2.sql", sql) for sql in expected} == expected

    command("sql", "V2.sql", "ALTER TABLE t RENAME TO aside; CREATE TABLE t (a int)")
    assert command("check", "V3.sql", "DROP TABLE aside") == 2


def test_a_job_that_does_each_night_what_a_migration_did_once_breaks(live, tmp_path):
    namespace, load = "postgres://repeated:1", "INSERT INTO totals (n) SELECT a FROM t"

    def command(name, file, sql):
        (tmp_path / file).write_text(sql)
        place = ("--namespace", namespace, "--default-schema", "d.s")
        return catchment(name, tmp_path, "--dialect", "postgres", *place, *live.options).returncode

    command("sql", "V1.sql", f"CREATE TABLE t (id int, a int); CREATE TABLE totals (n int); {load}")
    assert command("check", "V2.sql", "ALTER TABLE t DROP a") == 0

    tables = ([dataset(namespace, f"d.s.{name}")] for name in ("t", "totals"))
    live.api.send(run(1, *tables, job="nightly", sql={"query": load}))
    assert command("check", "V2.sql", "ALTER TABLE t DROP a") == 1


def test_a_folder_s_first_insert_of_constants_is_safe(live, tmp_path):
    def command(name, file, sql):
        (tmp_path / file).write_text(sql)
        place = ("--namespace", "postgres://seeded:1", "--default-schema", "d.s")
        return catchment(name, tmp_path, "--dialect", "postgres", *place, *live.options).returncode

    assert command("sql", "V1.sql", "CREATE TABLE t (a int); CREATE VIEW v AS SELECT a FROM t") == 0
    assert command("check", "V2.sql", "INSERT INTO t (a) VALUES (1)") == 0


def test_a_flink_deployment_takes_away_only_what_it_wrote(live, tmp_path):
    def command(name, columns):
        defined = ", ".join(f"{each} STRING" for each in columns.split(", "))
        topic = "'connector' = 'kafka', 'properties.bootstrap.servers' = 'checked:9092', 'topic'"
        script = f"""CREATE TABLE a (x STRING, y STRING) WITH ({topic} = 'a');
            CREATE TABLE b ({defined}) WITH ({topic} = 'b'); INSERT INTO b SELECT {columns} FROM a"""
        (tmp_path / "job.sql").write_text(script)
        return catchment(name, tmp_path / "job.sql", "--dialect", "flink", "--job", "checked", *live.options)

    command("sql", "x, y")
    topic = dataset("kafka://checked:9092", "b")
    copied = {"fields": {"y": {"inputFields": [topic | {"field": "y"}]}}}
    live.api.send(run(1, [topic], [dataset("s3://out", "y", columnLineage=copied)], job="sink"))

    assert [command("check", each).returncode for each in ("x, y", "y", "x")] == [0, 0, 1]


def test_a_check_that_fails_cannot_tell(repository):
    for options in (("--token", "unknown"), ("--encoding", "none")):
        result = repository.run("check", {}, *options, "--format", "markdown")

        assert result.returncode == 2
        assert result.stdout.startswith("### Catchment: Cannot tell whether")
        assert "Error: " in result.stderr


def test_what_a_crawl_found_of_the_change_s_own_view_is_not_an_outside_job(live, postgres, tmp_path):
    warehouse, namespace = postgres.create_database(), "postgres://crawled-and-checked:5432"
    schema = f"{urlsplit(warehouse).path[1:]}.public"
    statements = ["CREATE TABLE people (id int, email text)", "CREATE VIEW known AS SELECT id, email FROM people"]

    def command(name, *sql):
        (tmp_path / "schema.sql").write_text(";".join(sql))
        place = ("--namespace", namespace, "--default-schema", schema)
        return catchment(name, tmp_path, "--dialect", "postgres", *place, *live.options).returncode

    for statement in statements:
        fetch(warehouse, statement)
    assert (
        command("sql", *statements)
        == catchment("crawl", warehouse, "--namespace", namespace, *live.options).returncode
        == 0
    )
    assert command("check", *(each.replace(", email text", "").replace(", email", "") for each in statements)) == 0

    live.api.send(run(1, [dataset(namespace, f"{schema}.known")], job="viewer"))
    assert command("check", statements[0]) == 1


def test_a_crawled_view_follows_a_rename(live, postgres):
    warehouse, namespace = postgres.create_database(), "postgres://crawled-and-renamed:5432"
    place = ("--namespace", namespace, "--default-schema", f"{urlsplit(warehouse).path[1:]}.public", "--job", "next")
    for statement in ("CREATE TABLE t (id int, a text)", "CREATE VIEW v AS SELECT a FROM t"):
        fetch(warehouse, statement)
    catchment("crawl", warehouse, "--namespace", namespace, *live.options)
    expected = {
        "ALTER TABLE t RENAME a TO z": 0,
        "ALTER VIEW v RENAME TO w": 0,
        "ALTER TABLE t RENAME TO u; ALTER TABLE u ADD b int": 0,
        "ALTER TABLE t RENAME a TO z; ALTER TABLE t DROP z": 1,
        "ALTER TABLE t RENAME a TO z; ALTER TABLE t ALTER z TYPE int": 1,
        "ALTER TABLE t RENAME TO u; ALTER TABLE u DROP a": 1,
        "ALTER TABLE t RENAME TO u; DROP TABLE u": 1,
        "ALTER TABLE t RENAME a TO z; ALTER TABLE t RENAME TO u; ALTER TABLE u DROP id": 0,
        "DROP TABLE t CASCADE; CREATE TABLE t (b int); ALTER TABLE t RENAME TO u": 1,
        "ALTER TABLE t RENAME TO o; CREATE TABLE t (id int, a text); DROP TABLE o CASCADE": 2,
        "DROP VIEW v; DROP TABLE t; CREATE TABLE t (id int, a text); CREATE VIEW v AS SELECT a FROM t": 0,
    }

    def status(sql):
        return catchment("check", "-", "--dialect", "postgres", *place, *live.options, stdin=sql.encode()).returncode

    assert {sql: status(sql) for sql in expected} == expected


def test_a_renamed_view_s_star_passes_a_loss_on(live, tmp_path):
    namespace = "mysql://starred:1"

    def command(name, **files):
        for file, sql in files.items():
            (tmp_path / f"{file}.sql").write_text(sql)
        place = ("--namespace", namespace, "--default-schema", "d")
        result = catchment(name, tmp_path, "--dialect", "mysql", *place, *live.options)
        live.api.settle()
        return result.stdout

    command("sql", V1="CREATE TABLE t (a int, b int)", V2="CREATE VIEW v AS SELECT * FROM t", V3="RENAME TABLE v TO w")

    assert "d.w.a goes" in command("check", V1="CREATE TABLE t (b int)")

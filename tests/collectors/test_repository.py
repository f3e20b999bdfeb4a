"""`catchment sql FOLDER`."""

import json

import pytest

from tests.support.processes import catchment


class Repository:
    def __init__(self, live, folder):
        self.live, self.folder, self.namespace = (
            live,
            folder,
            f"postgres://{folder.parent.name.lower().replace('_', '-')}:5432",
        )

    def write(self, **files):
        for name, text in files.items():
            path = self.folder / f"{name.replace('__', '/')}.sql"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text if isinstance(text, bytes) else text.encode())

    def send(self, *options):
        place = ("--namespace", self.namespace, "--default-schema", "d.s")
        result = catchment("sql", self.folder, "--dialect", "postgres", *place, *options, *self.live.options)
        self.live.api.settle()
        return result

    def jobs(self):
        """The links and warnings of each, by the rest of its name."""
        fields = "name warnings links { nodes { source { label } target { label } } }"
        found = self.live.api.query(f"{{ jobs(first: 1000) {{ nodes {{ {fields} }} }} }}")["jobs"]["nodes"]
        return {
            job["name"].removeprefix(f"{self.folder}/"): [
                *sorted(f"{each['source']['label']}>{each['target']['label']}" for each in job["links"]["nodes"]),
                *job["warnings"],
            ]
            for job in found
            if job["name"].startswith(f"{self.folder}/")
        }

    def relations(self, label):
        return self.live.relations(self.namespace, f"d.s.{label}")


@pytest.fixture
def repository(live, tmp_path):
    return Repository(live, tmp_path / "sql")


def test_files_give_each_other_their_schemas_and_routines(repository):
    repository.write(
        a_report="CREATE VIEW report AS SELECT * FROM clean",
        b_clean="CREATE TABLE clean AS SELECT * FROM raw",
        c_nightly="CALL archive('old')",
        ddl__raw="CREATE TABLE raw (id int)",
        ddl__raw_more="ALTER TABLE raw ADD COLUMN note text",
        procedures="""CREATE PROCEDURE archive(kind text) AS $$ BEGIN
            INSERT INTO old (id) SELECT id FROM report; END $$;
            CREATE PROCEDURE idle() AS $$ BEGIN NULL; END $$;""",
    )

    result = repository.send()

    assert result.returncode == 0
    assert "Warning" not in result.stderr
    assert "6/6" in result.stderr
    assert repository.jobs() == {
        "a_report.sql": ["clean>report"],
        "b_clean.sql": ["raw>clean"],
        "c_nightly.sql": ["report>old"],
        "ddl/raw.sql": [],
        "ddl/raw_more.sql": [],
        "procedures.sql": [],
        "procedures.sql:d.s.archive": ["report>old"],
        "procedures.sql:d.s.idle": [],
    }
    assert repository.relations("report") == {"clean.id>id IDENTITY", "clean.note>note IDENTITY"}
    assert repository.live.columns(repository.namespace, "d.s.raw") == ["id", "note"]


def test_migrations_alter_a_table_in_their_order(repository):
    repository.write(
        V1__people="CREATE TABLE people (id int, mail text, fax text, pin int); ALTER TABLE people DROP pin",
        V2__rename="ALTER TABLE people RENAME mail TO email; ALTER TABLE people DROP COLUMN fax",
        V10__again="ALTER TABLE people ADD mail boolean, ALTER id TYPE bigint; ALTER TABLE people RENAME id TO key",
        V11__fill="UPDATE people SET mail = email IS NULL",
        views="CREATE VIEW everyone AS SELECT * FROM people",
    )

    result = repository.send()

    assert "Warning" not in result.stderr
    assert repository.relations("everyone") == {f"people.{each}>{each} IDENTITY" for each in ("key", "email", "mail")}
    query = 'query($in: String!) { assetByName(namespace: $in, name: "d.s.people") { columns { name type } } }'
    columns = repository.live.api.query(query, **{"in": repository.namespace})["assetByName"]["columns"]
    assert [tuple(each.values()) for each in columns] == [("key", "BIGINT"), ("email", "TEXT"), ("mail", "BOOLEAN")]


def test_a_migration_is_read_as_of_its_day_and_told_by_today_s_columns(repository):
    repository.write(
        V1="CREATE TABLE people (id int, mail text, fax text); CREATE TABLE old (a int, b text, c text)",
        V2="INSERT INTO old SELECT * FROM people; CREATE TABLE copied AS SELECT * FROM people",
        V3="CREATE VIEW shown AS SELECT id, mail FROM people; CREATE VIEW dead AS SELECT fax FROM people",
        nightly="CREATE TABLE fresh AS SELECT * FROM people",
    )
    repository.send()
    repository.write(
        V4="""DROP VIEW dead; ALTER TABLE people ADD phone text;
            UPDATE people SET phone = fax; ALTER TABLE people DROP fax""",
        V5="ALTER TABLE people RENAME mail TO email; ALTER TABLE old RENAME a TO id; ALTER TABLE copied DROP id",
    )

    assert "Warning" not in repository.send().stderr
    assert {name: links for name, links in repository.jobs().items() if links} == {
        "V2.sql": ["people>copied", "people>old"],
        "V3.sql": ["people>shown"],
        "nightly.sql": ["people>fresh"],
    }
    assert repository.relations("old") == {"people.id>id IDENTITY", "people.email>b IDENTITY"}
    assert repository.relations("copied") == {"people.email>mail IDENTITY"}
    assert repository.relations("shown") == {"people.id>id IDENTITY", "people.email>mail IDENTITY"}
    columns = (repository.live.columns(repository.namespace, f"d.s.{each}") for each in ("people", "copied", "fresh"))
    assert list(map(" ".join, columns)) == ["id email phone", "mail fax", "id email phone"]


def test_a_view_follows_renames_and_goes_by_cascade(repository):
    repository.write(
        V1="CREATE TABLE people (id int, mail text); CREATE TABLE notes (id int); CREATE TABLE sites (id int)",
        V2="CREATE VIEW shown AS SELECT mail FROM people WHERE id > 0; CREATE TABLE copied AS SELECT id FROM sites",
        V3="CREATE VIEW noted AS SELECT id FROM notes; CREATE VIEW deep AS SELECT id FROM noted",
    )
    repository.send()
    repository.write(
        V4="ALTER TABLE people RENAME TO users; ALTER VIEW shown RENAME TO listed; DROP TABLE notes CASCADE",
        V5="ALTER TABLE users RENAME mail TO email",
    )
    repository.send()

    assert {name: links for name, links in repository.jobs().items() if links} == {
        "V2.sql": ["sites>copied", "users>listed"],
        "V4.sql": ["people>users"],
    }
    assert repository.relations("listed") == {"users.email>mail IDENTITY", "users.id>None FILTER"}


def test_a_view_goes_with_its_schema_or_takes_its_new_name(repository):
    repository.write(
        V1="CREATE TABLE a.t AS SELECT id FROM raw; CREATE VIEW a.v AS SELECT id FROM a.t",
        V2="CREATE VIEW api.kept AS SELECT id FROM a.v; CREATE VIEW api.gone AS SELECT id FROM a.v",
    )
    repository.send()
    repository.write(
        V3="ALTER SCHEMA a RENAME TO s",
        V4="DROP SCHEMA api CASCADE; CREATE SCHEMA api; CREATE VIEW api.kept AS SELECT id FROM v",
    )
    repository.send()

    assert {name: links for name, links in repository.jobs().items() if links} == {
        "V1.sql": ["raw>t", "t>v"],
        "V4.sql": ["v>kept"],
    }
    assert repository.relations("v") == {"t.id>id IDENTITY"}


def test_the_server_traces_a_renamed_view_by_the_schemas_that_only_it_knows(repository):
    repository.write(tables="CREATE TABLE t (z int, b int); CREATE TABLE s (c int, d int)")
    repository.send("--job", "elsewhere")
    (repository.folder / "tables.sql").unlink()
    repository.write(
        V1="CREATE VIEW v AS SELECT t.a, c FROM t, s; CREATE VIEW all_of AS SELECT * FROM s",
        V2="ALTER TABLE t RENAME a TO z; ALTER VIEW all_of RENAME TO w",
    )
    repository.send()

    assert repository.relations("v") == {"t.z>a IDENTITY", "s.c>c IDENTITY"}
    assert repository.relations("w") == {"s.c>c IDENTITY", "s.d>d IDENTITY"}


def test_a_table_keeps_its_types_through_renames(repository):
    repository.write(V1="CREATE TABLE t (a int, b int); CREATE TABLE r (a int, b int)", V2="ALTER TABLE t ADD c date")
    repository.send()
    repository.write(
        V3="ALTER TABLE t RENAME TO u",
        V4="ALTER TABLE u RENAME a TO z",
        V5="CREATE TABLE n (a text); INSERT INTO n SELECT a FROM r; DROP TABLE r; ALTER TABLE n RENAME TO r",
    )
    repository.send()

    def types(name):
        query = "query($in: String!, $name: String!) { assetByName(namespace: $in, name: $name) { columns { type } } }"
        found = repository.live.api.query(query, name=f"d.s.{name}", **{"in": repository.namespace})
        return [each["type"] for each in found["assetByName"]["columns"]]

    assert (types("u"), types("r")) == (["INT", "INT", "DATE"], ["TEXT"])


def test_a_partition_loses_a_column_with_its_parent(repository):
    repository.write(V1="CREATE TABLE t (a int, b int); CREATE TABLE p PARTITION OF t FOR VALUES IN (1)")
    repository.send()
    repository.write(V2="ALTER TABLE t DROP b")
    repository.send()

    assert repository.live.columns(repository.namespace, "d.s.p") == ["a"]


def test_a_view_has_the_sources_and_columns_of_its_last_definition(repository):
    repository.write(
        A_reader="CREATE VIEW report AS SELECT * FROM shown",
        V1="CREATE VIEW shown AS SELECT a, b FROM old; CREATE VIEW other AS SELECT a FROM raw",
        V2="DROP VIEW shown; CREATE VIEW shown AS SELECT c FROM new",
    )

    repository.send()

    assert repository.jobs() == {"A_reader.sql": ["shown>report"], "V1.sql": ["raw>other"], "V2.sql": ["new>shown"]}
    assert repository.live.columns(repository.namespace, "d.s.report") == ["c"]
    assert repository.live.columns(repository.namespace, "d.s.shown") == ["c"]


def test_a_bad_file_keeps_its_lineage_and_one_that_has_gone_loses_it(repository):
    def copy(name):
        return f"INSERT INTO {name} (x) SELECT a FROM raw;\n"

    routines = [f"CREATE PROCEDURE {name}() AS $$ BEGIN {copy(name)} END $$;" for name in ("p", "q", "r")]
    repository.write(bad=copy("bad"), gone=copy("gone"), latin=copy("latin"), half=copy("one") + copy("two"))
    repository.write(fewer="".join(routines), all_gone="".join(routines[:2]).replace("PROCEDURE ", "PROCEDURE other_"))
    repository.send()
    for name in ("gone", "all_gone"):
        (repository.folder / f"{name}.sql").unlink()
    repository.write(
        bad="\nINSERT INTO bad SELECT (a FROM raw", latin="-- café".encode("latin-1"), fewer="".join(routines[:2])
    )
    repository.write(
        half=copy("three") + "INSERT INTO two SELECT (a FROM raw", teardown=copy("kept") + "DROP TABLE one"
    )

    result = repository.send()

    assert result.returncode == 1
    assert [line.split(": ")[:2] for line in result.stderr.splitlines() if line.startswith(("Error", "Warning"))] == [
        ["Warning", "half.sql:2"],
        ["Error", "bad.sql:2"],
        ["Error", "latin.sql:1"],
    ]
    assert {name: links[:2] for name, links in repository.jobs().items() if links} == {
        "bad.sql": ["raw>bad"],
        "latin.sql": ["raw>latin"],
        "half.sql": ["raw>three", "raw>two"],
        "teardown.sql": ["raw>kept"],
        "fewer.sql:d.s.p": ["raw>p"],
        "fewer.sql:d.s.q": ["raw>q"],
    }
    assert repository.live.archived(repository.namespace)["d.s.one"] is False

    repository.write(gone=copy("gone"))
    repository.send()
    assert repository.jobs()["gone.sql"] == ["raw>gone"]


def test_variables_are_filled_in_and_a_secret_one_is_not_sent():
    script = "INSERT INTO {{ params.area }}.t (x, y) SELECT s.a, '${db_password}' FROM ${AREA}.s, @area.u"
    values = ("--var", "area=raw", "--var", "db_password=hunter2")

    result = catchment("sql", "-", "--dialect", "postgres", "--job", "j", *values, stdin=script.encode())

    (event,) = map(json.loads, result.stdout.splitlines())
    assert [each["name"] for each in event["inputs"] + event["outputs"]] == ["raw.s", "raw.u", "raw.t"]
    assert "hunter2" not in result.stdout


@pytest.mark.parametrize(
    ("options", "complaint"),
    [([], "There is no .sql file"), (["--var", "area"], "NAME=VALUE"), (["other.sql"], "without other files")],
)
def test_what_is_refused(tmp_path, options, complaint):
    result = catchment("sql", tmp_path, "--dialect", "postgres", *options)

    assert result.returncode != 0
    assert complaint in " ".join(result.stderr.replace("│", " ").split())
    assert not result.stdout


def test_clones_of_a_repository_give_the_same_jobs(tmp_path):
    def jobs(place):
        (folder := tmp_path / place / "warehouse" / "sql").mkdir(parents=True)
        (folder.parent / ".git").mkdir()
        (folder / "a.SQL").write_text("INSERT INTO t (x) SELECT a FROM s")
        printed = catchment("sql", folder, "--dialect", "postgres").stdout.splitlines()
        return [json.loads(line)["job"]["name"] for line in printed]

    assert jobs("one") == jobs("two") == ["warehouse/sql", "warehouse/sql/a.SQL"]


def test_the_server_finds_no_more_than_the_command_did(repository):
    def procedure(name, source):
        body = f"PERFORM tidy(); INSERT INTO t (x) SELECT a FROM {source};"
        return f"CREATE OR REPLACE PROCEDURE {name}() AS $$ BEGIN {body} END $$;"

    repository.write(
        V1=procedure("fill", "first"),
        V10=procedure("fill", "last"),
        V2=procedure("fill", "second"),
        A_caller="CALL fill()",
        checks="SELECT a FROM checked; SELECT a FROM t",
        helpers="""CREATE FUNCTION tidy() RETURNS int AS $$ SELECT 1 $$ LANGUAGE sql;
            CREATE FUNCTION stamp() RETURNS trigger AS $$ BEGIN NEW.at = now(); RETURN NEW; END $$ LANGUAGE plpgsql;""",
        setup=f"INSERT INTO log (x) VALUES (1); {procedure('p', 'one')} {procedure('q', 'two')}",
        triggers="CREATE TRIGGER stamped BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION stamp()",
    )

    assert "Warning" not in repository.send().stderr
    assert {name: links for name, links in repository.jobs().items() if links} == {
        "V10.sql": ["last>t"],
        "A_caller.sql": ["last>t"],
        "setup.sql:d.s.p": ["one>t"],
        "setup.sql:d.s.q": ["two>t"],
    }
    assert repository.live.asset(repository.namespace, "d.s.checked")


@pytest.mark.parametrize(
    "mistake", ["INSRT INTO two SELECT a FROM raw", "UPDATE two SET x = (a FROM raw", "UPDATE w SET x = (a FROM two w"]
)
def test_a_typing_mistake_ends_no_link(repository, mistake):
    repository.write(job="INSERT INTO one (x) SELECT a FROM raw; INSERT INTO two (x) SELECT a FROM raw")
    repository.send()
    repository.write(job=f"INSERT INTO one (x) SELECT a FROM raw; {mistake}")

    assert "job.sql:1: Not read" in repository.send().stderr
    assert repository.jobs()["job.sql"][:2] == ["raw>one", "raw>two"]


def test_an_overload_stands_and_a_function_that_is_emptied_does_not(repository):
    def function(head, body):
        return f"CREATE OR REPLACE FUNCTION {head} RETURNS void AS $$ BEGIN {body}; END $$ LANGUAGE plpgsql"

    copy = "INSERT INTO t (x) SELECT a FROM "
    repository.write(a=function("f(x int)", copy + "one"), b=function("f(x text)", copy + "two"))
    repository.write(
        V1=function("g()", copy + "old"), V2=function("g()", "RETURN"), caller="SELECT g(); SELECT other.g()"
    )

    warnings = [line for line in repository.send().stderr.splitlines() if line.startswith("Warning")]

    assert [line[9:] for line in warnings] == [
        "b.sql: Other files overload d.s.f. Calls take only this one",
        "caller.sql:1: Not read, since it calls other.g, whose definition is not known",
    ]
    assert {name: links for name, links in repository.jobs().items() if ">" in "".join(links)} == {
        "a.sql": ["one>t"],
        "b.sql": ["two>t"],
    }


def test_files_in_another_encoding(tmp_path):
    (tmp_path / "a.sql").write_text("INSERT INTO t (x) SELECT a FROM café", "cp1252")
    (tmp_path / "b.sql").write_text("INSERT INTO t (x) SELECT a FROM thé", "utf-8-sig")

    printed = catchment("sql", tmp_path, "--dialect", "postgres", "--encoding", "cp1252").stdout.splitlines()

    assert [each["name"] for line in printed for each in json.loads(line).get("inputs", ())] == ["café", "thé"]


def test_a_view_s_links_move_only_among_the_event_s_own_datasets(repository):
    repository.write(V1="CREATE VIEW v AS SELECT a FROM t", V2="ALTER VIEW v RENAME TO w")
    place = ("--namespace", repository.namespace, "--default-schema", "d.s")
    printed = catchment("sql", repository.folder, "--dialect", "postgres", *place).stdout
    events = [json.loads(line) for line in printed.splitlines()]
    (facet,) = (each["job"]["facets"]["sql"] for each in events if each["job"]["name"].endswith("V1.sql"))
    facet["catchment_views"][0]["linked"].append("d.s.unlisted")
    repository.live.api.send(*events)
    repository.live.api.settle()

    assert repository.jobs()["V1.sql"] == [
        "t>w",
        "The job's SQL was set aside: catchment_views names a dataset that the event does not list.",
    ]

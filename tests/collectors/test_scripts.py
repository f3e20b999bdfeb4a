from pathlib import Path

import pytest

from domain.collecting.scripts import read_scripts
from domain.flink.reading import read_flink
from domain.relations import distinct
from domain.sql.findings import DatasetName, Field, ScriptError, ScriptFile
from domain.sql.reading import SqlRequest
from tests.flink.reading import kafka

REVENUE = Path(__file__).with_name("scripts") / "revenue.sql"
HIVE = "hive://store:9083"


def read(script, dialect, namespace=None, schema=""):
    return read_scripts([ScriptFile("job.sql", script)], dialect, namespace, schema.split(".") if schema else [])


def links(reading):
    found = reading.findings.links
    return sorted(f"{source.name}>{output.name}" for output in found for source in found[output])


@pytest.mark.parametrize(
    ("dialect", "namespace", "schema", "script", "expected"),
    [
        ("postgres", "postgres://db", "dw.public", 'CREATE TABLE T AS TABLE raw."S"', "dw.raw.S>dw.public.t"),
        ("mysql", "mysql://db", "shop", "REPLACE INTO `t` SELECT * FROM old.s", "old.s>shop.t"),
        ("snowflake", "snowflake://a-b", "DW.P", "use schema m; insert into t select * from s", "DW.M.S>DW.M.T"),
        ("bigquery", None, "p.d", "CREATE VIEW v AS SELECT * FROM `q-1.e.s`", "q-1.e.s>p.d.v"),
        ("redshift", "redshift://c.r", "dw.public", "SELECT * INTO t FROM s", "dw.public.s>dw.public.t"),
        ("spark", HIVE, "dw", "INSERT OVERWRITE t SELECT * FROM parquet.`s3://lake/s`", "s>dw.t"),
        ("hive", HIVE, "", "USE dw; FROM ods.s INSERT INTO t SELECT a", "ods.s>dw.t"),
        ("trino", "trino://q", "lake.dw", "INSERT INTO t SELECT * FROM pg.public.s", "pg.public.s>lake.dw.t"),
        (
            "tsql",
            "mssql://db",
            "dw.dbo",
            "SELECT * INTO #x FROM [s]\nGO\nINSERT t SELECT * FROM #x",
            "dw.dbo.s>dw.dbo.t",
        ),
        ("flink", HIVE, "c.dw", "INSERT INTO t SELECT * FROM ods.s", "ods.s>dw.t"),
        ("flink", "postgres://db", "dw.public", "INSERT INTO t SELECT * FROM raw.t", "dw.raw.t>dw.public.t"),
    ],
)
def test_tables_are_named_in_the_namespace_and_the_server_agrees(dialect, namespace, schema, script, expected):
    reading = read(script, dialect, namespace, schema)

    assert links(reading) == [expected]
    assert not reading.declared


def test_ddl_gives_schemas_and_expands_a_star():
    script = """CREATE TABLE s (id INT PRIMARY KEY COMMENT 'the key', name VARCHAR(9), KEY (name)) COMMENT 'Sources';
        CREATE VIEW v AS SELECT * FROM s; SELECT COUNT(*) FROM checks"""
    source, view = DatasetName("mysql://db", "shop.s"), DatasetName("mysql://db", "shop.v")

    findings = read(script, "mysql", "mysql://db", "shop").findings

    assert list(findings.details[source].fields.values()) == [
        Field("id", "INT", "the key"),
        Field("name", "VARCHAR(9)"),
    ]
    assert (findings.details[source].description, findings.details[view].is_view) == ("Sources", True)
    assert sorted(each[:2] for each in findings.links[view][source]) == [("id", "id"), ("name", "name")]
    assert (findings.inputs, findings.remarks) == ({source}, [])


@pytest.mark.parametrize(
    ("selected", "padding", "declared"),
    [("x", 0, []), ("count(*)", 0, ["m", "n"]), ("*", 0, []), ("*", 1_000_000, ["m", "n"])],
)
def test_sources_are_declared_only_where_they_would_be_mistaken(selected, padding, declared):
    script = f"INSERT INTO m (x) SELECT {selected} FROM a; INSERT INTO n (x) SELECT {selected} FROM b -- "

    assert sorted(each.name for each in read(script + "." * padding, "postgres").declared) == declared


@pytest.mark.parametrize(
    "fault",
    ["INSERT INTO t SELECT (a FROM s", "SELECT 'open", "INSERT INTO t SELECT * FROM ${area}.s"],
)
def test_a_fault_is_refused_with_its_file_and_line(fault):
    sources = [
        ScriptFile("good.sql", "CREATE TABLE s (a INT)"),
        ScriptFile("bad.sql", f"DROP TABLE t;\n\n{fault};\nSELECT 1"),
    ]

    with pytest.raises(ScriptError, match=r"^bad\.sql:3: \w"):
        read_scripts(sources, "postgres", None, [])


def request_of(reading):
    inputs, outputs = (tuple(map(tuple, sorted(side))) for side in (reading.findings.inputs, reading.findings.links))
    return SqlRequest(reading.sql, "flink", inputs, outputs)


def test_the_server_reads_a_flink_event_as_the_command_did():
    reading = read(REVENUE.read_text("utf-8"), "flink")

    writes = read_flink(request_of(reading), {}).writes

    assert {write.target: {each.dataset: each.relations for each in write.sources} for write in writes} == {
        output: {source: distinct(sorted(relations)) for source, relations in sources.items()}
        for output, sources in reading.findings.links.items()
    }


def test_the_server_expands_a_star_with_a_schema_that_it_has():
    request = request_of(read(kafka("o", "x INT") + "INSERT INTO o SELECT * FROM c.ods.o", "flink", HIVE, "c.dw"))

    before, after = (read_flink(request, schemas) for schemas in ({}, {(HIVE, "ods.o"): ["a"]}))

    assert (before.consulted, before.writes[0].sources[0].unresolved) == ([(HIVE, "ods.o")], True)
    assert [relation[:3] for relation in after.writes[0].sources[0].relations] == [("x", "a", "IDENTITY")]


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("SELECT 1;\nINSERT t", "on line 2, expected INTO or OVERWRITE"),
        ("INSERT INTO t SELECT * FROM elsewhere", "the event does not say where default_catalog."),
        (kafka("u", "a INT") + "INSERT INTO u VALUES (1)", "it writes u, and none of the event's outputs"),
    ],
)
def test_flink_sql_that_does_not_fit_its_event_is_set_aside(query, cause):
    reading = read_flink(SqlRequest(query, "flink", ((HIVE, "d.s"),), ((HIVE, "d.t"),)), {})

    assert reading.writes == []
    assert reading.warning.startswith(f"The job's SQL was set aside: {cause}")


def test_a_sound_script_that_hides_its_sources_is_sent_with_a_warning():
    reading = read(
        "INSERT INTO t (x) SELECT a FROM recent(7); EXECUTE 'TRUNCATE ' || now()", "postgres", "postgres://db", "d.s"
    )

    assert [output.name for output in reading.findings.links] == ["d.s.t"]
    assert reading.findings.remarks == ["job.sql:1: Not read, since what recent reads cannot be seen"]

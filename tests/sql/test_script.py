"""What a script says beyond its relations, and what it refuses."""

import pytest
from sqlglot import Dialect, parse_one

from domain.relations import Directness
from domain.sql.analysis import NotUnderstoodError, Script
from tests.sql.notation import Tables, analyse, known, lineage, lineage_of


@pytest.mark.parametrize(
    ("dialect", "sql", "columns"),
    [
        ("postgres", 'SELECT A, b AS "Bb", * FROM s', ["a", "Bb", "a", "b"]),
        ("snowflake", "CREATE TABLE t AS SELECT a, b + 1 AS c FROM s", ["a", "C"]),
        ("postgres", "CREATE VIEW v (x) AS SELECT * FROM s", ["x", "b"]),
        ("postgres", "SELECT *, 1 AS c FROM unknown", []),
        ("mysql", "SELECT a, count(*) FROM s", []),
        ("postgres", "INSERT INTO t (x) SELECT a FROM s", None),
    ],
)
def test_select_list(dialect: str, sql: str, columns: list[str] | None) -> None:
    [write] = analyse(sql, dialect, known("s(a b)"))
    assert write.columns == columns


def test_only_carried_values_are_direct() -> None:
    [write] = analyse("SELECT a, sum(b) OVER (ORDER BY c) AS x FROM s WHERE d", "postgres", Tables())
    assert {relation.source: relation.directness for relation in write.sources["s"]} == {
        "a": Directness.DIRECT,
        "b": Directness.DIRECT,
        "c": Directness.INDIRECT,
        "d": Directness.INDIRECT,
    }


def test_statements_one_at_a_time_are_left_unchanged() -> None:
    script = Script(Dialect.get_or_raise("postgres"), Tables())
    texts = ["CREATE TEMPORARY VIEW w AS SELECT A FROM s", "SELECT a FROM w", "INSERT INTO t (x) SELECT a FROM w"]
    statements = [parse_one(text, "postgres") for text in texts]
    assert [lineage_of(script.add(each)) for each in statements] == [{}, {}, lineage("t < s: x=a")]
    assert [each.sql("postgres") for each in statements] == texts


def test_long_chains_cost_no_depth() -> None:
    ctes = ", ".join(f"q{n + 1} AS (SELECT a FROM q{n})" for n in range(300))
    unions = " UNION ALL ".join(["SELECT a FROM q300"] * 400)
    sql = f"WITH q0 AS (SELECT a FROM s), {ctes} {unions}"
    assert lineage_of(analyse(sql, "postgres", Tables())) == lineage("out < s: a=a")


def test_aliases_that_double_with_each_column_leave_the_link() -> None:
    doublings = ", ".join(f"x{n} + x{n} AS x{n + 1}" for n in range(40))
    assert lineage_of(analyse(f"SELECT a AS x0, {doublings} FROM s", "snowflake", Tables())) == lineage("out < s: ?")


@pytest.mark.parametrize(
    ("dialect", "sql", "cause"),
    [
        ("postgres", "CALL refresh()", "CALL statement"),
        ("postgres", "DO $$ BEGIN INSERT INTO t SELECT 1; END $$", "DO statement"),
        ("bigquery", "EXECUTE IMMEDIATE 'SELECT 1'", "EXECUTE statement"),
        ("redshift", "ALTER TABLE t APPEND FROM s", "ALTER statement"),
        ("snowflake", "SELECT a FROM IDENTIFIER($source)", "only known when"),
        ("tsql", "SELECT a FROM #elsewhere", "#elsewhere, which it does not create"),
        ("tsql", "CREATE PROCEDURE p AS INSERT INTO t SELECT a FROM s", "defines a routine"),
        ("tsql", "WITH q AS (SELECT * FROM t) UPDATE q SET x = y", "through a CTE"),
        ("mysql", "UPDATE t, u SET t.x = u.y, u.x = t.y", "several tables"),
        ("bigquery", "SELECT * FROM ML.PREDICT(MODEL m, TABLE s)", "given a whole table"),
        ("tsql", "SELECT a FROM OPENQUERY(remote, 'SELECT a FROM s')", "what OPENQUERY reads"),
        ("clickhouse", "SELECT tag FROM s ARRAY JOIN tags AS tag", "ARRAY JOIN"),
    ],
)
def test_not_understood(dialect: str, sql: str, cause: str) -> None:
    with pytest.raises(NotUnderstoodError, match=cause):
        analyse(sql, dialect, Tables())

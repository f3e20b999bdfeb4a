"""What a script says beyond its relations, and what it refuses."""

import pytest
from sqlglot import Dialect, parse_one

from domain.relations import Directness
from domain.sql.analysis import Script
from tests.sql.notation import Tables, analyse, follow, known, lineage, lineage_of


@pytest.mark.parametrize(
    ("dialect", "sql", "columns"),
    [
        ("postgres", 'SELECT A, b AS "Bb", * FROM s', ["a", "Bb", "a", "b"]),
        ("snowflake", "CREATE TABLE t AS SELECT a, b + 1 AS c FROM s", ["a", "C"]),
        ("postgres", "CREATE VIEW v (x) AS SELECT * FROM s", ["x", "b"]),
        ("postgres", "SELECT *, 1 AS c FROM unknown", []),
        ("mysql", "SELECT a, count(*) FROM s", []),
        ("mysql", "SELECT sum(a) OVER w FROM s WINDOW w AS (PARTITION BY b)", []),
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


def test_calls_that_multiply_are_cut_short() -> None:
    chain = (f"CREATE PROCEDURE p{n}() BEGIN CALL p{n + 1}(); CALL p{n + 1}(); END;" for n in range(40))
    script = f"{' '.join(chain)} CREATE PROCEDURE p40() BEGIN END; CALL p0(); INSERT INTO t (x) SELECT a FROM s"

    writes, gaps = follow(script, "mysql", Tables())

    assert lineage_of(writes) == lineage("t < s: x=a")
    assert gaps == ["on line 1, its calls come to more than 10,000 statements"]


def test_a_text_that_doubles_is_given_up() -> None:
    writes, gaps = follow(
        "DECLARE @s varchar(max) = 'SELECT 1;' " + "SET @s = @s + @s " * 60 + "EXEC (@s)", "tsql", Tables()
    )

    assert (writes, gaps) == ([], ["on line 1, the SQL that it executes is only known when it runs"])

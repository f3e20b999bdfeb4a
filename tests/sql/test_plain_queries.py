"""A query gives the same lineage whether it is traced as it is written, or after sqlglot has qualified it."""

from random import Random

import pytest

from tests.sql.notation import follow, known

SCHEMAS = {"t": "a b c", "u": "c d E", "w": "g G level"}
# A column list is for the qualifier, even in a CTE that nothing reads.
UNUSED = "unused (x) AS (SELECT 1)"
VALUES = (
    *["{}"] * 8,
    "{} + {}",
    "sum({})",
    "md5({})",
    "count(*)",
    "7",
    "CASE WHEN {} > 1 THEN {} END",
    "rank() OVER (PARTITION BY {} ORDER BY {})",
    "(SELECT max(d) FROM u WHERE c = {})",
    "EXISTS (SELECT 1 FROM u WHERE d > 0)",
)
CLAUSES = ("WHERE {} > 0", "GROUP BY {}", "HAVING {} > 0", "QUALIFY {} = 1", "ORDER BY {}")


def select(random: Random, tables: dict[str, list[str]]) -> tuple[str, list[str]]:
    """With the names that it gives. They collide with those of its sources, and some are no columns at all."""
    sources = random.sample(sorted(tables), random.choice([1, 1, 2]))

    def column() -> str:
        source = random.choice(sources)
        return random.choice(["", "", f"{source}."]) + random.choice([*tables[source] * 5, "x"])

    def value() -> str:
        return random.choice(VALUES).format(column(), column())

    aliases = random.sample("abcxy", random.randint(1, 3))
    stars = random.choice([[], [], ["*"], [f"{sources[0]}.*"]])
    projections = [*stars, *(f"{value()} AS {alias}" for alias in aliases), *random.choice([[], [column()]])]
    joined = f"LEFT JOIN {sources[1]} ON {column()} = {column()}" if sources[1:] else ""
    keys = [*aliases, column(), value(), "1", "2"]
    clauses = [clause.format(random.choice(keys)) for clause in CLAUSES if random.random() < 0.2]
    return f"SELECT {', '.join(projections)} FROM {sources[0]} {joined} {' '.join(clauses)}", aliases


@pytest.mark.parametrize("dialect", ["postgres", "snowflake", "bigquery", "spark", "oracle", "mysql", "clickhouse"])
def test_the_qualifier_agrees(dialect: str) -> None:
    random = Random(dialect)
    for _ in range(40):
        tables = {name: columns.split() for name, columns in SCHEMAS.items()}
        inner, tables["k"] = select(random, tables)
        outer, _ = select(random, tables)
        catalog = known(" ".join(f"{name}({columns})" for name, columns in SCHEMAS.items() if random.random() < 0.7))
        sql = f"k AS ({inner}) {outer}"

        as_written = follow(f"WITH {sql}", dialect, catalog)

        assert as_written[0], sql
        assert as_written == follow(f"WITH {UNUSED}, {sql}", dialect, catalog), sql


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("postgres", "SELECT b AS a FROM t ORDER BY a"),
        ("postgres", "SELECT b AS a FROM t GROUP BY a"),
        ("postgres", "SELECT b AS a, a + 1 AS x FROM t WHERE a > 0"),
        ("postgres", "SELECT t.a FROM t, t"),
        ("postgres", "SELECT * FROM (SELECT * FROM t, u) AS both_"),
        ("postgres", "SELECT a FROM t GROUP BY 2"),
        ("postgres", "SELECT *, a FROM unknown GROUP BY 2"),
        ("duckdb", "SELECT *, count(*) AS n FROM unknown GROUP BY ALL"),
        ("spark", "SELECT * FROM w ORDER BY G"),
        ("oracle", "SELECT rowid AS r, a FROM t"),
        ("bigquery", "SELECT * FROM days"),
        ("clickhouse", "SELECT a + 1 AS x, b AS a FROM t"),
    ],
)
def test_a_name_with_two_meanings_is_left_to_the_qualifier(dialect: str, sql: str) -> None:
    catalog = known("t(a b c) u(c d) w(g G) days(a _PARTITIONTIME)")

    assert follow(sql, dialect, catalog) == follow(f"WITH {UNUSED} {sql}", dialect, catalog)

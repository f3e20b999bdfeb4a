"""Which dialect a job's SQL is in, and what is peculiar to each. `habits.py` has the questions that they answer."""

import re
from collections.abc import Iterable
from functools import cache
from itertools import pairwise

from sqlglot import Dialect

from domain.naming.names import address_of
from domain.sql.dialects import (
    bigquery,
    clickhouse,
    duckdb,
    hive,
    mysql,
    oracle,
    postgres,
    snowflake,
    teradata,
    trino,
    tsql,
)
from domain.sql.dialects.habits import Habits, Unknown

__all__ = ["Habits", "dialect_named", "dialect_of", "dialects_to_try", "habits_of"]

# By the names of sqlglot's classes. A dialect that is not here has the habits of the one that it derives from.
_HABITS: dict[str, type[Habits]] = {
    "BigQuery": bigquery.BigQuery,
    "ClickHouse": clickhouse.ClickHouse,
    "Dialect": Unknown,
    "DuckDB": duckdb.DuckDb,
    "Hive": hive.Hive,
    "MySQL": mysql.MySql,
    "Oracle": oracle.Oracle,
    "Postgres": postgres.Postgres,
    "Presto": trino.Trino,
    "Redshift": postgres.Redshift,
    "Snowflake": snowflake.Snowflake,
    "Spark": hive.Spark,
    "SQLite": duckdb.Sqlite,
    "Teradata": teradata.Teradata,
    "TSQL": tsql.TSql,
}

# sqlglot's name for each dialect, and the other words that producers and namespaces use for it.
_SYNONYMS = {
    "athena": "awsathena",
    "bigquery": "googlesql bq",
    "clickhouse": "",
    "databricks": "unitycatalog dbfs",
    "doris": "",
    "duckdb": "",
    "hive": "hiveql hql impala",
    "mysql": "mariadb oceanbase tidb",
    "oracle": "plsql",
    "postgres": "postgresql pg pgsql greenplum cockroachdb timescaledb crate",
    "presto": "prestodb",
    "redshift": "",
    "snowflake": "",
    "spark": "sparksql pyspark glue",
    "sqlite": "",
    "starrocks": "",
    "teradata": "",
    "trino": "starburst",
    "tsql": "mssql sqlserver transactsql synapse azuresql fabric",
}
_BY_WORD = {word: name for name, synonyms in _SYNONYMS.items() for word in (name, *synonyms.split())}
# Between them these parse most SQL. The first is sqlglot's own, which leaves names as they are written.
_GUESSES = ("", "spark", "postgres", "snowflake", "tsql", "bigquery")


def habits_of(dialect: Dialect) -> Habits:
    return _habits(type(dialect))


@cache
def _habits(dialect: type) -> Habits:
    return next(_HABITS[base.__name__] for base in dialect.__mro__ if base.__name__ in _HABITS)()


@cache
def _dialect(name: str) -> Dialect:
    return Dialect.get_or_raise(name)


def dialect_named(text: str) -> str | None:
    """sqlglot's name for free text such as "PostgreSQL 16" or "SQL Server"."""
    words = re.findall("[a-z]+", text[:100].lower())
    joined = map("".join, pairwise(words))
    return next((_BY_WORD[word] for word in (*words, *joined) if word in _BY_WORD), None)


def dialect_of(text: str | None) -> Dialect:
    """sqlglot's own, where the text names none that is known."""
    return _dialect(dialect_named(text or "") or "")


def dialects_to_try(stated: str | None, namespaces: Iterable[str]) -> list[Dialect]:
    """The stated dialect alone, or else those of the namespaces' technologies, or else the common ones."""
    if stated and (name := dialect_named(stated)):
        return [_dialect(name)]
    technologies = (address_of(namespace).technology for namespace in namespaces)
    implied = [found for each in technologies if each and (found := dialect_named(each.schemes[0]))]
    # Spark reports its tables under Hive's namespace.
    names = [*implied, *(["spark"] if "hive" in implied else [])] or _GUESSES
    return list(map(_dialect, dict.fromkeys(names)))

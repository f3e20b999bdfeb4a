"""Which tables a script replaces."""

import pytest

from domain.sql.reading import SqlRequest, read_sql

SOURCE, TARGET = ("db://host", "s"), ("db://host", "t")


@pytest.mark.parametrize(
    ("dialect", "delete", "is_replaced"),
    [
        ("tsql", "DELETE FROM t", True),
        ("tsql", "DELETE t", True),
        ("tsql", "DELETE FROM t WHERE x IS DISTINCT FROM 1", False),
        ("bigquery", "DELETE FROM t WHERE TRUE", True),
        ("tsql", "DELETE TOP (100) FROM t", False),
        ("tsql", "DELETE TOP (1) PERCENT FROM t OPTION (MAXDOP 1)", False),
        ("tsql", "DELETE t FROM t JOIN s ON s.a = t.x", False),
        ("tsql", "DELETE FROM t FROM t JOIN s ON s.a = t.x", False),
        ("postgres", "DELETE FROM t USING s", False),
        ("postgres", "DELETE FROM t WHERE CURRENT OF old_rows", False),
        ("mysql", "DELETE FROM t LIMIT 100", False),
    ],
)
def test_only_a_delete_of_all_rows_replaces_a_table(dialect: str, delete: str, is_replaced: bool) -> None:
    sql = f"{delete}; INSERT INTO t (x) SELECT a FROM s"

    reading = read_sql(SqlRequest(sql, dialect, (SOURCE,), (TARGET,)), {})

    assert reading.warning is None
    assert reading.replaced == [TARGET] * is_replaced

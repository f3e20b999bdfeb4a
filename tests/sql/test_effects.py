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


LOAD = "TRUNCATE TABLE t; INSERT INTO t (x) SELECT a FROM s;"


@pytest.mark.parametrize(
    ("dialect", "sql", "is_replaced"),
    [
        ("tsql", f"IF @idle = 1 RETURN; {LOAD}", False),
        ("tsql", f"{LOAD} IF @@ERROR <> 0 RETURN;", True),
        ("tsql", f"CREATE PROC p AS IF @idle = 1 RETURN\nGO\nEXEC p; {LOAD}", True),
        ("tsql", f"IF @idle = 1 RETURN\nGO\n{LOAD}", False),
        ("postgres", f"DO $$ BEGIN IF idle() THEN RETURN; END IF; {LOAD} END $$", False),
        ("postgres", f"DO $$ BEGIN IF idle() THEN RETURN; END IF; END $$; {LOAD}", True),
        ("tsql", "IF OBJECT_ID('t') IS NULL SELECT a INTO t FROM s ELSE INSERT INTO t (a) SELECT a FROM s", False),
        ("tsql", "IF OBJECT_ID('t') IS NOT NULL DROP TABLE t; SELECT a INTO t FROM s", True),
        (
            "spark",
            "{% if whole %} INSERT OVERWRITE t SELECT a FROM s; {% endif %} INSERT INTO t SELECT a FROM s",
            False,
        ),
    ],
)
def test_what_may_not_have_run_replaces_nothing(dialect, sql, is_replaced):
    reading = read_sql(SqlRequest(sql, dialect, (SOURCE,), (TARGET,)), {})

    assert [write.target for write in reading.writes] == [TARGET]
    assert reading.replaced == [TARGET] * is_replaced

"""What is new in one version of some SQL."""

import pytest

from domain.history.analyses import Home
from domain.sql.requests import SqlRequest
from domain.sql.revisions import revise
from domain.sql.types import type_change


def revision(new, old=None, dialect="postgres"):
    return revise(SqlRequest(new, dialect, (), (), home=Home("postgres://db:5432", "d.s")), old)


@pytest.mark.parametrize(
    ("query", "old", "new", "names"),
    [
        ("with a as (select {} as x, y from t) select x + 1 as z, y from a", "1", "2", "x z"),
        ("with a as (select {} as x, y from t) select y from a where x > 0", "1", "2", "* x"),
        ("select a, b from t union all select c, {} from u", "d", "e", "b"),
        ("select (select max({}) from u) as a, b from t", "x", "y", "a"),
        ("select a from t where a in (select {} from u)", "x", "y", "*"),
        ("with w (a, b) as (select 1, {}) select a, b from w", "2", "3", "b"),
        ("insert into o (a, b) select x, {} from t", "y", "z", "b"),
        ("insert into o select x, {} from t", "y", "z", "*"),
        ("select a {} from t", "", ", b", ""),
        ("select a from t where b = {}", "'X'", "'x'", "*"),
    ],
)
def test_which_columns_are_computed_differently(query, old, new, names):
    found = set().union(*revision(query.format(new), query.format(old)).recomputed.values())

    assert sorted(name or "*" for name in found) == names.split()


@pytest.mark.parametrize(
    ("dialect", "sql", "expected"),
    [
        ("postgres", "alter table t drop a, add b int", [("a", None), ("b", "INT")]),
        ("postgres", "alter table t alter a set not null, drop constraint k", []),
        ("mysql", "alter table t change a b int", [("b", "INT"), ("a", None)]),
        ("tsql", "exec sp_rename 's.t.a', 'b', 'COLUMN'", [("b", ""), ("a", None)]),
        ("spark", "alter table t drop columns (a, b)", [("a", None), ("b", None)]),
        ("snowflake", "alter table t modify column a set data type date", [("A", "DATE")]),
    ],
)
def test_what_ddl_does_to_columns(dialect, sql, expected):
    found = revision(sql, dialect=dialect)

    assert ([each[:2] for own in found.altered.values() for each in own], found.unread) == (expected, [])


@pytest.mark.parametrize(
    ("dialect", "sql", "is_unread"),
    [
        ("oracle", "alter table t drop (a, b)", True),
        ("oracle", "alter table t set unused column a", True),
        ("tsql", "alter schema a transfer b.t", True),
        ("postgres", "alter table t alter column a set statistics 100", False),
        ("snowflake", "alter table t modify column a set masking policy p", False),
        ("postgres", "drop schema s cascade", True),
        ("postgres", "alter table t owner to x; grant select on t to y; drop index i", False),
    ],
)
def test_ddl_that_is_not_understood_is_told_if_it_may_take_something_away(dialect, sql, is_unread):
    assert bool(revision(sql, dialect=dialect).unread) == is_unread
    assert not revision(f"{sql}; select 1", sql, dialect).unread


def test_ddl_on_a_table_that_cannot_be_placed_is_told():
    def unread(sql):
        return revise(SqlRequest(sql, "postgres", (), ()), None).unread

    assert unread("alter table t drop a") == ["on line 1, the event does not say where t is"]
    assert unread("create temp table t (a int); alter table t drop a; drop table t") == []


def test_a_cast_is_followed_through_new_names():
    new = "with a as (select convert(date, x) as y from t) select y as z from a"

    assert revision(new, new.replace("convert(date, x)", "x"), "tsql").casts["z"] == "DATE"


@pytest.mark.parametrize(
    ("old", "new", "change"),
    [
        ("character varying(256)", "TEXT", "NONE"),
        ("int4", "integer", "NONE"),
        ("varchar(10)", "varchar(20)", "WITHIN_FAMILY"),
        ("integer", "numeric", "WITHIN_FAMILY"),
        ("integer", "a type of one's own", "UNKNOWN"),
        ("integer", "uuid", "ACROSS_FAMILIES"),
        ("json", "jsonb", "WITHIN_FAMILY"),
        ("timestamp without time zone", "text", "ACROSS_FAMILIES"),
    ],
)
def test_types_are_compared_whatever_their_spelling(old, new, change):
    assert type_change(old, new, "postgres").name == change

"""Which columns a folder of migrations leaves a table with. Unknown is far better than wrong."""

import pytest

from domain.collecting.repository import Repository
from domain.collecting.scripts import surroundings_of
from domain.sql.findings import ScriptFile
from domain.text import run_order, series_of

UNKNOWN = ""
CASES = {
    "postgres": [
        ("alter table t drop a | alter table t rename b to c | alter table t add b int", "c b"),
        ("alter table t add c int; update t set c = a | alter table t drop a", "b c"),
        ("alter table t add column if not exists a text, drop column if exists z", "a b"),
        ("alter table t drop a | create view v as select * from t", "b"),
        ("create view v as select * from t | alter table t add c int", "a b c"),
        ("alter table t owner to admin, add constraint k primary key using index i", "a b"),
        ("create view v as select * from t | alter table t drop a", "b"),
        ("insert into t select x, y from s; alter table t rename a to c", "c b"),
        ("create procedure p() as $$ begin alter table t drop a; end $$", UNKNOWN),
        ("alter table t drop z | alter table t add z int", UNKNOWN),
        ("alter table t drop b | drop table t; create table t (c int) | alter table t add a int", "c a"),
        ("drop table t | create table if not exists t (c int)", "c"),
        ("create table if not exists t (c int)", UNKNOWN),
        ("alter table t drop b | create table if not exists t (a int, b int)", UNKNOWN),
        (
            "create table n (b int, c int); insert into n select b, a from t; drop table t; alter table n rename to t",
            "b c",
        ),
        ("create table p (a int) | drop table t; create table t () inherits (p) | alter table p add z int", "a z"),
        (
            "create table p (a int, z int) | drop table t; create table t () inherits (p) | alter table only p drop z",
            "a z",
        ),
        ("create table p (a int, b int) | alter table p detach partition t", UNKNOWN),
        ("create table p (a int) | drop table t; create table t (like p) | alter table p add z int", "a"),
        ("alter table t add constraint k primary key using index i, drop column a", "b"),
        ("alter table t add column c int, owner to admin", "a b c"),
    ],
    "sqlite": [
        ("alter table T add column c int", "a b c"),
        ("alter table t add column `c` varchar[10] | alter table t add column if not exists d", "a b c d"),
    ],
    "mysql": [
        ("alter table t add column c int srid 0 x y first", UNKNOWN),
        ("alter table t add c int first, change a d text after b", "c b d"),
        ("alter table t change a b int, change b a int", UNKNOWN),
        ("alter table t add (c int, d int)", UNKNOWN),
    ],
    "tsql": [
        (
            "exec sp_rename 't.a', 'c', 'COLUMN' | if col_length('t', 'z') is not null alter table t drop column z",
            "c b",
        ),
        ("alter table t drop constraint k, column b", UNKNOWN),
    ],
}


def outcomes(dialect, files):
    repository = Repository(surroundings_of(dialect, f"{dialect}://db", ["d", "s"][dialect in ("mysql", "sqlite") :]))
    for number, text in enumerate(["create table t (a int, b int)", *files.split(" | ")]):
        repository.add(ScriptFile(f"V{number}__step.sql", text))
    return repository.outcomes()


@pytest.mark.parametrize(("dialect", "files", "columns"), [(name, *case) for name in CASES for case in CASES[name]])
def test_the_columns_after_all_files(dialect, files, columns):
    described = (each.reading.findings.details.items() for each in outcomes(dialect, files))
    sent = [" ".join(details.fields) for each in described for table, details in each if table.name.endswith(".t")]

    assert set(sent) - {UNKNOWN} == {columns} - {UNKNOWN}


VIEW = "create view v as select a from t"
UNREAD = "do $$ begin execute (select sql from saved); end $$"
RELATIONS = [
    (f"{VIEW} | drop view v", ""),
    (f"{VIEW} | create view w as select a from v | drop view w, v", ""),
    (f"{VIEW} | create table m as select a from v | drop table m; drop view v", "v.a>m.a"),
    (f"{VIEW} | alter view v rename to w", "t.a>w.a"),
    (f"{VIEW} | alter table v rename to w | alter view w rename column a to z", "t.a>w.z"),
    (f"{VIEW} | alter view v rename to w | drop view w", ""),
    (f"{VIEW} | alter view v rename to w; create view v as select b from t", "t.a>w.a t.b>v.b"),
    (f"{VIEW} | insert into m (x) select a from v | alter view v rename to w", "t.a>v.a t.a>w.a v.a>m.x"),
    (f"{VIEW} | create view n as select b from t; drop view v; alter view n rename to v", "t.b>v.b"),
    (f"{VIEW} | alter table t rename to u | alter table u rename a to z", "t.a>u.z t.b>u.b u.z>v.a"),
    (f"{VIEW}; alter table t rename a to z; alter table t rename b to a", "t.z>v.a"),
    (f"{VIEW} | create view w as select a from v | drop table t cascade", ""),
    (f"{VIEW} | create view w as select a from v | drop view v cascade; {VIEW}", "t.a>v.a"),
    (f"{VIEW}; create view w as select b from t | alter table t drop a cascade", "t.b>w.b"),
    (f"{VIEW} | alter table t drop b cascade | alter table t rename a to b", "t.b>v.a"),
    (f"{VIEW} | do $$ begin if false then alter table t drop a cascade; end if; end $$", "t.a>v.a"),
    (f"{VIEW} | do $$ begin if x then alter table t rename to u; end if; end $$", "t.a>u.a t.a>v.a t.b>u.b u.a>v.a"),
    (
        f"{VIEW} | do $$ declare d text; begin select sql into d from saved; drop table t cascade;"
        " create table t (a int); execute d; end $$",
        "t.a>v.a",
    ),
    (f"{VIEW} | create view x.w as select a from v | drop schema s cascade", ""),
    (f'{VIEW} | create view x.w as select a from t | drop schema if exists "S", X cascade', "t.a>v.a"),
    (f"{VIEW}; create view x.w as select a from t; drop schema d.x cascade", "t.a>v.a"),
    (f"{VIEW} | create view w as select a from x.u | drop schema x cascade", "t.a>v.a"),
    (f"{VIEW} | insert into x.m (x) select a from v | drop schema s cascade", "t.a>v.a v.a>m.x"),
    (f"{VIEW} | do $$ begin if false then drop schema s cascade; end if; end $$", "t.a>v.a"),
    (f"{VIEW} | \\c other\ndrop schema s cascade; drop schema s, x cascade", "t.a>v.a"),
    (f"{VIEW} | alter schema s rename to x; create table t (a int) | drop table t cascade", "t.a>v.a"),
    (f"{VIEW} | alter schema s rename to x | drop schema if exists s cascade", "t.a>v.a"),
    (f"{VIEW} | alter schema s rename to x$y | drop view x$y.v", ""),
    (f"{VIEW} | alter schema s rename to x | alter schema x rename to y | alter table y.t rename a to z", "t.z>v.a"),
    ("create view x.w as select a from t | alter schema s rename to y | drop schema y cascade", ""),
    (f"{VIEW} | {UNREAD} | drop schema s", "t.a>v.a"),
    (f"{VIEW} | {UNREAD}; drop schema s cascade", "t.a>v.a"),
    (f"{VIEW} | drop schema s cascade; {UNREAD}", "t.a>v.a"),
    (f"{VIEW} | create temp table t (a int); drop table t cascade", "t.a>v.a"),
    (f"{VIEW} | do $$ begin drop table t; exception when others then null; end $$", "t.a>v.a"),
    (f'{VIEW} | alter table t add "A" int | alter table t drop "A" cascade', "t.a>v.a"),
    ("create table c () inherits (t); create view v as select a from c | alter table only t drop a cascade", "c.a>v.a"),
    ("create view n as select a from t; alter table n rename to v | alter table t drop a", "t.a>v.a"),
    (f"{VIEW} | create or replace view v as select a from s | drop table t cascade", "s.a>v.a"),
    (f"{VIEW} | do $$ begin if false then drop view v; end if; end $$", "t.a>v.a"),
    (f"{VIEW} | insert into m (x) select a from v | drop view v", "t.a>v.a v.a>m.x"),
    (f"{VIEW} | alter table t rename a to z | alter table t drop z", "t.z>v.a"),
    ("insert into m (x) select a from t | alter table t rename a to z | alter table t drop z", ""),
    ("insert into m (x) select a from t | alter table t rename a to z; alter table t rename b to a", "t.z>m.x"),
    (
        "alter table t rename to o; create table t (a int, b int); insert into t select * from o"
        " | alter table t drop b",
        "o.a>t.a t.a>o.a",
    ),
    ("insert into m (x) select unseen from t | alter table t add c int", "t.unseen>m.x"),
    ("insert into m (x, y) select a, b from t | drop table t; create table t (b int)", "t.b>m.y"),
    (
        "create table s as select a from t | insert into m (x) select a from s"
        " | drop table s; create table s as select b from t",
        "s.a>m.x t.a>s.a t.b>s.b",
    ),
]


REBUILT = "alter table t rename to o; create table t (a int); drop table o"
OTHER_RELATIONS = [
    ("sqlite", f"{VIEW} | {REBUILT} | alter table t rename a to z", "t.z>v.a"),
    ("sqlite", f"{VIEW} | alter table t rename to u", "t.a>u.a t.b>u.b u.a>v.a"),
    (
        "sqlite",
        f"{VIEW} | alter table t rename to u | create table n (a, b); drop table u; alter table n rename to u",
        "t.a>u.a t.b>u.b u.a>v.a",
    ),
    ("sqlite", f"{VIEW} | pragma legacy_alter_table = on; alter table t rename to u", "t.a>u.a t.a>v.a t.b>u.b"),
    ("mysql", f"{VIEW} | alter table t rename to u", "t.a>u.a t.a>v.a t.b>u.b"),
    ("mysql", f"{VIEW} | drop table t cascade; create table t (a int)", "t.a>v.a"),
    ("tsql", f"{VIEW} | alter schema x transfer s.v | drop schema s", "t.a>v.a"),
    ("snowflake", f"{VIEW} | alter schema s swap with x; drop schema s cascade", "T.A>V.A"),
    ("redshift", f"{VIEW} with no schema binding | drop table t cascade; create table t (a int)", "t.a>v.a"),
]


@pytest.mark.parametrize(
    ("dialect", "files", "expected"), [("postgres", *each) for each in RELATIONS] + OTHER_RELATIONS
)
def test_the_relations_after_all_files(dialect, files, expected):
    links = (link for each in outcomes(dialect, files) for link in each.reading.findings.links.items())
    relations = {
        f"{source.name.rpartition('.')[2]}.{each.source}>{target.name.rpartition('.')[2]}.{each.target}"
        for target, sources in links
        for source, own in sources.items()
        for each in own
    }

    assert sorted(relations) == expected.split()


def test_only_a_view_that_stands_earns_a_warning_and_that_names_its_file():
    read = outcomes("postgres", "create view v as select * from x | create or replace view v as select * from y")

    assert [remark[:40] for each in read for remark in each.reading.findings.remarks] == [
        "V2__step.sql: Not every column of d.s.v "
    ]


def test_a_type_in_sqlite_is_the_declared_one():
    repository = Repository(surroundings_of("sqlite", "sqlite:///db", []))
    repository.add(ScriptFile("t.sql", "create table t (a boolean, b varchar(9), c integer, d blob, e real, f bigint)"))

    ((details,),) = (each.reading.findings.details.values() for each in repository.outcomes())

    assert [each.type for each in details.fields.values()] == [
        "BOOLEAN",
        "VARCHAR(9)",
        "INTEGER",
        "BLOB",
        "REAL",
        "BIGINT",
    ]


@pytest.mark.parametrize(
    ("one", "other", "is_one_series"),
    [
        ("db/V1__a.sql", "db/V20__b.sql", True),
        ("db/v1.0/01_a.sql", "db/v1.10/00_b.sql", True),
        ("m/20190828_a/up.sql", "m/20200101_b/up.sql", True),
        ("001_init/schema.sql", "002_fill/schema.sql", True),
        ("1_ddl/tables.sql", "2_jobs/load.sql", False),
        ("changelog-1.2.sql", "changelog-1.10.sql", True),
        ("1_ddl/01_a.sql", "2_jobs/01_b.sql", False),
        ("load_s3.sql", "patch_1.sql", False),
        ("load.sql", "patch.sql", False),
    ],
)
def test_which_files_are_migrations_of_one_series(one, other, is_one_series):
    assert (series_of(one) is not None and series_of(one) == series_of(other)) == is_one_series


def test_times_sort_alike_with_dashes_and_without():
    names = ["20141023120000_a/up.sql", "2019-08-28-120000_b/up.sql", "20200101120000_c/up.sql"]

    assert sorted(set(names), key=run_order) == names

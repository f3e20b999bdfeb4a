"""Which columns a folder of migrations leaves a table with. Unknown is far better than wrong."""

import pytest

from domain.collecting.repository import Repository
from domain.collecting.scripts import surroundings_of
from domain.sql.findings import ScriptFile
from domain.text import run_order

UNKNOWN = ""
CASES = {
    "postgres": [
        ("alter table t drop a | alter table t rename b to c | alter table t add b int", "c b"),
        ("alter table t add c int; update t set c = a | alter table t drop a", "b c"),
        ("alter table t add column if not exists a text, drop column if exists z", "a b"),
        ("alter table t drop a | create view v as select * from t", "b"),
        ("create view v as select * from t | alter table t add c int", "a b c"),
        ("alter table t owner to admin, add constraint k primary key using index i", "a b"),
        ("create view v as select * from t | alter table t drop a", UNKNOWN),
        ("insert into t select x, y from s; alter table t rename a to c", UNKNOWN),
        ("create procedure p() as $$ begin alter table t drop a; end $$", UNKNOWN),
        ("alter table t drop z | alter table t add z int", UNKNOWN),
        ("alter table t drop b | drop table t; create table t (a int, b int)", UNKNOWN),
        ("alter table t add constraint k primary key using index i, drop column a", UNKNOWN),
        ("alter table t add column c int, owner to admin", UNKNOWN),
    ],
    "mysql": [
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


@pytest.mark.parametrize(("dialect", "files", "columns"), [(name, *case) for name in CASES for case in CASES[name]])
def test_the_columns_after_all_files(dialect, files, columns):
    repository = Repository(surroundings_of(dialect, f"{dialect}://db", ["d", "s"][dialect == "mysql" :]))
    for number, text in enumerate(["create table t (a int, b int)", *files.split(" | ")]):
        repository.add(ScriptFile(f"V{number}__step.sql", text))

    first = next(each for each in repository.outcomes() if each.file == "V0__step.sql")

    assert [" ".join(details.fields) for details in first.reading.findings.details.values()] == [columns]


def test_times_sort_alike_with_dashes_and_without():
    names = ["20141023120000_a/up.sql", "2019-08-28-120000_b/up.sql", "20200101120000_c/up.sql"]

    assert sorted(set(names), key=run_order) == names

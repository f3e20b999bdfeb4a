"""Reads the files in `cases/`, and writes lineage in their notation.

    == postgres: what the case shows
    known s(a b) t(x y)             full schemas; other tables have none
    INSERT INTO t SELECT …
    => t < s: x=a y=agg(a,b) filter(b) ?

There is a `=>` line for each link. `x=a` is IDENTITY, `!` marks masking, and `?` an unresolved source.
A long one goes on after `=> |`. A bare SELECT writes `out`. Files are named by their scheme and path: `s3/lake/x`.
There is a `!! ` line, with the start of its text, for each part that cannot be read.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from sqlglot import Dialect, exp

from domain.relations import Relation
from domain.sql.analysis import NotUnderstoodError, Script, Write
from domain.sql.externals import with_locations
from domain.sql.marks import PATH, UNSET, qualified
from domain.sql.places import dataset_at
from domain.sql.scripting.runner import Runner
from domain.sql.statements import uses_rows

WORDS = {
    "TRANSFORMATION": "f",
    "AGGREGATION": "agg",
    "CONDITIONAL": "if",
    "WINDOW": "over",
    "JOIN": "join",
    "FILTER": "filter",
    "GROUP_BY": "group",
    "SORT": "sort",
}

Lineage = dict[str, set[str]]


class Tables(dict[str, list[str]]):
    """A catalog in which a table is known by its name in lower case."""

    def table(self, reference: exp.Table) -> str:
        if path := reference.meta_get(PATH):
            return "/".join(dataset_at(path)).replace("://", "/").replace("//", "/")
        name = ".".join(part.name.lower() for part in qualified(reference).parts)
        if UNSET.search(name):
            raise NotUnderstoodError("the name of a table is only known when the SQL runs")
        return name

    def columns(self, table: str) -> Sequence[str] | None:
        return self.get(table)


class Case(NamedTuple):
    title: str
    dialect: str
    sql: str
    tables: Tables
    expected: Lineage
    gaps: list[str]


def known(text: str) -> Tables:
    return Tables({table: columns.split() for table, columns in re.findall(r"(\S+)\((.*?)\)", text)})


def lineage(*lines: str) -> Lineage:
    links = (line.partition(":") for line in lines)
    return {link: {each for term in terms.split() for each in _one_source_each(term)} for link, _, terms in links}


def _one_source_each(term: str) -> list[str]:
    call = re.fullmatch(r"(.*)\((.*)\)", term)
    return [f"{call[1]}({source})" for source in call[2].split(",")] if call else [term]


def terms(relations: Iterable[Relation], unresolved: bool) -> set[str]:
    def term(relation: Relation) -> str:
        if relation.type == "IDENTITY":
            return f"{relation.target}={relation.source}"
        call = f"{WORDS[relation.type]}{'!' * relation.masking}({relation.source})"
        return f"{relation.target}={call}" if relation.target else call

    return {*map(term, relations), *"?" * unresolved}


def follow(sql: str, dialect_name: str, tables: Tables) -> tuple[list[Write[str]], list[str]]:
    """The writes, and why parts could not be read. A script that only defines routines runs them."""
    dialect = Dialect.get_or_raise(dialect_name)
    runner, script = Runner(dialect), Script(dialect, tables, "out")
    runner.run(sql)
    for routine in [] if any(map(uses_rows, runner.statements)) else list(runner.routines):
        runner.run_routine(routine)
    return script.add_all(with_locations(runner.statements)), list(map(str, script.gaps))


def analyse(sql: str, dialect_name: str, tables: Tables) -> list[Write[str]]:
    writes, gaps = follow(sql, dialect_name, tables)
    assert not gaps
    return writes


def lineage_of(writes: Sequence[Write[str]]) -> Lineage:
    return {write.target: set() for write in writes if not write.sources} | {
        f"{write.target} < {source}": terms(relations, source in write.unresolved)
        for write in writes
        for source, relations in write.sources.items()
    }


def _read_cases() -> Iterator[Case]:
    for path in sorted(Path(__file__).with_name("cases").glob("*.txt")):
        for block in re.split(r"(?m)^== ", path.read_text())[1:]:
            title, *lines = block.strip().splitlines()
            schemas = " ".join(line for line in lines if line.startswith("known "))
            sql = "\n".join(line for line in lines if not line.startswith(("known ", "=> ", "!! ")))
            expected = re.sub(r"\n=> +\|", "", "\n".join(line for line in lines if line.startswith("=> ")))
            links = (line.removeprefix("=> ") for line in expected.splitlines())
            gaps = [line.removeprefix("!! ") for line in lines if line.startswith("!! ")]
            yield Case(f"{path.stem}, {title}", title.partition(":")[0], sql, known(schemas), lineage(*links), gaps)


CASES = list(_read_cases())

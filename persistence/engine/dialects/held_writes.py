"""Holds small writes back until something needs them, so that PostgreSQL gets them as one statement."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

# Every write of rows names its table first.
_TABLE = re.compile(r'"(\w+)"')


class _Write(NamedTuple):
    sql: str
    parameters: Sequence[object]


class HeldWrites:
    """One write for each table, since the parts of a statement do not see each other's rows."""

    def __init__(self) -> None:
        self._by_table: dict[str, _Write] = {}

    def __bool__(self) -> bool:
        return bool(self._by_table)

    def hold(self, sql: str, parameters: Sequence[object]) -> None:
        """If the held writes `bear_on` it, they must be taken first."""
        self._by_table[_table(sql)] = _Write(sql, parameters)

    def bear_on(self, sql: str) -> bool:
        return not _words(sql).isdisjoint(self._by_table)

    def take(self) -> tuple[str, list[object]]:
        writes, self._by_table = [self._by_table[table] for table in sorted(self._by_table)], {}
        return _as_one(*(write.sql for write in writes)), [each for write in writes for each in write.parameters]


@lru_cache(maxsize=500)
def _table(sql: str) -> str:
    return next(_TABLE.finditer(sql))[1]


@lru_cache(maxsize=1_000)
def _words(sql: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", sql))


@lru_cache(maxsize=500)
def _as_one(*statements: str) -> str:
    """Each of them uses its parameters once, and in order."""
    *others, last = statements
    parts = ", ".join(f"write_{number} AS ({sql})" for number, sql in enumerate(others))
    pieces = re.split(r"\$\d+", f"WITH {parts} {last}" if others else last)
    return pieces[0] + "".join(f"${number}{piece}" for number, piece in enumerate(pieces[1:], 1))

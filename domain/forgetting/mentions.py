"""Finds a dataset in an event's JSON: as a namespace and a name, in SQL, and in any other text."""

import re
from collections.abc import Callable, Collection, Iterable
from itertools import count
from typing import Any

from domain import openlineage
from domain.history.analyses import FORGOTTEN_TABLE
from domain.naming.names import NormalName
from domain.naming.technologies import TechnologyKind
from domain.secrets.edits import BLANK

# The values of these keys name other things, which must not be changed.
_IDENTIFYING = {"namespace", "name", "field", "runId"}
_PROSE = {"description", "transformationDescription", "message", "query", "sourceCode", "value"}
# A topic called `start` or `test` must not take an eventType or a jobType with it.
_OPENLINEAGE_S_OWN = openlineage.field_names() - _PROSE | {"_producer", "_schemaURL", "schemaURL"}
_QUOTE = r"[\"`\[\]]?"


class Spellings:
    """How text may write the dataset's names. In each pattern, the last group that matches is the name's last part."""

    def __init__(self, all_parts: Collection[list[str]]) -> None:
        self.labels = {parts[-1].lower() for parts in all_parts}
        whole = {rf"(?<![\w-]){_dotted(parts)}": len(parts) > 1 or "/" in parts[0] for parts in all_parts if parts[-1]}
        endings = (_dotted(parts[start:]) for parts in all_parts for start in range(1, len(parts)))
        # `orders` and `public.orders`, but not `staging.orders`.
        short = [rf"(?<![\w.\"`\[\]-]){_QUOTE}{ending}" for ending in endings]
        self.whole, self.any = _either(whole), _either([*whole, *short])
        # A single word, such as a topic's name, may mean something else.
        self.unmistakable = _either(pattern for pattern, has_parts in whole.items() if has_parts)


class Mentions:
    def __init__(
        self, is_it: Callable[[str, str], bool], spellings: Spellings, *, is_user: bool, keeps_sql: bool
    ) -> None:
        """A job that uses the dataset may call it by any short name."""
        self._is_it, self._keeps_sql, self._unmistakable = is_it, keeps_sql, spellings.unmistakable
        self._whole, self._any = (spellings.whole, spellings.any) if is_user else (spellings.unmistakable,) * 2

    def without(self, value: Any, key: str = "") -> Any:
        if isinstance(value, list):
            return [self.without(each, key) for each in value if not self._names_it(each)]
        if isinstance(value, str):
            return self._in_string(value, key)
        if not isinstance(value, dict):
            return value
        left = {name: self.without(each, name) for name, each in value.items() if not self._names_it(each)}
        if isinstance(sql := value.get("sql"), dict) and isinstance(sql.get("query"), str):
            left["sql"]["query"] = self.in_sql(sql["query"])
            if left["sql"]["query"] is None:
                del left["sql"]
        return left

    def in_sql(self, query: str) -> str | None:
        """The SQL with a placeholder for the table, which the analysis leaves out. None if the SQL must go."""
        stand_in = next(name for number in count(1) if (name := f"{FORGOTTEN_TABLE}{number}") not in query)
        left = self._any.sub(lambda found: query[found.start() : found.start(found.lastindex or 0)] + stand_in, query)
        return left if self._keeps_sql or left == query else None

    def _in_string(self, text: str, key: str) -> str:
        if key in _IDENTIFYING:
            return text
        if key in _OPENLINEAGE_S_OWN:
            return self._unmistakable.sub(BLANK, text)
        # In a description, `orders` is only a word.
        return (self._whole if key == "description" else self._any).sub(BLANK, text)

    def _names_it(self, value: object) -> bool:
        namespace, name = (value.get("namespace"), value.get("name")) if isinstance(value, dict) else (None, None)
        return isinstance(namespace, str) and isinstance(name, str) and self._is_it(namespace, name)


def parts_of(name: NormalName, is_table: bool) -> list[str]:
    """The parts of a dotted name. A path or a topic is one part."""
    kind, technology = name.address.kind, name.address.technology
    if technology and kind is TechnologyKind.DATABASE:
        return technology.parts(name.name) or [""]
    is_dotted = kind is TechnologyKind.OTHER or (is_table and kind is TechnologyKind.STORAGE)
    return name.name.split(".") if is_dotted else [name.name.lstrip("/")]


def _dotted(parts: list[str]) -> str:
    return rf"{_QUOTE}\.{_QUOTE}".join([*map(re.escape, parts[:-1]), f"({re.escape(parts[-1])})"])


def _either(patterns: Iterable[str]) -> re.Pattern[str]:
    """Matches any of the patterns, and nothing if there are none."""
    return re.compile(rf"(?i)(?:{'|'.join(patterns) or '(?!)'})(?![\w$-])")

"""Makes an event's JSON safe to store: no secrets, and nothing that a database or a client would refuse."""

import math
import re
from functools import lru_cache
from typing import Any

from domain.errors import LimitError
from domain.secrets.commands import blank_arguments
from domain.secrets.edits import BLANK
from domain.secrets.formats import KNOWN_TOKEN
from domain.secrets.names import is_harmless, is_possibly_secret
from domain.secrets.sql import blank_sql, blank_sql_or_text
from domain.secrets.text import blank_urls
from domain.text import storable

MAX_NESTING = 200
_LONGEST_CACHED = 300

# The values of these keys identify things, so `token=a` and `token=b` must not both be blanked to one name.
_NAMES = {"namespace", "name", "field", "runId"}
# The keys of these objects are users' names, and a column may be called password.
_KEYED_BY_NAME = {"fields", "columns", "columnMetrics", "tasks", "task_groups"}
# Tags and environment variables come as pairs of one of these and a value.
_LABELS = ("key", "name", "Key", "Name", "ParameterKey")
_VALUES = ("value", "Value", "ParameterValue")
_WORD_OR_TIME = re.compile(rf"(?!{KNOWN_TOKEN})[A-Za-z0-9_./-]*|[0-9T:.Z+-]+")
_OPTION = re.compile(r"[\w.-]+")


class Cleaner:
    """Remembers up to `cache_size` members that needed no cleaning, such as `"type": "int"`. Events repeat them."""

    def __init__(self, cache_size: int) -> None:
        self._cache_size = cache_size
        self._harmless: set[tuple[str, object]] = set()
        self._read_short_key = lru_cache(cache_size)(_read_key)

    def clean(self, value: Any, key: str = "", secret: bool = False, nesting: int = 0) -> Any:
        if isinstance(value, str):
            return BLANK if secret and value else _clean_text(value, key)
        if nesting > MAX_NESTING:
            raise LimitError(f"The event's nesting exceeds the limit of {MAX_NESTING} levels")
        if isinstance(value, dict):
            return self._clean_object(value, key, secret, nesting + 1)
        if isinstance(value, list):
            return self._clean_list(value, key, secret, nesting + 1)
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, float) and not math.isfinite(value):
            return None
        # A small number under a name like `pass` is a count of tests, not a password.
        if secret and abs(value) >= 1000:
            return BLANK
        return value if isinstance(value, float) or -(2**63) <= value < 2**63 else str(value)

    def _clean_object(self, members: dict[str, Any], key: str, secret: bool, nesting: int) -> dict[str, Any]:
        cleaned, harmless = dict(members), self._harmless
        for member in members.items():
            name, value = member
            is_simple = type(value) is str or type(value) is bool
            if is_simple and not secret and member in harmless:
                continue
            clean_key, hidden = (self._read_short_key if len(name) <= _LONGEST_CACHED else _read_key)(name)
            if hidden:
                hidden = not (key in _KEYED_BY_NAME and isinstance(value, dict)) and not is_harmless(clean_key, value)
            elif name in _VALUES:
                labels = (_clean_text(members[each], each) for each in _LABELS if type(members.get(each)) is str)
                hidden = is_possibly_secret(label := next(labels, "")) and not is_harmless(label, value)
            if clean_key != name:
                del cleaned[name]
            cleaned[clean_key] = self.clean(value, clean_key[-_LONGEST_CACHED:], secret or hidden, nesting)
            if is_simple and not secret and name not in _VALUES and cleaned.get(name) == value:
                self._remember(member)
        return cleaned

    def _remember(self, member: tuple[str, object]) -> None:
        if len(self._harmless) > self._cache_size:
            self._harmless.clear()
        if self._cache_size and len(member[0]) + len(str(member[1])) <= _LONGEST_CACHED:
            self._harmless.add(member)

    def _clean_list(self, items: list[Any], key: str, secret: bool, nesting: int) -> list[Any]:
        cleaned, is_hidden = [], secret
        for item in items:
            cleaned.append(self.clean(item, key, is_hidden, nesting))
            is_hidden = secret or (type(item) is str and _is_option(str(cleaned[-1]), len(items)))
        return blank_arguments(cleaned) if len(items) > 1 and type(items[0]) is str else cleaned


def clean_name(name: str) -> str:
    return _clean_text(name, "name")


def _is_option(before: str, length: int) -> bool:
    """Whether the next item is a secret, as in ["--password", …] or ["spark.db.password", …]."""
    is_named_like_one = before.startswith("-") or (length == 2 and (before.count(".") > 1 or before == "Authorization"))
    return is_named_like_one and _OPTION.fullmatch(before) is not None and is_possibly_secret(before)


def _read_key(key: str) -> tuple[str, bool]:
    cleaned = clean_name(key)
    return cleaned, is_possibly_secret(cleaned)


def _clean_text(text: str, key: str) -> str:
    if _WORD_OR_TIME.fullmatch(text):
        return text
    if key in _NAMES:
        return blank_urls(storable(text))
    blank = blank_sql if key.endswith(("query", "sql", "compiled_code")) else blank_sql_or_text
    return blank(storable(text))


clean = Cleaner(cache_size=0).clean

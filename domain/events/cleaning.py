"""Makes an event's JSON safe to store: no secrets, and nothing that a database or a client would refuse."""

import math
import re
from functools import lru_cache
from itertools import chain
from typing import Any

from domain.errors import LimitError
from domain.secrets import (
    BLANK,
    KNOWN_TOKEN,
    blank_arguments,
    blank_sql,
    blank_sql_or_text,
    blank_urls,
    is_harmless,
    is_possibly_secret,
)
from domain.text import storable

MAX_NESTING = 200
_LONGEST_CACHED, _MOST_CACHED = 300, 30_000
# Members that were found to need no cleaning. Most of an event is made of those that others had too.
_harmless: set[tuple[str, object]] = set()

# These identify things, so `token=a` and `token=b` must stay apart.
_NAMES = {"namespace", "name", "field", "runId"}
# The keys of these objects are users' names, and a column may be called password.
_KEYED_BY_NAME = {"fields", "columns", "columnMetrics", "tasks", "task_groups"}
# Tags and environment variables come as pairs of one of these and a value.
_LABELS = ("key", "name", "Key", "Name", "ParameterKey")
_VALUES = ("value", "Value", "ParameterValue")
_WORD_OR_TIME = re.compile(rf"(?!{KNOWN_TOKEN})[A-Za-z0-9_./-]*|[0-9T:.Z+-]+")
_OPTION = re.compile(r"[\w.-]+")


def clean_name(name: str) -> str:
    return _clean_text(name, "name")


def clean(value: Any, key: str = "", secret: bool = False, nesting: int = 0) -> Any:
    if isinstance(value, str):
        return BLANK if secret and value else _clean_text(value, key)
    if nesting > MAX_NESTING:
        raise LimitError(f"The event's nesting exceeds the limit of {MAX_NESTING} levels")
    if isinstance(value, dict):
        return _clean_object(value, key, secret, nesting + 1)
    if isinstance(value, list):
        return _clean_list(value, key, secret, nesting + 1)
    if value is None or isinstance(value, bool):
        return value
    # A small number under such a name is a count, as of tests that pass.
    if secret and abs(value) >= 1000:
        return BLANK
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if -(2**63) <= value < 2**63 else str(value)


def _clean_object(members: dict[str, Any], key: str, secret: bool, nesting: int) -> dict[str, Any]:
    cleaned = dict(members)
    for member in members.items():
        name, value = member
        is_simple = type(value) is str or type(value) is bool
        if is_simple and not secret and member in _harmless:
            continue
        clean_key, hidden = (_read_short_key if len(name) <= _LONGEST_CACHED else _read_key)(name)
        if hidden:
            hidden = not (key in _KEYED_BY_NAME and isinstance(value, dict)) and not is_harmless(clean_key, value)
        elif name in _VALUES:
            label = next((_clean_text(members[each], each) for each in _LABELS if type(members.get(each)) is str), "")
            hidden = is_possibly_secret(label) and not is_harmless(label, value)
        if clean_key != name:
            del cleaned[name]
        cleaned[clean_key] = clean(value, clean_key[-_LONGEST_CACHED:], secret or hidden, nesting)
        if is_simple and not secret and name not in _VALUES and cleaned.get(name) == value:
            _remember(member)
    return cleaned


def _remember(member: tuple[str, object]) -> None:
    if len(_harmless) > _MOST_CACHED:
        _harmless.clear()
    if len(member[0]) + len(str(member[1])) <= _LONGEST_CACHED:
        _harmless.add(member)


def _clean_list(items: list[Any], key: str, secret: bool, nesting: int) -> list[Any]:
    if not secret and nesting <= MAX_NESTING and _are_harmless(items):
        return items
    cleaned, is_hidden = [], secret
    for item in items:
        is_object = type(item) is dict and nesting <= MAX_NESTING
        cleaned.append(
            _clean_object(item, key, is_hidden, nesting + 1) if is_object else clean(item, key, is_hidden, nesting)
        )
        is_hidden = secret or (type(item) is str and _is_option(str(cleaned[-1]), len(items)))
    return blank_arguments(cleaned) if len(items) > 1 and type(items[0]) is str else cleaned


def _are_harmless(items: list[Any]) -> bool:
    """Whether they are all flat objects of such members, as the fields of a schema mostly are."""
    try:
        return _harmless.issuperset(chain.from_iterable(map(dict.items, items)))
    except TypeError:
        return False


def _is_option(before: str, length: int) -> bool:
    """As in ["--password", …] and ["spark.db.password", …], but not in a list of columns."""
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
    return (blank_sql if key.endswith(("query", "sql", "compiled_code")) else blank_sql_or_text)(storable(text))


_read_short_key = lru_cache(maxsize=10_000)(_read_key)

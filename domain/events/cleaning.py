"""Makes an event's JSON safe to store: no secrets, and nothing that a database or a client would refuse."""

import math
from functools import lru_cache
from typing import Any

from domain.errors import LimitError
from domain.events.secrets import BLANK, blank_sql, blank_text, blank_urls, is_secret
from domain.text import storable

MAX_NESTING = 200
_LONGEST_CACHED = 300

# These identify things, so `token=a` and `token=b` must stay apart.
_NAMES = {"namespace", "name", "field", "runId"}
# The keys of these objects are column names, and a column may be called password.
_KEYED_BY_COLUMN = {"fields", "columns", "columnMetrics"}


def clean_name(name: str) -> str:
    return _clean_text(name, "name")


def clean(value: Any, key: str = "", secret: bool = False, nesting: int = 0) -> Any:
    if isinstance(value, str):
        if secret and value:
            return BLANK
        return (_clean_short_text if len(value) <= _LONGEST_CACHED else _clean_text)(value, key)
    if nesting > MAX_NESTING:
        raise LimitError(f"The event's nesting exceeds the limit of {MAX_NESTING} levels")
    if isinstance(value, dict):
        return _clean_object(value, key, secret, nesting + 1)
    if isinstance(value, list):
        return [clean(item, key, secret, nesting + 1) for item in value]
    if value is None or isinstance(value, bool):
        return value
    if secret:
        return BLANK
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if -(2**63) <= value < 2**63 else str(value)


def _clean_object(members: dict[str, Any], key: str, secret: bool, nesting: int) -> dict[str, Any]:
    cleaned = {}
    for name, value in members.items():
        clean_key, hidden = (_read_short_key if len(name) <= _LONGEST_CACHED else _read_key)(name)
        if hidden and key in _KEYED_BY_COLUMN and isinstance(value, dict):
            hidden = False
        elif name == "value":
            # Tags and environment variables come as pairs.
            label = members.get("key", members.get("name"))
            hidden = isinstance(label, str) and is_secret(label)
        cleaned[clean_key] = clean(value, name[:_LONGEST_CACHED], secret or hidden, nesting)
    return cleaned


def _read_key(key: str) -> tuple[str, bool]:
    return clean_name(key), is_secret(key)


def _clean_text(text: str, key: str) -> str:
    blank = blank_urls if key in _NAMES else blank_sql if key == "query" else blank_text
    return blank(storable(text))


_read_short_key = lru_cache(maxsize=10_000)(_read_key)
_clean_short_text = lru_cache(maxsize=50_000)(_clean_text)

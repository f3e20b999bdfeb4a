"""Which definition of a routine held when. SQL that calls one is read against it, as against a schema."""

import re
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from domain.history.eras import SchemaHistory, SchemaVersion
from domain.instants import BEGINNING, Instant
from domain.keys import Key, key_of

# Begins the key of a label, where those stand among the keys of names.
LABEL = "routine"

_CALL = re.compile(
    r"""(?ix) \b (?: call | exec | execute | perform ) \s+ [\w"`\[@]
    | \b select \s+ (?: \* \s+ from \s+ )? [\w."]++ \s*+ \( (?: [^;()]++ | \( [^;()]*+ \) )*+ \) \s*+ (?: ; | \Z )
    | \b begin \s+ [\w.]++ \s*+ [(;]"""
)


class Definition(NamedTuple):
    at: Instant
    sql: Key
    # The key of the routine's namespace and full name.
    name: Key


def label_key(label: str) -> Key:
    return LABEL + key_of(label)


def may_call(sql: str) -> bool:
    """A quick test. Such SQL is read even if its event names no dataset."""
    return _CALL.search(sql) is not None


def history_of(definitions: Iterable[Definition]) -> SchemaHistory:
    """Of all the routines with one label. A routine's first definition also serves the runs before it."""
    ordered = sorted(definitions)
    held = {each.name: each.sql for each in reversed(ordered)}
    versions = [_version(BEGINNING, held.values())]
    for at, stated in groupby(ordered, lambda each: each.at):
        held |= {each.name: each.sql for each in stated}
        if (version := _version(at, held.values())).columns != versions[-1].columns:
            versions.append(version)
    return versions


def _version(since: Instant, texts: Iterable[Key]) -> SchemaVersion:
    keys = " ".join(sorted(texts))
    return SchemaVersion(since, key_of(keys), keys)

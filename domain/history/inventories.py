"""A collector lists all that it finds. A dataset that it listed before, and no longer does, has been dropped."""

from collections.abc import Iterable
from typing import NamedTuple

from domain.history.lifecycle import EntryKind, LifecycleEntry
from domain.instants import Instant
from domain.keys import Key


class Inventory(NamedTuple):
    at: Instant
    # A partial inventory only adds names, and drops none.
    complete: bool
    event: Key
    names: frozenset[Key]


def vanished(inventories: Iterable[Inventory]) -> set[LifecycleEntry]:
    """The drops that one job's inventories amount to."""
    entries: set[LifecycleEntry] = set()
    listed: set[Key] = set()
    for each in sorted(inventories):
        if each.complete:
            entries.update(
                LifecycleEntry(each.at, each.event, 0, EntryKind.DROPPED, name) for name in listed - each.names
            )
            listed.clear()
        listed |= each.names
    return entries

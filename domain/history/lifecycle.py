"""A mark says that, at some time, a name was written, dropped or given by a rename."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from domain.history.reports import LifecycleChange, Mode, Report, unite
from domain.instants import Instant
from domain.keys import Key


class EntryKind(IntEnum):
    DROPPED = 0
    WRITTEN = 1
    RENAMED = 2


class LifecycleEntry(NamedTuple):
    """Marks sort in the order in which they took effect."""

    at: Instant
    # The run's id, or a dataset event's key.
    origin: str
    # Its place among the marks of one origin.
    turn: int
    effect: EntryKind
    name: Key


def lifecycle_entries_of(reports: Sequence[Report], at: Instant, origin: str) -> set[LifecycleEntry]:
    """What is merely listed as an output comes first, then each event's stated changes."""
    union = unite(reports)
    if union.mode is Mode.TEST:
        return set()
    written = union.written()
    turns = {(EntryKind.WRITTEN, output.table or name): 0 for name, output in written.items()}
    for number, report in enumerate(reports):
        # In this order, one event can replace a table, or build one and swap it in.
        drop, create, rename_from, rename_to = range(4 * number + 1, 4 * number + 5)
        for name, output in report.outputs.items():
            table = union.outputs[name].table or name
            if output.change is LifecycleChange.DROP:
                turns[EntryKind.DROPPED, table] = drop
            elif output.change in (LifecycleChange.WRITE, LifecycleChange.TRUNCATE) and name in written:
                turns[EntryKind.WRITTEN, table] = create
        for name, output in report.outputs.items():
            for old in (old for old, gone in output.renamed_from.items() if gone):
                turns[EntryKind.DROPPED, old] = rename_from
                turns[EntryKind.RENAMED, union.outputs[name].table or name] = rename_to
    return {LifecycleEntry(at, origin, turn, effect, name) for (effect, name), turn in turns.items()}

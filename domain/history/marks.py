"""A mark says that, at some time, a name was written, dropped or given by a rename."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from domain.history.reports import Change, Mode, Report, unite
from domain.instants import Instant
from domain.keys import Key


class Effect(IntEnum):
    DROPPED = 0
    WRITTEN = 1
    RENAMED = 2


class Mark(NamedTuple):
    """Marks sort in the order in which they took effect."""

    at: Instant
    # The run's id, or a dataset event's key.
    origin: str
    # Its place among the marks of one origin.
    turn: int
    effect: Effect
    name: Key


def marks_of(reports: Sequence[Report], at: Instant, origin: str) -> set[Mark]:
    """What is merely listed as an output comes first, then each event's stated changes."""
    union = unite(reports)
    if union.mode is Mode.TEST:
        return set()
    written = union.written()
    turns = {(Effect.WRITTEN, output.table or name): 0 for name, output in written.items()}
    for number, report in enumerate(reports):
        # In this order, one event can replace a table, or build one and swap it in.
        drop, create, rename_from, rename_to = range(4 * number + 1, 4 * number + 5)
        for name, output in report.outputs.items():
            subject = union.outputs[name].table or name
            if output.change is Change.DROP:
                turns[Effect.DROPPED, subject] = drop
            elif output.change in (Change.WRITE, Change.TRUNCATE) and name in written:
                turns[Effect.WRITTEN, subject] = create
        for name, output in report.outputs.items():
            for old in (old for old, gone in output.renamed_from.items() if gone):
                turns[Effect.DROPPED, old] = rename_from
                turns[Effect.RENAMED, union.outputs[name].table or name] = rename_to
    return {Mark(at, origin, turn, effect, name) for (effect, name), turn in turns.items()}

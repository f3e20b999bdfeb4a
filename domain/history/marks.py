"""A mark says that, at some time, a name was written, dropped or given by a rename."""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from domain.history.reports import Change, Mode, Report
from domain.instants import Instant
from domain.keys import Key


class Effect(IntEnum):
    DROPPED = 0
    WRITTEN = 1
    RENAMED = 2


class Mark(NamedTuple):
    """Marks sort by time. Within one run, a write outlasts a drop."""

    at: Instant
    # The run's id, or a dataset event's key.
    origin: str
    effect: Effect
    name: Key


def marks_of(report: Report, at: Instant, origin: str) -> Iterator[Mark]:
    if report.mode is Mode.TEST:
        return
    written = report.written()
    for name, output in report.outputs.items():
        subject = output.table or name
        if output.change is Change.DROP and not output.partial:
            yield Mark(at, origin, Effect.DROPPED, subject)
        elif output.renamed_from and not output.partial:
            yield Mark(at, origin, Effect.DROPPED, output.renamed_from)
            yield Mark(at, origin, Effect.RENAMED, subject)
        elif name in written:
            yield Mark(at, origin, Effect.WRITTEN, subject)

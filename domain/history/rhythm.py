"""When a job's silence has gone on for far longer than is usual for it."""

from collections.abc import Iterable
from itertools import pairwise
from statistics import median

from domain.instants import DAY, HOUR, Instant

_KEPT = 12
_LEAST_BEATS = 3


def recent_beats(hours: Iterable[int]) -> tuple[int, ...]:
    """Of the hours in which a job's runs ended: the latest, and the last of each of the latest days.

    The days are kept so that an hourly job's nights and weekends count as usual.
    """
    ordered = sorted(set(hours))
    last_of_days = list({hour // 24: hour for hour in ordered}.values())
    return tuple(sorted({*ordered[-_KEPT:], *last_of_days[-_KEPT:]}))


def overdue_at(beats: tuple[int, ...], last_heard: Instant) -> Instant | None:
    """None for a job without a rhythm."""
    if len(beats) < _LEAST_BEATS:
        return None
    gaps = [(later - earlier) * HOUR for earlier, later in pairwise(beats)]
    patience = max(3 * median(gaps[-_KEPT:]), 1.5 * max(gaps), DAY)
    # In whole hours, so that the job's row seldom changes.
    return (last_heard // HOUR + 1) * HOUR + int(patience)

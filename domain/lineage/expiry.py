"""When the links into a dropped table leave today's graph."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from domain.instants import FOREVER, Instant


class Reading(NamedTuple):
    """A flow out of a dropped table."""

    job: int
    target: int
    # FOREVER unless a step has ended it.
    valid_until: Instant


def expiry_times(
    dropped: Mapping[int, Instant], readings: Mapping[int, Collection[Reading]], moved_on: Collection[tuple[int, int]]
) -> dict[int, Instant]:
    """For each dropped table, when the last link that led from it to a table that is left came to an end.

    `moved_on` has the (job, table) whose links can expire. Any other link keeps the tables upstream of it for ever.
    """
    times = {
        table: max([at, *(each.valid_until for each in readings.get(table, ()) if not _can_expire(each, moved_on))])
        for table, at in dropped.items()
    }
    is_settled = False
    while not is_settled:
        is_settled = True
        for table, time in times.items():
            onward = (times[each.target] for each in readings.get(table, ()) if _can_expire(each, moved_on))
            if (latest := max(onward, default=time)) > time:
                times[table], is_settled = latest, False
    return times


def was_read_after_drop(dropped_at: Instant, readings: Collection[Reading]) -> bool:
    """Such a table was a stop on the way to others. When they leave it, so do its writers, even if renamed since."""
    return any(each.valid_until > dropped_at for each in readings)


def _can_expire(reading: Reading, moved_on: Collection[tuple[int, int]]) -> bool:
    return reading.valid_until == FOREVER and reading[:2] in moved_on

"""SQL is read against the schemas of its time. An era is a stretch in which those that it uses stay the same."""

from bisect import bisect_right
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from domain.history.analyses import Analysis
from domain.instants import BEGINNING, FOREVER, Instant
from domain.keys import Key


class SchemaVersion(NamedTuple):
    since: Instant
    # The key of its columns' names, and a stored schema that has them. Both are empty while none is known.
    columns: Key
    schema: Key


# An asset's versions in order, from the BEGINNING on. Empty if it never had a schema.
SchemaHistory = Sequence[SchemaVersion]


class Era(NamedTuple):
    since: Instant
    until: Instant
    schemas: dict[Key, SchemaVersion]

    def is_served_by(self, analysis: Analysis) -> bool:
        known = {name: version.columns for name, version in self.schemas.items() if name in analysis.needs}
        return known == analysis.schemas


def eras_of(histories: Mapping[Key, SchemaHistory], names: Collection[Key], first: Instant, last: Instant) -> list[Era]:
    """The eras of these names' schemas that lie between two times."""
    own = {name: histories[name] for name in names if histories.get(name)}
    starts = sorted({BEGINNING, *(version.since for history in own.values() for version in history)})
    return [
        Era(since, until, {name: version for name in own if (version := _version_at(own[name], since)).columns})
        for since, until in zip(starts, [*starts[1:], FOREVER], strict=True)
        if since <= last and until > first
    ]


def for_eras(eras: Sequence[Era], analyses: Sequence[Analysis]) -> Analysis:
    """One analysis to store for them all. The last of `analyses` stands in for an era that none of them serves."""
    chosen: list[Analysis] = []
    for era in eras:
        analysis = _alone(next(filter(era.is_served_by, analyses), analyses[-1]))
        if not chosen or analysis != _alone(chosen[-1]):
            chosen.append(replace(analysis, since=era.since) if chosen else analysis)
    return replace(chosen[-1], earlier=chosen[:-1])


def first_difference(old: Analysis | None, new: Analysis) -> Instant | None:
    if old is None:
        return BEGINNING
    times = sorted({era.since for era in (*old.eras, *new.eras)})
    return next((time for time in times if _alone(old.at(time)) != _alone(new.at(time))), None)


def first_change(old: SchemaHistory, new: SchemaHistory) -> Instant | None:
    differing = {version[:2] for version in old} ^ {version[:2] for version in new}
    return min(differing)[0] if differing else None


def _version_at(history: SchemaHistory, time: Instant) -> SchemaVersion:
    return history[bisect_right(history, time, key=lambda version: version.since) - 1]


def _alone(analysis: Analysis) -> Analysis:
    return replace(analysis, since=BEGINNING, earlier=[])

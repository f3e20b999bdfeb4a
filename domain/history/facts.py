from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

from domain.instants import Instant
from domain.keys import Key, key_of
from domain.known_facets import LABELLING_FACETS, facet_kind

K = TypeVar("K")
Ordered = TypeVar("Ordered", bound=Any)

DELETED: Key = ""


class Fact(NamedTuple):
    """One facet as reported. Of two facts the greater wins: by rank, then time, then content."""

    rank: int
    at: Instant
    facet: Key


Facts = dict[str, Fact]
# Each facet's name, and the key of its content.
FacetKeys = tuple[tuple[str, Key], ...]


def greatest(one: Ordered | None, other: Ordered | None) -> Ordered | None:
    return one if other is None else other if one is None else max(one, other)


def keep_greatest(held: dict[K, Ordered], news: Mapping[K, Ordered]) -> None:
    for key, value in news.items():
        if key not in held or value > held[key]:
            held[key] = value


def labels_key(facets: FacetKeys) -> Key | None:
    """It changes when the reported tags or owners do. None if there are none."""
    labels = [each for each in facets if facet_kind(each[0]) in LABELLING_FACETS]
    return key_of(labels) if labels else None


def in_force(all_facts: Iterable[Facts]) -> FacetKeys:
    """The winning facet of each name, leaving out those that were deleted."""
    winners: Facts = {}
    for facts in all_facts:
        keep_greatest(winners, facts)
    return tuple((name, fact.facet) for name, fact in sorted(winners.items()) if fact.facet != DELETED)

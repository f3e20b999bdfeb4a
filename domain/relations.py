"""Column relations. Those of one link form a set, which is known by the key of its content."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import Enum, IntEnum
from typing import NamedTuple

from domain.keys import Key, key_of


class TransformationType(Enum):
    IDENTITY = "IDENTITY"
    TRANSFORMATION = "TRANSFORMATION"
    AGGREGATION = "AGGREGATION"
    JOIN = "JOIN"
    GROUP_BY = "GROUP_BY"
    FILTER = "FILTER"
    SORT = "SORT"
    WINDOW = "WINDOW"
    CONDITIONAL = "CONDITIONAL"

    # Enum's own is written in Python, and tracing hashes one for each step of each column.
    __hash__ = object.__hash__

    @property
    def directness(self) -> "Directness":
        return Directness.DIRECT if self in DIRECT_TYPES else Directness.INDIRECT

    def then(self, step: "TransformationType") -> "TransformationType":
        """What this and one more step amount to."""
        if step not in DIRECT_TYPES:
            return self if step in ROW_TYPES and self in ROW_TYPES else step
        return max(self, step, key=DIRECT_TYPES.index) if self in DIRECT_TYPES else self


# From the weakest to the strongest.
DIRECT_TYPES = tuple(map(TransformationType, ("IDENTITY", "TRANSFORMATION", "AGGREGATION")))
ROW_TYPES = tuple(map(TransformationType, ("JOIN", "GROUP_BY", "FILTER", "SORT")))


class Directness(IntEnum):
    """Whether the source's value is carried over. Where two reports differ, the higher wins."""

    UNKNOWN = 0
    INDIRECT = 1
    DIRECT = 2


class Relation(NamedTuple):
    """Empty text stands for what is absent or unknown, so that relations sort."""

    target: str
    source: str
    type: str = ""
    directness: Directness = Directness.UNKNOWN
    masking: bool = False
    description: str = ""


def distinct(relations: Iterable[Relation]) -> tuple[Relation, ...]:
    """Keeps one relation for each pair of columns and type, in order. Duplicates add their masking and directness."""
    kept: dict[tuple[str, ...], Relation] = {}
    for relation in relations:
        twin = kept.get(relation[:3])
        kept[relation[:3]] = relation if twin is None else _blend(twin, relation)
    return tuple(kept.values())


def _blend(one: Relation, other: Relation) -> Relation:
    return one._replace(
        directness=max(one.directness, other.directness),
        masking=one.masking or other.masking,
        description=max(one.description, other.description),
    )


def chained(first: Iterable[Relation], second: Iterable[Relation]) -> Iterator[Relation]:
    """The relations across two links in a row. What shapes the whole table between them shapes the target too."""
    by_target = defaultdict(list)
    for relation in first:
        by_target[relation.target.casefold()].append(relation)
    yield from by_target[""]
    for later in second:
        for earlier in by_target[later.source.casefold()]:
            is_known = earlier.type and later.type
            kind = TransformationType(earlier.type).then(TransformationType(later.type)).value if is_known else ""
            directness, masking = min(earlier.directness, later.directness), earlier.masking or later.masking
            yield Relation(later.target, earlier.source, kind, directness, masking)


class RelationSets(dict[Key, tuple[Relation, ...]]):
    def add(self, relations: Iterable[Relation]) -> Key | None:
        return self.add_in_order(sorted(relations))

    def add_in_order(self, relations: Iterable[Relation]) -> Key | None:
        content = distinct(relations)
        if not content:
            return None
        key = key_of(content)
        self[key] = content
        return key

    def of(self, key: Key | None) -> tuple[Relation, ...]:
        return self.get(key or "", ())

    def unite(self, one: Key | None, other: Key | None) -> Key | None:
        if one is None or other is None or one == other:
            return one or other
        return self.add(self[one] + self[other])

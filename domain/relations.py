"""Column relations. Those of one link form a set, which is known by the key of its content."""

from collections.abc import Iterable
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

    @property
    def directness(self) -> "Directness":
        return Directness.DIRECT if self.name in ("IDENTITY", "TRANSFORMATION", "AGGREGATION") else Directness.INDIRECT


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

    def unite(self, one: Key | None, other: Key | None) -> Key | None:
        if one is None or other is None or one == other:
            return one or other
        return self.add(self[one] + self[other])

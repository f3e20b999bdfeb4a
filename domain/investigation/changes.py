from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from domain.catalog.entities import ColumnRelation, Link


class LinksAtTime(NamedTuple):
    """Some links as they were at one time, and their column relations."""

    links: Mapping[tuple[int, int], Link]
    relations: list[ColumnRelation]

    def without(self, other: "LinksAtTime") -> "LinksAtTime":
        held = set(map(_identity, other.relations))
        return LinksAtTime(
            {ends: self.links[ends] for ends in sorted(self.links.keys() - other.links.keys())},
            [relation for relation in self.relations if _identity(relation) not in held],
        )


@dataclass
class LineageDiff:
    added_links: list[Link]
    removed_links: list[Link]
    added_column_relations: list[ColumnRelation]
    removed_column_relations: list[ColumnRelation]
    truncated: bool


def _identity(relation: ColumnRelation) -> tuple[object, ...]:
    return relation.job_id, relation.ends, relation.source_column, relation.target_column, relation.type

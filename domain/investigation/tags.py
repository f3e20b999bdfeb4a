"""Follows the values of columns. A tag holds wherever they arrive unmasked."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from sys import maxsize
from typing import NamedTuple, Protocol

from domain.catalog.entities import Column, Tag
from domain.catalog.graphs import ColumnId
from domain.investigation.impact import overlaps, with_enclosing
from domain.lineage.walk import Direction, WalkRequest, walk


class Carrier(Protocol):
    """A column relation that passes values on unmasked. It has only ids, since a trail may have a million."""

    @property
    def target_id(self) -> int: ...

    @property
    def target_column(self) -> str: ...


# For each column, the relations that carry values out of it or into it, each with the column at its other end.
Carriers = Callable[[Collection[ColumnId]], Awaitable[Mapping[ColumnId, Sequence[tuple[Carrier, ColumnId]]]]]


class InheritedTag(NamedTuple):
    tag: Tag
    source: Column
    path: list[Carrier]


@dataclass
class Trail:
    bases: Collection[ColumnId]
    # Each column that was reached, nearest first, with the relation and the column by which it was first.
    steps: dict[ColumnId, tuple[Carrier, ColumnId]] = field(default_factory=dict)
    relations: list[Carrier] = field(default_factory=list)

    @property
    def asset_ids(self) -> frozenset[int]:
        return frozenset(asset_id for each in (self.bases, self.steps) for asset_id, _ in each)

    def way_back(self, column: ColumnId) -> list[Carrier]:
        way = []
        while column in self.steps:
            relation, column = self.steps[column]
            way.append(relation)
        return way


async def follow_values(bases: Collection[ColumnId], direction: Direction, carriers: Carriers) -> Trail:
    """To any depth, since a tag that stopped short would call a column harmless."""
    trail = Trail(bases)

    async def neighbours(frontier: frozenset[ColumnId], _direction: Direction) -> dict[ColumnId, list[ColumnId]]:
        found = await carriers(frontier)
        for near in sorted(frontier):
            for relation, far in found[near]:
                trail.relations.append(relation)
                if far not in bases:
                    trail.steps.setdefault(far, (relation, near))
        return {near: [far for _, far in found[near]] for near in frontier}

    depths = (maxsize, 0) if direction is Direction.UPSTREAM else (0, maxsize)
    await walk(WalkRequest(frozenset(bases), *depths, maxsize), neighbours)
    return trail


def inherited_tags(trail: Trail, tags_at: Callable[[ColumnId], Iterable[tuple[Column, Tag]]]) -> Iterator[InheritedTag]:
    """For a trail upstream. Each tag of each column comes once, by the shortest way."""
    seen = set()
    for reached in trail.steps:
        for column, tag in tags_at(reached):
            if (column.asset.id, column.name, tag) not in seen:
                seen.add((column.asset.id, column.name, tag))
                yield InheritedTag(tag, column, trail.way_back(reached))


def holders(trail: Trail, nested: Iterable[tuple[int, str]]) -> set[tuple[int, str]]:
    """The columns that a trail downstream ends in, with the fields within them and the structs around them.

    `nested` are the nested fields of its assets.
    """
    reached = {(each.target_id, each.target_column) for each in trail.relations}
    overlapping = overlaps({(asset_id, name.casefold()) for asset_id, name in reached})
    candidates = {(asset_id, outer) for asset_id, name in nested for outer in with_enclosing(name)}
    return reached | {(asset_id, name) for asset_id, name in candidates if overlapping((asset_id, name.casefold()))}

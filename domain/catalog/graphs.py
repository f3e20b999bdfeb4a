"""The results of walks: the nodes that were reached, the links among them, and what lies beyond."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from domain.catalog.entities import Asset, Column, ColumnRelation, Compact, Link, System, SystemLink
from domain.lineage.evidence import NOWHERE
from domain.lineage.view import View
from domain.lineage.walk import Direction, Reach, Side

ColumnId = tuple[int, str]
# The relations that leave each column, each with the columns that it leads to.
Crossings = dict[ColumnId, list[tuple[ColumnRelation, list[ColumnId]]]]


class LineageNode(Compact):
    asset: Asset
    depth: int
    reach: Reach[int]
    # By direction, the nodes that have links to assets outside the graph.
    open: Mapping[Direction, Collection[int]]

    @property
    def side(self) -> Side:
        return self.reach.side(self.asset.id)

    @property
    def has_more_upstream(self) -> bool:
        return self.asset.id in self.open[Direction.UPSTREAM]

    @property
    def has_more_downstream(self) -> bool:
        return self.asset.id in self.open[Direction.DOWNSTREAM]


@dataclass
class LineageGraph:
    nodes: list[LineageNode]
    links: list[Link]
    truncated: bool
    view: View


class JobNode(NamedTuple):
    job_id: int
    input_ids: list[int]
    output_ids: list[int]


@dataclass
class Surroundings:
    """A set of assets and the links among them."""

    assets: Mapping[int, Asset]
    links: list[Link]

    @cached_property
    def links_at(self) -> Mapping[int, list[Link]]:
        at_ends = defaultdict(list)
        for link in self.links:
            for end in set(link.ends):
                at_ends[end].append(link)
        return at_ends


def lineage_graph(
    reach: Reach[int], around: Surroundings, leading_out: Mapping[Direction, set[int]], view: View
) -> LineageGraph:
    """`around` may hold other walks' assets too. `leading_out` has the assets with links that leave `around`."""
    held, links = reach.depths, around.links
    opened = {direction: ids & held.keys() for direction, ids in leading_out.items()}
    if len(around.assets) > len(held):
        links = []
        for asset_id in sorted(held):
            for link in around.links_at.get(asset_id, ()):
                if opened and not (link.source.id in held and link.target.id in held):
                    opened[Direction.UPSTREAM if link.target.id == asset_id else Direction.DOWNSTREAM].add(asset_id)
                elif link.target.id == asset_id and link.source.id in held:
                    links.append(link)
    nodes = [LineageNode(around.assets[asset_id], depth, reach, opened) for asset_id, depth in held.items()]
    return LineageGraph(nodes, links, reach.truncated, view)


def job_nodes(asset_ids: Collection[int], flows: Iterable[tuple[int, int, int]]) -> list[JobNode]:
    """The jobs of the (job, source, target) flows that lie wholly among the assets."""
    inside = {NOWHERE, *asset_ids}
    sides: dict[int, tuple[set[int], set[int]]] = defaultdict(lambda: (set(), set()))
    for job_id, source, target in flows:
        if source in inside and target in inside:
            sides[job_id][0].add(source)
            sides[job_id][1].add(target)
    return [
        JobNode(job_id, sorted(inputs - {NOWHERE}), sorted(outputs - {NOWHERE}))
        for job_id, (inputs, outputs) in sorted(sides.items())
    ]


class ColumnNode(Compact):
    column: Column
    depth: int
    has_more: bool


@dataclass
class ColumnGraph:
    nodes: list[ColumnNode]
    relations: list[ColumnRelation]
    truncated: bool


def columns_across(
    relation: ColumnRelation, direction: Direction, columns: Mapping[int, Collection[str]]
) -> list[ColumnId]:
    """Where a relation leads. One with no target column reaches every column of its target."""
    if direction is Direction.UPSTREAM:
        return [(relation.source_asset.id, relation.source_column)]
    target = relation.target_asset.id
    names = columns[target] if relation.target_column is None else [relation.target_column]
    return [(target, name) for name in names]


def column_graph(
    reach: Reach[ColumnId], crossed: Crossings, found: Mapping[int, Asset], known: Mapping[int, Mapping[str, Column]]
) -> ColumnGraph:
    nodes, relations = [], {}
    for (asset_id, name), depth in reach.depths.items():
        has_more = False
        for relation, beyond in crossed[asset_id, name]:
            held = [column in reach.depths for column in beyond]
            has_more |= not all(held)
            if any(held):
                relations[id(relation)] = relation
        # A past view can reach a column that has since gone.
        nodes.append(ColumnNode(known[asset_id].get(name) or Column(found[asset_id], name), depth, has_more))
    return ColumnGraph(nodes, list(relations.values()), reach.truncated)


class SystemNode(Compact):
    system: System
    depth: int
    side: Side
    internal_job_count: int
    has_more_upstream: bool
    has_more_downstream: bool


@dataclass
class SystemGraph:
    nodes: list[SystemNode]
    links: list[SystemLink]
    truncated: bool


class SystemMap:
    """Every system and link. A link from a system to itself stands for its internal jobs."""

    def __init__(self, systems: Iterable[System], links: Iterable[SystemLink]) -> None:
        self.systems = {system.id: system for system in systems}
        self.links = {link.ends: link for link in links}
        self._next_to: dict[Direction, dict[int, set[int]]] = {way: defaultdict(set) for way in Direction}
        for source, target in self.links:
            self._next_to[Direction.DOWNSTREAM][source].add(target)
            self._next_to[Direction.UPSTREAM][target].add(source)

    async def neighbours(self, _frontier: frozenset[int], direction: Direction) -> Mapping[int, set[int]]:
        return self._next_to[direction]

    def graph(self, reach: Reach[int], bases: Mapping[int, System]) -> SystemGraph:
        """A base may be a system that is not on the map, since its last asset has left."""
        held = reach.depths.keys()
        nodes = [
            SystemNode(
                bases.get(system_id) or self.systems[system_id],
                depth,
                reach.side(system_id),
                internal.job_count if (internal := self.links.get((system_id, system_id))) else 0,
                not self._next_to[Direction.UPSTREAM][system_id] <= held,
                not self._next_to[Direction.DOWNSTREAM][system_id] <= held,
            )
            for system_id, depth in reach.depths.items()
        ]
        links = [
            link
            for (source, target), link in self.links.items()
            if source != target and source in held and target in held
        ]
        return SystemGraph(nodes, links, reach.truncated)

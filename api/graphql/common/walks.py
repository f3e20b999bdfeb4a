"""Walks over assets, systems and columns, and their arguments."""

from collections.abc import Collection, Iterable, Sequence
from typing import Annotated, NamedTuple

from strawberry import ID

from api.graphql.common.checking import bounded
from api.graphql.common.declaring import argument, attribute, input_type
from api.graphql.runtime.context import Context, Info
from domain.catalog import graphs
from domain.catalog.entities import Asset, Column, System
from domain.catalog.graphs import ColumnGraph, ColumnId, LineageGraph, SystemGraph
from domain.catalog.ids import number_of
from domain.lineage.view import View
from domain.lineage.walk import Direction, Neighbours, WalkRequest, walk
from persistence.reads import assets, columns, links, systems
from persistence.reads.entities import READERS


@input_type("Expansion")
class ExpansionInput:
    """A node on the canvas that was opened by one more level."""

    id: ID = attribute("The asset or system that was opened.")
    direction: Direction = attribute("The side on which it was opened.")


_DEEPEST = "At most 50, unless the server allows more."
Depth = Annotated[int, argument(f"How many links to follow. {_DEEPEST}")]
UpstreamDepth = Annotated[int, argument(f"How many links to follow toward the sources. {_DEEPEST}")]
DownstreamDepth = Annotated[int, argument(f"How many links to follow toward the uses. {_DEEPEST}")]
MaxNodes = Annotated[
    int,
    argument("The most nodes to return; the farthest are cut first. At most 50,000, unless the server allows more."),
]
Expand = Annotated[
    list[ExpansionInput], argument("Nodes to open by one more level. One that the graph does not reach is ignored.")
]


class Extent(NamedTuple):
    upstream_depth: int
    downstream_depth: int
    max_nodes: int


def one_way(info: Info, direction: Direction, depth: int, max_nodes: int) -> Extent:
    bounded(info, "depth", depth, 0, "max_walk_depth")
    upstream, downstream = (depth, 0) if direction is Direction.UPSTREAM else (0, depth)
    return both_ways(info, upstream, downstream, max_nodes)


def both_ways(info: Info, upstream_depth: int, downstream_depth: int, max_nodes: int) -> Extent:
    return Extent(
        bounded(info, "upstreamDepth", upstream_depth, 0, "max_walk_depth"),
        bounded(info, "downstreamDepth", downstream_depth, 0, "max_walk_depth"),
        bounded(info, "maxNodes", max_nodes, 1, "max_nodes"),
    )


def asset_neighbours(context: Context, view: View) -> Neighbours[int]:
    return lambda frontier, direction: context.load_all(links.neighbours, frontier, direction, view)


async def walk_assets(
    context: Context, bases: Iterable[int], extent: Extent, view: View, expand: Sequence[ExpansionInput] = ()
) -> LineageGraph:
    expansions = await _expansions(context, expand, Asset)

    reach = await walk(WalkRequest(frozenset(bases), *extent, expansions), asset_neighbours(context, view))
    around = await context.load_all(links.surroundings, reach.depths, view)
    # This costs two index lookups for each node, so it is read only if the document selects these fields.
    is_asked = context.document.field_names & {"hasMoreUpstream", "hasMoreDownstream"}
    leading_out = await context.load_all(links.leading_out, reach.depths, view) if is_asked else {}
    return graphs.lineage_graph(reach, around, leading_out, view)


async def walk_systems(
    context: Context, base: System | None, extent: Extent, view: View, expand: Sequence[ExpansionInput] = ()
) -> SystemGraph:
    """Without a base, the walk starts from every system."""
    whole = await context.once(systems.system_map, view)
    bases = {base.id: base} if base else whole.systems
    request = WalkRequest(frozenset(bases), *extent, await _expansions(context, expand, System))
    reach = await walk(request, whole.neighbours)
    context.budget.visit(len(reach.depths))
    return whole.graph(reach, bases)


async def walk_columns(
    context: Context, base: Column, direction: Direction, extent: Extent, direct_only: bool, view: View
) -> ColumnGraph:
    async def crossings(frontier: Collection[ColumnId]) -> graphs.Crossings:
        leaving = await context.load_all(columns.relations_by_column, frontier, direction, direct_only, view)
        wholly = {each.target_asset.id for column in frontier for each in leaving[column] if not each.target_column}
        known = await context.load_all(columns.columns_by_asset, wholly if direction is Direction.DOWNSTREAM else ())
        return {
            column: [(each, graphs.columns_across(each, direction, known)) for each in leaving[column]]
            for column in frontier
        }

    async def neighbours(frontier: frozenset[ColumnId], _direction: Direction) -> dict[ColumnId, set[ColumnId]]:
        crossed = await crossings(frontier)
        return {column: {far for _, beyond in each for far in beyond} for column, each in crossed.items()}

    reach = await walk(WalkRequest(frozenset([(base.asset.id, base.name)]), *extent), neighbours)
    crossed = await crossings(reach.depths)
    asset_ids = {asset_id for asset_id, _ in reach.depths}
    found = await context.load_all(assets.assets_by_id, asset_ids)
    known = await context.load_all(columns.columns_by_asset, asset_ids)
    return graphs.column_graph(reach, crossed, found, known)


async def _expansions(
    context: Context, expand: Sequence[ExpansionInput], model: type
) -> frozenset[tuple[int, Direction]]:
    context.limits.check("max_page_size", len(expand), "The length of expand")
    opened = [(number_of(each.id, model), each.direction) for each in expand]
    # A canvas may still hold ids from before a merge.
    current = await context.load_all(READERS[model], [node for node, _ in opened]) if opened else {}
    return frozenset((current[node].id, direction) for node, direction in opened if node in current)

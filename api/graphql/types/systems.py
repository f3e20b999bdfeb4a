from typing import Annotated

from strawberry import ID, Parent

from api.graphql.common import connections, refs, walks
from api.graphql.common.arguments import After, AssetSearch, First, PathArgument, ViewArgument
from api.graphql.common.checking import path_of, search_of, view_of
from api.graphql.common.connections import Connection, connect
from api.graphql.common.declaring import argument, attribute, object_type, resolver
from api.graphql.common.interfaces import KEYED_BY_ID, Described, IdentityType, Node
from api.graphql.common.lookups import mappings_of
from api.graphql.common.walks import Depth, DownstreamDepth, Expand, MaxNodes, UpstreamDepth
from api.graphql.runtime.context import Info
from api.graphql.types.mappings import DataSourceType, TechnologyType
from domain.access import Identity
from domain.catalog.entities import Asset, HierarchyEntry, Job, Link, System, SystemLink
from domain.catalog.graphs import SystemGraph
from domain.catalog.ids import optional_number_of
from domain.lineage.view import Origin
from domain.lineage.walk import Direction, Side
from domain.naming.mappings import DataSource
from domain.naming.technologies import Technology
from persistence.reads.assets import system_assets
from persistence.reads.editors import guards
from persistence.reads.hierarchy import asset_level
from persistence.reads.mappings import addresses_by_system
from persistence.reads.system_links import EndFilter, is_wide, system_link_assets, system_link_jobs, system_link_links
from persistence.reads.systems import asset_counts

SourceAssetId = Annotated[ID | None, argument("Only what reads this asset of the source system.")]
TargetAssetId = Annotated[ID | None, argument("Only what writes this asset of the target system.")]


@object_type("SystemLink")
class SystemLinkType(Node):
    """The asset links from one system of record to another, or within one, added up."""

    source: refs.System = attribute("The system that is read.")
    target: refs.System = attribute("The system that is written.")
    origin: Origin = attribute("REAL when at least one of its jobs is.")
    job_count: int = attribute("How many jobs move data along it.")

    @resolver(connections.Jobs)
    @staticmethod
    def jobs(
        link: Parent[SystemLink],
        info: Info,
        source_asset_id: SourceAssetId = None,
        target_asset_id: TargetAssetId = None,
        first: First = 50,
        after: After = None,
    ) -> Connection[Job]:
        """The jobs that move data along it, by name."""
        wanted = _end_filter(source_asset_id, target_asset_id)
        return connect(info, first, after, system_link_jobs, link.ends, wanted, link.view)

    @resolver(connections.Links)
    @staticmethod
    def asset_links(
        link: Parent[SystemLink],
        info: Info,
        source_asset_id: SourceAssetId = None,
        target_asset_id: TargetAssetId = None,
        first: First = 50,
        after: After = None,
    ) -> Connection[Link]:
        """The links between assets that it adds up."""
        wanted = _end_filter(source_asset_id, target_asset_id)
        return connect(info, first, after, system_link_links, link.ends, wanted, link.view, is_wide(link))

    @resolver(connections.Assets)
    @staticmethod
    def source_assets(
        link: Parent[SystemLink], info: Info, search: AssetSearch = None, first: First = 50, after: After = None
    ) -> Connection[Asset]:
        """The assets that are read, to fill the sourceAssetId filter."""
        wanted = (Direction.UPSTREAM, search_of(info, search), link.view, is_wide(link))
        return connect(info, first, after, system_link_assets, link.ends, *wanted)

    @resolver(connections.Assets)
    @staticmethod
    def target_assets(
        link: Parent[SystemLink], info: Info, search: AssetSearch = None, first: First = 50, after: After = None
    ) -> Connection[Asset]:
        """The assets that are written, to fill the targetAssetId filter."""
        wanted = (Direction.DOWNSTREAM, search_of(info, search), link.view, is_wide(link))
        return connect(info, first, after, system_link_assets, link.ends, *wanted)


def _end_filter(source_id: ID | None, target_id: ID | None) -> EndFilter:
    return EndFilter(optional_number_of(source_id, Asset), optional_number_of(target_id, Asset))


@object_type("SystemNode")
class SystemNodeType:
    """A system's place in one graph."""

    system: refs.System = attribute("The system at this node.")
    depth: int = attribute("The fewest links from the base; 0 throughout the system map.")
    side: Side = attribute("Where it stands, seen from the base; BASE throughout the system map.")
    internal_job_count: int = attribute("The jobs that link two of its own assets. `Query.systemLink` lists them.")
    has_more_upstream: bool = attribute("Whether a system that feeds it is not in this answer.")
    has_more_downstream: bool = attribute("Whether a system that it feeds is not in this answer.")


@object_type("SystemGraph")
class SystemGraphType:
    """The systems that a walk reached, and the links among them."""

    nodes: list[SystemNodeType] = attribute("Nearest first, the base included, each system once.")
    links: list[SystemLinkType] = attribute("Those between different systems. Jobs within one are counted on its node.")
    truncated: bool = attribute("True when maxNodes cut the answer short.")


@object_type("SystemOfRecord", KEYED_BY_ID)
class SystemType(Described):
    """A database, bucket or cluster that holds assets."""

    origin: Origin = attribute("Whether it comes from pipelines' reports or a person made it.")
    name: str = attribute("For a real system, its data source's name, or else its namespace in normal form.")

    @resolver(list[IdentityType])
    @staticmethod
    async def editors(system: Parent[System], info: Info) -> tuple[Identity, ...]:
        """Who alone, beside admins, may change it, its tables and the jobs into them. Without any, it is open."""
        saved = await info.context.load(guards, system.id, System)
        return saved.editors if saved else ()

    @resolver(TechnologyType | None)
    @staticmethod
    async def technology(system: Parent[System], info: Info) -> Technology | None:
        """Null when no rule matches its namespace."""
        address = await info.context.load(addresses_by_system, system.id)
        return address.technology if address else None

    @resolver(DataSourceType | None)
    @staticmethod
    async def data_source(system: Parent[System], info: Info) -> DataSource | None:
        """The installation that it stands for; null unless one is defined for its address."""
        address = await info.context.load(addresses_by_system, system.id)
        return (await mappings_of(info.context)).data_sources.get((address and address.data_source_id) or 0)

    @resolver()
    @staticmethod
    async def asset_count(system: Parent[System], info: Info) -> int:
        """How many assets it holds, not counting archived ones."""
        return await info.context.load(asset_counts, system.id) or 0

    @resolver(connections.Assets)
    @staticmethod
    def assets(
        system: Parent[System], info: Info, search: AssetSearch = None, first: First = 50, after: After = None
    ) -> Connection[Asset]:
        """The assets that it holds, without archived ones: by name, or best match first."""
        return connect(info, first, after, system_assets, (system.id,), search_of(info, search))

    @resolver(connections.HierarchyEntries)
    @staticmethod
    def browse(
        system: Parent[System], info: Info, path: PathArgument = [], first: First = 50, after: After = None
    ) -> Connection[HierarchyEntry]:
        """The next level of the hierarchy of its assets, by name."""
        return connect(info, first, after, asset_level, (system.id,), path_of(info, path))

    @resolver(SystemGraphType)
    @staticmethod
    async def upstream(
        system: Parent[System], info: Info, depth: Depth = 1, max_nodes: MaxNodes = 1000, view: ViewArgument = None
    ) -> SystemGraph:
        """The systems that feed it."""
        extent = walks.one_way(info, Direction.UPSTREAM, depth, max_nodes)
        return await walks.walk_systems(info.context, system, extent, view_of(view))

    @resolver(SystemGraphType)
    @staticmethod
    async def downstream(
        system: Parent[System], info: Info, depth: Depth = 1, max_nodes: MaxNodes = 1000, view: ViewArgument = None
    ) -> SystemGraph:
        """The systems that it feeds."""
        extent = walks.one_way(info, Direction.DOWNSTREAM, depth, max_nodes)
        return await walks.walk_systems(info.context, system, extent, view_of(view))

    @resolver(SystemGraphType)
    @staticmethod
    async def lineage(
        system: Parent[System],
        info: Info,
        upstream_depth: UpstreamDepth = 1,
        downstream_depth: DownstreamDepth = 1,
        expand: Expand = [],
        max_nodes: MaxNodes = 1000,
        view: ViewArgument = None,
    ) -> SystemGraph:
        """A whole canvas in one answer: both directions, and the nodes that were opened further."""
        extent = walks.both_ways(info, upstream_depth, downstream_depth, max_nodes)
        return await walks.walk_systems(info.context, system, extent, view_of(view), expand)

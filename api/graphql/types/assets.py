from collections.abc import Awaitable
from typing import Annotated

from strawberry import ID, Parent
from strawberry.scalars import JSON

from api.graphql.common import connections, refs, walks
from api.graphql.common.arguments import After, AssetSearch, FacetNames, First, RelationSearch, TagInput, ViewArgument
from api.graphql.common.checking import labels_of, path_of, search_of, view_of
from api.graphql.common.connections import Connection, connect
from api.graphql.common.declaring import argument, attribute, input_type, object_type, resolver
from api.graphql.common.interfaces import KEYED_BY_ID, Described, PathSegmentType, QualifiedNameType
from api.graphql.common.lookups import column_named, details
from api.graphql.common.scalars import DateTime
from api.graphql.common.walks import Depth, DownstreamDepth, Expand, MaxNodes, UpstreamDepth
from api.graphql.investigation.causes import CauseFields
from api.graphql.investigation.impact import ImpactField
from api.graphql.runtime.context import Info
from api.graphql.types.health import HealthFields
from domain.catalog.entities import Asset, Column, ColumnRelation, Job, Link, QualifiedName, System
from domain.catalog.graphs import LineageGraph
from domain.catalog.ids import optional_number_of
from domain.identity.assets import AssetKind
from domain.lineage.view import Origin
from domain.lineage.walk import Direction
from persistence.reads.assets import AssetFilter, names_by_asset
from persistence.reads.columns import asset_relations, column_lists
from persistence.reads.jobs import asset_jobs
from persistence.reads.links import asset_links


@input_type("AssetFilter")
class AssetFilterInput:
    """Narrows a list of assets. An asset must pass every part that is given."""

    search: str | None = attribute("Any part of a name or alias, in any letter case; best match first.", default=None)
    origin: Origin | None = attribute("Only real, or only virtual, assets.", default=None)
    kind: AssetKind | None = attribute("Only assets of this kind.", default=None)
    system_id: ID | None = attribute("Only the assets of this system of record.", default=None)
    path_prefix: list[str] | None = attribute("Only assets at or below this path.", default=None)
    unread_since: DateTime | None = attribute(
        "Only assets that no job has read since then, and no dashboard shows.", default=None
    )
    tag: TagInput | None = attribute("Only assets with this tag.", default=None)
    owner: str | None = attribute("Only assets with this owner, in any letter case.", default=None)
    include_archived: bool = attribute("Also assets that no longer exist.", default=False)

    def read(self, info: Info) -> AssetFilter:
        system_id = optional_number_of(self.system_id, System)
        return AssetFilter(
            search_of(info, self.search),
            self.origin,
            self.kind,
            system_id,
            self.unread_since,
            self.include_archived,
            path_of(info, self.path_prefix),
            labels_of(info, self.tag, self.owner),
        )


@object_type("Asset", KEYED_BY_ID)
class AssetType(Described, HealthFields, ImpactField, CauseFields):
    """A table, view, file, folder, topic, dashboard or model, under all the names that producers use for it."""

    origin: Origin = attribute("Whether a pipeline reported it or a person made it.")
    kind: AssetKind = attribute("What sort of thing it is.")
    namespace: str | None = attribute("The OpenLineage namespace of the name shown. Null for a virtual asset.")
    name: str = attribute("The earliest spelling reported; a table's name in preference to its storage path.")
    label: str = attribute("The last part of the name, for a canvas.")
    path: list[PathSegmentType] = attribute(
        "From below its system down to the asset itself: its hierarchy facet, or its name by levels."
    )
    system: refs.System | None = attribute("The system of record that holds it. A virtual asset may have none.")
    archived_at: DateTime | None = attribute(
        "When it was dropped, renamed away or, if virtual, deleted. It is kept for its lineage."
    )

    @resolver(list[QualifiedNameType])
    @staticmethod
    async def aliases(asset: Parent[Asset], info: Info) -> list[QualifiedName]:
        """Its other names: spellings, symlinks, and the files of a folder."""
        names = await info.context.get(names_by_asset, asset.id)
        return [name for name in names.spellings if name != (asset.namespace, asset.name)]

    @resolver(JSON)
    @staticmethod
    async def facets(asset: Parent[Asset], info: Info, names: FacetNames = None) -> object:
        """The latest OpenLineage facet of each name, with secrets blanked."""
        return (await details(info.context, asset, all_facets=True)).select(names)

    @resolver(list[refs.Column])
    @staticmethod
    def columns(asset: Parent[Asset], info: Info) -> Awaitable[list[Column]]:
        """The columns of its schema in order, then any others that real column relations name. A virtual asset has
        those that its relations name."""
        return info.context.get(column_lists, asset)

    @resolver(refs.Column | None)
    @staticmethod
    async def column(
        asset: Parent[Asset],
        info: Info,
        name: Annotated[str, argument("Its name; in any letter case, where only one column matches.")],
    ) -> Column | None:
        """One column, to follow its lineage."""
        return await column_named(info.context, asset.id, name)

    @resolver(refs.LineageGraph)
    @staticmethod
    async def upstream(
        asset: Parent[Asset], info: Info, depth: Depth = 1, max_nodes: MaxNodes = 1000, view: ViewArgument = None
    ) -> LineageGraph:
        """Where its data comes from."""
        extent = walks.one_way(info, Direction.UPSTREAM, depth, max_nodes)
        return await walks.walk_assets(info.context, [asset.id], extent, view_of(view))

    @resolver(refs.LineageGraph)
    @staticmethod
    async def downstream(
        asset: Parent[Asset], info: Info, depth: Depth = 1, max_nodes: MaxNodes = 1000, view: ViewArgument = None
    ) -> LineageGraph:
        """Where its data goes."""
        extent = walks.one_way(info, Direction.DOWNSTREAM, depth, max_nodes)
        return await walks.walk_assets(info.context, [asset.id], extent, view_of(view))

    @resolver(refs.LineageGraph)
    @staticmethod
    async def lineage(
        asset: Parent[Asset],
        info: Info,
        upstream_depth: UpstreamDepth = 1,
        downstream_depth: DownstreamDepth = 1,
        expand: Expand = [],
        max_nodes: MaxNodes = 1000,
        view: ViewArgument = None,
    ) -> LineageGraph:
        """A whole canvas in one answer: both directions, and the nodes that were opened further."""
        extent = walks.both_ways(info, upstream_depth, downstream_depth, max_nodes)
        return await walks.walk_assets(info.context, [asset.id], extent, view_of(view), expand)

    @resolver(connections.Links)
    @staticmethod
    def links(
        asset: Parent[Asset],
        info: Info,
        direction: Annotated[Direction, argument("UPSTREAM for the links into it, DOWNSTREAM for those out of it.")],
        search: AssetSearch = None,
        view: ViewArgument = None,
        first: First = 50,
        after: After = None,
    ) -> Connection[Link]:
        """Its direct links by the other asset's name, paged: for a hub with too many to draw."""
        return connect(info, first, after, asset_links, (asset.id,), direction, search_of(info, search), view_of(view))

    @resolver(connections.ColumnRelations)
    @staticmethod
    def column_relations(
        asset: Parent[Asset],
        info: Info,
        direction: Annotated[
            Direction, argument("UPSTREAM for what feeds its columns, DOWNSTREAM for what they feed.")
        ],
        search: RelationSearch = None,
        view: ViewArgument = None,
        first: First = 50,
        after: After = None,
    ) -> Connection[ColumnRelation]:
        """The column relations on its direct links: one tab of a column lineage dialog."""
        wanted = (direction, search_of(info, search), view_of(view))
        return connect(info, first, after, asset_relations, (asset.id,), *wanted)

    @resolver(connections.Jobs)
    @staticmethod
    def readers(asset: Parent[Asset], info: Info, first: First = 50, after: After = None) -> Connection[Job]:
        """The jobs that currently read it, with those that write nothing."""
        return connect(info, first, after, asset_jobs, (asset.id,), Direction.DOWNSTREAM)

    @resolver(connections.Jobs)
    @staticmethod
    def writers(asset: Parent[Asset], info: Info, first: First = 50, after: After = None) -> Connection[Job]:
        """The jobs that currently write it, with those that read nothing."""
        return connect(info, first, after, asset_jobs, (asset.id,), Direction.UPSTREAM)

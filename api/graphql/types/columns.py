from collections.abc import Awaitable
from typing import Annotated

from strawberry import Parent

from api.graphql.common import refs, walks
from api.graphql.common.arguments import ViewArgument
from api.graphql.common.checking import view_of
from api.graphql.common.declaring import argument, attribute, object_type, resolver
from api.graphql.common.interfaces import KEYED_BY_ID, AnnotationType, Entity, TagType
from api.graphql.common.lookups import details
from api.graphql.common.walks import Depth, MaxNodes
from api.graphql.investigation.tags import InheritanceFields
from api.graphql.runtime.context import Info
from domain.catalog.entities import Column, ColumnRelation, Job, Tag
from domain.catalog.graphs import ColumnGraph
from domain.lineage.walk import Direction
from domain.relations import TransformationType
from persistence.reads.jobs import jobs_by_id

DirectOnly = Annotated[
    bool, argument("Leave out joins, filters and other relations known to be indirect. Unknown ones stay.")
]


@object_type("ColumnRelation")
class ColumnRelationType:
    """How one column bears on another: one row for each job, pair of columns and type."""

    source_asset: refs.Asset = attribute("The asset that is read.")
    source_column: str = attribute("The column that is read.")
    target_asset: refs.Asset = attribute("The asset that is written.")
    target_column: str | None = attribute("Null when the source shapes the whole target, as a filter does.")
    type: TransformationType | None = attribute("Null when the producer did not say.")
    direct: bool | None = attribute("Whether the source's value is carried over; null when the producer did not say.")
    masking: bool = attribute("Whether the value is obscured on the way, as by a hash.")
    description: str | None = attribute("The producer's, or the planner's, words on it.")

    @resolver(refs.Job)
    @staticmethod
    def job(relation: Parent[ColumnRelation], info: Info) -> Awaitable[Job]:
        """The job that makes this relation."""
        return info.context.get(jobs_by_id, relation.job_id)


@object_type("ColumnNode")
class ColumnNodeType:
    """A column's place in one graph."""

    column: refs.Column = attribute("The column at this node.")
    depth: int = attribute("The fewest relations from the base.")
    has_more: bool = attribute("Whether it leads on, in the walk's direction, to columns not in this answer.")


@object_type("ColumnGraph")
class ColumnGraphType:
    """The columns that a walk reached, and the relations among them."""

    nodes: list[ColumnNodeType] = attribute("Nearest first, the base included, each column once.")
    relations: list[ColumnRelationType] = attribute("Every relation between two of the nodes.")
    truncated: bool = attribute("True when maxNodes cut the answer short.")


@object_type("Column", KEYED_BY_ID)
class ColumnType(Entity, InheritanceFields):
    """A column or field of an asset."""

    asset: refs.Asset = attribute("The asset that has it.")
    name: str = attribute("As the schema spells it. A nested field is spelled with dots.")
    type: str | None = attribute("Its data type, as the producer wrote it.")
    description: str | None = attribute("What people wrote, or else what the schema facet says.")
    owners: list[str] = attribute("Those of its annotation. Its asset has its own.")
    annotation: AnnotationType | None = attribute("What people wrote about it; null while nobody has.")

    @resolver(list[TagType])
    @staticmethod
    async def tags(column: Parent[Column], info: Info) -> list[Tag]:
        """Those in the asset's tags facet that name this column, then those of its annotation."""
        return (await details(info.context, column.asset)).tags(column)

    @resolver(ColumnGraphType)
    @staticmethod
    async def upstream(
        column: Parent[Column],
        info: Info,
        depth: Depth = 1,
        direct_only: DirectOnly = False,
        max_nodes: MaxNodes = 1000,
        view: ViewArgument = None,
    ) -> ColumnGraph:
        """The columns that it comes from, with those that shape its whole table."""
        extent = walks.one_way(info, Direction.UPSTREAM, depth, max_nodes)
        return await walks.walk_columns(info.context, column, Direction.UPSTREAM, extent, direct_only, view_of(view))

    @resolver(ColumnGraphType)
    @staticmethod
    async def downstream(
        column: Parent[Column],
        info: Info,
        depth: Depth = 1,
        direct_only: DirectOnly = False,
        max_nodes: MaxNodes = 1000,
        view: ViewArgument = None,
    ) -> ColumnGraph:
        """The columns that depend on it. Where it filters or joins a table, that is all of that table's."""
        extent = walks.one_way(info, Direction.DOWNSTREAM, depth, max_nodes)
        return await walks.walk_columns(info.context, column, Direction.DOWNSTREAM, extent, direct_only, view_of(view))

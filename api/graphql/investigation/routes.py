"""How data got from one place to another: between two assets, or for one row."""

from itertools import pairwise
from typing import Annotated

import strawberry

from api.graphql.common import refs
from api.graphql.common.arguments import First, SourceId, TargetId, ViewArgument
from api.graphql.common.checking import bounded, name_of, view_of
from api.graphql.common.declaring import argument, attribute, object_type, resolver
from api.graphql.common.lookups import current_ends
from api.graphql.common.scalars import BigInt
from api.graphql.common.walks import Depth, asset_neighbours
from api.graphql.runtime.context import Info
from domain.catalog.entities import Asset
from domain.catalog.ids import number_of
from domain.investigation.paths import shortest_paths
from domain.investigation.records import RecordOrigin
from persistence.reads.investigation.records import RecordKeys, record_origins
from persistence.reads.links import links_by_ends, require_all_links


@object_type("Path")
class PathType:
    """One way that data takes from one asset to another."""

    links: list[refs.Link] = attribute("In order, from the source to the target.")


@object_type("RecordStep")
class RecordStepType:
    """A run that a row went through."""

    run: refs.Run = attribute("With its job and its times.")
    rows_in: BigInt | None = attribute("The rows that it read for those outputs, from any source; null if uncounted.")
    rows_out: BigInt | None = attribute("The rows that it wrote to the outputs on the row's way; null if uncounted.")


@object_type("RecordOrigin")
class RecordOriginType:
    """Where a warehouse row came from."""

    batch: refs.Run = attribute("The run that loaded it: when, and for how long.")
    sources: list[refs.Asset] = attribute("The batch's inputs that fit the keys.")
    steps: list[RecordStepType] = attribute("The runs that the row passed through, in order.")


@strawberry.type
class RouteQueries:
    @resolver(list[PathType])
    @staticmethod
    async def paths(
        info: Info,
        source_id: SourceId,
        target_id: TargetId,
        max_depth: Depth = 20,
        first: First = 10,
        view: ViewArgument = None,
    ) -> list[PathType]:
        """The paths with the fewest links from one asset down to another."""
        context, shown = info.context, view_of(view)
        bounds = (
            bounded(info, "maxDepth", max_depth, 0, "max_walk_depth"),
            bounded(info, "first", first, 0, "max_page_size"),
        )
        await context.once(require_all_links)
        ends = await current_ends(context, Asset, number_of(source_id, Asset), number_of(target_id, Asset))
        paths = await shortest_paths(*ends, *bounds, asset_neighbours(context, shown))
        links = await context.load_all(links_by_ends, {step for path in paths for step in pairwise(path)}, shown)
        return [PathType(links=[links[step] for step in pairwise(path)]) for path in paths]  # type: ignore[misc]

    @resolver(RecordOriginType | None)
    @staticmethod
    async def record_origin(
        info: Info,
        batch_id: Annotated[str, argument("A run id, or the value of a run's batchId tag.")],
        source_system_id: Annotated[
            str | None, argument("An input's name, its label, or the value of its sourceSystemId tag.")
        ] = None,
        transformation_id: Annotated[str | None, argument("The name or label of a job on the row's way.")] = None,
    ) -> RecordOrigin | None:
        """Where a warehouse row came from, given the keys stamped on it. Each further key narrows the answer. Keys
        that fit several batches are an error that lists them."""
        keys = RecordKeys(
            name_of(info, "batchId", batch_id),
            source_system_id and name_of(info, "sourceSystemId", source_system_id),
            transformation_id and name_of(info, "transformationId", transformation_id),
        )
        return await info.context.load(record_origins, keys)

from sys import maxsize
from typing import Annotated

import strawberry
from strawberry import Parent

from api.graphql.common import refs
from api.graphql.common.arguments import First
from api.graphql.common.checking import bounded
from api.graphql.common.declaring import argument, attribute, object_type, resolver
from api.graphql.common.scalars import DateTime
from api.graphql.common.walks import Depth, asset_neighbours
from api.graphql.runtime.context import Context, Info
from domain.catalog.entities import Asset, Job
from domain.errors import InvalidInputError
from domain.investigation.changes import LineageDiff, LinksAtTime
from domain.investigation.failures import failures_by_depth
from domain.lineage.view import TODAY, View
from domain.lineage.walk import WalkRequest, walk
from persistence.reads.investigation.causes import altered_links, links_at_time
from persistence.reads.investigation.failures import failed_jobs
from persistence.reads.jobs import jobs_by_id
from persistence.reads.links import require_all_links


@object_type("LineageDiff")
class LineageDiffType:
    """How lineage differs between two times. What came and went between them is in neither list."""

    added_links: list[refs.Link] = attribute("Those that held at the end and not at the start.")
    removed_links: list[refs.Link] = attribute("Those that held at the start and not at the end, as they were then.")
    added_column_relations: list[refs.ColumnRelation] = attribute("On new links too.")
    removed_column_relations: list[refs.ColumnRelation] = attribute("On removed links too.")
    truncated: bool = attribute("True when the limit on nodes cut the surroundings short.")


@strawberry.type
class CauseFields:
    @resolver(list[refs.Job])
    @staticmethod
    async def upstream_failures(asset: Parent[Asset], info: Info, depth: Depth = 20, first: First = 50) -> list[Job]:
        """The jobs that failed to write it or anything upstream, and the failed tests of those, nearest first. Its own
        writers and tests are at depth 1."""
        context, most = info.context, bounded(info, "first", first, 0, "max_page_size")
        if not bounded(info, "depth", depth, 0, "max_walk_depth"):
            return []
        await context.once(require_all_links)
        reach = await walk(WalkRequest(frozenset([asset.id]), depth - 1, 0, maxsize), asset_neighbours(context, TODAY))
        failed = await context.load_all(failed_jobs, reach.depths)
        depths = failures_by_depth(reach.depths, failed)
        jobs = await context.load_all(jobs_by_id, depths)
        return sorted(map(jobs.__getitem__, depths), key=lambda job: (depths[job.id], job.name, job.id))[:most]

    @resolver(LineageDiffType)
    @staticmethod
    async def changes(
        asset: Parent[Asset],
        info: Info,
        start: Annotated[DateTime, argument("The earlier time.", name="from")],
        to: Annotated[DateTime | None, argument("The later time; without it, now.")] = None,
        depth: Depth = 1,
    ) -> LineageDiff:
        """How the lineage around it, upstream and downstream, differs between two times."""
        if to is not None and to < start:
            raise InvalidInputError("to must not be earlier than from")
        context, before, after = info.context, View(as_of=start), View(as_of=to)
        bounded(info, "depth", depth, 0, "max_walk_depth")
        await context.once(require_all_links)
        request = WalkRequest(frozenset([asset.id]), depth, depth, context.limits.max_nodes)
        added, is_cut_after = await _only_in(context, request, after, before)
        removed, is_cut_before = await _only_in(context, request, before, after)
        return LineageDiff(
            list(added.links.values()),
            list(removed.links.values()),
            added.relations,
            removed.relations,
            truncated=is_cut_before or is_cut_after,
        )


async def _only_in(context: Context, request: WalkRequest[int], view: View, other: View) -> tuple[LinksAtTime, bool]:
    """What one view shows along the route and the other shows nowhere, and whether the walk was cut."""
    reach = await walk(request, asset_neighbours(context, view))
    links = await context.load_all(altered_links, reach.depths, view, other)
    altered = frozenset(ends for ends in links if all(end in reach.depths for end in ends))
    here, there = [await context.once(links_at_time, altered, each) for each in (view, other)]
    context.budget.visit(len(here.relations) + len(there.relations))
    return here.without(there), reach.truncated

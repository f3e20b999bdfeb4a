from collections.abc import Collection
from dataclasses import replace
from typing import Annotated

import strawberry
from strawberry import ID, Parent

from api.graphql.common import connections, refs
from api.graphql.common.arguments import After, First, ViewInput
from api.graphql.common.checking import bounded, name_of, view_of
from api.graphql.common.connections import Connection, connect
from api.graphql.common.declaring import argument, attribute, object_type, resolver
from api.graphql.common.walks import Depth
from api.graphql.runtime.context import Info
from domain.catalog.entities import Asset, Job, System
from domain.catalog.graphs import ColumnId
from domain.errors import InvalidInputError
from domain.identity.columns import nearest_columns
from domain.investigation.impact import WHOLE, Impact, impact_of, walk_impact
from domain.keys import key_of
from domain.lineage.view import View
from persistence.reads.assets import assets_among
from persistence.reads.columns import columns_by_asset
from persistence.reads.investigation.impact import archived_among, column_of, dependents, owners_of, systems_holding
from persistence.reads.jobs import jobs_among


@object_type("Impact")
class ImpactType:
    """What a change to an asset would affect."""

    id: ID = attribute("The same for the same asset and arguments, for a client's cache.")
    truncated: bool = attribute("True when depth cut the answer short.")

    @resolver(connections.Assets)
    @staticmethod
    def assets(impact: Parent[Impact], info: Info, first: First = 50, after: After = None) -> Connection[Asset]:
        """The affected assets by name, without the base."""
        return connect(info, first, after, assets_among, (), impact.asset_ids)

    @resolver(connections.Jobs)
    @staticmethod
    def jobs(impact: Parent[Impact], info: Info, first: First = 50, after: After = None) -> Connection[Job]:
        """The jobs that read the base or anything affected, by name."""
        return connect(info, first, after, jobs_among, (), impact.job_ids)

    @resolver(list[refs.System])
    @staticmethod
    async def systems(impact: Parent[Impact], info: Info) -> list[System]:
        """The systems of the affected assets, by name."""
        return await info.context.once(systems_holding, impact.asset_ids)

    @resolver()
    @staticmethod
    async def owners(impact: Parent[Impact], info: Info) -> list[str]:
        """Whom to tell: the owners of those assets, jobs and systems."""
        return await info.context.once(owners_of, impact.asset_ids, impact.job_ids)


@strawberry.type
class ImpactField:
    @resolver(ImpactType)
    @staticmethod
    async def impact(
        asset: Parent[Asset],
        info: Info,
        columns: Annotated[list[str] | None, argument("Only what depends on these. Without any: the whole.")] = None,
        depth: Depth = 50,
        view: Annotated[
            ViewInput | None, argument("Archived assets are passed through, unlisted, unless it says.")
        ] = None,
    ) -> Impact:
        """Everything downstream. Across a link whose column relations are unknown, everything is affected."""
        context, shown = info.context, view_of(view)
        lists_archived = bool(view and view.include_archived)
        bases = await _bases(info, asset, columns or (), shown)
        reached, found = await walk_impact(
            bases,
            bounded(info, "depth", depth, 0, "max_walk_depth"),
            lambda frontier: context.load_all(dependents, frontier, shown),
        )
        impact_id = f"Impact:{asset.id}.{key_of(sorted(bases), depth, shown, lists_archived)}"
        impact = impact_of(impact_id, asset.id, reached, found)
        hidden = set() if lists_archived else await context.once(archived_among, impact.asset_ids, shown)
        return replace(impact, asset_ids=impact.asset_ids - hidden)


async def _bases(info: Info, asset: Asset, columns: Collection[str], view: View) -> frozenset[ColumnId]:
    info.context.limits.check("max_page_size", len(columns), "The length of columns")
    names = [name_of(info, "a column's name", name) for name in columns]
    known = await info.context.load(columns_by_asset, asset.id if names else None) or {}
    # A misspelled column would seem safe to change. But without a full schema, or in the past, any may exist.
    if any(column.type for column in known.values()) and view.as_of is None and view.since is None:
        folded = {name.casefold() for name in known}
        for name in (name for name in names if name.casefold() not in folded):
            nearest = ", ".join(nearest_columns(name, known))
            raise InvalidInputError(f"columns: {asset.name} has no column {name[:100]!r}. The nearest: {nearest}")
    return frozenset(column_of(asset.id, name) for name in names or [WHOLE])

from collections.abc import Awaitable, Collection, Iterable
from contextlib import suppress
from typing import Annotated, NamedTuple

import strawberry
from strawberry import ID, Parent
from strawberry.types.nodes import SelectedField, Selection

from api.graphql.common import connections, refs
from api.graphql.common.arguments import After, First, ViewInput
from api.graphql.common.checking import bounded, name_of, view_of
from api.graphql.common.connections import Connection, Listed, connect, connection_type, page_request
from api.graphql.common.declaring import argument, attribute, object_type, resolver
from api.graphql.common.interfaces import Node
from api.graphql.common.lookups import entity_by_id
from api.graphql.common.walks import Depth
from api.graphql.runtime.context import Context, Info
from domain.catalog.entities import Asset, Column, Job, Link, System
from domain.catalog.graphs import ColumnId
from domain.catalog.ids import pack, public_id, unpack, view_in
from domain.editing.spreadsheets import as_csv
from domain.errors import InvalidInputError
from domain.identity.columns import nearest_columns
from domain.investigation.impact import WHOLE, Affected, Impact, Reached, reach_of_asset, reach_of_columns
from domain.lineage.view import View
from persistence.reads.assets import assets_among, assets_by_name_id
from persistence.reads.columns import columns_by_asset
from persistence.reads.details import details_by_asset
from persistence.reads.investigation.impact import (
    affected_columns,
    archived_among,
    column_of,
    dependents,
    owners_of,
    readings,
    systems_holding,
)
from persistence.reads.jobs import jobs_among
from persistence.reads.links import links_by_ends, require_all_links

_KIND = "Impact"
_CSV_HEADER = ("Asset", "Namespace", "System", "Kind", "Depth", "Reached from", "Columns", "Owners")
# A walk holds only the ids of its assets.
_IDS_PER_OBJECT = 10


@object_type("ImpactEntry")
class ImpactEntryType:
    """An affected asset, and how the change reaches it."""

    depth: int = attribute("The fewest links by which it is affected.")

    @resolver(refs.Asset)
    @staticmethod
    def asset(affected: Parent[Affected], info: Info) -> Awaitable[Asset]:
        """The asset."""
        return info.context.get(assets_by_name_id, affected.asset_id)

    @resolver()
    @staticmethod
    def all_columns(affected: Parent[Affected]) -> bool:
        """Whether all of it is affected, as by a filter or across a link whose column relations are unknown."""
        return affected.columns is None

    @resolver(list[refs.Column])
    @staticmethod
    def columns(affected: Parent[Affected], info: Info) -> Awaitable[list[Column]]:
        """Those of its columns that are affected."""
        return info.context.get(affected_columns, affected)

    @resolver(refs.Link | None)
    @staticmethod
    def via(affected: Parent[Affected], info: Info) -> Awaitable[Link | None]:
        """The last link of a shortest way to it. Null only if that has ended since the first page."""
        return info.context.load(links_by_ends, (affected.source_id, affected.asset_id), affected.view)


@object_type("Impact")
class ImpactType(Node):
    """What a change to an asset would affect."""

    id: ID = attribute("The same for the same asset and arguments. `Query.node` asks the question again.")
    truncated: bool = attribute("True when depth cut the answer short.")

    @resolver(connection_type("ImpactEntry", ImpactEntryType, "affected assets"))
    @staticmethod
    def entries(impact: Parent[Impact], info: Info, first: First = 50, after: After = None) -> Listed[Affected]:
        """The affected assets, nearest first, each with its depth, its columns and the link that reaches it."""
        return Listed(info.context, page_request(info, first, after), impact, lambda each: (each.depth, each.asset_id))

    @resolver()
    @staticmethod
    async def csv(
        impact: Parent[Impact],
        info: Info,
        first: Annotated[
            int | None, argument("The most rows. Without it: all, or an error if they are too many.")
        ] = None,
        offset: Annotated[int, argument("How many rows to skip.")] = 0,
    ) -> str:
        """The entries, safe to open in a spreadsheet. Columns is * where all of them are affected."""
        if min(offset, first or 0) < 0:
            raise InvalidInputError("first and offset must be at least 0")
        indexes = range(len(impact))[offset:][:first]
        info.context.limits.check(
            "max_csv_rows", len(indexes), f"Without a smaller `first`, the number of rows ({len(indexes)})"
        )
        return as_csv(_CSV_HEADER, await _rows(info.context, [impact[index] for index in indexes]))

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
        """Whom to tell: the owners of those assets, their affected columns, the jobs and the systems."""
        systems = await info.context.once(systems_holding, impact.asset_ids)
        return await info.context.once(owners_of, impact, tuple(system.id for system in systems))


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
        return await _impact(
            info, asset, _Question(columns or [], depth, bool(view and view.include_archived)), view_of(view)
        )


class _Question(NamedTuple):
    columns: list[str]
    depth: int
    lists_archived: bool


async def impact_by_id(info: Info, given: str) -> Impact | None:
    """An impact is not stored, so its id holds the arguments."""
    kind, _, rest = given.partition(":")
    if kind != _KIND or len(parts := rest.split(".")) != 3:
        return None
    asset = await entity_by_id(info.context, Asset, public_id(Asset, parts[0]))
    question, view = unpack(parts[1], _Question), view_in(parts[2:])
    # The table may since have lost one of the columns.
    with suppress(InvalidInputError):
        return await _impact(info, asset, question, view) if asset and question and view else None
    return None


async def _impact(info: Info, asset: Asset, question: _Question, view: View) -> Impact:
    context, (columns, depth, lists_archived) = info.context, question
    context.limits.check("max_page_size", len(columns), "The length of columns")
    names = [name_of(info, "a column's name", name) for name in columns]
    bases = await _bases(context, asset, names, view)
    bounded(info, "depth", depth, 0, "max_walk_depth")
    folded = sorted({name.casefold() for name in names})
    impact_id = f"{_KIND}:{asset.id}.{pack(question._replace(columns=folded))}.{pack(view)}"
    impact = context.impacts.get(impact_id) if _is_later_page(info.selected_fields[0].selections) else None
    if impact is None:
        await context.once(require_all_links)
        reached = await _reach(context, asset, bases if columns else None, depth, view)
        asked = () if lists_archived else reached.depths
        archived = await context.load_all(archived_among, asked, view, keys_per_object=_IDS_PER_OBJECT)
        impact = Impact(impact_id, reached, {asset.id, *(archived if asked else ())}, view)
    context.impacts.pop(impact_id, None)
    if len(impact) > context.limits.max_page_size:
        context.impacts[impact_id] = impact
    return impact


def _is_later_page(selections: Iterable[Selection]) -> bool:
    return any(
        any(map(each.arguments.get, ("after", "offset")))
        if isinstance(each, SelectedField)
        else _is_later_page(each.selections)
        for each in selections
    )


async def _reach(
    context: Context, asset: Asset, columns: frozenset[ColumnId] | None, depth: int, view: View
) -> Reached:
    if columns:
        return await reach_of_columns(columns, depth, lambda frontier: context.load_all(dependents, frontier, view))
    return await reach_of_asset(
        asset.id, depth, lambda frontier: context.load_all(readings, frontier, view, keys_per_object=_IDS_PER_OBJECT)
    )


async def _rows(context: Context, entries: list[Affected]) -> list[tuple[str | None, ...]]:
    assets = await context.load_all(
        assets_by_name_id, {end for each in entries for end in (each.asset_id, each.source_id)}
    )
    details = await context.load_all(details_by_asset, {assets[each.asset_id].id for each in entries}, False)
    columns = await context.load_all(affected_columns, [each for each in entries if each.columns is not None])

    def row(affected: Affected) -> tuple[str | None, ...]:
        asset, own = assets[affected.asset_id], columns.get(affected)
        owners = dict.fromkeys([*details[asset.id].owners, *(owner for each in own or () for owner in each.owners)])
        place = asset.name, asset.namespace, asset.system.name if asset.system else None, asset.kind.name
        names = "*" if own is None else ", ".join(each.name for each in own)
        return *place, str(affected.depth), assets[affected.source_id].name, names, ", ".join(owners)

    return list(map(row, entries))


async def _bases(context: Context, asset: Asset, names: Collection[str], view: View) -> frozenset[ColumnId]:
    known = await context.load(columns_by_asset, asset.id if names else None) or {}
    # A misspelled column would seem safe to change. But without a full schema, or in the past, any may exist.
    if any(column.type for column in known.values()) and view.as_of is None and view.since is None:
        folded = {name.casefold() for name in known}
        for name in (name for name in names if name.casefold() not in folded):
            nearest = ", ".join(nearest_columns(name, known))
            raise InvalidInputError(f"columns: {asset.name} has no column {name[:100]!r}. The nearest: {nearest}")
    return frozenset(column_of(asset.id, name) for name in names or [WHOLE])

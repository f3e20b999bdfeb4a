import asyncio
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sqlalchemy import ColumnElement, CompoundSelect, Integer, Text, cast, func, or_, select, union

from domain.catalog.entities import Asset, Column, ColumnRelation, Job
from domain.catalog.graphs import ColumnId
from domain.identity.columns import Spelling, stored_columns
from domain.lineage.evidence import Basis
from domain.lineage.view import TODAY, Origin, View
from domain.lineage.walk import Direction
from domain.relations import Directness, TransformationType
from persistence.database import Transaction
from persistence.engine import AnySelect, Dialect, Parameter, Row
from persistence.reads.annotations import annotations_of
from persistence.reads.assets import assets_by_id
from persistence.reads.links import Ends, assets_at_ends, between
from persistence.reads.merges import current_id
from persistence.reads.paging import Listing, ListOwners, contains
from persistence.reads.views import ends, look_up_in_view, shown
from persistence.tables import flows, jobs, relations, schemas
from persistence.tables.columns import fold

_IDENTITY = (*flows.c["source_id", "target_id", "job_id"], *relations.c["source_column", "target_column", "type"])
_ATTRIBUTES = (
    *relations.c["position", "directness"],
    cast(relations.c.masking, Integer).label("masking"),
    relations.c.description,
)
_ORDER = ("source_id", "target_id", "job_id", "position", "source_column", "target_column", "type")
_OF_FLOW = relations.c.set_key == flows.c.set_key
_WITH_DOTS = select(*schemas.c["id", "schema_columns"]).where(schemas.c.schema_columns.contains("."))


def _relations(view: View, *owner: ColumnElement[int]) -> AnySelect:
    if view.since is None:
        return select(*_IDENTITY, *_ATTRIBUTES, *owner).where(shown(view))
    # A span of time can hold several versions of one relation.
    position, *others = _ATTRIBUTES
    blended = (func.min(position).label("position"), *(func.max(each).label(each.name) for each in others))
    return select(*_IDENTITY, *blended, *owner).where(shown(view)).group_by(*owner, *_IDENTITY)


def relations_of_flows(view: View, *owner: ColumnElement[int]) -> AnySelect:
    return _relations(view, *owner).join_from(flows, relations, _OF_FLOW)


async def columns_by_asset(db: Transaction, ids: Collection[int]) -> dict[int, dict[str, Column]]:
    return await _columns(db, await assets_by_id(db, ids)) if ids else {}


async def column_lists(db: Transaction, owners: Collection[Asset]) -> dict[Asset, list[Column]]:
    columns = await _columns(db, {asset.id: asset for asset in owners})
    return {asset: list(columns[asset.id].values()) for asset in owners}


async def _columns(db: Transaction, found: Mapping[int, Asset]) -> dict[int, dict[str, Column]]:
    """Each asset's schema, then other columns that its relations name. Virtual jobs add none to a real asset."""
    virtual = [asset.id for asset in found.values() if asset.origin is Origin.VIRTUAL]
    columns, beyond, annotations = await asyncio.gather(
        _in_schemas(db, found),
        db.look_up(_beyond_schemas, ids=found, virtual=virtual),
        annotations_of(db, found, Asset),
    )
    for row in sorted(beyond):
        columns[row.id].setdefault(row.name, Column(found[row.id], row.name))
    for asset_id, written in annotations.items():
        spelling = Spelling(columns[asset_id])
        for name, annotation in written:
            if column := columns[asset_id].get(spelling.of(name)):
                column.annotation = annotation
    return columns


async def _in_schemas(db: Transaction, found: Mapping[int, Asset]) -> dict[int, dict[str, Column]]:
    return {
        row.id: {name: Column(asset, name, kind, text) for name, kind, text, _ in stored_columns(row.schema_columns)}
        for row in await db.where(schemas.c.id, found, *schemas.c["id", "schema_columns"])
        for asset in [found[row.id]]
    }


async def nested_columns(db: Transaction, ids: Collection[int]) -> list[tuple[int, str]]:
    """Each with its asset's id."""
    rows = await db.matching(_WITH_DOTS, schemas.c.id, ids)
    columns = [(row.id, name) for row in rows for name, *_ in stored_columns(row.schema_columns)]
    columns += ((row.id, row.name) for row in await db.look_up(_beyond_schemas, ids=ids, virtual=()))
    return [(asset_id, name) for asset_id, name in columns if "." in name]


def _beyond_schemas(sql: Dialect) -> CompoundSelect[Any]:
    sides = ((flows.c.source_id, relations.c.source_column), (flows.c.target_id, relations.c.target_column))
    ids, virtual = Parameter("ids"), Parameter("virtual")
    return union(
        *(
            select(end.label("id"), column.label("name"))
            .join_from(flows, relations, _OF_FLOW)
            .where(sql.among(end, ids), shown(TODAY), flows.c.beyond_schema, column != "")
            .where((flows.c.basis != Basis.MANUAL) | sql.also_among(end, virtual))
            for end, column in sides
        )
    )


async def relations_by_column(
    db: Transaction, frontier: Collection[ColumnId], direction: Direction, direct_only: bool, view: View
) -> dict[ColumnId, list[ColumnRelation]]:
    upstream = direction is Direction.UPSTREAM
    ids = {asset_id for asset_id, _ in frontier}
    folds = {(asset_id, fold(name)) for asset_id, name in frontier} | {(asset_id, "") for asset_id in ids if upstream}
    columns = column_texts(folds)
    leaving = defaultdict(list)
    for each in await build_relations(
        db, await look_up_in_view(db, view, _leaving, direction, direct_only, ids=ids, columns=columns)
    ):
        start = (each.target_asset.id, each.target_column) if upstream else (each.source_asset.id, each.source_column)
        leaving[start].append(each)
    return {(asset_id, name): leaving[asset_id, name] + leaving[asset_id, None] for asset_id, name in frontier}


def _leaving(sql: Dialect, direction: Direction, direct_only: bool, view: View) -> AnySelect:
    near, _ = ends(direction)
    column = relations.c["target_fold" if direction is Direction.UPSTREAM else "source_fold"]
    query = relations_of_flows(view).order_by(*_IDENTITY)
    query = query.where(sql.among(near, Parameter("ids")), among_columns(sql, near, column))
    return query.where(relations.c.directness != Directness.INDIRECT) if direct_only else query


def column_texts(columns: Collection[ColumnId]) -> list[str]:
    """The `columns` parameter of `among_columns`."""
    return [f"{asset_id} {folded}" for asset_id, folded in columns]


def among_columns(sql: Dialect, asset_id: ColumnElement[int], folded: ColumnElement[str]) -> ColumnElement[bool]:
    return sql.also_among(cast(asset_id, Text) + " " + folded, Parameter("columns"))


async def relations_by_job(db: Transaction, job_ids: Collection[int]) -> dict[int, list[ColumnRelation]]:
    query = relations_of_flows(TODAY)
    rows = await db.rows(query.where(db.among(flows.c.job_id, job_ids)).order_by(*_ORDER))
    by_job = defaultdict(list)
    for relation in await build_relations(db, rows):
        by_job[relation.job_id].append(relation)
    return by_job


async def relations_between(db: Transaction, wanted: Collection[Ends], view: View) -> list[ColumnRelation]:
    if not wanted:
        return []
    query = between(db, _relations(view), wanted).join(relations, _OF_FLOW)
    return await build_relations(db, await db.rows(query.order_by(*_ORDER)))


def asset_relations(
    _db: Transaction, asset: ListOwners, direction: Direction, search: str | None, view: View
) -> Listing[ColumnRelation]:
    near, _ = ends(direction)
    return _listing(asset, near == asset.id, search, view)


def job_relations(_db: Transaction, job: ListOwners, search: str | None, view: View) -> Listing[ColumnRelation]:
    return _listing(job, flows.c.job_id == job.id, search, view)


def link_relations(_db: Transaction, link: ListOwners, job_id: int | None, view: View) -> Listing[ColumnRelation]:
    belongs = (flows.c.source_id == link.id) & (flows.c.target_id == link.other_id)
    return _listing(
        link, belongs if job_id is None else belongs & (flows.c.job_id == current_id(job_id, Job)), None, view
    )


def _listing(
    owner: ListOwners, belongs: ColumnElement[bool], search: str | None, view: View
) -> Listing[ColumnRelation]:
    query = relations_of_flows(view, owner.slot).where(belongs)
    if search:
        matches = or_(
            *(
                contains(text, search)
                for text in (*relations.c["source_fold", "target_fold", "description_fold"], jobs.c.search_text)
            )
        )
        query = query.join(jobs, jobs.c.id == flows.c.job_id).where(matches)
    return Listing(query, _ORDER, build_relations)


async def build_relations(db: Transaction, rows: Sequence[Row]) -> list[ColumnRelation]:
    found = await assets_at_ends(db, rows)
    return [
        ColumnRelation(
            found[row.source_id],
            row.source_column,
            found[row.target_id],
            row.target_column or None,
            TransformationType[row.type] if row.type else None,
            None if row.directness == Directness.UNKNOWN else row.directness == Directness.DIRECT,
            bool(row.masking),
            row.description or None,
            row.job_id,
        )
        for row in rows
    ]

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import (
    ColumnElement,
    CompoundSelect,
    Integer,
    Subquery,
    Text,
    and_,
    cast,
    func,
    or_,
    select,
    union,
)

from domain.catalog import Asset, Column, ColumnRelation
from domain.identity.columns import Spelling, stored_columns
from domain.lineage.graphs import ColumnId
from domain.lineage.relations import Directness, TransformationType
from domain.lineage.statements import Basis
from domain.lineage.view import TODAY, Origin, View
from domain.lineage.walk import Direction
from persistence.dialects.base import Dialect, given
from persistence.reads.annotations import annotations_of
from persistence.reads.assets import assets_by_id
from persistence.reads.links import Ends, assets_at_ends, between
from persistence.reads.paging import Listing, contains
from persistence.reads.views import ends, shown
from persistence.tables import flows, jobs, relations, schemas
from persistence.tables.columns import fold
from persistence.transaction import AnyRow, AnySelect, Transaction

_IDENTITY = (*flows.c["source_id", "target_id", "job_id"], *relations.c["source_column", "target_column", "type"])
# A view over a span of time can hold several versions of one relation.
_ATTRIBUTES = (
    func.min(relations.c.position).label("position"),
    func.max(relations.c.directness).label("directness"),
    func.max(cast(relations.c.masking, Integer)).label("masking"),
    func.max(relations.c.description).label("description"),
)
_ORDER = ("source_id", "target_id", "job_id", "position", "source_column", "target_column", "type")
_OF_FLOW = relations.c.set_key == flows.c.set_key


async def columns_by_asset(db: Transaction, ids: Collection[int]) -> dict[int, dict[str, Column]]:
    """Each asset's schema, then whatever else its current relations name. A plan adds none to a real asset."""
    if not ids:
        return {}
    found = await assets_by_id(db, ids)
    columns = {
        asset_id: {name: Column(found[asset_id], name, kind, text) for name, kind, text, _ in stored_columns(stored)}
        for asset_id, stored in await db.tuples(_schemas, ids=ids)
    }
    virtual = [asset.id for asset in found.values() if asset.origin is Origin.VIRTUAL]
    for asset_id, name in sorted(map(tuple, await db.tuples(_beyond_schemas, ids=ids, virtual=virtual))):
        columns[asset_id].setdefault(name, Column(found[asset_id], name))
    for asset_id, written in (await annotations_of(db, ids, Asset)).items():
        spelling = Spelling(columns[asset_id])
        for name, annotation in written:
            if column := columns[asset_id].get(spelling.of(name)):
                column.annotation = annotation
    return columns


def _schemas(sql: Dialect) -> AnySelect:
    return select(schemas.c.id, schemas.c.schema_columns).where(sql.among(schemas.c.id, given("ids")))


def _beyond_schemas(sql: Dialect) -> CompoundSelect[Any]:
    sides = ((flows.c.source_id, relations.c.source_column), (flows.c.target_id, relations.c.target_column))
    ids, virtual = given("ids"), given("virtual")
    return union(
        *(
            select(end, column)
            .join_from(flows, relations, _OF_FLOW)
            .where(sql.among(end, ids), shown(TODAY), flows.c.beyond_schema, column != "")
            .where((flows.c.basis != Basis.MANUAL) | sql.among(end, virtual))
            for end, column in sides
        )
    )


async def column_lists(db: Transaction, ids: Collection[int]) -> dict[int, list[Column]]:
    return {asset_id: list(columns.values()) for asset_id, columns in (await columns_by_asset(db, ids)).items()}


def _on_columns(
    db: Transaction, near: ColumnElement[int], name: ColumnElement[str], wanted: Collection[ColumnId]
) -> ColumnElement[bool]:
    """Joins flows to their relations on these folded columns, reading each set once."""
    asset_ids, folds = {asset_id for asset_id, _ in wanted}, {folded for _, folded in wanted}
    pairs = [f"{asset_id} {folded}" for asset_id, folded in wanted]
    return and_(
        _OF_FLOW, db.among(near, asset_ids), db.among(name, folds), db.among(cast(near, Text) + " " + name, pairs)
    )


async def relations_by_column(
    db: Transaction, frontier: Collection[ColumnId], direction: Direction, direct_only: bool, view: View
) -> dict[ColumnId, list[ColumnRelation]]:
    upstream = direction is Direction.UPSTREAM
    near, _ = ends(direction)
    folds = {(asset_id, fold(name)) for asset_id, name in frontier}
    if upstream:
        folds |= {(asset_id, "") for asset_id, _ in frontier}
    query = (
        select(*_IDENTITY, *_ATTRIBUTES)
        .join_from(
            flows, relations, _on_columns(db, near, relations.c["target_fold" if upstream else "source_fold"], folds)
        )
        .where(shown(view))
        .group_by(*_IDENTITY)
        .order_by(*_IDENTITY)
    )
    if direct_only:
        query = query.where(relations.c.directness != Directness.INDIRECT)
    leaving = defaultdict(list)
    for each in await _build(db, await db.rows(query)):
        start = (each.target_asset.id, each.target_column) if upstream else (each.source_asset.id, each.source_column)
        leaving[start].append(each)
    return {(asset_id, name): leaving[asset_id, name] + leaving[asset_id, None] for asset_id, name in frontier}


async def relations_by_job(db: Transaction, job_ids: Collection[int]) -> dict[int, list[ColumnRelation]]:
    query = select(*_IDENTITY, *_ATTRIBUTES).join_from(flows, relations, _OF_FLOW).group_by(*_IDENTITY)
    rows = await db.rows(query.where(db.among(flows.c.job_id, job_ids), shown(TODAY)).order_by(*_ORDER))
    by_job = defaultdict(list)
    for relation in await _build(db, rows):
        by_job[relation.job_id].append(relation)
    return by_job


async def relations_between(db: Transaction, wanted: Collection[Ends], view: View) -> list[ColumnRelation]:
    if not wanted:
        return []
    query = between(db, select(*_IDENTITY, *_ATTRIBUTES), wanted).join(relations, _OF_FLOW).group_by(*_IDENTITY)
    return await _build(db, await db.rows(query.where(shown(view)).order_by(*_ORDER)))


def asset_relations(
    _db: Transaction, asset: Subquery, direction: Direction, search: str | None, view: View
) -> Listing[ColumnRelation]:
    near, _ = ends(direction)
    return _listing(asset, near == asset.c.id, search, view)


def job_relations(_db: Transaction, job: Subquery, search: str | None, view: View) -> Listing[ColumnRelation]:
    return _listing(job, flows.c.job_id == job.c.id, search, view)


def link_relations(_db: Transaction, link: Subquery, job_id: int | None, view: View) -> Listing[ColumnRelation]:
    belongs = (flows.c.source_id == link.c.id) & (flows.c.target_id == link.c.other_id)
    return _listing(link, belongs if job_id is None else belongs & (flows.c.job_id == job_id), None, view)


def _listing(owner: Subquery, belongs: ColumnElement[bool], search: str | None, view: View) -> Listing[ColumnRelation]:
    query: AnySelect = (
        select(owner.c.slot, *_IDENTITY, *_ATTRIBUTES)
        .join_from(owner, flows, belongs)
        .join(relations, _OF_FLOW)
        .where(shown(view))
        .group_by(owner.c.slot, *_IDENTITY)
    )
    if search:
        matches = or_(
            *(
                contains(text, search)
                for text in (*relations.c["source_fold", "target_fold", "description_fold"], jobs.c.search_text)
            )
        )
        query = query.join(jobs, jobs.c.id == flows.c.job_id).where(matches)
    return Listing(query, _ORDER, _build)


async def _build(db: Transaction, rows: Sequence[AnyRow]) -> list[ColumnRelation]:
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

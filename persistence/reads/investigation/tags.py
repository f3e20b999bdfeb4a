from collections import defaultdict
from collections.abc import Collection

from sqlalchemy import select

from domain.catalog.entities import Column, ColumnRelation, Link, Tag
from domain.catalog.graphs import ColumnId
from domain.investigation.impact import overlaps, with_enclosing
from domain.lineage.evidence import Basis
from domain.lineage.view import TODAY
from domain.lineage.walk import Direction
from domain.relations import Directness
from persistence.database import Transaction
from persistence.engine import AnySelect, Dialect, Parameter, Row
from persistence.engine.dialects.base import MOST_KEYS
from persistence.reads.columns import among_columns, build_relations, column_texts, columns_by_asset, relations_of_flows
from persistence.reads.details import details_by_asset
from persistence.reads.investigation.impact import column_of
from persistence.reads.links import links_by_ends
from persistence.reads.views import ends, shown_links
from persistence.tables import flows, relations


async def carriers(
    db: Transaction, frontier: Collection[ColumnId], direction: Direction
) -> dict[ColumnId, list[tuple[Row, ColumnId]]]:
    """A struct holds the values of its fields, and a field some of its struct's."""
    found: dict[ColumnId, list[tuple[Row, ColumnId]]] = {column: [] for column in frontier}
    ordered = sorted(frontier)
    # In parts, since for more keys PostgreSQL may choose to read every relation there is.
    for part in (ordered[start : start + MOST_KEYS] for start in range(0, len(ordered), MOST_KEYS)):
        overlapping, ids = overlaps(part), {asset_id for asset_id, _ in part}
        columns = column_texts({(asset_id, outer) for asset_id, name in part for outer in with_enclosing(name)})
        for row in await db.look_up(_carrying, direction, ids=ids, columns=columns):
            for column in overlapping((row.near_id, row.near)):
                found[column].append((row, (row.far_id, row.far)))
    return {column: sorted(each) for column, each in found.items()}


async def relations_of_carriers(db: Transaction, rows: Collection[Row]) -> dict[Row, ColumnRelation]:
    return dict(zip(rows, await build_relations(db, list(rows)), strict=True))


def _carrying(sql: Dialect, direction: Direction) -> AnySelect:
    (near_id, far_id), folds = ends(direction), tuple(relations.c["source_fold", "target_fold"])
    near, far = folds if direction is Direction.DOWNSTREAM else folds[::-1]
    sides = (near_id.label("near_id"), near.label("near"), far_id.label("far_id"), far.label("far"))
    return (
        relations_of_flows(TODAY)
        .add_columns(*sides)
        .where(
            sql.among(near_id, Parameter("ids")),
            among_columns(sql, near_id, near) | near.contains("."),
            relations.c.target_column != "",
            relations.c.directness != Directness.INDIRECT,
            ~relations.c.masking,
        )
    )


async def tags_by_column(db: Transaction, wanted: Collection[ColumnId]) -> dict[ColumnId, list[tuple[Column, Tag]]]:
    """The tags of each column, of the fields within it and of the structs around it."""
    ids, overlapping = {asset_id for asset_id, _ in wanted}, overlaps(wanted)
    found: dict[ColumnId, list[tuple[Column, Tag]]] = defaultdict(list)
    columns, details = await columns_by_asset(db, ids), await details_by_asset(db, ids, all_facets=False)
    for asset_id, own in columns.items():
        for column in (each for each in own.values() if each.annotation or details[asset_id].has_tags):
            for each in overlapping(column_of(asset_id, column.name)):
                found[each] += [(column, tag) for tag in details[asset_id].tags(column)]
    return found


async def open_links(db: Transaction, asset_ids: Collection[int], direction: Direction) -> dict[int, list[Link]]:
    """Each asset's links on which some job's column relations are not all known."""
    near, _ = ends(direction)
    is_open = flows.c.partial | (flows.c.set_key.is_(None) & (flows.c.basis != Basis.SQL))
    query = select(*flows.c["source_id", "target_id"]).where(db.among(near, asset_ids), shown_links(TODAY), is_open)
    links = await links_by_ends(db, {(row.source_id, row.target_id) for row in await db.rows(query)}, TODAY)
    by_asset = defaultdict(list)
    for link in map(links.__getitem__, sorted(links)):
        by_asset[link.target.id if direction is Direction.UPSTREAM else link.source.id].append(link)
    return by_asset

"""What producers and people have said of entities."""

from collections.abc import Collection, Mapping

from domain.catalog.entities import Details
from domain.editing.virtual import Virtual, VirtualAsset, VirtualJob, VirtualSystem
from domain.history.facts import FacetKeys
from domain.known_facets import DESCRIBING_FACETS, facet_kind
from persistence.database import Transaction
from persistence.database.blobs import load_blobs
from persistence.reads.annotations import annotations_shown
from persistence.reads.assets import names_by_asset
from persistence.reads.virtual import TABLES


async def details_of(
    db: Transaction, wanted: Collection[FacetKeys], all_facets: bool = True
) -> dict[FacetKeys, Details]:
    read = {
        keys: {name: key for name, key in keys if all_facets or facet_kind(name) in DESCRIBING_FACETS}
        for keys in wanted
    }
    facets = await load_blobs(db, {key for each in read.values() for key in each.values()}, object)
    return {keys: Details({name: facets[key] for name, key in each.items()}) for keys, each in read.items()}


async def details_by_asset(db: Transaction, ids: Collection[int], all_facets: bool) -> dict[int, Details]:
    names = await names_by_asset(db, ids)
    return await details_with_facets(
        db, VirtualAsset, {asset_id: each.facet_keys for asset_id, each in names.items()}, all_facets
    )


async def details_by_job(
    db: Transaction, jobs: Collection[tuple[int, FacetKeys]], all_facets: bool
) -> dict[int, Details]:
    return await details_with_facets(db, VirtualJob, dict(jobs), all_facets)


async def details_by_system(db: Transaction, ids: Collection[int]) -> dict[int, Details]:
    return await details_with_facets(db, VirtualSystem, dict.fromkeys(ids, ()), all_facets=False)


async def details_with_facets(
    db: Transaction, shape: type[Virtual], facet_keys: Mapping[int, FacetKeys], all_facets: bool
) -> dict[int, Details]:
    reported = await details_of(db, facet_keys.values(), all_facets)
    written = await annotations_shown(db, facet_keys, shape.model)
    table = TABLES[shape]
    rows = await db.where(table.c.id, facet_keys, *table.c["id", "description", "version"])
    own = {row.id: (row.description, row.version) for row in rows}
    return {
        number: Details(reported[keys].facets, written.get(number), *own.get(number, ()))
        for number, keys in facet_keys.items()
    }

from collections.abc import Collection

from domain.catalog import Details
from domain.history.facts import FacetKeys
from persistence.blobs import load_blobs
from persistence.transaction import Transaction


async def details_of(db: Transaction, wanted: Collection[FacetKeys]) -> dict[FacetKeys, Details]:
    facets = await load_blobs(db, {key for keys in wanted for _, key in keys}, object)
    return {keys: Details({name: facets[key] for name, key in keys}) for keys in wanted}

"""What a deletion took with it, so that a client can mend its cache."""

from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from domain.catalog.entities import Asset, Link, SystemLink
from domain.catalog.ids import id_of, public_id
from domain.editing.virtual import Virtual, VirtualJob
from domain.lineage.view import TODAY, Origin
from persistence.database import Transaction
from persistence.reads.assets import assets_by_id
from persistence.reads.columns import columns_by_asset
from persistence.reads.links import Ends, ends_by_job, links_by_ends
from persistence.reads.systems import linked_systems


@dataclass(kw_only=True)
class Deletion:
    deleted_ids: list[str] = field(default_factory=list)
    changed_assets: list[Asset] = field(default_factory=list)
    changed_links: list[Link] = field(default_factory=list)


@asynccontextmanager
async def deleting(db: Transaction, doomed: Sequence[Virtual], jobs: Collection[VirtualJob]) -> AsyncIterator[Deletion]:
    """Compares the surroundings of `jobs` before and after. The result is filled in on leaving."""
    ends = set((await ends_by_job(db, [job.id for job in jobs])).values())
    links = (await links_by_ends(db, ends, TODAY)).values()
    systems = {
        (link.source.system.id, link.target.system.id) for link in links if link.source.system and link.target.system
    }
    planned = {end.id for link in links for end in (link.source, link.target) if end.origin is Origin.VIRTUAL}
    before = await _derived_ids(db, ends, systems, planned)
    deletion = Deletion()
    yield deletion
    gone = before - await _derived_ids(db, ends, systems, planned)
    deletion.deleted_ids = [*(each.public_id for each in doomed), *sorted(gone)]
    deletion.changed_links = [link for _, link in sorted((await links_by_ends(db, ends, TODAY)).items())]
    touched = await assets_by_id(db, {end for both in ends for end in both})
    deletion.changed_assets = [asset for _, asset in sorted(touched.items()) if not asset.deleted]


async def _derived_ids(db: Transaction, ends: set[Ends], systems: set[Ends], planned: set[int]) -> set[str]:
    columns = await columns_by_asset(db, planned)
    return {
        *map(id_of, (await links_by_ends(db, ends, TODAY)).values()),
        *(public_id(SystemLink, *pair) for pair in await linked_systems(db, systems)),
        *(id_of(column) for each in columns.values() for column in each.values()),
    }

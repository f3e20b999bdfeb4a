from collections.abc import Collection

from sqlalchemy import select

from domain.investigation.changes import LinksAtTime
from domain.lineage.view import View
from persistence.database import Transaction
from persistence.reads.columns import relations_between
from persistence.reads.links import Ends, links_by_ends
from persistence.reads.views import shown, shown_links
from persistence.tables import flows


async def altered_links(db: Transaction, asset_ids: Collection[int], view: View, other: View) -> set[Ends]:
    """The links into these assets on which the view shows a flow that the other does not."""
    query = select(flows.c.source_id, flows.c.target_id).where(db.among(flows.c.target_id, asset_ids))
    return {(row.source_id, row.target_id) for row in await db.rows(query.where(shown_links(view), ~shown(other)))}


async def links_at_time(db: Transaction, wanted: frozenset[Ends], view: View) -> LinksAtTime:
    return LinksAtTime(await links_by_ends(db, wanted, view), await relations_between(db, wanted, view))

from collections import defaultdict
from collections.abc import Collection

from sqlalchemy import select

from domain.history.runs import RunState
from domain.investigation.changes import LinksAtTime
from domain.lineage.view import TODAY, View
from persistence.database import Transaction
from persistence.reads.columns import relations_between
from persistence.reads.links import Ends, links_by_ends
from persistence.reads.views import shown, shown_links
from persistence.tables import flows, jobs


async def failed_writers(db: Transaction, asset_ids: Collection[int]) -> dict[int, set[int]]:
    query = (
        select(flows.c.target_id, flows.c.job_id)
        .join_from(flows, jobs, jobs.c.id == flows.c.job_id)
        .where(db.among(flows.c.target_id, asset_ids), shown(TODAY), jobs.c.last_run_state == RunState.FAILED.name)
    )
    failed = defaultdict(set)
    for row in await db.rows(query):
        failed[row.target_id].add(row.job_id)
    return failed


async def altered_links(db: Transaction, asset_ids: Collection[int], view: View, other: View) -> set[Ends]:
    """The links into these assets on which the view shows a flow that the other does not."""
    query = select(flows.c.source_id, flows.c.target_id).where(db.among(flows.c.target_id, asset_ids))
    return {(row.source_id, row.target_id) for row in await db.rows(query.where(shown_links(view), ~shown(other)))}


async def links_at_time(db: Transaction, wanted: frozenset[Ends], view: View) -> LinksAtTime:
    return LinksAtTime(await links_by_ends(db, wanted, view), await relations_between(db, wanted, view))

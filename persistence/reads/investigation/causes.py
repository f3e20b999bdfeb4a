from collections import defaultdict
from collections.abc import Collection

from sqlalchemy import ColumnElement, exists, select

from domain.history.runs import RunState
from domain.instants import BEGINNING, FOREVER
from domain.investigation.changes import LinksAtTime
from domain.lineage.evidence import NOWHERE
from domain.lineage.view import TODAY, View
from persistence.database import Transaction
from persistence.reads.columns import relations_between
from persistence.reads.links import Ends, links_by_ends
from persistence.reads.views import shown, shown_links
from persistence.tables import flows, jobs, names, runs, usages


async def failed_writers(db: Transaction, asset_ids: Collection[int]) -> dict[int, set[int]]:
    query = (
        select(flows.c.target_id, flows.c.job_id)
        .join_from(flows, jobs, jobs.c.id == flows.c.job_id)
        .where(db.among(flows.c.target_id, asset_ids), shown(TODAY), jobs.c.last_run_state == RunState.FAILED.name)
        .where(~_is_done_by_another())
    )
    failed = defaultdict(set)
    for row in await db.rows(query):
        failed[row.target_id].add(row.job_id)
    return failed


def _is_done_by_another() -> ColumnElement[bool]:
    """A job that never completed, such as one Trino query, is mended when another has since made the same link."""
    other = flows.alias()
    failed_at = select(runs.c.at).where(runs.c.key == jobs.c.last_run_key).correlate(jobs).scalar_subquery()

    def wrote(job_id: ColumnElement[int], since: ColumnElement[int] | int) -> ColumnElement[bool]:
        own = (names.c.asset_id == flows.c.target_id, usages.c.name_id == names.c.id, usages.c.job_id == job_id)
        return exists().where(*own, usages.c.writes, usages.c.last_at > since).correlate(flows, jobs, other)

    is_alike = (other.c.source_id == flows.c.source_id) | (flows.c.source_id == NOWHERE)
    current = (other.c.target_id == flows.c.target_id, other.c.valid_until == FOREVER)
    by_another = exists().where(*current, is_alike, wrote(other.c.job_id, failed_at)).correlate(flows, jobs)
    return ~wrote(flows.c.job_id, BEGINNING) & by_another


async def altered_links(db: Transaction, asset_ids: Collection[int], view: View, other: View) -> set[Ends]:
    """The links into these assets on which the view shows a flow that the other does not."""
    query = select(flows.c.source_id, flows.c.target_id).where(db.among(flows.c.target_id, asset_ids))
    return {(row.source_id, row.target_id) for row in await db.rows(query.where(shown_links(view), ~shown(other)))}


async def links_at_time(db: Transaction, wanted: frozenset[Ends], view: View) -> LinksAtTime:
    return LinksAtTime(await links_by_ends(db, wanted, view), await relations_between(db, wanted, view))

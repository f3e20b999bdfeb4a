"""Ends the links that a project's inventory no longer lists, each by a step in its job's history."""

from collections.abc import Collection, Sequence

from sqlalchemy import BigInteger, func, select

from domain.events.event import Event
from domain.history.listings import Listing, lists_outputs
from domain.history.reports import Report
from domain.history.steps import Step, StepContent, StepEffect
from domain.instants import Instant
from domain.keys import Blobs, Key, key_of
from domain.lineage.replay import Flow
from persistence.database import Transaction
from persistence.database.blobs import load_blobs, save_blobs
from persistence.derive.stale import Stale
from persistence.engine import AnySelect, Dialect, Parameter, Row
from persistence.reads.unlisted import unlisted_outputs
from persistence.record.steps import replace_steps
from persistence.tables import inventories, job_records, names


async def withdraw_by_inventories(db: Transaction, events: Sequence[Event]) -> Stale:
    """Applies the events' inventories, and again any later one of those jobs, whose predecessor has changed."""
    own = [event for event in events if event.inventory and lists_outputs(event.inventory.names)]
    if not own:
        return Stale()
    listers = (await db.by_key(job_records.c.key, {event.jobs[0].key for event in own}, job_records.c.id)).values()
    stale = Stale()
    for row in await db.look_up(_inventories_after, since=min(event.at for event in own) - 1):
        if row.job_id in listers:
            stale |= await _withdraw(db, row)
    return stale


async def withdraw_late_flows(db: Transaction, changed: Collection[Flow]) -> Stale:
    """A run may arrive after an inventory that was taken later."""
    since: Instant | None = min((flow.valid_from for flow in changed), default=None)
    stale, seen = Stale(), set[tuple[Flow, Key, Key]]()
    for row in [] if since is None else await db.look_up(_inventories_after, since=since):
        # An unchanged project sends the same inventory each day.
        met = {
            (flow, row.names_key, row.earlier_key) for flow in changed if flow.valid_from < row.at < flow.valid_until
        }
        if job_ids := {flow.job for flow, _, _ in met - seen}:
            stale |= await _withdraw(db, row, job_ids)
        seen |= met
    return stale


async def _withdraw(db: Transaction, inventory: Row, job_ids: Collection[int] | None = None) -> Stale:
    keys = inventory.names_key, inventory.earlier_key
    entries = await load_blobs(db, set(filter(None, keys)), frozenset[Key])
    listing, earlier = (Listing(entries.get(key, ())) for key in keys)
    reports, new = Blobs(), {}
    unlisted = await unlisted_outputs(db, listing, earlier, inventory.at, job_ids)
    shared = await _listed_by_others(db, inventory) if unlisted else set()
    for job_id, _, name in (each for each in unlisted if (each.job_id, each.asset_id) not in shared):
        content = StepContent(StepEffect.REPLACES_SOURCES, ((reports.add(Report(withdrawn={name})),),))
        new[job_id, key_of("withdrawn", inventory.key, name)] = Step(inventory.at, inventory.key, content)
    await save_blobs(db, reports)
    return Stale.of_jobs((job_id, step.at) for job_id, step in await replace_steps(db, {}, new))


async def _listed_by_others(db: Transaction, inventory: Row) -> set[tuple[int, int]]:
    """The jobs and tables that other targets list. Two may build the same one, as a snapshot in a fixed schema."""
    other = inventories.alias()
    last = select(func.max(other.c.at)).where(
        other.c.job_id == inventories.c.job_id, other.c.complete, other.c.at < inventory.at
    )
    query = select(inventories.c.names_key).where(inventories.c.lists_outputs, inventories.c.job_id != inventory.job_id)
    keys = await db.values(query.where(inventories.c.at == last.scalar_subquery()))
    outputs = Listing(entry for each in (await load_blobs(db, keys, frozenset[Key])).values() for entry in each).outputs
    job_ids = await db.by_key(job_records.c.key, {each.job for each in outputs}, job_records.c.id)
    asset_ids = await db.by_key(names.c.key, {each.name for each in outputs}, names.c.asset_id)
    return {(job_ids[job], asset_ids[name]) for job, name in outputs if job in job_ids and name in asset_ids}


def _inventories_after(_sql: Dialect) -> AnySelect:
    other = inventories.alias()
    earlier = select(other.c.names_key).where(
        other.c.job_id == inventories.c.job_id,
        other.c.complete == inventories.c.complete,
        other.c.at < inventories.c.at,
    )
    earlier = earlier.order_by(other.c.at.desc(), other.c.key.desc()).limit(1)
    query = select(inventories, earlier.label("earlier_key")).order_by(inventories.c.at)
    return query.where(inventories.c.lists_outputs, inventories.c.at > Parameter("since", type_=BigInteger()))

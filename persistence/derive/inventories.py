"""Archives the tables that a complete inventory of their database or schema did not find."""

from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import BigInteger, select, true

from domain import openlineage
from domain.identity.assets import AssetSummary
from domain.identity.components import Component
from domain.identity.scopes import InventoryScope
from domain.instants import Instant
from domain.keys import Key
from domain.naming.mappings import MappingScope
from persistence.database import Transaction
from persistence.database.blobs import load_blobs
from persistence.engine import AnySelect, Dialect, Parameter, Row, finds_any
from persistence.reads.mappings import current_mappings
from persistence.record.names import load_names
from persistence.tables import inventories, job_records, jobs, names, namespaces


async def missed_by_inventories(
    db: Transaction, groups: Sequence[Component], summaries: Mapping[int, AssetSummary]
) -> dict[int, Instant]:
    """For each of these assets that is gone by that rule, the first inventory after it was last known to be there."""
    live = [group for group in groups if summaries[group.id].archived_at is None]
    since = min((summaries[group.id].last_alive for group in live), default=None)
    scopes = {} if since is None else await _scopes(db, await db.look_up(_scoped_since, since=since))
    wanted = [
        (number, job_id, summaries[group.id].last_alive)
        for job_id, (scope, _) in scopes.items()
        for number, group in enumerate(live)
        if scope.covers(group)
    ]
    rows = [row for row in await db.look_up(_inventories_after, wanted=wanted) if row.first_at] if wanted else []
    listed = await load_blobs(db, {key for row in rows for key in (row.first_key, row.last_key)}, frozenset[Key])
    missed: dict[int, Instant] = {}
    for row in rows:
        group = live[row.number]
        own = [name.key for name in group.names]
        if listed[row.last_key].isdisjoint(own):
            at = row.first_at if listed[row.first_key].isdisjoint(own) else row.last_at
            missed[group.id] = min(at, missed.get(group.id, at))
    return missed


async def names_in_scope(db: Transaction, job_keys: Collection[Key]) -> set[Key]:
    """The names whose archival these jobs' new inventories may change."""
    query = select(*jobs.c["id", "scope_key"]).where(jobs.c.id == job_records.c.id, jobs.c.scope_key.is_not(None))
    scopes = await _scopes(db, await db.rows(query.where(db.among(job_records.c.key, job_keys)))) if job_keys else {}
    if not scopes:
        return set()
    mappings = await current_mappings(db)
    addresses = {mappings.address(namespace) for _, namespace in scopes.values()}
    known = await db.rows(select(namespaces).where(namespaces.c.scope == MappingScope.DATASET.name))
    within = db.among(names.c.namespace_key, [row.key for row in known if mappings.address(row.name) in addresses])
    found = await load_names(db, within)
    return {key for key, name in found.items() if any(scope.has(name.normal) for scope, _ in scopes.values())}


async def _scopes(db: Transaction, rows: Sequence[Row]) -> dict[int, tuple[InventoryScope, str]]:
    """Each job's scope, and its namespace."""
    if not rows:
        return {}
    stated = await load_blobs(db, {row.scope_key for row in rows}, openlineage.InventoryScope)
    mappings = await current_mappings(db)
    return {row.id: (InventoryScope(stated[row.scope_key], mappings), stated[row.scope_key].namespace) for row in rows}


def _scoped_since(_sql: Dialect) -> AnySelect:
    later = select(inventories.c.at).where(
        inventories.c.job_id == jobs.c.id,
        inventories.c.complete == true(),
        inventories.c.at > Parameter("since", type_=BigInteger()),
    )
    return select(*jobs.c["id", "scope_key"]).where(jobs.c.scope_key > "", finds_any(later))


def _inventories_after(sql: Dialect) -> AnySelect:
    wanted = sql.inline_table(Parameter("wanted"), number=int, job_id=int, since=int)
    at, key = inventories.c["at", "key"]
    later = (inventories.c.job_id == wanted.c.job_id, inventories.c.complete == true(), at > wanted.c.since)
    return select(
        wanted.c.number,
        *(
            select(column).where(*later).order_by(*order).limit(1).label(f"{edge}_{name}")
            for edge, order in (("first", (at, key)), ("last", (at.desc(), key.desc())))
            for name, column in (("at", at), ("key", inventories.c.names_key))
        ),
    )

"""Keeps ids resolving where the draft has a thing under another key, or no longer has it."""

from collections.abc import Collection, Mapping

from sqlalchemy import Table, select

from domain.catalog.entities import Asset, Job, System
from domain.catalog.ids import TYPE_NAMES
from domain.events.cleaning import clean_name
from domain.events.decoder import Decoder
from domain.events.remnants import cleaned_job, cleaned_name
from domain.history.names import NameRecord, Sighting
from domain.identity.components import Name
from domain.instants import FOREVER
from domain.keys import Key, key_of
from domain.naming.name_rules import MappingScope
from domain.naming.names import address_of
from persistence.database import Transaction
from persistence.database.rereading import Rereading
from persistence.derive.assets import derive_assets
from persistence.derive.graph import derive_graph
from persistence.derive.remapping import start_remapping
from persistence.derive.systems import system_ids, system_row
from persistence.engine import Position
from persistence.reads.mappings import current_mappings
from persistence.record.ids import next_number, reserve
from persistence.record.names import load_names, names_by_id, namespace_key, write_names
from persistence.tables import annotations, job_records, job_redirects, jobs, names, namespaces, reserved_ids, systems
from persistence.upkeep.rereading.producers import identified_jobs

_ROWS_AT_ONCE = 400
_LOOSE = "loose name"


async def reserve_job_ids(db: Transaction, state: Rereading, _decoder: Decoder) -> Position:
    """A job keeps its id if new rules give it another key. If two jobs become one, the older id is shown."""
    rows, position = await db.page(select(*job_records.c["id", "key"]), [job_records.c.id], state.after, _ROWS_AT_ONCE)
    today = await _job_keys_today(db, [row.key for row in rows])
    moving = {today[row.key]: row.id for row in reversed(rows) if today[row.key] != row.key}
    free = [
        {"series": job_records.name, "key": key, "id": moving[key]}
        for key in await db.missing(job_records.c.key, moving)
    ]
    await db.insert_new(reserved_ids, free)
    return position


async def keep_job_ids(db: Transaction, state: Rereading, _decoder: Decoder) -> Position:
    """Redirects the id of each job that the draft has under another, and the ids that led to it."""
    draft = db.draft()
    rows, position = await db.page(select(*job_records.c["id", "key"]), [job_records.c.id], state.after, _ROWS_AT_ONCE)
    gone = await draft.missing(job_records.c.id, [row.id for row in rows])
    today = await _job_keys_today(db, [row.key for row in rows if row.id in gone])
    heirs = await draft.by_key(job_records.c.key, today.values(), job_records.c.id)
    # A group that has lost its members leads to one of them.
    members = await db.by_key(jobs.c.id, gone, jobs.c.home_id)
    homes = {row.id: heirs.get(today[row.key], members.get(row.id)) if row.id in gone else row.id for row in rows}
    older = await db.where(job_redirects.c.job_id, homes, *job_redirects.c)
    redirects = {number: homes[number] for number in gone} | {row.id: homes[row.job_id] for row in older}
    await draft.upsert(job_redirects, [{"id": old, "job_id": new} for old, new in redirects.items() if new])
    return position


async def _job_keys_today(db: Transaction, keys: Collection[Key]) -> dict[Key, Key]:
    found = await identified_jobs(db, keys)
    # A virtual job's key is not made of its name.
    return {key: cleaned_job(job).key if job.namespace or job.key == key else key for key, job in found.items()}


async def keep_name_ids(db: Transaction, state: Rereading, _decoder: Decoder) -> Position:
    rows, position = await db.page(select(names.c.id), [names.c.id], state.after, _ROWS_AT_ONCE)
    await hand_down_name_ids(db, [row.id for row in rows])
    return position


async def note_loose_names(db: Transaction, meant: Mapping[Key, Key]) -> None:
    """Format 1 made an asset of a name that column lineage gave loosely. Its id goes to the input that was meant."""
    ids = await db.draft().by_key(names.c.key, set(meant.values()), names.c.id)
    await db.insert_new(reserved_ids, [{"series": _LOOSE, "key": old, "id": ids[new]} for old, new in meant.items()])


async def inputs_meant(db: Transaction, keys: Collection[Key]) -> dict[Key, int]:
    query = select(*reserved_ids.c["key", "id"]).where(reserved_ids.c.series == _LOOSE)
    return await db.pairs(query.where(db.among(reserved_ids.c.key, keys)))


async def hand_down_name_ids(db: Transaction, ids: Collection[int]) -> None:
    """The id of a spelling that was forgotten or blanked stays with its dataset, if that still has another."""
    draft, mappings = db.draft(), await current_mappings(db)
    gone = await names_by_id(db, await draft.missing(names.c.id, ids))
    wanted = {
        name.id: (mappings.normalise(record.namespace, record.name).key, record.scope)
        for name in gone.values()
        for record in [cleaned_name(name.record)]
    }
    if not wanted:
        return
    alike = await load_names(draft, draft.among(names.c.normal_key, {key for key, _ in wanted.values()}))
    heirs = {(name.normal.key, name.record.scope): name for name in alike.values()}
    kept = [_with_id(heirs[identity], number) for number, identity in wanted.items() if identity in heirs]
    loose = {cleaned_name(name.record).key: name.id for name in gone.values() if wanted[name.id] not in heirs}
    meant = await inputs_meant(db, loose)
    inputs = {name.id: name for name in (await names_by_id(draft, meant.values())).values()}
    kept += [_with_id(inputs[number], loose[key]) for key, number in meant.items() if number in inputs]
    await write_names(draft, kept)
    await derive_graph(draft, await derive_assets(draft, {name.key: name for name in kept}))


def _with_id(heir: Name, number: int) -> Name:
    spelling = heir.record
    record = NameRecord(spelling.namespace, spelling.name, Sighting(FOREVER, True), spelling.scope, only_id=True)
    return Name(number, number, key_of("only id", number), record, heir.normal, heir.ruling)


async def keep_system_ids(db: Transaction, state: Rereading, _decoder: Decoder) -> Position:
    """Keeps a system's id while any name is in its namespace, even if no asset is shown under it."""
    draft, mappings = db.draft(), await current_mappings(db)
    real = select(systems).where(systems.c.namespace.is_not(None))
    rows, position = await db.page(real, [systems.c.id], state.after, _ROWS_AT_ONCE)
    absent = await draft.missing(systems.c.id, [row.id for row in rows])
    gone = {row.id: address_of(clean_name(row.namespace)).namespace for row in rows if row.id in absent}
    in_use = select(namespaces.c.name).where(namespaces.c.scope == MappingScope.DATASET.name)
    used = set(await draft.values(in_use.where(draft.among(namespaces.c.key, set(map(namespace_key, gone.values()))))))
    if used:
        await system_ids(draft, [mappings.address(namespace) for namespace in used])
        absent = await draft.missing(systems.c.id, gone)
        kept = {number: namespace for number, namespace in gone.items() if namespace in used and number in absent}
        await draft.insert(
            systems, [system_row(number, key_of("only id", number), each) for number, each in kept.items()]
        )
        await start_remapping(draft, mappings)
    return position


async def reserve_what_is_gone(db: Transaction) -> None:
    """Reserves the ids of annotated entities that are gone, in case they return. No other id is ever reused."""
    draft = db.draft()
    await db.execute(reserved_ids.delete().where(reserved_ids.c.series == _LOOSE))
    for model, table in ((Asset, names), (Job, job_records), (System, systems)):
        last, own = await next_number(db, table) - 1, reserved_ids.c.series == table.name
        annotated = select(annotations.c.entity_id).where(annotations.c.type == TYPE_NAMES[model])
        gone = await draft.missing(table.c.id, await db.values(annotated))
        if table is job_records:
            gone = await draft.missing(job_redirects.c.id, gone)
        await db.execute(reserved_ids.delete().where(own, ~db.among(reserved_ids.c.id, gone)))
        waiting = await _keys_today(db, table, gone)
        # Blanking has merged this entity into another, which keeps its own id and any annotation that it has.
        for key, heir in (await draft.by_key(table.c.key, waiting, table.c.id)).items():
            own_annotations = (annotations.c.type == TYPE_NAMES[model], annotations.c.entity_id == waiting.pop(key))
            written = await db.rows(select(annotations).where(*own_annotations))
            await db.insert_new(annotations, [row.as_dict() | {"entity_id": heir} for row in written])
        await reserve(db, table, {"": last} | waiting)


async def _keys_today(db: Transaction, table: Table, ids: Collection[int]) -> dict[Key, int]:
    if table is systems:
        found = await db.by_key(systems.c.id, ids, systems.c.namespace)
        return {key_of(address_of(clean_name(namespace)).namespace): number for number, namespace in found.items()}
    if table is names:
        return {cleaned_name(name.record).key: name.id for name in (await names_by_id(db, ids)).values()}
    keys = await db.by_key(table.c.id, ids, table.c.key)
    today = await _job_keys_today(db, keys.values())
    return {today[key]: number for number, key in keys.items()}

"""Derives assets from names."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from sqlalchemy import CompoundSelect, func, select, union

from domain import openlineage
from domain.history.lifecycle import EntryKind, LifecycleEntry
from domain.identity.assets import AssetKind, AssetSummary, removed_at, summarise
from domain.identity.columns import columns_of, selectable, spelling_of
from domain.identity.components import Component, Name, components
from domain.keys import Key
from domain.lineage.view import Origin
from persistence.database.blobs import as_text, load_blobs
from persistence.database.transaction import AnySelect, Transaction
from persistence.derive.staleness import Stale
from persistence.derive.systems import system_ids
from persistence.engine.dialects.base import Dialect, Parameter
from persistence.record.analyses import reopen_consulting
from persistence.record.names import related_names, write_names
from persistence.tables import assets, flows, marks, names, relations, schemas, usages
from persistence.tables.columns import fold
from persistence.tables.paths import path_columns

Rows = dict[int, dict[str, Any]]


async def derive_assets(db: Transaction, seeds: Mapping[Key, Name], more: Collection[Key], stale: Stale) -> None:
    """Bring the assets of these names up to date, and note the jobs whose flows depend on what changed."""
    related = await related_names(db, seeds, more)
    if not related:
        return
    groups = list(components(related))
    old = await stored_assets(db, {name.asset_id for name in related})
    new = await _asset_rows(db, groups, old)
    await write_assets(db, old, new, stale)

    homes = {name.id: asset_id for group in groups for asset_id in [group.id] for name in group.names}
    await reopen_consulting(
        db, [name.id for name in related if _star_differs(old.get(name.asset_id), new[homes[name.id]])], stale
    )
    moved = [name for name in related if name.asset_id != homes[name.id]]
    if rehomed := [name.id for name in moved if name.asset_id in old]:
        for job_id in await db.values(select(usages.c.job_id).where(db.among(usages.c.name_id, rehomed))):
            stale.note(job_id)
    for name in moved:
        db.touched |= {name.asset_id, homes[name.id]}
        name.asset_id = homes[name.id]
    await write_names(db, moved)

    changed = [(old[asset_id], row) for asset_id, row in new.items() if old.get(asset_id, row) != row]
    await _note_respelled_columns(db, changed, stale)
    await _note_removed_files(db, changed, stale)


async def stored_assets(db: Transaction, ids: Collection[int]) -> Rows:
    columns = [*assets.c.keys(), "schema_keys", "schema_columns"]
    return {row[0]: dict(zip(columns, row, strict=True)) for row in await db.look_up(_with_schemas, ids=ids)}


def _with_schemas(sql: Dialect) -> AnySelect:
    query = select(assets, *schemas.c["schema_keys", "schema_columns"]).where(schemas.c.id == assets.c.id)
    return query.where(sql.among(assets.c.id, Parameter("ids")))


async def write_assets(db: Transaction, old: Rows, new: Rows, stale: Stale) -> None:
    gone = old.keys() - new.keys()
    changed = {asset_id: row for asset_id, row in new.items() if row != old.get(asset_id)}
    for table in (assets, schemas):
        await db.delete(table, [{"id": asset_id} for asset_id in gone])
        columns = table.c.keys()
        await db.upsert(table, [{column: row[column] for column in columns} for row in changed.values()])
    db.touched.update(gone, changed)
    stale.doubted.update(asset_id for asset_id, row in changed.items() if row["doubted"])
    if moved := [key for key, row in changed.items() if old.get(key, row)["system_id"] != row["system_id"]]:
        ends = (select(flows.c.job_id).where(db.among(end, moved)) for end in flows.c["source_id", "target_id"])
        stale.regrouped.update(await db.values(union(*ends)))


def naming(name: str, label: str, all_names: Iterable[str]) -> dict[str, str]:
    """The columns by which an asset is shown, sorted and found."""
    return {
        "name": name,
        "label": label,
        "sort_key": fold(name),
        "search_label": fold(label),
        "search_text": "\n".join(["", *sorted({each.casefold() for each in all_names}), ""]),
    }


async def _asset_rows(db: Transaction, groups: list[Component], old: Rows) -> Rows:
    marked = await _load_marks(db, [name for group in groups for name in group.names])
    outlines = {
        group.id: summarise(group, [mark for name in group.names for mark in marked[name.id]]) for group in groups
    }
    homes = await system_ids(db, [each.shown.normal.address for each in outlines.values()])
    columns = {row["schema_keys"]: row["schema_columns"] for row in old.values()}
    unseen = {" ".join(each.schemas) for each in outlines.values()} - columns.keys()
    reported = await load_blobs(db, {key for keys in unseen for key in keys.split()}, openlineage.Schema)
    columns |= {keys: as_text(columns_of([reported[key] for key in keys.split()])) for keys in unseen}
    stated = await load_blobs(
        db, {each.hierarchy for each in outlines.values() if each.hierarchy}, openlineage.Hierarchy
    )

    def row(group: Component, asset: AssetSummary) -> dict[str, Any]:
        address, schema_keys = asset.shown.normal.address, " ".join(asset.schemas)
        path, label = asset.placed(stated.get(asset.hierarchy or ""))
        return {
            "id": group.id,
            "origin": Origin.REAL.name,
            "kind": asset.kind.name,
            "system_id": homes[address.namespace],
            "archived_at": asset.archived_at,
            "doubted": asset.unconfirmed,
            "hidden": bool(asset.unconfirmed and group.id in old and old[group.id]["hidden"]),
            "name_id": asset.shown.id,
            "namespace": asset.shown.record.namespace,
            **naming(asset.name, label, [name.record.name for name in group.names]),
            **path_columns(path, address.technology),
            "schema_keys": schema_keys,
            "schema_columns": columns[schema_keys],
        }

    return {group.id: row(group, outlines[group.id]) for group in groups}


async def _load_marks(db: Transaction, members: list[Name]) -> dict[int, list[LifecycleEntry]]:
    """Every drop and rename, and each name's latest write."""
    keys = {name.id: name.key for name in members}
    marked = defaultdict(list)
    for name_id, effect, at, origin, turn in await db.look_up(_marks_that_count, ids=keys):
        marked[name_id].append(LifecycleEntry(at, origin, turn, EntryKind(effect), keys[name_id]))
    return marked


def _marks_that_count(sql: Dialect) -> CompoundSelect[Any]:
    other, ids = marks.alias(), Parameter("ids")
    last_write = select(func.max(other.c.at)).where(other.c.name_id == names.c.id, other.c.effect == EntryKind.WRITTEN)
    is_latest = (marks.c.name_id == names.c.id) & (marks.c.at == last_write.scalar_subquery())
    latest = select(marks).join_from(names, marks, is_latest)
    latest = latest.where(sql.among(names.c.id, ids), marks.c.effect == EntryKind.WRITTEN)
    ends_a_name = (marks.c.effect == EntryKind.DROPPED) | (marks.c.effect == EntryKind.RENAMED)
    return latest.union_all(select(marks).where(sql.among(marks.c.name_id, ids), ends_a_name))


def _star_differs(old: Mapping[str, Any] | None, new: Mapping[str, Any]) -> bool:
    before, after = old["schema_columns"] if old else "[]", new["schema_columns"]
    return before != after and selectable(before) != selectable(after)


async def _note_respelled_columns(db: Transaction, changed: list[tuple[Any, Any]], stale: Stale) -> None:
    respelled = {
        (new["id"], fold(column))
        for old, new in changed
        if old["schema_columns"] != new["schema_columns"]
        for column in spelling_of(old["schema_columns"]).differences(spelling_of(new["schema_columns"]))
    }
    if not respelled:
        return
    asset_ids, folds = map(set, zip(*respelled, strict=True))
    for end, column in ((flows.c.source_id, relations.c.source_fold), (flows.c.target_id, relations.c.target_fold)):
        users = select(flows.c.job_id, end, column).join(relations, relations.c.set_key == flows.c.set_key)
        for job_id, *used in await db.rows(users.where(db.among(end, asset_ids), db.among(column, folds)).distinct()):
            if tuple(used) in respelled:
                stale.note(job_id)


async def _note_removed_files(db: Transaction, changed: list[tuple[Any, Any]], stale: Stale) -> None:
    since = {}
    for versions in changed:
        times = {removed_at(AssetKind(row["kind"]), row["archived_at"]) for row in versions}
        if len(times) > 1:
            since[versions[0]["id"]] = min(time for time in times if time is not None)
    if since:
        readers = select(flows.c.job_id, flows.c.source_id).where(db.among(flows.c.source_id, since))
        for job_id, asset_id in await db.rows(readers.distinct()):
            stale.note(job_id, since[asset_id])

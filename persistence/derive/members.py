"""A fast path: today's shard joins its group without loading all the others, if it says only what they have said."""

from collections.abc import Collection

from sqlalchemy import select

from domain.catalog.entities import EntityType
from domain.history.lifecycle import EntryKind
from domain.history.names import NameRecord
from domain.identity.assets import adds_only_its_name
from domain.identity.components import Name
from domain.keys import Key
from persistence.database import Transaction
from persistence.derive.assets import stored_assets, with_alias
from persistence.engine import AnySelect, Dialect, Parameter, finds_any
from persistence.reads.mappings import current_mappings
from persistence.reads.records import schema_history_of
from persistence.record.history import HistoryChanges
from persistence.record.names import names_by_id, write_names
from persistence.record.unindexed import mark_unindexed
from persistence.tables import assets, names


async def settle_members(
    db: Transaction, history: HistoryChanges, records: Collection[NameRecord], keys: Collection[Key]
) -> set[Key]:
    """Returns those of the keys whose assets are now up to date. It may always return less."""
    members = await _members(db, history, records, keys) if keys else []
    if not members:
        return set()
    forms = [(name.id, name.normal.key, name.group.key) for name in members if name.group]
    homes = {row.id: row.asset_id for row in await db.look_up(_groups, forms=forms, ids=[name.id for name in members])}
    stored = await stored_assets(db, {*filter(None, homes.values()), *(name.asset_id for name in members)})
    shown = {name.id: name for name in (await names_by_id(db, [row["name_id"] for row in stored.values()])).values()}

    settled = []
    for name in members:
        row = stored.get(homes.get(name.id) or 0)
        if row is None or row["archived_at"] or row["doubted"] or name.id < row["id"]:
            continue
        is_new_or_joined = name.asset_id == row["id"] or name.asset_id not in stored
        versions = schema_history_of(row["schema_history"])
        if is_new_or_joined and adds_only_its_name(name, shown[row["name_id"]], row["schema_keys"], versions):
            name.asset_id, row["search_text"] = row["id"], with_alias(row["search_text"], name.record.name)
            settled.append(name)
    await write_names(db, settled)
    await db.update(assets.c.search_text, {name.asset_id: stored[name.asset_id]["search_text"] for name in settled})
    db.changed_assets.update(name.asset_id for name in settled)
    await mark_unindexed(db, EntityType.ASSET, (name.asset_id for name in settled))
    return {name.key for name in settled}


async def _members(
    db: Transaction, history: HistoryChanges, records: Collection[NameRecord], keys: Collection[Key]
) -> list[Name]:
    """Those of the names that are in a group, and that the events at most wrote."""
    mappings, changes = await current_mappings(db), history.lifecycle
    ended = {each.name for each in changes.added if each.kind is not EntryKind.WRITTEN}
    ended.update(each.name for each in changes.removed)
    namespaces = set(filter(mappings.groups_names_in, {each.namespace for each in records}))
    ruled = {each.key: each for each in records if each.namespace in namespaces}
    grouped = (key for key in ruled.keys() - ended if key in keys and Name.under(mappings, 0, 0, key, ruled[key]).group)
    return list((await names_by_id(db, [history.name_ids[key] for key in grouped])).values())


def _groups(sql: Dialect) -> AnySelect:
    """The asset of some other member of each one's group, unless its own form is also another name's."""
    wanted = sql.inline_table(Parameter("forms"), id=int, normal_key=str, group_key=str)
    others = select(names.c.asset_id).where(~sql.also_among(names.c.id, Parameter("ids")))
    home = others.where(names.c.second_key == wanted.c.group_key).limit(1).scalar_subquery()
    is_alone = (
        ~finds_any(select(names.c.id).where(key == wanted.c.normal_key, names.c.id != wanted.c.id))
        for key in names.c["normal_key", "second_key"]
    )
    return select(wanted.c.id, home.label("asset_id")).where(*is_alone)

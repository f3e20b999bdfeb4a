from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import msgspec
from sqlalchemy import ColumnElement, or_, select

from domain.history.names import NameRecord
from domain.identity.assets import says_the_same
from domain.identity.components import Name
from domain.identity.mappings import Mappings, MappingScope
from domain.identity.names import NormalName
from domain.identity.technologies import TechnologyKind
from domain.keys import Key, key_of
from persistence.blobs import as_text
from persistence.reads.mappings import current_mappings
from persistence.tables import names
from persistence.tables.columns import INDEXED_LENGTH
from persistence.transaction import Transaction
from persistence.writes.namespaces import namespace_key, save_namespaces
from persistence.writes.records import assign_ids, merge_records


class SavedNames(NamedTuple):
    ids: dict[Key, int]
    # Those that are new, or say something new.
    changed: dict[Key, Name]


async def save_names(db: Transaction, news: Iterable[NameRecord]) -> SavedNames:
    merged = await merge_records(db, names, NameRecord, news)
    ids = await assign_ids(db, names, merged)
    repeated = {
        key: each for key, each in merged.items() if (before := each.before) and says_the_same(before, each.record)
    }
    await db.upsert(names, [{**each.stored, "record": as_text(each.record)} for each in repeated.values()])
    if len(repeated) == len(merged):
        return SavedNames(ids, {})
    mappings = await current_mappings(db)
    changed = {
        key: _name(ids[key], each.row.asset_id if each.row else ids[key], key, each.record, mappings)
        for key, each in merged.items()
        if key not in repeated
    }
    await save_namespaces(db, MappingScope.DATASET, (each.record.namespace for each in merged.values() if not each.row))
    await write_names(db, changed.values())
    db.touched.update(name.asset_id for name in changed.values())
    return SavedNames(ids, changed)


async def write_names(db: Transaction, changed: Iterable[Name]) -> None:
    rows = [
        {
            "id": name.id,
            "key": name.key,
            "asset_id": name.asset_id,
            "namespace_key": namespace_key(name.record.namespace),
            "normal_key": name.normal.key,
            "declared_folder": name.record.declared_folder,
            "path_prefix": _path_prefix(name.normal) if name.normal.address.kind is TechnologyKind.STORAGE else None,
            "record": as_text(name.record),
        }
        for name in changed
    ]
    await db.upsert(names, rows)


async def name_ids(db: Transaction, keys: Collection[Key], known: Mapping[Key, int]) -> dict[Key, int]:
    ids = dict(known)
    if missing := set(keys) - known.keys():
        ids |= await db.pairs(select(names.c.key, names.c.id).where(db.among(names.c.key, missing)))
    return ids


async def load_names(db: Transaction, *conditions: ColumnElement[bool]) -> dict[Key, Name]:
    query = select(names.c.id, names.c.asset_id, names.c.key, names.c.record)
    query = query.where(names.c.record.is_not(None), *conditions)
    mappings = await current_mappings(db)
    return {
        key: _name(name_id, asset_id, key, msgspec.json.decode(text, type=NameRecord), mappings)
        for name_id, asset_id, key, text in await db.rows(query)
    }


async def related_names(db: Transaction, seeds: Mapping[Key, Name], more: Collection[Key]) -> list[Name]:
    """The seeds and `more`, with every name that is, or was, one asset with any of them."""
    found, frontier, wanted = dict(seeds), list(seeds.values()), set(more) - seeds.keys()
    while frontier or wanted:
        wanted.update(key for name in frontier for key in name.record.symlinks)
        wanted.update(filter(None, (name.record.true_spelling for name in frontier)))
        above = {folder for name in frontier for folder in name.normal.folders()}
        related = or_(
            db.among(names.c.key, wanted - found.keys()),
            db.among(names.c.asset_id, {name.asset_id for name in frontier}),
            db.among(names.c.normal_key, {name.normal.key for name in frontier}),
            db.among(names.c.normal_key, {folder.key for folder in above}) & names.c.declared_folder,
        )
        new = await load_names(db, related, ~db.among(names.c.id, [name.id for name in found.values()]))
        for folder in {name.normal for name in frontier if name.record.declared_folder}:
            prefix = _path_prefix(folder._replace(name=f"{folder.name}/" if folder.name else ""))
            new |= await load_names(db, names.c.path_prefix >= prefix, names.c.path_prefix < prefix + chr(0x10FFFF))
        frontier, wanted = [name for key, name in new.items() if key not in found], set()
        found = new | found
    return list(found.values())


def _name(name_id: int, asset_id: int, key: Key, record: NameRecord, mappings: Mappings) -> Name:
    return Name(name_id, asset_id, key, record, mappings.normalise(record.namespace, record.name))


def _path_prefix(path: NormalName) -> str:
    return key_of(path.address.realm)[:8] + path.name[:INDEXED_LENGTH]

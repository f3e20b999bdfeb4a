"""A fast path: a shard, a folder's file or a table's location joins its asset without loading all the other names."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

from sqlalchemy import CompoundSelect, select, union_all

from domain.catalog.entities import EntityType
from domain.history.names import NameRecord
from domain.identity.assets import AssetKind
from domain.identity.components import Name
from domain.identity.members import News, Standing, may_join, settled
from domain.keys import Key
from persistence.database import Transaction
from persistence.engine import Dialect, Parameter, unindexed
from persistence.reads.records import schema_history_of
from persistence.record.history import HistoryChanges
from persistence.record.names import NAMES, names_of
from persistence.record.unindexed import mark_unindexed
from persistence.tables import added_aliases, assets, names, schemas

_IS_STANDING = unindexed(assets.c.archived_at).is_(None), ~assets.c.doubted
_OF_STANDING = NAMES.where(assets.c.id == unindexed(names.c.asset_id), *_IS_STANDING)
_STANDING = NAMES.add_columns(
    assets.c.kind, *schemas.c["schema_keys", "schema_history", "description_key", "labels_key"]
).where(names.c.id == assets.c.name_id, schemas.c.id == assets.c.id, *_IS_STANDING)


async def settle_members(
    db: Transaction, history: HistoryChanges, records: Collection[NameRecord], keys: Collection[Key]
) -> set[Key]:
    """Returns those of the keys whose assets are now up to date. It may always return less."""
    news = await _news(db, history, records, keys) if keys else {}
    if not news:
        return set()
    neighbours = await _neighbours(db, news.values())
    homes = {name.asset_id for name in neighbours.values()}
    done = list(settled(news, neighbours.values(), await _standing(db, homes)))

    joined = {each.name.id: asset_id for each, asset_id in done if each.name.is_new}
    await db.update(names.c.asset_id, joined)
    aliases = [(each.name.id, each.name.record.name.casefold()) for each, _ in done if each.name.is_new]
    await db.append(added_aliases, aliases)
    changed = {asset_id for each, asset_id in done if each.has_changed}
    db.changed_assets |= changed
    await mark_unindexed(db, EntityType.ASSET, changed)
    return {each.name.key for each, _ in done}


async def _news(
    db: Transaction, history: HistoryChanges, records: Collection[NameRecord], keys: Collection[Key]
) -> dict[Key, News]:
    """Of those names that may leave their assets as they are."""
    wanted = set(keys) - {entry.name for entry in history.lifecycle.removed}
    changed = {key: name for key, name in history.names.items() if key in wanted and may_join(name)}
    ids = [history.name_ids[key] for key in wanted - history.names.keys()]
    repeated = await names_of(db, await db.matching(_OF_STANDING, names.c.id, ids))
    # These will have all their names loaded anyway.
    busy = {name.asset_id for key, name in history.names.items() if key not in changed}
    said, entries = defaultdict(list), defaultdict(set)
    for record in records:
        said[record.key].append(record)
    for entry in history.lifecycle.added:
        entries[entry.name].add(entry.kind)
    return {
        key: News(name, said[key], entries[key], has_changed=key in changed)
        for key, name in (repeated | changed).items()
        if name.asset_id not in busy
    }


async def _neighbours(db: Transaction, news: Collection[News]) -> dict[Key, Name]:
    own = [each.name for each in news]
    forms = {form.key for form in {form for name in own for form in (name.normal, *name.normal.folders())}}
    rows = await db.look_up(
        _around,
        keys={key for each in news for said in each.said for key in said.symlinks},
        forms=forms,
        second_forms=[(key,) for key in forms.union(name.second_form.key for name in own if name.second_form)],
        new=[each.name.id for each in news if each.name.is_new],
    )
    return await names_of(db, rows)


def _around(sql: Dialect) -> CompoundSelect[Any]:
    form, other = sql.inline_table(Parameter("second_forms"), key=str), names.alias()
    older = select(other.c.id).where(other.c.second_key == form.c.key, ~sql.also_among(other.c.id, Parameter("new")))
    return union_all(
        NAMES.where(sql.among(names.c.key, Parameter("keys"))),
        NAMES.where(sql.among(names.c.normal_key, Parameter("forms"))),
        NAMES.join_from(form, names, names.c.id == older.limit(1).correlate(form).scalar_subquery()),
    )


async def _standing(db: Transaction, ids: Collection[int]) -> Mapping[int, Standing]:
    rows = await db.matching(_STANDING, assets.c.id, ids)
    shown = await names_of(db, rows)
    return {
        row.asset_id: Standing(
            row.asset_id,
            shown[row.key],
            AssetKind(row.kind),
            row.schema_keys,
            schema_history_of(row.schema_history),
            row.description_key,
            row.labels_key,
        )
        for row in rows
    }

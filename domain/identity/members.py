"""Whether events leave an asset as it is, but for some more names. It tells that from a few of the asset's names.

Every answer may be "no" where that is hard to tell. A change to `components` or `summarise` must keep each "yes" true.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import msgspec

from domain.history.eras import SchemaHistory
from domain.history.facts import labels_key
from domain.history.lifecycle import EntryKind
from domain.history.names import LONGEST_PAUSE, Certainty, NameRecord
from domain.identity.assets import KIND_BY_DATASET_TYPE, AssetKind, is_path, is_roundabout, is_within_folder
from domain.identity.components import Component, Name, components
from domain.identity.schemas import columns_in_slot
from domain.instants import BEGINNING
from domain.keys import Key


@dataclass
class News:
    """What some events say of one name."""

    name: Name
    # As each event gave it.
    said: list[NameRecord]
    entries: set[EntryKind]
    # Its record has changed in more than its times.
    has_changed: bool


class Standing(NamedTuple):
    """What is stored of an asset that is neither archived nor doubted."""

    id: int
    shown: Name
    kind: AssetKind
    schema_keys: str
    schema_history: SchemaHistory
    description_key: Key | None
    labels_key: Key | None


def may_join(name: Name) -> bool:
    """Whether a name that has changed is worth a look at its neighbours."""
    if name.before:
        return _place(name.before) == _place(name.record) and not (name.group and is_path(name))
    if not name.is_new or name.record.scope or name.record.declared_folder:
        return False
    if is_path(name):
        return not name.ruling and name.second_form == name.undated
    return bool(name.group) and not (name.record.symlinks or name.record.hint)


def settled(
    news: Mapping[Key, News], neighbours: Collection[Name], assets: Mapping[int, Standing]
) -> Iterator[tuple[News, int]]:
    """The news that change no asset, each with the id of its name's asset.

    `neighbours` must have what the news link to, every spelling of their names and of the folders above them, and for
    each of those forms, and each of their second forms, an older name that has it as its second form.
    """
    known = {name.key: name for name in neighbours} | {key: each.name for key, each in news.items()}
    new = {key for key, each in news.items() if each.name.is_new}
    for part in components(_among(name, known.keys()) for name in known.values()):
        keys, homes = {name.key for name in part.names}, {name.asset_id for name in part.names if name.key not in new}
        if len(homes) != 1 or not (asset := assets.get(*homes)):
            continue
        own = [news[key] for key in keys & news.keys()]
        joining = [each.name for each in own if each.name.is_new]
        if (
            all(keys.issuperset(said.symlinks) for each in own for said in each.said)
            and all(_changes_nothing(each, part, asset) for each in own)
            and all(_only_joins(name, part, asset) for name in joining)
            and not (joining and _may_regroup(joining, part, [known[key] for key in known.keys() - new], asset))
        ):
            yield from ((each, asset.id) for each in own)


def _among(name: Name, keys: Collection[Key]) -> Name:
    symlinks = {key: at for key, at in name.record.symlinks.items() if key in keys}
    return replace(name, record=msgspec.structs.replace(name.record, symlinks=symlinks, from_sql=None))


def _place(name: NameRecord) -> tuple[object, ...]:
    """All that its forms, and its chance of being shown, depend on, with what SQL says of it."""
    return name.hint, name.contents, name.is_dated_location, name.declared_folder, name.first_seen, name.from_sql


def _changes_nothing(news: News, part: Component, asset: Standing) -> bool:
    name, shown = news.name, asset.shown
    is_doubtful = name.record.certainty is Certainty.UNCONFIRMED and shown.record.certainty is not Certainty.CERTAIN
    harmless = {EntryKind.DROPPED} if is_within_folder(name, part) else set()
    # A write would bring back another table that was dropped, which might then be shown.
    if name.key == shown.key or (is_path(name) and not name.group) or _is_later_member(name, shown):
        harmless.add(EntryKind.WRITTEN)
    return (
        not is_doubtful
        and _repeats_sql(name, asset)
        and news.entries <= harmless
        and all(_repeats_facets(said, asset) and _repeats_schemas(said, name.record, asset) for said in news.said)
        and all(_repeats_type(said, name, part, asset) for said in news.said)
    )


def _repeats_sql(name: Name, asset: Standing) -> bool:
    """What SQL says of the name may now bear a later time. A select list would then outrank any other schema."""
    if not (said := name.record.from_sql):
        return True
    listed = said.select_list and said.select_list.facet
    holds = listed == asset.schema_keys and [each.columns for each in asset.schema_history[-1:]] == [listed]
    return name.key == asset.shown.key and (listed is None or holds)


def _repeats_facets(said: NameRecord, asset: Standing) -> bool:
    facets = {name: fact.facet for name, fact in sorted(said.facets.items())}
    return (
        "hierarchy" not in facets
        and said.symlinks_deleted_at == BEGINNING
        and facets.get("documentation") in (None, asset.description_key)
        and labels_key(tuple(facets.items())) in (None, asset.labels_key)
    )


def _repeats_schemas(said: NameRecord, merged: NameRecord, asset: Standing) -> bool:
    """It gives the schema that holds, and only for times at which that held anyway."""
    for slot, fact in said.schemas.items():
        if fact.facet != asset.schema_keys or not fact.facet:
            return False
        if columns := columns_in_slot(slot):
            began = max(first for first, _ in merged.stretches(slot) if first <= fact.at)
            latest = asset.schema_history[-1] if asset.schema_history else None
            if not latest or latest.columns != columns or max(began, fact.at - LONGEST_PAUSE) < latest.since:
                return False
    return True


def _repeats_type(said: NameRecord, name: Name, part: Component, asset: Standing) -> bool:
    spellings = (each for each in part.names if each.normal == name.normal)
    if said.folder and any(each.record.declared_folder != said.folder[1] for each in spellings):
        return False
    is_folder = part.folder is not None and is_path(asset.shown)
    return not said.dataset_type or is_folder or KIND_BY_DATASET_TYPE.get(said.dataset_type[1]) is asset.kind


def _only_joins(name: Name, part: Component, asset: Standing) -> bool:
    """Whether the name that is shown, and the asset's id, kind and system, are the same with this new name."""
    shown = asset.shown
    if name.id < asset.id or name.record.first_seen.at < shown.record.first_seen.at:
        return False
    if not is_path(name):
        return _is_later_member(name, shown)
    if is_path(shown):
        return part.folder == shown.normal and is_within_folder(name, part)
    return asset.kind in (AssetKind.TABLE, AssetKind.VIEW) and not shown.normal.address.is_folder


def _is_later_member(name: Name, shown: Name) -> bool:
    own, other = ((each.ruling, each.record.namespace, is_roundabout(each), is_path(each)) for each in (name, shown))
    is_later = name.record.first_seen > shown.record.first_seen
    return bool(name.group) and own == other and is_later and not shown.record.true_spelling


def _may_regroup(joining: Sequence[Name], part: Component, older: Sequence[Name], asset: Standing) -> bool:
    """Whether the new names may take in other names, or part a bare folder from the table in its dated folders."""
    taken = {form for name in older for form in (name.normal, name.second_form)}
    undated = {name.undated for name in older}
    own = {name.undated for name in older if name.asset_id == asset.id} | {None}
    is_claimed = any(name.normal in taken or name.undated not in own for name in joining)
    return is_claimed or any(name.normal in undated for name in part.names)

"""An asset is a set of names, joined by a common normal form, a symlink, a folder or a name rule."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from domain.history.names import Contents, NameRecord
from domain.keys import Key
from domain.naming.mappings import Mappings
from domain.naming.name_rules import Ruling
from domain.naming.names import NormalName
from domain.naming.parts import without_reference
from domain.naming.technologies import TechnologyKind

# A name's scope, realm and normal form.
_Form = tuple[Key, str, str]


@dataclass
class Name:
    """A name's record with its place in the database. An asset's id is the least id of its names."""

    id: int
    asset_id: int
    key: Key
    record: NameRecord
    normal: NormalName
    ruling: Ruling | None = None
    # Both are known only to the transaction that has just saved it: it had no record, or else that one.
    is_new: bool = False
    before: NameRecord | None = None

    @classmethod
    def under(cls, mappings: Mappings, name_id: int, asset_id: int, key: Key, record: NameRecord) -> "Name":
        normal = mappings.normalise(record.namespace, record.name, keeps_date=record.keeps_date)
        ruling = mappings.dataset_ruling(normal, record.name, is_query_result=record.contents is Contents.QUERY_RESULTS)
        return cls(name_id, asset_id, key, record, normal, ruling)

    @cached_property
    def group(self) -> NormalName | None:
        """The other name that a rule makes of it."""
        group = self.normal.address.normalise(self.ruling.group) if self.ruling and self.ruling.group else None
        return None if group == self.normal else group

    @cached_property
    def trunk(self) -> NormalName | None:
        """The table that it is an Iceberg branch of, if there is such a table."""
        address, name = self.normal
        trunk = address.kind in (TechnologyKind.DATABASE, TechnologyKind.OTHER) and without_reference(
            name, address.technology
        )
        return address.normalise(trunk) if trunk else None

    @property
    def undated(self) -> NormalName | None:
        """For a table's dated location, what a job that gives only the path is taken to mean."""
        is_location = self.record.is_dated_location and self.record.contents is not Contents.QUERY_RESULTS
        undated = self.normal.address.normalise(self.record.name) if is_location and not self.group else None
        return None if undated == self.normal else undated

    @property
    def as_spelled(self) -> NormalName | None:
        """Another address of its data source may have another technology, and so another normal form of this name."""
        address = self.normal.address
        differs = address.kind is TechnologyKind.DATABASE and self.record.name != self.normal.name
        return NormalName(address, self.record.name) if address.data_source_id and differs else None

    @property
    def second_form(self) -> NormalName | None:
        """It may also be one asset with the names that have this normal form."""
        return self.group or self.trunk or self.undated or self.as_spelled


@dataclass
class Component:
    names: list[Name]
    # The outermost of its paths that a dataset event declared a folder.
    folder: NormalName | None

    @property
    def id(self) -> int:
        return min(name.id for name in self.names)


def components(names: Iterable[Name]) -> Iterator[Component]:
    """Groups names into assets. `names` must include every name that any of them is joined to."""
    by_key = {name.key: name for name in names}
    spellings: dict[_Form, list[Name]] = defaultdict(list)
    for name in by_key.values():
        spellings[_form(name, name.normal)].append(name)
    folders = {_identity(group[0].normal): group[0] for group in spellings.values() if _is_folder(group)}
    # One name for each normal form, which the names join that have it as their second form.
    rallying = {form: group[0].key for form, group in spellings.items()}

    neighbours: dict[Key, set[Key]] = {key: set() for key in by_key}
    for group in spellings.values():
        above = map(_identity, group[0].normal.folders()) if folders else ()
        enclosing = [folders[path].key for path in above if path in folders]
        joined = [
            rallying.setdefault(_form(name, form), name.key)
            for name in group
            if (form := name.group or name.as_spelled)
        ]
        # Two names are not one for being branches of a table that nobody has named.
        trunks = [each.key for name in group if name.trunk for each in spellings.get(_form(name, name.trunk), ())]
        for other in (*(name.key for name in group), *_symlinks(group), *enclosing, *joined, *trunks):
            neighbours[group[0].key].add(other)
            neighbours[other].add(group[0].key)

    folder_keys = {folder.key for folder in folders.values()}
    for members in _with_undated_paths([[by_key[key] for key in keys] for keys in _connected(neighbours)]):
        declared = [name.normal for name in members if name.key in folder_keys]
        yield Component(members, min(declared, key=lambda path: (len(path.name), _identity(path)), default=None))


def _connected(neighbours: dict[Key, set[Key]]) -> Iterator[list[Key]]:
    while neighbours:
        members, pending = [], [next(iter(neighbours))]
        while pending:
            if (key := pending.pop()) in neighbours:
                members.append(key)
                pending.extend(neighbours.pop(key))
        yield members


def _with_undated_paths(assets: list[list[Name]]) -> Iterator[list[Name]]:
    """A folder that is no more than a path is the table in its dated folders, if there is only one such table."""
    tables: dict[NormalName, set[int]] = defaultdict(set)
    for position, members in enumerate(assets):
        for undated in filter(None, (name.undated for name in members)):
            tables[undated].add(position)
    for members in assets if tables else ():
        path = members[0].normal
        if len(tables.get(path, ())) == 1 and all(name.normal == path for name in members):
            assets[min(tables[path])] += members
            members.clear()
    return filter(None, assets)


def _form(name: Name, normal: NormalName) -> _Form:
    return name.record.scope, *_identity(normal)


def _identity(normal: NormalName) -> tuple[str, str]:
    return normal.address.realm, normal.name


def _is_folder(spellings: list[Name]) -> bool:
    declarations = [name.record.folder for name in spellings if name.record.folder]
    return bool(declarations) and max(declarations)[1]


def _symlinks(spellings: list[Name]) -> list[Key]:
    deleted_at = max(name.record.symlinks_deleted_at for name in spellings)
    given = [key for name in spellings for key, at in name.record.symlinks.items() if at >= deleted_at]
    return [*given, *filter(None, (name.record.true_spelling for name in spellings))]

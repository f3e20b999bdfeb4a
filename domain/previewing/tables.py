"""A table as it is, and as a change would leave it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import reduce
from typing import NamedTuple

from domain.identity.columns import SchemaColumn
from domain.investigation.impact import WHOLE, with_enclosing
from domain.sql.alterations import Alteration
from domain.sql.types import TypeChange, type_change

# By their names in folded case.
Columns = dict[str, SchemaColumn]


class Turn(NamedTuple):
    """When an effect comes: its event's position, and whether the event states it or its job's code brings it about."""

    position: int
    is_stated: bool


class Verdict(Enum):
    """From the worst."""

    BREAKS = "BREAKS"
    UNKNOWN = "UNKNOWN"
    SAFE = "SAFE"


_VERDICTS = {TypeChange.ACROSS_FAMILIES: Verdict.BREAKS, TypeChange.UNKNOWN: Verdict.UNKNOWN}


class ChangeKind(Enum):
    REMOVED = "REMOVED"
    RETYPED = "RETYPED"
    RECOMPUTED = "RECOMPUTED"
    UNKNOWN = "UNKNOWN"


class Change(NamedTuple):
    asset_id: int
    # WHOLE for the table itself.
    column: str
    kind: ChangeKind
    # What becomes of a job that is known to use it.
    verdict: Verdict
    old_type: str | None = None
    new_type: str | None = None


@dataclass
class Effect:
    """What one event does to one table."""

    # All its columns, by a schema or else by a select list, which tells nothing of types and nested fields.
    schema: Sequence[SchemaColumn] | None = None
    select_list: Sequence[str] | None = None
    alterations: Sequence[Alteration] = ()
    # These four go by names in folded case. WHOLE is recomputed if its rows are.
    types: dict[str, str] = field(default_factory=dict)
    recomputed: set[str] = field(default_factory=set)
    # What the types were, as far as the old SQL tells. They count where none is stored.
    old_types: dict[str, str] = field(default_factory=dict)
    # The columns whose type the code sets anew, so that it may differ though the two cannot be compared.
    retyped: set[str] = field(default_factory=set)
    # It may have lost columns without their being named here.
    is_unknown: bool = False
    is_dropped: bool = False
    dialect: str | None = None


class Table:
    def __init__(self, asset_id: int, columns: Iterable[SchemaColumn]) -> None:
        self.id, self.before = asset_id, by_name(columns)
        self.after = self.before
        self._effects: dict[Turn, Effect] = {}

    @property
    def effects(self) -> list[Effect]:
        return [effect for _, effect in sorted(self._effects.items())]

    @property
    def was_known(self) -> bool:
        return any(column.selectable for column in self.before.values())

    @property
    def is_unknown(self) -> bool:
        return any(effect.is_unknown for effect in self._effects.values())

    @property
    def is_dropped(self) -> bool:
        telling = (each for each in reversed(self.effects) if each.is_dropped or each.schema or each.select_list)
        return next((each.is_dropped for each in telling), False)

    @property
    def altered_in(self) -> set[Turn]:
        """By DDL, which those who write the table depend on too."""
        return {turn for turn, each in self._effects.items() if each.is_dropped or each.alterations}

    @property
    def defined_in(self) -> set[Turn]:
        return {turn for turn, each in self._effects.items() if each.schema or each.select_list}

    @property
    def dropped_columns(self) -> set[str]:
        """By an ALTER. A later one may add them again."""
        return {each.column.casefold() for effect in self.effects for each in effect.alterations if each.type is None}

    @property
    def may_lose_columns(self) -> bool:
        return self.is_unknown or bool(self.dropped_columns) or not self.before.keys() <= self.after.keys()

    @property
    def is_touched(self) -> bool:
        return self.after != self.before or any(
            each.recomputed or each.alterations or each.is_unknown or each.is_dropped for each in self._effects.values()
        )

    @property
    def state(self) -> object:
        """All that the jobs which read it depend on."""
        return self.is_unknown, [(name, each.type, each.selectable) for name, each in self.after.items()]

    def selectable(self, reader: Turn) -> tuple[str, ...]:
        """What `*` will give a job, before that job's own effect. Empty if it is not known."""
        others = [effect for turn, effect in sorted(self._effects.items()) if turn != reader]
        columns = reduce(_applied, others, self.before) if reader in self._effects else self.after
        is_unknown = any(each.is_unknown for each in others)
        return () if is_unknown else selectable(columns)

    def fill_in(self, columns: Iterable[SchemaColumn]) -> None:
        """Call it before any effect is put."""
        if not self.was_known:
            self.before = self.after = by_name(columns)

    def put(self, turn: Turn, effect: Effect | None) -> None:
        """Takes the place of that turn's earlier effect."""
        self._effects.pop(turn, None)
        self._effects |= {turn: effect} if effect else {}
        self.after = reduce(_applied, self.effects, self.before)

    def gone_among(self, names: Iterable[str]) -> set[str]:
        """Those of these columns that will be gone, also by the names that the change renames them from."""
        gone = set(names) - self.after.keys()
        for each in reversed([each for effect in self.effects for each in effect.alterations if each.old_name]):
            gone |= {each.old_name.casefold()} if each.column.casefold() in gone else set()
        return gone

    def retyping(self, name: str) -> TypeChange:
        new = self.after.get(name)
        dialect = next((each.dialect for each in self._effects.values() if each.dialect), None)
        change = type_change(self.old_type(name), new.type if new else None, dialect)
        is_set_anew = any(
            name in each.retyped or (each.schema and self.old_type(name)) for each in self._effects.values()
        )
        return TypeChange.NONE if change is TypeChange.UNKNOWN and not is_set_anew else change

    def old_type(self, name: str) -> str | None:
        stored = self.before.get(name)
        inferred = (each.old_types.get(name) for each in self._effects.values())
        return (stored.type if stored else None) or next(filter(None, inferred), None)

    def changes(self, used: Iterable[str]) -> Iterator[Change]:
        """`used` are the columns that relations name, which is all that is known of a table without a schema."""
        effects = self.effects
        has_all = any(each.schema or each.select_list for each in effects)
        removed = self.dropped_columns
        before = self.before if self.was_known else by_name(map(SchemaColumn, used)) | self.before
        gone = {name for name in before if name not in self.after and (has_all or name in removed)}
        gone -= {name for name in gone - self.before.keys() if with_enclosing(name)[0] in self.after}
        recomputed = {name for each in effects for name in each.recomputed}
        for name, column in before.items():
            if name in gone:
                if gone.isdisjoint(with_enclosing(name)[:-1]):
                    yield Change(self.id, column.name, ChangeKind.REMOVED, Verdict.BREAKS, column.type)
            elif (retyping := self.retyping(name)) is not TypeChange.NONE:
                types = self.old_type(name), self.after[name].type
                yield Change(self.id, column.name, ChangeKind.RETYPED, _VERDICTS.get(retyping, Verdict.SAFE), *types)
            elif name in recomputed and WHOLE not in recomputed:
                yield Change(self.id, column.name, ChangeKind.RECOMPUTED, Verdict.SAFE)
        if not self.was_known:
            unlisted = sorted(removed - before.keys() - self.after.keys())
            yield from (Change(self.id, name, ChangeKind.REMOVED, Verdict.BREAKS) for name in unlisted)
        if WHOLE in recomputed:
            yield Change(self.id, WHOLE, ChangeKind.RECOMPUTED, Verdict.SAFE)
        if self.is_unknown or (has_all and not self.was_known):
            yield Change(self.id, WHOLE, ChangeKind.UNKNOWN, Verdict.UNKNOWN)


def selectable(columns: Columns) -> tuple[str, ...]:
    return tuple(each.name for each in columns.values() if each.selectable)


def by_name(columns: Iterable[SchemaColumn]) -> Columns:
    return {column.name.casefold(): column for column in columns}


def _applied(held: Columns, effect: Effect) -> Columns:
    columns = dict(held)
    if effect.schema:
        columns = by_name(effect.schema)
    elif effect.select_list:
        columns = by_name(SchemaColumn(name, selectable=True) for name in effect.select_list)
        nested = (name for name in held if name not in columns and with_enclosing(name)[0] in columns)
        columns |= {name: held[name] for name in nested}
    for name, column in columns.items():
        if name in held and not column.type:
            columns[name] = column._replace(type=held[name].type)
    is_known = any(column.selectable for column in columns.values())
    for name, kind, old_name, *_ in effect.alterations:
        folded = name.casefold()
        if kind is None:
            columns = {key: each for key, each in columns.items() if folded not in with_enclosing(key)}
        else:
            column = columns.get(folded) or SchemaColumn(name, selectable=is_known)
            columns[folded] = column._replace(type=kind or columns.get(old_name.casefold(), column).type)
    return columns | {name: columns[name]._replace(type=kind) for name, kind in effect.types.items() if name in columns}

"""Which of the schemas that were reported for an asset hold today, and which held when."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple
from zlib import crc32

from domain import openlineage
from domain.history.eras import SchemaVersion
from domain.history.facts import DELETED, FacetKeys, Fact, Facts, keep_greatest
from domain.history.names import NameRecord
from domain.identity.columns import in_order, is_full
from domain.instants import BEGINNING, Instant
from domain.keys import Key, encode, key_of_bytes

# A name keeps its latest schema in each slot. A slot is one of these words, or some of them and keys.
_DELETION = "deleted"
_PARTIAL = "partial"
_STALE = "stale"
_SELECT_LIST = "select list"
WRITERS_RANK = 1


def schema_facts(fact: Fact, schema: openlineage.Schema | None, *, writer: bool, is_stale: bool) -> Facts:
    """Gives a reported schema its slot. A full schema shares one with those that have the same columns and types."""
    if fact.facet == DELETED:
        return {_DELETION: fact}
    if not schema or not schema.fields:
        return {}
    full = is_full(schema)
    content = f"{_types_key(schema)} {_columns_key(selectable(schema))}" if full else fact.facet
    words = ("" if full else _PARTIAL, _STALE if is_stale else "", "writer" if writer else "reader", content)
    return {" ".join(filter(None, words)): fact._replace(rank=WRITERS_RANK if writer else 0)}


def select_list_schema(columns: Sequence[str]) -> openlineage.Schema:
    return openlineage.Schema(fields=[openlineage.Field(name=name) for name in columns], is_select_list=True)


def selectable(schema: openlineage.Schema) -> tuple[str, ...]:
    """The columns that `*` gives."""
    return tuple({field.name: None for field in in_order(schema.fields or []) if field.name})


def _types_key(schema: openlineage.Schema) -> str:
    def typed(fields: list[openlineage.Field]) -> str:
        return ",".join([f"{each.name}:{each.type}{typed(each.fields) if each.fields else ''}" for each in fields])

    return f"{crc32(typed(in_order(schema.fields or [])).lower().encode()):x}"


@lru_cache(maxsize=2_000)
def _columns_key(columns: tuple[str, ...]) -> Key:
    """The key that a select list of these columns is stored under."""
    return key_of_bytes(encode(select_list_schema(columns)))


def schemas_in_force(names: Sequence[NameRecord], *, only_reported: bool = False) -> list[Key]:
    """The best full schema, a select list that is better, and all partial ones, weakest first."""
    # The usual case, which every repeated run asks about. The general one takes three times as long.
    if len(names) == 1 and not names[0].from_sql and all(map(_is_full_slot, names[0].schemas)):
        return [max(names[0].schemas.values()).facet] if names[0].schemas else []
    facts: Facts = {}
    for name in names:
        keep_greatest(facts, name.schemas)
        if name.from_sql and name.from_sql.select_list and not only_reported:
            keep_greatest(facts, {_SELECT_LIST: name.from_sql.select_list})
    ranked = _ranked([(fact, slot, BEGINNING) for slot, fact in facts.items()])
    full = [slot for _, slot in ranked if not slot.startswith(_PARTIAL)]
    kept = {*full[-1:], *[slot for slot in full if slot != _SELECT_LIST][-1:]}
    return [fact.facet for fact, slot in ranked if slot in kept or slot not in full]


def schema_facet(names: Sequence[NameRecord]) -> FacetKeys:
    """The best schema that was reported, if any, as one of the asset's facets."""
    return tuple(("schema", key) for key in schemas_in_force(names, only_reported=True)[-1:])


class _Stretch(NamedTuple):
    """One full schema, from its first report to its last."""

    known_at: Instant
    since: Instant
    last: Fact
    slot: str
    columns: Key
    # Whether it may stand in for a schema that was not known earlier. A select list with a `*` may not, since it
    # could come from the very run that asks.
    serves_earlier: bool


def schema_history(names: Sequence[NameRecord], *, with_types: bool = False) -> list[SchemaVersion]:
    """The columns that `*` gave at each time. Where none were known yet, the next known ones stand in."""
    stretches = sorted(stretch for name in names for stretch in _stretches(name, with_types))
    if len({each.columns for each in stretches}) < 2:
        return _constant_history(stretches)
    stretches = _joined(stretches)
    history: list[SchemaVersion] = []
    for time in sorted({BEGINNING, *(time for each in stretches for time in (each.known_at, each.last.at + 1))}):
        later = (each for each in stretches if each.known_at > time and each.serves_earlier)
        best = _best_at(stretches, time) or min(later, key=_nearness, default=None)
        version = SchemaVersion(time, best.columns, best.last.facet) if best else SchemaVersion(time, "", "")
        if not history or version.columns != history[-1].columns:
            history.append(version)
    return history if any(version.columns for version in history) else []


def column_changes(name: NameRecord) -> object:
    """What tells two versions of a name's history apart. Where all its slots have the same columns, no time does."""
    if not name.from_sql and len(columns := {slot.rpartition(" ")[2] for slot in name.schemas}) < 2:
        return columns
    return [version[:2] for version in schema_history([name])]


def _constant_history(stretches: Sequence[_Stretch]) -> list[SchemaVersion]:
    """The usual case: the columns have never changed."""
    if not stretches or not stretches[0].columns:
        return []
    first = stretches[0]
    if any(each.serves_earlier for each in stretches):
        return [SchemaVersion(BEGINNING, first.columns, first.last.facet)]
    return [SchemaVersion(BEGINNING, "", ""), SchemaVersion(first.known_at, first.columns, first.last.facet)]


def _stretches(name: NameRecord, with_types: bool) -> Iterator[_Stretch]:
    for slot, fact in name.schemas.items():
        if not slot.startswith(_PARTIAL):
            columns = " ".join(slot.split()[-1 - with_types :]) if " " in slot else fact.facet
            for first, last in name.stretches(slot):
                yield _Stretch(first, first, fact._replace(at=last), slot, columns, slot != _DELETION)
    for each in name.from_sql.select_lists if name.from_sql else ():
        latest = Fact(WRITERS_RANK, each.last_at, each.key)
        yield _Stretch(
            each.known_at + 1, each.first_at, latest, _SELECT_LIST, each.key, each.is_literal and bool(each.key)
        )


def _joined(stretches: Sequence[_Stretch]) -> list[_Stretch]:
    """Joins those of one slot between which no other columns were reported, so that there are few to rank."""
    joined: list[_Stretch] = []
    # The position of each slot's stretch, since the columns last changed.
    positions: dict[tuple[str, bool], int] = {}
    last_other = BEGINNING
    for each in stretches:
        if joined and each.columns != joined[-1].columns:
            positions, last_other = {}, max(last_other, *(joined[at].last.at for at in positions.values()))
        at = positions.get((each.slot, each.serves_earlier))
        if at is None or joined[at].last.at <= last_other:
            positions[each.slot, each.serves_earlier] = len(joined)
            joined.append(each)
        else:
            joined[at] = joined[at]._replace(last=max(joined[at].last, each.last))
    return joined


def _nearness(later: _Stretch) -> tuple[object, ...]:
    """The first to come is the least, and of those that came together the strongest."""
    is_select_list = later.slot == _SELECT_LIST
    return later.known_at - is_select_list, -later.last.rank, _STALE in later.slot, is_select_list


def _best_at(stretches: Sequence[_Stretch], time: Instant) -> _Stretch | None:
    """A schema counts as reported throughout its stretch. Where two overlap, the one that came later wins."""
    known = {
        (
            each.last._replace(at=min(each.last.at, time)),
            each.slot,
            each.since if each.last.at > time else BEGINNING,
        ): each
        for each in stretches
        if each.known_at <= time
    }
    lists = sorted(
        (entry for entry in known if entry[1] == _SELECT_LIST), key=lambda entry: (entry[0].at, entry[2], entry)
    )
    ranked = _ranked([entry for entry in known if entry[1] != _SELECT_LIST] + lists[-1:])
    return next((known[entry] for entry in known if entry[:2] == ranked[-1]), None) if ranked else None


def _ranked(entries: Sequence[tuple[Fact, str, Instant]]) -> list[tuple[Fact, str]]:
    """Weakest first. Each entry is a schema, its slot, and a time that breaks ties. At most one is a select list."""
    deleted_at = max((fact.at for fact, slot, _ in entries if slot == _DELETION), default=BEGINNING)
    held = [entry for entry in entries if entry[0].facet != DELETED and entry[0].at >= deleted_at]
    select_list = next((fact for fact, slot, _ in held if slot == _SELECT_LIST), None)

    def strength(entry: tuple[Fact, str, Instant]) -> tuple[object, ...]:
        fact, slot, since = entry
        if select_list and _STALE in slot and fact[:2] >= select_list[:2]:
            return select_list[:2], -1, fact[:2], entry
        # At the same moment, a schema that a writer reported beats a select list.
        return fact[:2], 0, (since, slot != _SELECT_LIST), entry

    return [entry[:2] for entry in sorted(held, key=strength)]


def columns_in_slot(slot: str) -> Key | None:
    """The key of its columns' names. None unless it holds full schemas."""
    return slot.rpartition(" ")[2] if _is_full_slot(slot) else None


def _is_full_slot(slot: str) -> bool:
    return not slot.startswith((_PARTIAL, _DELETION))

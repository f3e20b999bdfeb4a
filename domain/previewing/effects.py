"""What one declared job does to each table that it writes."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from domain import openlineage
from domain.history.analyses import FLINK, Analysis
from domain.identity.columns import columns_of, is_full
from domain.investigation.impact import WHOLE
from domain.keys import Key
from domain.lineage.evidence import NOWHERE, Basis, Evidence
from domain.previewing.proposal import Proposed
from domain.previewing.tables import Effect, Table, by_name
from domain.relations import Directness, Relation, TransformationType
from domain.sql.alterations import Alteration
from domain.sql.revisions import Revision
from domain.sql.types import TypeChange, type_change

# For each source of one table: the evidence for its link, and that link's relations.
Inflow = Mapping[int, tuple[Evidence, Sequence[Relation]]]


@dataclass
class Writing:
    """One job's writing of one table, before and after the change."""

    proposed: Proposed
    table: Table
    # The keys of the table's names.
    names: set[Key]
    old: Inflow
    new: Inflow
    analysis: Analysis
    # The job's own code is not known to be the same. Otherwise it is read again only because its sources change.
    is_changed: bool
    # What comparing the two versions of its SQL found.
    recomputed: set[str]
    revision: Revision
    # The columns that it loses with its sources, though its SQL lists them.
    passed_on: set[str]

    @property
    def schema(self) -> openlineage.Schema | None:
        """A script's schemas only repeat its SQL, which is compared by itself."""
        return None if self.proposed.is_script else next(filter(None, map(self.proposed.schemas.get, self.names)), None)


def effect_of(writing: Writing, tables: Mapping[int, Table]) -> Effect:
    proposed, schema, analysis = writing.proposed, writing.schema, writing.analysis
    effect = Effect(dialect=proposed.dialect)
    if writing.is_changed:
        effect.recomputed = writing.recomputed | _with_other_relations(writing.old, writing.new)
    selected = next((analysis.selected[name] for name in writing.names if name in analysis.selected), None)
    stated = columns_of([schema]) if schema else []
    is_trusted = bool(schema and proposed.is_trusted(schema))
    if selected and (proposed.has_stale_schemas or not is_trusted):
        effect.select_list = [name for name in selected if name.casefold() not in writing.passed_on]
    elif schema and is_full(schema) and writing.is_changed and effect.dialect == FLINK:
        # A sink declares only the columns that it writes.
        effect.alterations = [Alteration(name, None) for name in _targets(writing.old) - by_name(stated).keys()]
    elif schema and is_full(schema) and (is_trusted or writing.is_changed):
        effect.schema = stated
    if not (selected or is_trusted):
        effect.is_unknown = _may_lose_columns(writing, tables, defines_columns=selected is not None)

    # Weakest first. A catalog that only repeats the old type says nothing, since it may be older than the change.
    for name, (source, copied) in ({} if only_fills(analysis, writing.names) else _copies(writing.new, tables)).items():
        if source.retyping(copied) is not TypeChange.NONE:
            effect.retyped.add(name)
        if name in effect.retyped | effect.recomputed and copied in source.after:
            effect.types |= {name: kind} if (kind := source.after[copied].type) else {}
    effect.types |= reported_types(proposed, schema, writing.table, effect.recomputed)
    casts = {name: kind for name, kind in writing.revision.casts.items() if name in effect.recomputed}
    effect.types |= {} if is_trusted else casts
    effect.retyped |= casts.keys()
    copied_types = {name: source.old_type(copied) for name, (source, copied) in _copies(writing.old, tables).items()}
    effect.old_types = {name: kind for name, kind in copied_types.items() if kind} | writing.revision.old_casts
    return effect


def only_fills(analysis: Analysis, names: Collection[Key]) -> bool:
    """Whether the SQL puts rows into a table that is defined elsewhere, so that its columns keep their types."""
    return not analysis.writes.keys().isdisjoint(names) and analysis.selected.keys().isdisjoint(names)


def reported_types(
    proposed: Proposed, schema: openlineage.Schema | None, table: Table, recomputed: Iterable[str] = ()
) -> dict[str, str]:
    """Types that are only documented count where the column is computed differently too."""
    if schema is None:
        return {}
    stated = {name: each.type for name, each in by_name(columns_of([schema])).items() if each.type}
    if proposed.is_trusted(schema):
        return stated
    counted = stated.keys() if is_full(schema) else stated.keys() & recomputed
    old = {name: each.type for name, each in table.before.items()}
    changes = {name: type_change(old.get(name), stated[name], proposed.dialect) for name in counted if old.get(name)}
    return {name: stated[name] for name, change in changes.items() if change is not TypeChange.NONE}


def _may_lose_columns(writing: Writing, tables: Mapping[int, Table], *, defines_columns: bool) -> bool:
    """Of a table whose new columns nothing gives in full."""
    proposed, analysis = writing.proposed, writing.analysis
    is_open = defines_columns or bool(writing.names & analysis.unread_targets)
    if not writing.is_changed:
        return is_open and any(tables[each].may_lose_columns for each in writing.new if each != NOWHERE)
    if is_open:
        return True
    if proposed.has_stale_schemas or (proposed.query is not None and not analysis.writes):
        return True
    # Without SQL, a column that is no longer computed may well be gone.
    return not analysis.writes and bool(_targets(writing.old) - _targets(writing.new))


def _targets(inflow: Inflow) -> set[str]:
    return {each.target.casefold() for _, relations in inflow.values() for each in relations} - {WHOLE}


def _with_other_relations(old: Inflow, new: Inflow) -> set[str]:
    """Relations are compared only where both sides know them, and in the same way."""
    if not old:
        return set()
    sides = [{source: each for source, each in side.items() if source != NOWHERE} for side in (old, new)]
    evidence = [each for side in sides for each, _ in side.values()]
    is_comparable = all(each.relations and not each.partial for each in evidence)
    if not is_comparable or len({each.basis is Basis.SQL for each in evidence}) > 1:
        return {WHOLE} if sides[0].keys() != sides[1].keys() else set()
    before, after = (
        {
            (each.target.casefold(), source, each.source.casefold(), each.type, each.masking)
            for source, (_, relations) in side.items()
            for each in relations
        }
        for side in sides
    )
    return {target for target, *_ in before ^ after}


def _copies(inflow: Inflow, tables: Mapping[int, Table]) -> dict[str, tuple[Table, str]]:
    """The source of each column that is a plain copy, and so has that source's type."""
    direct = defaultdict(list)
    for source, (_, relations) in inflow.items():
        for each in (each for each in relations if each.directness is Directness.DIRECT):
            direct[each.target.casefold()].append((source, each))
    return {
        name: (tables[source], relation.source.casefold())
        for name, ((source, relation), *others) in direct.items()
        if not others and relation.type == TransformationType.IDENTITY.value
    }

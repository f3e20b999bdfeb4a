"""What one step says about assets: which sources each target has, and on what basis."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from operator import itemgetter
from typing import NamedTuple

from domain.history.analyses import Answer
from domain.history.reports import Change, Drawing, Mode, Output, Report, Sources, unite
from domain.history.steps import Force, Step
from domain.identity.columns import Spelling
from domain.instants import Instant
from domain.keys import Key
from domain.lineage.relations import Relation, RelationSets

# The missing end of a read that feeds no output, or of a write that has no source.
NOWHERE = 0


class Basis(IntEnum):
    """What a link rests on, strongest first."""

    MANUAL = 0
    DECLARED = 1
    SQL = 2
    COLUMNS = 3
    INPUTS_OUTPUTS = 4


class Endpoint(NamedTuple):
    """A name's asset, its normal form, and how that asset spells its columns."""

    id: int
    normal_key: Key
    namespace_key: Key | None
    spelling: Spelling


class Claim(NamedTuple):
    basis: Basis
    relations: Key | None = None
    # There are known to be more relations than these.
    partial: bool = False
    # Some of them name a column that is not in the schema.
    beyond_schema: bool = False


@dataclass
class Statement:
    at: Instant
    force: Force
    streams: bool = False
    # By target, then by source.
    claims: dict[int, dict[int, Claim]] = field(default_factory=dict)
    # The targets whose sources it gives in full.
    settled: set[int] = field(default_factory=set)

    @property
    def replaces_all(self) -> bool:
        return self.streams or self.force is Force.DECLARES


_AssetSources = dict[int, set[Relation]]
_SILENCE = Answer()


@dataclass
class Interpreter:
    reports: Mapping[Key, Report]
    # By the reports of a run, once its SQL is analysed.
    answers: Mapping[tuple[Key, ...], Answer]
    assets: Mapping[Key, Endpoint]
    relation_sets: RelationSets = field(default_factory=RelationSets)

    def __post_init__(self) -> None:
        self._by_id = {endpoint.id: endpoint for endpoint in self.assets.values()}

    def statement(self, step: Step) -> Statement:
        statement = Statement(step.at, step.content.force)
        for keys in step.content.runs:
            report = unite([self.reports[key] for key in keys], lambda name: self.assets[name].normal_key)
            statement.streams |= report.mode is Mode.STREAMING and report.names_datasets
            self._add_run(statement, report, self.answers.get(keys, _SILENCE))
            if report.drawing:
                self._add_drawing(statement, report.drawing)
        return statement

    def _add_drawing(self, statement: Statement, drawing: Drawing) -> None:
        source, target = self.assets[drawing.source], self.assets[drawing.target]
        relations = self.relation_sets.add_in_order(_respelled(drawing.relations, source, target))
        self._claim(statement, source.id, target.id, Claim(Basis.MANUAL, relations))

    def _add_run(self, statement: Statement, report: Report, answer: Answer) -> None:
        """Each output takes its sources from the first basis that speaks of it."""
        unresolved = {(self.assets[source].id, self.assets[target].id) for source, target in answer.unresolved}
        written, by_sql = self._written_assets(report), self._sql_sources(report, answer, unresolved)
        used_by_sql = set(by_sql).union(*by_sql.values())
        named, passing = self._ids(answer.named) | used_by_sql, self._ids(answer.passing) - used_by_sql
        for name in answer.writes:
            if (target := self.assets[name]).id in by_sql:
                # Under the SQL's name for it, which tells its namespace.
                written[target.id] = (target, written.get(target.id, (target, Output()))[1])
        inputs = self._ids(report.inputs) - passing
        explained = {self.assets[name].id for _, output in written.values() for name in output.columns}
        unlinked = inputs & named if by_sql else set(inputs)
        for target, output in (written[asset_id] for asset_id in written.keys() - passing):
            columns = self._resolve(output.columns, target)
            sources = list(self._declared(output, target, columns | by_sql.get(target.id, {})))
            if output.declared is None and target.id in by_sql:
                sources += ((source, self._on(Basis.SQL, each)) for source, each in by_sql[target.id].items())
                sources += self._beside_sql(report, target, columns, unread=inputs - named)
            elif output.declared is None and not output.only_renamed and target.id not in named:
                sources += ((source, self._on(Basis.COLUMNS, each)) for source, each in columns.items())
                sources += ((each, Claim(Basis.INPUTS_OUTPUTS)) for each in (inputs - explained if columns else inputs))
            for source, claim in sources or [(NOWHERE, Claim(Basis.INPUTS_OUTPUTS))]:
                is_partial = (source, target.id) in unresolved and claim.relations
                self._claim(statement, source, target.id, claim._replace(partial=True) if is_partial else claim)
                unlinked.discard(source)
            if sources or output.declared is not None:
                statement.settled |= {target.id, NOWHERE}
        for source in unlinked:
            self._claim(statement, source, NOWHERE, Claim(Basis.INPUTS_OUTPUTS))

    def _written_assets(self, report: Report) -> dict[int, tuple[Endpoint, Output]]:
        """Each asset once, with all that was said of it under any name."""
        written: dict[int, tuple[Endpoint, Output]] = {}
        for name, output in report.written().items():
            target = self.assets[name]
            others = {old: gone for old, gone in output.renamed_from.items() if self.assets[old].id != target.id}
            if others or not output.only_renamed:
                _, whole = written.setdefault(target.id, (target, Output(change=Change.RENAME)))
                # It counts as only renamed if that is so under each of its names.
                change = Change.UNSTATED if output.only_renamed else Change.WRITE
                whole.add(Output(change, renamed_from=others, columns=output.columns, declared=output.declared))
        return written

    def _declared(self, output: Output, target: Endpoint, columns: _AssetSources) -> Iterator[tuple[int, Claim]]:
        renamed: Sources = {old: set() for old in output.renamed_from}
        for source, relations in self._resolve(renamed | (output.declared or {}), target).items():
            yield source, self._on(Basis.DECLARED, relations or columns.get(source, ()))

    def _sql_sources(
        self, report: Report, answer: Answer, unresolved: set[tuple[int, int]]
    ) -> dict[int, _AssetSources]:
        """By target. Where the SQL leaves columns open, the producer's relations fill in."""
        if not answer.writes:
            return {}
        unwritten = self._ids(report.outputs.keys() - report.written().keys()) - self._ids(report.written())
        by_target: dict[int, _AssetSources] = defaultdict(lambda: defaultdict(set))
        for name, sources in answer.writes.items():
            if (target := self.assets[name]).id not in unwritten:
                found = by_target[target.id]
                for source, relations in self._resolve(sources, target).items():
                    found[source] |= relations
        for name, output in report.outputs.items() if unresolved else ():
            target = self.assets[name]
            for source, reported in self._resolve(output.columns, target).items():
                if (source, target.id) in unresolved and target.id in by_target:
                    traced = {each[:2] for each in by_target[target.id][source]}
                    by_target[target.id][source] |= {each for each in reported if each[:2] not in traced}
        return dict(by_target)

    def _beside_sql(
        self, report: Report, target: Endpoint, columns: _AssetSources, unread: set[int]
    ) -> Iterator[tuple[int, Claim]]:
        """An input that the SQL does not read counts if column lineage names it, or if it lies out of its reach."""
        for name in report.inputs:
            source = self.assets[report.input_tables.get(name, name)]
            if source.id in unread and source.id in columns:
                yield source.id, self._on(Basis.COLUMNS, columns[source.id])
            elif source.id in unread and source.namespace_key != target.namespace_key:
                yield source.id, Claim(Basis.INPUTS_OUTPUTS)

    def _ids(self, names: Iterable[Key]) -> set[int]:
        return {self.assets[name].id for name in names}

    def _on(self, basis: Basis, relations: Iterable[Relation]) -> Claim:
        return Claim(basis, self.relation_sets.add(relations))

    def _resolve(self, sources: Sources, target: Endpoint) -> _AssetSources:
        resolved: _AssetSources = defaultdict(set)
        for name, relations in sources.items():
            source = self.assets[name]
            resolved[source.id].update(_respelled(relations, source, target))
        return resolved

    def _claim(self, statement: Statement, source: int, target: int, claim: Claim) -> None:
        if claim.relations and not _are_known(
            self.relation_sets[claim.relations], self._by_id[source], self._by_id[target]
        ):
            claim = claim._replace(beyond_schema=True)
        claims = statement.claims.setdefault(target, {})
        claims[source] = add_up(claims[source], claim, self.relation_sets) if source in claims else claim


def _respelled(relations: Collection[Relation], source: Endpoint, target: Endpoint) -> Collection[Relation]:
    if _are_known(relations, source, target):
        return relations
    return [Relation(target.spelling.of(each.target), source.spelling.of(each.source), *each[2:]) for each in relations]


def _are_known(relations: Collection[Relation], source: Endpoint, target: Endpoint) -> bool:
    return source.spelling.has(map(itemgetter(1), relations)) and target.spelling.has(map(itemgetter(0), relations))


def add_up(one: Claim, other: Claim, relation_sets: RelationSets) -> Claim:
    return Claim(
        min(one.basis, other.basis),
        relation_sets.unite(one.relations, other.relations),
        one.partial or other.partial,
        one.beyond_schema or other.beyond_schema,
    )

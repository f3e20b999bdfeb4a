"""What one step says about assets: which sources each target has, and on what basis."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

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
    spelling: Spelling


class Claim(NamedTuple):
    basis: Basis
    relations: Key | None = None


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


@dataclass
class Interpreter:
    reports: Mapping[Key, Report]
    assets: Mapping[Key, Endpoint]
    relation_sets: RelationSets = field(default_factory=RelationSets)

    def statement(self, step: Step) -> Statement:
        statement = Statement(step.at, step.content.force)
        for keys in step.content.runs:
            report = unite([self.reports[key] for key in keys], lambda name: self.assets[name].normal_key)
            statement.streams |= report.mode is Mode.STREAMING and report.names_datasets
            self._add_run(statement, report)
            if report.drawing:
                self._add_drawing(statement, report.drawing)
        return statement

    def _add_drawing(self, statement: Statement, drawing: Drawing) -> None:
        source, target = self.assets[drawing.source], self.assets[drawing.target]
        relations = self.relation_sets.add_in_order(_respelled(drawing.relations, source, target))
        self._claim(statement, source.id, target.id, Claim(Basis.MANUAL, relations))

    def _add_run(self, statement: Statement, report: Report) -> None:
        written = self._written_assets(report)
        inputs = {self.assets[name].id for name in report.inputs}
        explained = {self.assets[name].id for _, output in written for name in output.columns}
        unexplained, unlinked = inputs - explained, set(inputs)
        for target, output in written:
            sources = list(self._sources(output, target, inputs, unexplained))
            for source, claim in sources or [(NOWHERE, Claim(Basis.INPUTS_OUTPUTS))]:
                self._claim(statement, source, target.id, claim)
                unlinked.discard(source)
            if sources or output.declared is not None:
                statement.settled |= {target.id, NOWHERE}
        for source in unlinked:
            self._claim(statement, source, NOWHERE, Claim(Basis.INPUTS_OUTPUTS))

    def _written_assets(self, report: Report) -> list[tuple[Endpoint, Output]]:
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
        return list(written.values())

    def _sources(
        self, output: Output, target: Endpoint, inputs: set[int], unexplained: set[int]
    ) -> Iterator[tuple[int, Claim]]:
        """The sources of an output, from the first basis that speaks of it."""
        columns = self._resolve(output.columns, target)
        renamed: Sources = {old: set() for old in output.renamed_from}
        for source, relations in self._resolve(renamed | (output.declared or {}), target).items():
            yield source, Claim(Basis.DECLARED, self.relation_sets.add(relations or columns.get(source, ())))
        if output.declared is not None or output.only_renamed:
            return
        for source, relations in columns.items():
            yield source, Claim(Basis.COLUMNS, self.relation_sets.add(relations))
        for source in unexplained if columns else inputs:
            yield source, Claim(Basis.INPUTS_OUTPUTS)

    def _resolve(self, sources: Sources, target: Endpoint) -> _AssetSources:
        resolved: _AssetSources = defaultdict(set)
        for name, relations in sources.items():
            source = self.assets[name]
            resolved[source.id].update(_respelled(relations, source, target))
        return resolved

    def _claim(self, statement: Statement, source: int, target: int, claim: Claim) -> None:
        claims = statement.claims.setdefault(target, {})
        claims[source] = add_up(claims[source], claim, self.relation_sets) if source in claims else claim


def _respelled(relations: Iterable[Relation], source: Endpoint, target: Endpoint) -> Iterator[Relation]:
    return (Relation(target.spelling.of(each.target), source.spelling.of(each.source), *each[2:]) for each in relations)


def add_up(one: Claim, other: Claim, relation_sets: RelationSets) -> Claim:
    return Claim(min(one.basis, other.basis), relation_sets.unite(one.relations, other.relations))

"""Turns a step into a statement. Each output takes its sources from the first basis that speaks of it."""

from collections.abc import Iterable, Iterator, Mapping

from domain.history.analyses import Analysis
from domain.history.reports import LifecycleChange, Mode, Output, Report, Sources, VirtualLink, unite
from domain.history.steps import Step
from domain.keys import Key
from domain.lineage.evidence import NOWHERE, Basis, Evidence, StepLineage, add_up
from domain.lineage.resolving import ResolvedName, ResolvedNames, respelled, within_schemas
from domain.lineage.sql_links import SqlLinks
from domain.relations import Relation, RelationSets

_SILENCE = Analysis()
_ALL_INPUTS = Evidence(Basis.INPUTS_OUTPUTS)


class Interpreter:
    def __init__(
        self, reports: Mapping[Key, Report], answers: Mapping[tuple[Key, ...], Analysis], assets: ResolvedNames
    ) -> None:
        """`answers` goes by the reports of a run, and has those whose SQL is analysed."""
        self.reports, self.assets, self.relation_sets = reports, assets, RelationSets()
        self._answers = answers
        self._by_id = {endpoint.id: endpoint for endpoint in assets.values()}

    def statement(self, step: Step) -> StepLineage:
        statement = StepLineage(step.at, step.content.effect)
        for keys in step.content.runs:
            report = unite([self.reports[key] for key in keys], lambda name: self.assets[name].normal_key)
            statement.streams |= report.mode is Mode.STREAMING and report.names_datasets
            self._add_run(statement, report, SqlLinks(report, self._answers.get(keys, _SILENCE), self.assets))
            if report.virtual_link:
                self._add_virtual_link(statement, report.virtual_link)
        return statement

    def _add_virtual_link(self, statement: StepLineage, virtual_link: VirtualLink) -> None:
        source, target = self.assets[virtual_link.source], self.assets[virtual_link.target]
        relations = self.relation_sets.add_in_order(respelled(virtual_link.relations, source, target))
        self._claim(statement, source.id, target.id, Evidence(Basis.MANUAL, relations))

    def _add_run(self, statement: StepLineage, report: Report, sql: SqlLinks) -> None:
        outputs = self._outputs(report)
        inputs = self.assets.ids(report.inputs) - sql.passing
        unexplained = inputs - self.assets.ids(name for output in outputs.values() for name in output.columns)
        # An input that has no link is still read, unless there is SQL and that does not name it.
        unlinked = inputs & sql.named if sql.targets else set(inputs)
        for target_id in (outputs.keys() | sql.targets.keys()) - sql.passing:
            target, output = sql.targets.get(target_id) or self._by_id[target_id], outputs.get(target_id, Output())
            sources = list(self._sources(target, output, sql, inputs, unexplained))
            for source, claim in sources or [(NOWHERE, _ALL_INPUTS)]:
                is_partial = claim.relations and (source, target_id) in sql.unresolved
                self._claim(statement, source, target_id, claim._replace(partial=True) if is_partial else claim)
                unlinked.discard(source)
            if sources or output.declared is not None:
                statement.settled |= {target_id, NOWHERE}
        for source in unlinked:
            self._claim(statement, source, NOWHERE, _ALL_INPUTS)

    def _outputs(self, report: Report) -> dict[int, Output]:
        """Each asset that is written, with all that was said of it under any name."""
        written: dict[int, Output] = {}
        for name, output in report.written().items():
            target = self.assets[name].id
            others = {old: gone for old, gone in output.renamed_from.items() if self.assets[old].id != target}
            if others or not output.only_renamed:
                whole = written.setdefault(target, Output(change=LifecycleChange.RENAME))
                # It counts as only renamed if that is so under each of its names.
                change = LifecycleChange.UNSTATED if output.only_renamed else LifecycleChange.WRITE
                whole.add(Output(change, renamed_from=others, columns=output.columns, declared=output.declared))
        return written

    def _sources(
        self, target: ResolvedName, output: Output, sql: SqlLinks, inputs: set[int], unexplained: set[int]
    ) -> Iterator[tuple[int, Evidence]]:
        columns, by_sql = self.assets.resolve(output.columns, target), sql.sources.get(target.id)
        renamed: Sources = {old: set() for old in output.renamed_from}
        for source, relations in self.assets.resolve(renamed | (output.declared or {}), target).items():
            yield source, self._on(Basis.DECLARED, relations or (by_sql or {}).get(source) or columns.get(source, ()))
        if output.declared is not None:
            return
        if by_sql is not None:
            yield from ((source, self._on(Basis.SQL, relations)) for source, relations in by_sql.items())
            for unread in sql.unread_inputs():
                if unread.id in columns:
                    yield unread.id, self._on(Basis.COLUMNS, columns[unread.id])
                elif sql.takes_from_outside(target, unread):
                    yield unread.id, _ALL_INPUTS
        elif not output.only_renamed and target.id not in sql.named:
            yield from ((source, self._on(Basis.COLUMNS, relations)) for source, relations in columns.items())
            yield from ((source, _ALL_INPUTS) for source in (unexplained if columns else inputs))

    def _on(self, basis: Basis, relations: Iterable[Relation]) -> Evidence:
        return Evidence(basis, self.relation_sets.add(relations))

    def _claim(self, statement: StepLineage, source: int, target: int, claim: Evidence) -> None:
        relations = self.relation_sets[claim.relations] if claim.relations else ()
        if relations and not within_schemas(relations, self._by_id[source], self._by_id[target]):
            claim = claim._replace(beyond_schema=True)
        claims = statement.claims.setdefault(target, {})
        claims[source] = add_up(claims[source], claim, self.relation_sets) if source in claims else claim

"""Works out a step's lineage. Each output takes its sources from the strongest basis that mentions it."""

from collections.abc import Iterable, Iterator, Mapping

from domain.history.analyses import Analysis
from domain.history.reports import LifecycleChange, Mode, Output, Report, Sources, VirtualLink, unite
from domain.history.steps import Step
from domain.keys import Key
from domain.lineage.evidence import NOWHERE, Basis, Evidence, StepLineage, add_up
from domain.lineage.resolving import ResolvedName, ResolvedNames, respelled, within_schemas
from domain.lineage.sql_links import SqlLinks
from domain.relations import Relation, RelationSets

_NO_ANALYSIS = Analysis()
_ALL_INPUTS = Evidence(Basis.INPUTS_OUTPUTS)


class Interpreter:
    def __init__(
        self, reports: Mapping[Key, Report], analyses: Mapping[tuple[Key, ...], Analysis], assets: ResolvedNames
    ) -> None:
        """`analyses` has the analysed SQL of runs, by the keys of their reports."""
        self.reports, self.assets, self.relation_sets = reports, assets, RelationSets()
        self._analyses = analyses
        self._by_id = {name.id: name for name in assets.values()}

    def step_lineage(self, step: Step) -> StepLineage:
        lineage = StepLineage(step.at, step.content.effect)
        for keys in step.content.runs:
            report = unite([self.reports[key] for key in keys], lambda name: self.assets[name].normal_key)
            lineage.streams |= report.mode is Mode.STREAMING and report.has_datasets
            self._add_run(lineage, report, SqlLinks(report, self._analyses.get(keys, _NO_ANALYSIS), self.assets))
            if report.virtual_link:
                self._add_virtual_link(lineage, report.virtual_link)
        return lineage

    def _add_virtual_link(self, lineage: StepLineage, virtual_link: VirtualLink) -> None:
        source, target = self.assets[virtual_link.source], self.assets[virtual_link.target]
        relations = self.relation_sets.add_in_order(respelled(virtual_link.relations, source, target))
        self._add_link(lineage, source.id, target.id, Evidence(Basis.MANUAL, relations))

    def _add_run(self, lineage: StepLineage, report: Report, sql: SqlLinks) -> None:
        outputs = self._outputs(report)
        inputs = self.assets.ids(report.inputs) - sql.temporary
        without_columns = inputs - self.assets.ids(name for output in outputs.values() for name in output.columns)
        # An input that has no link is still read, unless there is SQL and that does not name it.
        unlinked = inputs & sql.named if sql.targets else set(inputs)
        for target_id in (outputs.keys() | sql.targets.keys()) - sql.temporary:
            target, output = sql.targets.get(target_id) or self._by_id[target_id], outputs.get(target_id, Output())
            sources = list(self._sources(target, output, sql, inputs, without_columns))
            for source, evidence in sources or [(NOWHERE, _ALL_INPUTS)]:
                is_partial = evidence.relations and (source, target_id) in sql.unresolved
                self._add_link(lineage, source, target_id, evidence._replace(partial=True) if is_partial else evidence)
                unlinked.discard(source)
            if sources or output.declared is not None:
                lineage.complete_targets |= {target_id, NOWHERE}
        for source in unlinked:
            self._add_link(lineage, source, NOWHERE, _ALL_INPUTS)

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
        self, target: ResolvedName, output: Output, sql: SqlLinks, inputs: set[int], without_columns: set[int]
    ) -> Iterator[tuple[int, Evidence]]:
        columns, by_sql = self.assets.resolve(output.columns, target), sql.sources.get(target.id)
        renamed: Sources = {old: set() for old in output.renamed_from}
        for source, relations in self.assets.resolve(renamed | (output.declared or {}), target).items():
            yield (
                source,
                self._evidence(Basis.DECLARED, relations or (by_sql or {}).get(source) or columns.get(source, ())),
            )
        if output.declared is not None:
            return
        if by_sql is not None:
            yield from ((source, self._evidence(Basis.SQL, relations)) for source, relations in by_sql.items())
            for unread in sql.unread_inputs():
                if unread.id in columns:
                    yield unread.id, self._evidence(Basis.COLUMNS, columns[unread.id])
                elif sql.takes_from_outside(target, unread):
                    yield unread.id, _ALL_INPUTS
        elif not output.only_renamed and target.id not in sql.named:
            yield from ((source, self._evidence(Basis.COLUMNS, relations)) for source, relations in columns.items())
            yield from ((source, _ALL_INPUTS) for source in (without_columns if columns else inputs))

    def _evidence(self, basis: Basis, relations: Iterable[Relation]) -> Evidence:
        return Evidence(basis, self.relation_sets.add(relations))

    def _add_link(self, lineage: StepLineage, source: int, target: int, evidence: Evidence) -> None:
        relations = self.relation_sets[evidence.relations] if evidence.relations else ()
        if relations and not within_schemas(relations, self._by_id[source], self._by_id[target]):
            evidence = evidence._replace(beyond_schema=True)
        sources = lineage.sources.setdefault(target, {})
        sources[source] = add_up(sources[source], evidence, self.relation_sets) if source in sources else evidence

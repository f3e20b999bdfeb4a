"""What a run's SQL says of assets, set against what its producer reports."""

from collections import defaultdict
from collections.abc import Iterator

from domain.history.analyses import Analysis
from domain.history.reports import Report, Sources
from domain.lineage.resolving import AssetSources, ResolvedName, ResolvedNames


class SqlLinks:
    def __init__(self, report: Report, answer: Analysis, assets: ResolvedNames) -> None:
        self._report, self._assets = report, assets
        # Under the SQL's names for them, which tell their namespaces.
        self.targets: dict[int, ResolvedName] = {}
        self.sources: dict[int, AssetSources] = {}
        self.unresolved = {(assets[source].id, assets[target].id) for source, target in answer.unresolved}
        self.loaded = assets.ids(answer.loaded)
        if answer.writes:
            self._add_writes(answer)
            self._fill_in_unresolved()
        linked = set(self.targets).union(*self.sources.values())
        self.named = assets.ids(answer.named) | linked
        self.passing = assets.ids(answer.passing) - linked

    def takes_from_outside(self, target: ResolvedName, source: ResolvedName) -> bool:
        """An input beyond the SQL's reach feeds the tables that it loads, or else all that it writes."""
        return source.namespace_key != target.namespace_key and (target.id in self.loaded or not self.loaded)

    def unread_inputs(self) -> Iterator[ResolvedName]:
        inputs = (self._assets[self._report.input_tables.get(name, name)] for name in self._report.inputs)
        return (each for each in inputs if each.id not in self.named and each.id not in self.passing)

    def _add_writes(self, answer: Analysis) -> None:
        dropped_or_altered = self._assets.ids(self._report.outputs) - self._assets.ids(self._report.written())
        for name, sources in (dict.fromkeys(answer.loaded, Sources()) | answer.writes).items():
            if (target := self._assets[name]).id not in dropped_or_altered:
                self.targets[target.id] = target
                found = self.sources.setdefault(target.id, defaultdict(set))
                for source, relations in self._assets.resolve(sources, target).items():
                    found[source] |= relations

    def _fill_in_unresolved(self) -> None:
        """Where the SQL leaves columns open, the producer's relations stand."""
        for name, output in self._report.outputs.items():
            target = self._assets[name]
            for source, reported in self._assets.resolve(output.columns, target).items():
                if (source, target.id) in self.unresolved and target.id in self.sources:
                    traced = {each[:2] for each in self.sources[target.id][source]}
                    self.sources[target.id][source] |= {each for each in reported if each[:2] not in traced}

"""Reads the datasets of one event."""

from dataclasses import dataclass, field

from domain.events import wire
from domain.events.facets import Facets, Source, read_facets
from domain.events.sources import column_sources, declared_sources
from domain.history.facts import keep_greatest
from domain.history.names import Hint, NameRecord, Sighting, Standing
from domain.history.reports import Change, Output, Report
from domain.history.runs import RowCount
from domain.identity.columns import schema_facts
from domain.identity.names import address_of, is_job_local
from domain.identity.technologies import TechnologyKind
from domain.keys import Key, key_of

_CHANGES = {"CREATE": Change.WRITE, "OVERWRITE": Change.WRITE, **Change.__members__}
_SYMLINK_HINTS = {"TABLE": Hint.TABLE, "LOCATION": Hint.LOCATION}


@dataclass
class ReadDataset:
    key: Key
    path: str
    dataset: wire.Dataset
    facets: Facets
    table: Key | None


@dataclass
class DatasetReader:
    source: Source
    job: Key
    names: dict[Key, NameRecord] = field(default_factory=dict)
    _keys: dict[tuple[str, str], Key] = field(default_factory=dict)

    def mention(self, namespace: str, name: str, path: str = "A facet's dataset") -> Key:
        """Note that a name exists."""
        if (namespace, name) not in self._keys:
            self.source.limits.check("max_name_length", len(namespace), f"The length of {path}.namespace")
            self.source.limits.check("max_name_length", len(name), f"The length of {path}.name")
            whole = address_of(namespace).without_partition(name)
            record = NameRecord(
                namespace,
                whole,
                Sighting(self.source.at, indirect=True),
                scope=self.job if is_job_local(name) else "",
                hint=Hint.NONE if whole == name else Hint.PARTITIONED,
            )
            key = self._keys[namespace, name] = record.key
            self.names.setdefault(key, record).merge(record)
        return self._keys[namespace, name]

    def read(self, dataset: wire.Dataset, path: str, *, writer: bool) -> ReadDataset:
        facets = read_facets(dataset.facets, wire.DATASET_FACETS, f"{path}.facets", self.source.warnings)
        symlinks = facets.get("symlinks", wire.Symlinks) or wire.Symlinks()
        aliases = [alias for alias in symlinks.identifiers or () if not is_job_local(alias.name)]
        if is_job_local(dataset.name) and aliases:
            # The next deployment may give this name to another table, so only the alias is kept.
            physical = aliases.pop(0)
            self._keys[dataset.namespace, dataset.name] = self.mention(physical.namespace, physical.name)
        key = self.mention(dataset.namespace, dataset.name, path)
        record = self.names[key]
        record.first_seen = Sighting(self.source.at, indirect=False)
        self._note_facets(record, facets, writer)
        tables = self._note_symlinks(record, aliases)
        is_path = address_of(record.namespace).kind is TechnologyKind.STORAGE
        return ReadDataset(key, path, dataset, facets, min(tables) if is_path and tables else None)

    def add_output(self, report: Report, read: ReadDataset) -> None:
        output = Output(table=read.table)
        if lifecycle := read.facets.get("lifecycleStateChange", wire.Lifecycle):
            output.change = _CHANGES.get(lifecycle.lifecycle_state_change.upper(), Change.UNSTATED)
            if output.change not in (Change.UNSTATED, Change.WRITE):
                self.names[read.key].standing = Standing.CERTAIN
            if output.change in (Change.DROP, Change.ALTER) and _is_partition(read.dataset):
                report.trimmed.add(read.key)
                return
            if output.change is Change.RENAME and (old := lifecycle.previous_identifier):
                output.renamed_from = {self.mention(old.namespace, old.name): not _is_partition(old)}
        if column_lineage := read.facets.get("columnLineage", wire.ColumnLineage):
            output.columns = column_sources(column_lineage, self.mention)
        if lineage := read.facets.get("lineage", wire.DatasetLineage):
            output.declared = declared_sources(lineage, self.mention)
        report.add_output(read.key, output)

    def row_counts(self, datasets: list[ReadDataset]) -> dict[Key, RowCount]:
        """By partition or file, however it is spelled."""
        counts = {}
        for read in datasets:
            slots = {"inputFacets": read.dataset.input_facets, "outputFacets": read.dataset.output_facets}
            for slot, raw in (each for each in slots.items() if each[1]):
                facets = read_facets(raw, wire.STATISTICS_FACETS, f"{read.path}.{slot}", self.source.warnings)
                for name in reversed(wire.STATISTICS_FACETS):
                    statistics = facets.get(name, wire.Statistics)
                    # Database drivers report -1 where they did not count.
                    if statistics and statistics.row_count is not None and 0 <= statistics.row_count < 2**53:
                        record = self.names[read.key]
                        part = key_of(record.normal.key, read.dataset.name.removeprefix(record.name).strip("/"))
                        counts[part] = RowCount(self.source.at, statistics.row_count, read.key)
        return counts

    def _note_facets(self, record: NameRecord, facets: Facets, writer: bool) -> None:
        facts = facets.facts(0, self.source)
        if schema := facts.pop("schema", None):
            keep_greatest(record.schemas, schema_facts(schema, facets.get("schema", wire.Schema), writer))
        keep_greatest(record.facets, facts)
        if "datasetType" in facts:
            stated = facets.get("datasetType", wire.DatasetType)
            record.dataset_type = (self.source.at, stated.dataset_type.upper() if stated else "")
        if "symlinks" in facets.deleted:
            record.symlinks_deleted_at = self.source.at

    def _note_symlinks(self, record: NameRecord, aliases: list[wire.Symlink]) -> list[Key]:
        """Returns those of the aliases that name tables."""
        tables = []
        for alias in aliases:
            key = self.mention(alias.namespace, alias.name)
            record.symlinks[key] = self.source.at
            hint = _SYMLINK_HINTS.get((alias.type or "").upper(), Hint.NONE)
            self.names[key].hint = max(self.names[key].hint, hint)
            if hint is Hint.TABLE or address_of(alias.namespace).kind is TechnologyKind.DATABASE:
                tables.append(key)
        return tables


def _is_partition(named: wire.Named) -> bool:
    return address_of(named.namespace).without_partition(named.name) != named.name

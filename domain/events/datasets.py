"""Reads the datasets of one event."""

from dataclasses import dataclass, field

from domain import openlineage
from domain.events.facets import DecodeContext, Facets, read_facets
from domain.events.loose_names import LooseNames
from domain.events.sources import column_sources, declared_sources
from domain.history.facts import keep_greatest
from domain.history.names import Certainty, Contents, NameHint, NameRecord, Sighting, name_key
from domain.history.reports import LifecycleChange, Output, Report
from domain.identity.schemas import schema_facts
from domain.keys import Key
from domain.known_facets import DATASET_FACETS
from domain.naming.names import address_of, is_job_local
from domain.naming.technologies import TechnologyKind
from domain.producers import ANY, Producer

_CHANGES = {"CREATE": LifecycleChange.WRITE, "OVERWRITE": LifecycleChange.WRITE, **LifecycleChange.__members__}
_SYMLINK_HINTS = {"TABLE": NameHint.TABLE, "LOCATION": NameHint.LOCATION}


@dataclass
class ReadDataset:
    key: Key
    path: str
    dataset: openlineage.Dataset
    facets: Facets
    table: Key | None
    # Its name is that of a partition or the like, and stands for the whole.
    is_part: bool


@dataclass
class DatasetReader:
    context: DecodeContext
    job: Key
    producer: Producer = ANY
    names: dict[Key, NameRecord] = field(default_factory=dict)
    # For each name that column lineage gave loosely, the input that it means.
    meant: dict[Key, Key] = field(default_factory=dict)
    _loose: LooseNames = field(default_factory=lambda: LooseNames((), (), {}))
    _keys: dict[tuple[str, str], Key] = field(default_factory=dict)

    def mention(self, namespace: str, name: str, path: str = "A facet's dataset") -> Key:
        """Records that a name exists, and returns its key."""
        if (namespace, name) not in self._keys:
            self._check_lengths(namespace, name, path)
            self._keys[namespace, name] = self._add(namespace, name)
        return self._keys[namespace, name]

    def note_contents(self, path: openlineage.Named, contents: Contents) -> None:
        """Call it before the output is read. A query's result is no part of the folder that it lies in."""
        if contents is Contents.QUERY_RESULTS:
            self._keep_date(path)
        record = self.names[self.mention(path.namespace, path.name, "An output")]
        record.contents = max(record.contents, contents)

    def note_listed(self, inputs: list[ReadDataset], outputs: list[ReadDataset]) -> None:
        """Call it before `add_output`, whose column lineage may mean one of these."""
        self._loose = LooseNames([read.key for read in inputs], [read.key for read in outputs], self.names)

    def read(self, dataset: openlineage.Dataset, path: str, *, writer: bool) -> ReadDataset:
        facets = read_facets(dataset.facets, DATASET_FACETS, f"{path}.facets", self.context.warnings)
        symlinks = facets.get("symlinks", openlineage.Symlinks) or openlineage.Symlinks()
        aliases = [alias for alias in symlinks.identifiers or () if not is_job_local(alias.name)]
        if is_job_local(dataset.name) and aliases:
            # The next deployment may give this name to another table, so only the alias is kept.
            physical = aliases.pop(0)
            self._keys[dataset.namespace, dataset.name] = self.mention(physical.namespace, physical.name)
        for alias in aliases:
            # Two tables may lie in two dated folders side by side.
            if _is_path(dataset) != _is_path(alias):
                self._keep_date(dataset if _is_path(dataset) else alias)
        key = self.mention(dataset.namespace, dataset.name, path)
        record = self.names[key]
        record.first_seen = Sighting(self.context.at, indirect=False)
        self._note_facets(record, facets, writer)
        tables = self._note_symlinks(record, aliases)
        is_path = address_of(record.namespace).kind is TechnologyKind.STORAGE
        return ReadDataset(
            key,
            path,
            dataset,
            facets,
            min(tables) if is_path and tables else None,
            is_part(dataset, keeps_date=record.keeps_date),
        )

    def declare_folder(self, read: ReadDataset, *, is_folder: bool) -> None:
        """A dated folder stands for the files beneath it, and not for all that lies beside it."""
        whole = self.names[read.key]
        own = self.names[self._add(whole.namespace, read.dataset.name, keeps_date=True)] if is_folder else whole
        own.folder = (self.context.at, is_folder)
        if own is not whole:
            own.certainty, own.symlinks[whole.key] = whole.certainty, self.context.at

    def add_output(self, report: Report, read: ReadDataset, job_name: str = "") -> None:
        lifecycle = read.facets.get("lifecycleStateChange", openlineage.Lifecycle)
        change = lifecycle.lifecycle_state_change.upper() if lifecycle else ""
        replaced = self.producer.replaces(job_name, change, read.facets.contents) and not read.is_part
        output = Output(replaced=replaced, table=read.table)
        if lifecycle:
            output.change = _CHANGES.get(change, LifecycleChange.UNSTATED)
            if output.change not in (LifecycleChange.UNSTATED, LifecycleChange.WRITE):
                self.names[read.key].certainty = Certainty.CERTAIN
            if output.change in (LifecycleChange.DROP, LifecycleChange.ALTER) and read.is_part:
                report.trimmed.add(read.key)
                return
            if output.change is LifecycleChange.RENAME and (old := lifecycle.previous_identifier):
                output.renamed_from = {self.mention(old.namespace, old.name): not is_part(old)}
        if column_lineage := read.facets.get("columnLineage", openlineage.ColumnLineage):
            output.columns = column_sources(column_lineage, self._mention_source)
        if lineage := read.facets.get("lineage", openlineage.DatasetLineage):
            output.declared = declared_sources(lineage, self.mention)
        report.add_output(read.key, output)

    def _check_lengths(self, namespace: str, name: str, path: str) -> None:
        self.context.limits.check("max_name_length", len(namespace), f"The length of {path}.namespace")
        self.context.limits.check("max_name_length", len(name), f"The length of {path}.name")

    def _add(self, namespace: str, name: str, *, keeps_date: bool = False) -> Key:
        address = address_of(namespace)
        whole = address.whole(name, keeps_date=keeps_date)
        record = NameRecord(
            namespace,
            whole,
            Sighting(self.context.at, indirect=True),
            scope=self.job if is_job_local(name) else "",
            hint=NameHint.PARTITIONED if whole != name and address.kind is TechnologyKind.STORAGE else NameHint.NONE,
        )
        if (held := self.names.setdefault(key := record.key, record)) is not record:
            held.merge(record)
        return key

    def _keep_date(self, path: openlineage.Named) -> None:
        """For a path that is no partition, whatever it looks like."""
        address = address_of(path.namespace)
        if address.whole(path.name) != address.whole(path.name, keeps_date=True):
            self._check_lengths(path.namespace, path.name, "A location")
            key = self._keys[path.namespace, path.name] = self._add(path.namespace, path.name, keeps_date=True)
            self.names[key].is_dated_location = True

    def _mention_source(self, namespace: str, name: str) -> Key:
        if (namespace, name) not in self._keys:
            self._check_lengths(namespace, name, "A facet's dataset")
            if key := self._loose.input_meant(namespace, name):
                self.meant[name_key(namespace, address_of(namespace).whole(name))] = key
                return key
        return self.mention(namespace, name)

    def _note_facets(self, record: NameRecord, facets: Facets, writer: bool) -> None:
        facts = facets.facts(0, self.context)
        if schema := facts.pop("schema", None):
            stated_schema = facets.get("schema", openlineage.Schema)
            slots = schema_facts(schema, stated_schema, writer=writer, is_stale=self.producer.has_stale_schemas)
            keep_greatest(record.schemas, slots)
        keep_greatest(record.facets, facts)
        if "datasetType" in facts:
            stated = facets.get("datasetType", openlineage.DatasetType)
            record.dataset_type = (self.context.at, stated.dataset_type.upper() if stated else "")
        if facets.deletes("symlinks"):
            record.symlinks_deleted_at = self.context.at

    def _note_symlinks(self, record: NameRecord, aliases: list[openlineage.Symlink]) -> list[Key]:
        """Returns the aliases that name tables."""
        tables = []
        for alias in aliases:
            key = self.mention(alias.namespace, alias.name)
            record.symlinks[key] = self.context.at
            hint = _SYMLINK_HINTS.get((alias.type or "").upper(), NameHint.NONE)
            if hint is NameHint.TABLE and "/" in alias.name and _is_path(alias):
                # Airflow's Athena operator gives a table's location this type.
                hint = NameHint.LOCATION
            self.names[key].hint = max(self.names[key].hint, hint)
            if hint is NameHint.TABLE or address_of(alias.namespace).kind is TechnologyKind.DATABASE:
                tables.append(key)
        return tables


def _is_path(named: openlineage.Named) -> bool:
    """Spark names a table `db.t` in the namespace of its warehouse's folder."""
    return address_of(named.namespace).kind is TechnologyKind.STORAGE and ("/" in named.name or "." not in named.name)


def is_part(named: openlineage.Named, *, keeps_date: bool = False) -> bool:
    return address_of(named.namespace).whole(named.name, keeps_date=keeps_date) != named.name

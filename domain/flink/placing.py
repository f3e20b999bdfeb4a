"""Which datasets a table stands for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from domain.flink.catalogs import catalog_table
from domain.flink.connectors import NOT_STORED, connector_of, datasets_of
from domain.flink.definitions import DEFAULT_CATALOG, DEFAULT_DATABASE, Definitions, Table, TableName
from domain.flink.statements import Options
from domain.naming.names import address_of
from domain.sql.findings import DatasetName

# For tables whose address is not known.
NAMESPACE = "flink"


class Surroundings(Protocol):
    """Supplies what the script leaves out: where its tables are, and their columns."""

    def locate(self, name: TableName, is_at_home: bool) -> DatasetName | None:
        """A table whose address is in neither its own options nor its catalog's."""

    def columns(self, dataset: DatasetName) -> Sequence[str] | None: ...


@dataclass
class GivenNamespace:
    """The surroundings of a script in a file: at most a namespace for its unqualified tables."""

    namespace: str | None = None

    def locate(self, name: TableName, is_at_home: bool) -> DatasetName | None:
        if not self.namespace:
            return None
        parts = [part for part in name if part not in (DEFAULT_CATALOG, DEFAULT_DATABASE)]
        technology = address_of(self.namespace).technology
        if technology is None:
            return DatasetName(self.namespace, ".".join(parts))
        return DatasetName(self.namespace, ".".join(parts[-len(technology.levels) :])) if is_at_home else None

    def columns(self, dataset: DatasetName) -> None:  # noqa: ARG002
        return None


class Place(NamedTuple):
    datasets: list[DatasetName]
    # Its name in a catalog, which is all that another deployment may know it by.
    alias: DatasetName | None = None
    doubt: str = ""


def place(table: Table, hinted: Options, defined: Definitions, surroundings: Surroundings) -> Place:
    name, options = table.name, table.options | hinted
    connector = connector_of(options)
    datasets = datasets_of(options, name.database, name.table) if connector else []
    if datasets:
        is_as_defined = datasets == datasets_of(table.options, name.database, name.table)
        if not table.is_persistent or not is_as_defined or len(datasets) > 1:
            return Place(datasets)
        return Place(datasets, _in_catalog(name, defined, surroundings).datasets[0])
    if connector in NOT_STORED:
        return Place([_local(name)])
    if connector and not table.is_persistent:
        return Place([_local(name)], doubt=f"The options of {name.table} name no dataset, so no other job will meet it")
    return _in_catalog(name, defined, surroundings)


def _in_catalog(name: TableName, defined: Definitions, surroundings: Surroundings) -> Place:
    known = catalog_table(defined.catalogs.get(name.catalog, {}), name.database, name.table)
    if dataset := known or surroundings.locate(name, defined.is_home(name.catalog)):
        return Place([dataset])
    if defined.persists(name, temporary=False):
        doubt = f"Nothing says where the catalog {name.catalog} is, so its tables are in the namespace {NAMESPACE}"
        return Place([DatasetName(NAMESPACE, ".".join(name))], doubt=doubt)
    return Place([_local(name)], doubt=f"Nothing says where {name.table} is, so no other job will meet it")


def _local(name: TableName) -> DatasetName:
    """The server keeps a name in the in-memory catalog to its job."""
    return DatasetName(NAMESPACE, ".".join(name._replace(catalog=DEFAULT_CATALOG)))

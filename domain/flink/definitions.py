"""The tables and views that a script has defined so far, and which of them a name means."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sqlglot import exp

from domain.flink.catalogs import default_database, is_hive
from domain.flink.statements import AlterTable, Column, ColumnKind, CreateTable, DropTable, Like, Options, Use

DEFAULT_CATALOG = "default_catalog"
DEFAULT_DATABASE = "default_database"
IN_MEMORY = "generic_in_memory"

_FEATURES = {ColumnKind.COMPUTED: "GENERATED", ColumnKind.METADATA: "METADATA", ColumnKind.VIRTUAL_METADATA: "METADATA"}


class TableName(NamedTuple):
    catalog: str
    database: str
    table: str


@dataclass
class Table:
    name: TableName
    columns: list[Column] = field(default_factory=list)
    # False for a table that only its catalog knows, and for one that is LIKE such a table.
    has_all_columns: bool = False
    options: Options = field(default_factory=dict)
    comment: str = ""
    # Whether it outlives the script, under its name.
    is_persistent: bool = True
    is_view: bool = False


class View(NamedTuple):
    """A view whose lineage passes through to its sources. `handle` is its name in the analysis."""

    handle: str


class Definitions:
    def __init__(self, catalog: str, database: str) -> None:
        self.catalogs: dict[str, Options] = {}
        self.catalog, self.database = catalog, database
        self._home = catalog
        self._permanent: dict[TableName, Table | View] = {}
        self._temporary: dict[TableName, Table | View] = {}

    def use(self, use: Use) -> None:
        if use.catalog is not None:
            self.catalog = use.catalog
            if self._home == DEFAULT_CATALOG and use.catalog not in self.catalogs:
                self._home = use.catalog
        options = self.catalogs.get(self.catalog, {})
        self.database = use.database or (
            DEFAULT_DATABASE if self.catalog == DEFAULT_CATALOG else default_database(options)
        )

    def is_home(self, catalog: str) -> bool:
        """Whether unqualified tables live there: the session starts in it, or it is Hive's or the first one used."""
        return catalog in (DEFAULT_CATALOG, self._home) or is_hive(self.catalogs.get(catalog, {}))

    def full_name(self, reference: exp.Table) -> TableName:
        return TableName(reference.catalog or self.catalog, reference.db or self.database, reference.name)

    def find(self, reference: exp.Table) -> Table | View:
        name = self.full_name(reference)
        return self._temporary.get(name) or self._permanent.get(name) or Table(name)

    def persistent_tables(self) -> list[Table]:
        return [each for each in self._permanent.values() if isinstance(each, Table) and each.is_persistent]

    def has(self, name: TableName, temporary: bool) -> bool:
        return name in self._shelf(temporary)

    def persists(self, name: TableName, temporary: bool) -> bool:
        is_in_memory = name.catalog == DEFAULT_CATALOG or self.catalogs.get(name.catalog, {}).get("type") == IN_MEMORY
        return not temporary and not is_in_memory

    def put(self, name: TableName, defined: Table | View, temporary: bool) -> None:
        self._shelf(temporary)[name] = defined

    def drop(self, drop: DropTable) -> None:
        self._shelf(drop.temporary).pop(self.full_name(drop.name), None)

    def table_of(self, create: CreateTable) -> Table:
        name = self.full_name(create.name)
        persists = self.persists(name, create.temporary)
        table = Table(name, create.columns, bool(create.columns), create.options, create.comment, persists)
        return self._inherit(table, create.like) if create.like else table

    def alter(self, alter: AlterTable) -> None:
        name, defined = self.full_name(alter.name), self.find(alter.name)
        shelf = self._shelf(name in self._temporary)
        shelf.pop(name, None)
        if alter.new_name:
            name = name._replace(table=alter.new_name.name)
        if isinstance(defined, Table):
            options = {key: value for key, value in (defined.options | alter.options).items() if key not in alter.reset}
            defined = replace(defined, name=name, options=options, columns=_altered(defined.columns, alter))
        shelf[name] = defined

    def _shelf(self, temporary: bool) -> dict[TableName, Table | View]:
        return self._temporary if temporary else self._permanent

    def _inherit(self, table: Table, like: Like) -> Table:
        model = self.find(like.table)
        if isinstance(model, View):
            return replace(table, has_all_columns=False)
        inherited = [column for column in model.columns if _FEATURES.get(column.kind) not in like.excluded]
        columns = {column.name: column for column in (*inherited, *table.columns)}
        table = replace(table, columns=list(columns.values()), has_all_columns=model.has_all_columns)
        if "OPTIONS" in like.excluded:
            return table
        table.options = model.options | table.options
        # With the options of a catalog's table, a table that is in no catalog is another way to the same data.
        is_stand_in = model.is_persistent and not table.is_persistent and "connector" not in table.options
        return replace(table, name=model.name, is_persistent=True) if is_stand_in else table


def _altered(columns: list[Column], alter: AlterTable) -> list[Column]:
    columns = [replace(column, name=alter.renamed_columns.get(column.name, column.name)) for column in columns]
    for change in alter.changes:
        names = [column.name for column in columns]
        position = names.index(change.name) if change.name in names else len(names)
        del columns[position : position + 1], names[position : position + 1]
        if change.first or change.after in names:
            position = 0 if change.after is None else names.index(change.after) + 1
        if change.new:
            columns.insert(position, change.new)
    return columns

"""What a crawl found in a database."""

from dataclasses import dataclass, field
from typing import NamedTuple

from domain.sql.findings import DatasetName, Field


class TableName(NamedTuple):
    # Empty where the database has no schemas.
    schema: str
    name: str


@dataclass
class Table:
    columns: list[Field] = field(default_factory=list)
    comment: str = ""
    is_view: bool = False
    is_materialized: bool = False
    # A query, or a CREATE VIEW statement.
    definition: str = ""
    # The tables that a view reads, where the database keeps account of them.
    dependencies: list[TableName] | None = None
    # Why the database would not describe it.
    fault: str = ""


class StoredRoutine(NamedTuple):
    schema: str
    name: str
    # Its CREATE statement. Empty if the user may not see it.
    definition: str


@dataclass
class Survey:
    namespace: str
    # The first part of every name. Empty where names begin with the schema or the table.
    database: str
    dialect: str
    # Where a view's unqualified tables are.
    default_schema: str
    schemas: list[str]
    tables: dict[TableName, Table]
    # The table that each partition is part of.
    partitions: dict[TableName, TableName] = field(default_factory=dict)
    # What else decides which tables are seen, such as the user.
    vantage: str = ""
    # The schemas that it leaves out, if it sees every table of all the others. None if it may miss some.
    system_schemas: tuple[str, ...] | None = None
    # What the URL narrows a crawl to, as MySQL's does. Views may still read the other schemas.
    chosen_schemas: list[str] = field(default_factory=list)
    # Procedures, functions and triggers.
    routines: list[StoredRoutine] = field(default_factory=list)

    def dataset(self, table: TableName) -> DatasetName:
        return DatasetName(self.namespace, ".".join(filter(None, [self.database, *self.partitions.get(table, table)])))

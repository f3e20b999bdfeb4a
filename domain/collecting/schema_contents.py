"""A statement that drops or renames a schema does so to each table and view in it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from domain.naming.names import NormalName, normalise
from domain.sql.ddl import Create, Ddl, Drop, Rename, SchemaChange
from domain.sql.findings import DatasetName


class SchemaContents:
    """The tables and views that one series of migrations has made or read in each schema so far."""

    def __init__(self) -> None:
        self._schemas: dict[NormalName, dict[NormalName, DatasetName]] = defaultdict(dict)

    def by_table(self, statements: Iterable[Ddl | SchemaChange]) -> Iterator[Ddl]:
        """The same statements, with one for each table or view in the place of one for their schema."""
        for statement in statements:
            for each in self._for_each_table(statement) if isinstance(statement, SchemaChange) else [statement]:
                self._note(each)
                yield each

    def _for_each_table(self, change: SchemaChange) -> list[Ddl]:
        contents = self._schema_of(change.table).values()
        if change.to is None:
            return [Drop(name, cascades=True, is_certain=change.is_certain) for name in contents]
        schema = change.to.name.rpartition(".")[0]
        return [
            Rename(name, name._replace(name=f"{schema}.{name.name.rpartition('.')[2]}"), change.is_certain)
            for name in contents
        ]

    def _note(self, statement: Ddl) -> None:
        if isinstance(statement, Rename | Drop) and statement.is_certain:
            self._schema_of(statement.table).pop(normalise(*statement.table), None)
        if isinstance(statement, Create | Rename):
            for name in [statement.to] if isinstance(statement, Rename) else [statement.table, *statement.tied_to]:
                self._schema_of(name).setdefault(normalise(*name), name)

    def _schema_of(self, table: DatasetName) -> dict[NormalName, DatasetName]:
        name = normalise(*table)
        return self._schemas[name._replace(name=name.name.rpartition(".")[0])]

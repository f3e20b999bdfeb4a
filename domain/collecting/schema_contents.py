"""A statement that drops or renames a schema does so to each table and view in it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from domain.naming.names import NormalName, normalise
from domain.sql.ddl import Create, Ddl, Drop, Rename, SchemaChange
from domain.sql.findings import DatasetName


class SchemaContents:
    """The tables and views that one series of migrations has in each schema so far."""

    def __init__(self) -> None:
        # By schema and then by name: how that is spelled, and whether it is a view.
        self._schemas: dict[NormalName, dict[NormalName, tuple[DatasetName, bool]]] = defaultdict(dict)

    def by_table(self, statements: Iterable[Ddl | SchemaChange]) -> Iterator[Ddl]:
        """In the order in which they run."""
        for statement in statements:
            for each in self._for_each_table(statement) if isinstance(statement, SchemaChange) else [statement]:
                self._note(each)
                yield each

    def _for_each_table(self, change: SchemaChange) -> list[Ddl]:
        contents = self._beside(change.table).values()
        if change.to is None:
            return [Drop(name, change.cascades, change.is_certain) for name, _ in contents]
        schema = change.to.name.rpartition(".")[0]
        # No link leads from a table's old name to its new one, so a view must go on reading both.
        return [
            Rename(name, name._replace(name=f"{schema}.{name.name.rpartition('.')[2]}"), change.is_certain and is_view)
            for name, is_view in contents
        ]

    def _note(self, statement: Ddl) -> None:
        contents, name = self._beside(statement.table), normalise(*statement.table)
        match statement:
            case Create():
                contents[name] = statement.table, statement.is_view
                for source in statement.tied_to:
                    self._beside(source).setdefault(normalise(*source), (source, False))
            case Rename():
                _, is_view = contents.pop(name, (name, False))
                self._beside(statement.to)[normalise(*statement.to)] = statement.to, is_view
            case Drop(is_certain=True):
                contents.pop(name, None)

    def _beside(self, table: DatasetName) -> dict[NormalName, tuple[DatasetName, bool]]:
        name = normalise(*table)
        return self._schemas[name._replace(name=name.name.rpartition(".")[0])]

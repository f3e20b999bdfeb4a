"""A rename has no column definitions, so the types of a renamed table come from the statements before it."""

from collections.abc import Iterable

from domain.naming.names import NormalName, normalise
from domain.sql.alterations import altered_fields
from domain.sql.ddl import Alter, Create, Ddl, Rename
from domain.sql.findings import Field, Findings


class ColumnTypes:
    """Of the tables that one series of migrations has made so far."""

    def __init__(self) -> None:
        self._tables: dict[NormalName, list[Field]] = {}

    def add(self, findings: Findings, statements: Iterable[Ddl]) -> None:
        """Describes the columns of the tables that this file renames."""
        renamed = []
        for statement in statements:
            fields = self._tables.pop(table := normalise(*statement.table), [])
            match statement:
                case Create():
                    self._tables[table] = list(statement.fields)
                case Alter():
                    self._tables[table] = (fields and altered_fields(fields, [statement.alteration])) or []
                case Rename():
                    self._tables[normalise(*statement.to)] = fields
                    renamed.append(statement.to)
        for name in findings.details.keys() & renamed:
            if fields := self._tables.get(normalise(*name), []):
                findings.details[name].fields = {each.name: each for each in fields}

"""Reads scripts in the dialects of databases, where every table is in one namespace."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from sqlglot import Dialect, exp

from domain.flink.addresses import storage_path
from domain.naming.names import address_of
from domain.naming.technologies import TechnologyKind
from domain.sql.analysis import Script, Write
from domain.sql.errors import cause_of
from domain.sql.findings import DatasetName, Details, Field, Findings, ScriptError, ScriptFile, untraced
from domain.sql.naming import EventCatalog
from domain.sql.parsing import parse
from domain.sql.spelling import spell
from domain.sql.tokens import line_at, tokenize

# Notes on a table in a statement, which reach the catalog with its name.
_DETAILS = "details"
_FILE_FORMATS = ("avro", "csv", "delta", "json", "orc", "parquet", "text")
# The target of a bare SELECT.
_CLIENT = DatasetName("", "")


class _Statement(NamedTuple):
    tree: exp.Expr
    source: ScriptFile

    @property
    def line(self) -> int:
        if isinstance(self.tree, exp.Command):
            written = self.tree.text("expression").strip() or self.tree.name
            return line_at(self.source.text, max(0, self.source.text.find(written)))
        return min((node.meta["line"] for node in self.tree.walk() if node.meta_get("line")), default=1)


class _Catalog:
    def __init__(self, dialect: Dialect, namespace: str, default_schema: Sequence[str]) -> None:
        address = address_of(namespace)
        technology = address.technology if address.kind is TechnologyKind.DATABASE else None
        prefix, separator = (technology.name_prefix, technology.separator) if technology else ("", ".")
        # A table is named as the server names one that its event leaves out: after a neighbour.
        neighbour = (namespace, prefix + (separator or ".").join([*default_schema, "\0"]))
        self._names = EventCatalog([], [neighbour], {}, dialect)
        self.details: dict[DatasetName, Details] = {}

    def table(self, reference: exp.Table) -> DatasetName:
        # Spark's parquet.`/data/orders`.
        is_path = reference.db.lower() in _FILE_FORMATS and "/" in reference.name
        dataset = storage_path(reference.name) if is_path else DatasetName(*self._names.table(reference))
        if details := reference.meta_get(_DETAILS):
            self.details[dataset] = details
        return dataset

    def columns(self, table: DatasetName) -> None:  # noqa: ARG002
        return None


def read_plain(
    sources: Sequence[ScriptFile], dialect: Dialect, namespace: str, default_schema: Sequence[str]
) -> Findings:
    statements = [_Statement(tree, source) for source in sources for tree in _parse(source, dialect)]
    for statement in statements:
        _note_definition(statement.tree, dialect)

    def follow(count: int) -> tuple[list[Write[DatasetName]], _Catalog] | str:
        """The writes of the first statements, or why they cannot be told."""
        catalog = _Catalog(dialect, namespace, default_schema)
        try:
            return Script(dialect, catalog, _CLIENT).add_all([each.tree for each in statements[:count]]), catalog
        except Exception as error:
            return cause_of(error)

    result = follow(len(statements))
    if isinstance(result, str):
        position = bisect_left(range(len(statements)), True, key=lambda last: isinstance(follow(last + 1), str))
        faulty = statements[position]
        raise ScriptError(faulty.line, f"The script cannot be followed: {follow(position + 1)}", faulty.source.file)
    return _findings(*result)


def _parse(source: ScriptFile, dialect: Dialect) -> list[exp.Expr]:
    with source.named_in_errors():
        try:
            return parse(source.text, dialect)
        except Exception as error:
            cause = cause_of(error)
        line = re.search(r"line (\d+)", cause)
        if line is None:
            tokenize(source.text, dialect)
        raise ScriptError(int(line[1]) if line else 1, f"The script cannot be read: {cause}")


def _note_definition(statement: exp.Expr, dialect: Dialect) -> None:
    table = statement.this.find(exp.Table) if isinstance(statement, exp.Create) and statement.this else None
    if table is None or statement.text("kind").upper() not in ("TABLE", "VIEW"):
        return
    comment = statement.find(exp.SchemaCommentProperty)
    details = Details(description=comment.name if comment else "", is_view=statement.text("kind").upper() == "VIEW")
    partitioning = statement.find(exp.PartitionedByProperty)
    columns = [*statement.this.expressions, *(partitioning.this.expressions if partitioning else ())]
    if not statement.find(exp.LikeProperty, exp.InheritsProperty):
        details.add_fields(_field(column, dialect) for column in columns if isinstance(column, exp.ColumnDef))
    table.meta[_DETAILS] = details


def _field(column: exp.ColumnDef, dialect: Dialect) -> Field:
    comment = column.find(exp.CommentColumnConstraint)
    data_type = column.kind.sql(dialect, comments=False) if column.kind else ""
    return Field(spell(column.this, dialect), data_type, comment.name if comment else "")


def _findings(writes: list[Write[DatasetName]], catalog: _Catalog) -> Findings:
    findings = Findings(details=catalog.details)
    for write in writes:
        if write.target == _CLIENT:
            findings.queried.update(write.sources)
            continue
        findings.links.setdefault(write.target, {})
        findings.about(write.target).add_fields(map(Field, write.columns or ()))
        for source, relations in write.sources.items():
            findings.link(write.target, source, relations, source not in write.unresolved)
        if write.unresolved:
            findings.remarks.append(untraced(write.target.name))
    findings.remarks += filter(None, [_partly_named([*findings.inputs, *findings.links])])
    return findings


def _partly_named(datasets: Sequence[DatasetName]) -> str | None:
    for namespace, name in sorted(datasets):
        address = address_of(namespace)
        technology = address.technology if address.kind is TechnologyKind.DATABASE else None
        if technology and len(technology.parts(name)) < len(technology.levels):
            full = ".".join(technology.levels).lower()
            return f"Other producers name a table as {full}, and will not meet {name}. Give a default schema"
    return None

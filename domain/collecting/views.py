"""The lineage of a database's views, from their definitions."""

from typing import NamedTuple

from sqlglot import exp

from domain.collecting.survey import Survey, TableName
from domain.relations import Relation
from domain.sql.analysis import NotUnderstoodError, Script, Write
from domain.sql.dialects import dialect_of
from domain.sql.errors import cause_of
from domain.sql.findings import DatasetName, untraced
from domain.sql.marks import Unread
from domain.sql.scripting.runner import Runner
from domain.sql.spelling import spell

# The view being read. No table has an empty name.
_VIEW = TableName("", "")


class ViewLineage(NamedTuple):
    # None where they are unknown.
    sources: dict[DatasetName, set[Relation]] | None
    remark: str = ""


class ViewReader:
    """Also the catalog that the analysis asks for tables and their columns."""

    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._dialect = dialect_of(survey.dialect)
        self._by_folded = {(each.schema.lower(), each.name.lower()): each for each in survey.tables}

    def lineage(self, view: TableName) -> ViewLineage:
        survey, dependencies = self._survey, self._survey.tables[view].dependencies
        name = survey.dataset(view).name
        known = (survey.partitions.get(each, each) for each in dependencies or ())
        sources: dict[DatasetName, set[Relation]] = {
            survey.dataset(each): set() for each in known if each in survey.tables
        }
        try:
            write = self._analyse(view)
        except Exception as error:
            if dependencies is None:
                return ViewLineage(None, f"The view {name} has no lineage: {cause_of(error)}")
            return ViewLineage(sources, f"The view {name} has links but no column relations: {cause_of(error)}")
        # What the survey lacks is a system table.
        for source in write.sources.keys() & survey.tables.keys():
            sources.setdefault(survey.dataset(source), set()).update(write.sources[source])
        if write.gaps:
            return ViewLineage(sources, f"The view {name} may have more sources: {min(write.gaps).cause}")
        return ViewLineage(sources, untraced(name) if write.unresolved & survey.tables.keys() else "")

    def table(self, reference: exp.Table) -> TableName:
        if not reference.name:
            return _VIEW
        *above, name = (spell(part, self._dialect) for part in reference.parts)
        survey = self._survey
        if above[:-1] and survey.database and above[-2].lower() != survey.database.lower():
            raise NotUnderstoodError(f"it reads another database, {above[-2]}")
        # SQLite's main.orders is orders.
        table = TableName(above[-1] if above and survey.default_schema else survey.default_schema, name)
        table = survey.partitions.get(table, table)
        return table if table in survey.tables else self._by_folded.get((table.schema.lower(), name.lower()), table)

    def columns(self, table: TableName) -> list[str] | None:
        found = self._survey.tables.get(table)
        return [column.name for column in found.columns] if found and found.columns else None

    def _analyse(self, view: TableName) -> Write[TableName]:
        table = self._survey.tables[view]
        if table.fault or not table.definition:
            raise NotUnderstoodError(table.fault or "the database does not show its definition")
        sql = table.definition.strip().removesuffix(";")
        runner = Runner(self._dialect)
        # The analysis takes VALUES only within a query.
        runner.run(f"SELECT * FROM ({sql}) AS v" if sql.startswith("VALUES") else sql)
        statement = runner.statements[0]
        if isinstance(statement, Unread):
            raise NotUnderstoodError(statement.cause)
        query = statement.expression if isinstance(statement, exp.Create) else statement
        if not isinstance(query, exp.Query | exp.Values):
            raise NotUnderstoodError("its definition has syntax that is not supported")
        # The database's own names for the columns stand, whatever the select list calls them.
        target = exp.Schema(
            this=exp.Table(this=exp.to_identifier("", quoted=True)),
            expressions=[exp.to_identifier(column.name, quoted=True) for column in table.columns],
        )
        script = Script(self._dialect, self)
        writes = script.add_all([exp.Create(this=target, kind="VIEW", expression=query)])
        if not writes or (script.gaps and not writes[0].sources):
            raise NotUnderstoodError(script.gaps[0].cause)
        return writes[0]

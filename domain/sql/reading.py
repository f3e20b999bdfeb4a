"""What one run's SQL says about its lineage. Plain values go in and come out, so any process can do the work."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec
from sqlglot import Dialect, exp

from domain.history.analyses import set_aside
from domain.relations import Relation, distinct
from domain.sql.analysis import Script, Write
from domain.sql.dialects import dialects_to_try
from domain.sql.errors import NotUnderstoodError, cause_of
from domain.sql.masking import mask_literals
from domain.sql.naming import Dataset, EventCatalog
from domain.sql.parsing import parse
from domain.sql.statements import created_table, exported_query, name_of

__all__ = ["Dataset", "SqlReading", "SqlRequest", "SqlSource", "SqlWrite", "mask_literals", "read_sql"]

Schemas = Mapping[Dataset, Sequence[str]]

_DBT_SUFFIX = "__dbt_tmp"


class SqlRequest(NamedTuple):
    query: str
    dialect: str | None
    # As the run's events spell them, sorted.
    inputs: tuple[Dataset, ...]
    outputs: tuple[Dataset, ...]


class SqlSource(msgspec.Struct):
    dataset: Dataset
    relations: tuple[Relation, ...]
    # There may be more relations than these.
    unresolved: bool


class SqlWrite(msgspec.Struct):
    # Not always one of the event's outputs.
    target: Dataset
    sources: list[SqlSource]
    # The select list of a bare SELECT or CREATE AS, when it is known in full.
    columns: list[str] | None


class SqlReading(msgspec.Struct):
    writes: list[SqlWrite] = []
    # The datasets whose schemas were asked for, known or not. No other schema can change this reading.
    consulted: list[Dataset] = []
    # A dataset as the event spells it, and as the database does. The other fields use the second spelling.
    respelled: list[tuple[Dataset, Dataset]] = []
    # The event's datasets that the SQL names. One that is in no write has no link: it is only emptied, say.
    named: list[Dataset] = []
    # Those of them that exist only while the SQL runs.
    temporary: list[Dataset] = []
    # The outputs that it fills from files.
    loaded: list[Dataset] = []
    # Why the SQL is set aside. There are no writes then.
    warning: str | None = None


def read_sql(request: SqlRequest, schemas: Schemas) -> SqlReading:
    """Never raises for bad SQL. For Flink's dialect, call `read_flink` instead."""
    if not request.inputs and not request.outputs:
        return SqlReading()
    try:
        return _read(request, schemas)
    except Exception as error:
        return SqlReading(warning=set_aside(cause_of(error)))


def _read(request: SqlRequest, schemas: Schemas) -> SqlReading:
    dialect, statements = _parse(request)
    catalog = EventCatalog(request.inputs, request.outputs, schemas, dialect)
    statements = _with_dbt_swaps(statements, catalog)
    only_output = request.outputs[0] if len(request.outputs) == 1 else None
    script = Script(dialect, catalog, only_output)
    writes = script.add_all(statements)
    if not writes:
        if len(request.outputs) > 1 and any(map(exported_query, statements)):
            raise NotUnderstoodError("it is a bare SELECT, and the event has several outputs")
        return SqlReading()
    named = _named_datasets(statements, catalog)
    _check_against_event(writes, named, request, catalog)
    temporary = {dataset for table in script.temporary for dataset in catalog.candidates(table)}
    return SqlReading(
        writes=[_stored(write) for write in sorted(writes, key=lambda write: write.target)],
        consulted=sorted(catalog.consulted),
        respelled=sorted(catalog.respelled.items()),
        named=sorted({catalog.respelled.get(dataset, dataset) for dataset in named}),
        temporary=sorted(temporary),
        loaded=sorted(_loaded_datasets(statements, catalog).intersection(request.outputs) - temporary),
    )


def _parse(request: SqlRequest) -> tuple[Dialect, list[exp.Expr]]:
    errors = []
    for dialect in dialects_to_try(request.dialect, (namespace for namespace, _ in request.outputs + request.inputs)):
        try:
            return dialect, parse(request.query, dialect)
        except NotUnderstoodError as error:
            errors.append(error)
    raise errors[0]


def _with_dbt_swaps(statements: list[exp.Expr], catalog: EventCatalog) -> list[exp.Expr]:
    """dbt builds a model as `x__dbt_tmp`, and may rename or drop that in SQL that the event does not carry."""
    endings: list[exp.Expr] = []
    for position, statement in enumerate(statements):
        table = created_table(statement)
        if table and _DBT_SUFFIX in table.name.lower() and not catalog.candidates(table):
            later = (other for each in statements[position + 1 :] for other in each.find_all(exp.Table))
            if any(name_of(other)[-1:] == name_of(table)[-1:] and other.parent_select for other in later):
                endings.append(exp.Drop(kind="TABLE", tables=[table.copy()]))
            else:
                model = table.this.copy()
                model.set("this", table.name[: table.name.lower().index(_DBT_SUFFIX)])
                endings.append(exp.Alter(this=table.copy(), actions=[exp.AlterRename(this=exp.Table(this=model))]))
    return statements + endings


def _named_datasets(statements: Sequence[exp.Expr], catalog: EventCatalog) -> set[Dataset]:
    """What is loaded from files or written to them is left to the producer's report."""
    inspected = (each for each in statements if not isinstance(each, exp.Copy | exp.LoadData))
    tables = (table for statement in inspected for table in statement.find_all(exp.Table))
    return {dataset for table in tables for dataset in catalog.candidates(table)}


def _loaded_datasets(statements: Sequence[exp.Expr], catalog: EventCatalog) -> set[Dataset]:
    loads = (
        each
        for each in statements
        if isinstance(each, exp.LoadData) or (isinstance(each, exp.Copy) and each.args.get("kind"))
    )
    targets = filter(None, (load.this.find(exp.Table) for load in loads))
    return {dataset for table in targets for dataset in catalog.candidates(table)}


def _check_against_event(
    writes: Sequence[Write[Dataset]], named: set[Dataset], request: SqlRequest, catalog: EventCatalog
) -> None:
    outputs = {*request.outputs, *(catalog.respelled.get(output) for output in request.outputs)}
    if not any(write.target in outputs for write in writes):
        raise NotUnderstoodError(f"it writes {_shown(writes[0].target)}, and none of the event's outputs")
    sources = {source for write in writes for source in write.sources}
    for source in sorted(sources - named):
        if _DBT_SUFFIX in source[1].lower():
            raise NotUnderstoodError(f"it reads {_shown(source)}, which dbt filled in other SQL")
    unread = next((each for each in request.inputs if each not in named), None)
    if unread and not sources:
        raise NotUnderstoodError(f"it reads no table, while the event has the input {_shown(unread)}")
    if unread and (guessed := sorted(sources & catalog.guessed.keys())):
        name = catalog.guessed[guessed[0]]
        raise NotUnderstoodError(f"it reads {name}, which the event does not name, and not the input {_shown(unread)}")


def _shown(dataset: Dataset) -> str:
    return dataset[1][:200]


def _stored(write: Write[Dataset]) -> SqlWrite:
    sources = [
        SqlSource(source, distinct(sorted(relations)), source in write.unresolved)
        for source, relations in sorted(write.sources.items())
    ]
    return SqlWrite(write.target, sources, write.columns)

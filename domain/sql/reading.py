"""What one run's SQL says about its lineage. Plain values go in and come out, so any process can do the work."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec
from sqlglot import Dialect, exp

from domain.history.analyses import set_aside
from domain.history.reports import SqlRole
from domain.relations import Relation, distinct
from domain.sql import dbt
from domain.sql.analysis import Script, Write
from domain.sql.dialects import dialects_to_try
from domain.sql.effects import effects_of
from domain.sql.errors import NotUnderstoodError, cause_of
from domain.sql.masking import mask_literals
from domain.sql.naming import Dataset, EventCatalog
from domain.sql.parsing import parse
from domain.sql.statements import exported_query

__all__ = ["Dataset", "SqlReading", "SqlRequest", "SqlSource", "SqlWrite", "mask_literals", "read_sql"]

Schemas = Mapping[Dataset, Sequence[str]]


class SqlRequest(NamedTuple):
    query: str
    dialect: str | None
    # As the run's events spell them, sorted.
    inputs: tuple[Dataset, ...]
    outputs: tuple[Dataset, ...]
    role: SqlRole = SqlRole.SCRIPT
    certain_inputs: tuple[Dataset, ...] = ()


class SqlSource(msgspec.Struct):
    dataset: Dataset
    relations: tuple[Relation, ...]
    # There may be more relations than these.
    unresolved: bool


class SqlWrite(msgspec.Struct):
    # Not always one of the event's outputs.
    target: Dataset
    sources: list[SqlSource]
    # The select list of a bare SELECT or CREATE AS. Empty unless it is known in full.
    columns: list[str] | None


class SqlReading(msgspec.Struct):
    writes: list[SqlWrite] = []
    # The datasets whose schemas were asked for, known or not. No other schema can change this reading.
    consulted: list[Dataset] = []
    # A dataset as the event spells it, and as the database does. The other fields use the second spelling.
    respelled: list[tuple[Dataset, Dataset]] = []
    # The event's datasets that the SQL accounts for. One that is in no write has no link: it is only emptied, say.
    named: list[Dataset] = []
    # The event's datasets that are no lasting tables: temporary ones, CTEs, and dbt's logical names.
    temporary: list[Dataset] = []
    # The outputs that it fills from files.
    loaded: list[Dataset] = []
    replaced: list[Dataset] = []
    partitioned: list[Dataset] = []
    dropped: list[Dataset] = []
    # Whether its select lists are spelled out, and so rest on no schema.
    is_literal: bool = False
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
    statements = dbt.without_scratch_tables(statements, is_model=request.role is SqlRole.MODEL)
    is_fragment = request.role is SqlRole.FRAGMENT
    # What an engine did with the rows of a fragment's bare SELECT is not in the SQL.
    only_output = request.outputs[0] if len(request.outputs) == 1 and not is_fragment else None
    script = Script(dialect, catalog, only_output)
    writes = script.add_all(statements)
    if not writes and len(request.outputs) > 1 and not is_fragment and any(map(exported_query, statements)):
        raise NotUnderstoodError("it is a bare SELECT, and the event has several outputs")
    temporary = {dataset for table in script.temporary for dataset in catalog.candidates(table)}
    effects = effects_of(statements, catalog.listed)
    reading = SqlReading(
        replaced=sorted(effects.replaced - temporary),
        partitioned=sorted(effects.partitioned),
        dropped=sorted(effects.dropped - temporary),
    )
    if is_fragment:
        writes = _within_event(writes, request, catalog)
    if writes:
        named = _named_datasets(statements, catalog) - _read_in_vain(statements, writes, catalog) | temporary
        temporary |= _no_tables(statements, named, request, catalog)
        _check_against_event(writes, named | temporary, request, catalog, effects.dropped)
        for write in writes if request.role is SqlRole.SNAPSHOT else ():
            if write.columns and write.target == only_output and any(map(exported_query, statements)):
                write.columns = dbt.with_snapshot_columns(write.columns, dialect)
        reading.writes = [_stored(write) for write in sorted(writes, key=lambda write: write.target)]
        reading.consulted = sorted(catalog.consulted)
        reading.named = sorted({catalog.respelled.get(dataset, dataset) for dataset in named})
        reading.temporary = sorted(temporary)
        reading.loaded = sorted(_loaded_datasets(statements, catalog).intersection(request.outputs) - temporary)
        reading.is_literal = not any(map(_copies_columns, statements))
    reading.respelled = sorted(catalog.respelled.items())
    return reading


def _within_event(writes: list[Write[Dataset]], request: SqlRequest, catalog: EventCatalog) -> list[Write[Dataset]]:
    """The engine knows all its tables, so any other name in its SQL is a temporary view."""
    listed = {catalog.respelled.get(each, each) for each in request.inputs + request.outputs}
    for write in writes:
        if not listed.issuperset(write.sources):
            write.sources = {source: each for source, each in write.sources.items() if source in listed}
            write.unresolved, write.columns = set(write.sources), None
    return [write for write in writes if write.target in listed]


def _read_in_vain(statements: Sequence[exp.Expr], writes: list[Write[Dataset]], catalog: EventCatalog) -> set[Dataset]:
    """What only an unused CTE reads. No row comes from it, but the statement fails without it."""
    used = {dataset for write in writes for dataset in (write.target, *write.sources)}
    ctes = (cte for statement in statements for cte in statement.find_all(exp.CTE))
    return {each for each in _named_datasets(list(ctes), catalog) if catalog.respelled.get(each, each) not in used}


def _no_tables(
    statements: Sequence[exp.Expr], named: set[Dataset], request: SqlRequest, catalog: EventCatalog
) -> set[Dataset]:
    """The inputs of which the SQL shows that they do not exist under that name."""
    tables = [table for statement in statements for table in statement.find_all(exp.Table)]
    ctes = {cte.alias.lower() for statement in statements for cte in statement.find_all(exp.CTE)}
    stored = [table for table in tables if table.db or table.name.lower() not in ctes]
    read = {dataset for table in stored for dataset in catalog.candidates(table)}
    unread = set(request.inputs) - read - set(request.outputs)
    inlined = {each for each in unread if dbt.EPHEMERAL_PREFIX + each[1].lower().rpartition(".")[2] in ctes}
    if request.role not in (SqlRole.MODEL, SqlRole.SNAPSHOT):
        return inlined
    own = (table for table in stored if table.db and not dbt.is_in_ephemeral_model(table))
    unlisted = {catalog.table(table) for table in own if not catalog.candidates(table)}
    return inlined.union(dbt.renamed_sources(unread - inlined - named - set(request.certain_inputs), unlisted))


def _copies_columns(statement: exp.Expr) -> bool:
    nodes = statement.find_all(exp.Star, exp.Clone, exp.LikeProperty, exp.Alter, exp.Pivot, exp.Columns)
    return any(not isinstance(node.parent, exp.Count) for node in nodes)


def _parse(request: SqlRequest) -> tuple[Dialect, list[exp.Expr]]:
    errors = []
    for dialect in dialects_to_try(request.dialect, (namespace for namespace, _ in request.outputs + request.inputs)):
        try:
            return dialect, parse(request.query, dialect)
        except NotUnderstoodError as error:
            errors.append(error)
    raise errors[0]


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
    writes: Sequence[Write[Dataset]],
    named: set[Dataset],
    request: SqlRequest,
    catalog: EventCatalog,
    dropped: set[Dataset],
) -> None:
    outputs = {*request.outputs, *(catalog.respelled.get(output) for output in request.outputs)}
    if outputs.isdisjoint(dropped.union(write.target for write in writes)):
        raise NotUnderstoodError(f"it writes {_shown(writes[0].target)}, and none of the event's outputs")
    sources = {source for write in writes for source in write.sources}
    unread = next((each for each in request.inputs if each not in named), None)
    # Such a statement calls a function that does the work, unless it is all of a model, such as a calendar.
    if unread and not sources and request.role is SqlRole.SCRIPT:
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

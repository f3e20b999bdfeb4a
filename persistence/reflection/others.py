"""Reads any other database through its SQLAlchemy driver, in a transaction that is never committed."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress

from sqlalchemy import URL, Connection, Inspector, NullPool, create_engine, inspect, make_url
from sqlalchemy.engine.interfaces import ReflectedColumn
from sqlalchemy.exc import ArgumentError, CompileError, DBAPIError, NoSuchModuleError, SAWarning, SQLAlchemyError

from domain.collecting.survey import StoredRoutine, Survey, Table, TableName
from domain.errors import InvalidInputError
from domain.flink.addresses import database_at
from domain.naming.names import address_of
from domain.sql.findings import Field
from persistence.reflection.errors import UnreadableDatabaseError, one_line

_SYSTEM_SCHEMAS = {"information_schema", "performance_schema", "pg_catalog", "mysql", "sys", "system"}
_MSSQL_ROUTINES = """
    SELECT schema_name(o.schema_id), o.name, coalesce(m.definition, '')
    FROM sys.objects o JOIN sys.sql_modules m ON m.object_id = o.object_id
    WHERE o.type IN ('P', 'IF', 'TF', 'TR') AND o.is_ms_shipped = 0
"""
_MYSQL_ROUTINES = """
    SELECT routine_schema, routine_name, 'PROCEDURE' FROM information_schema.routines WHERE routine_type = 'PROCEDURE'
    UNION ALL SELECT trigger_schema, trigger_name, 'TRIGGER' FROM information_schema.triggers
"""


def survey_other(location: str, namespace: str | None) -> Survey:
    try:
        url = make_url(location)
        engine = create_engine(url, poolclass=NullPool)
    except (NoSuchModuleError, ImportError) as error:
        raise InvalidInputError(f"Install the SQLAlchemy driver for {location.partition(':')[0]}: {error}") from None
    except (ArgumentError, ValueError):
        raise InvalidInputError("The database URL is not valid: check its host, port and options") from None
    if engine.dialect.is_async:
        raise InvalidInputError(f"{url.drivername} is an asynchronous driver. Name a synchronous one")
    namespace = namespace or _namespace(url)
    try:
        with engine.connect() as connection, warnings.catch_warnings(action="ignore", category=SAWarning):
            if engine.dialect.name in ("mysql", "mariadb"):
                connection.exec_driver_sql("SET SESSION TRANSACTION READ ONLY")
            survey = _survey(inspect(connection), url, namespace)
            survey.routines = [each for each in _routines(connection) if each.schema in survey.schemas]
            return survey
    except InvalidInputError:
        raise
    except Exception as error:
        # Drivers share no class of errors.
        raise UnreadableDatabaseError(namespace, getattr(error, "orig", error), url.password) from None


def _namespace(url: URL) -> str:
    host = f"[{url.host}]" if ":" in (url.host or "") else url.host or "localhost"
    server = database_at(f"jdbc:{url.get_backend_name()}://{host}{f':{url.port}' if url.port else ''}")
    if server is None:
        raise InvalidInputError("The URL does not say how to name the server. Give --namespace")
    return server.namespace


def _survey(inspector: Inspector, url: URL, namespace: str) -> Survey:
    technology = address_of(namespace).technology
    given = (url.database or str(url.query.get("service_name", ""))).partition("/")[0]
    # Where names have two levels, as in MySQL, SQLAlchemy's schemas are the databases.
    has_database = technology is not None and len(technology.levels) == 3
    if has_database and not given:
        raise InvalidInputError("The URL must name a database")
    schemas = sorted(each for each in inspector.get_schema_names() if each.lower() not in _SYSTEM_SCHEMAS)
    tables = {name: table for schema in schemas for name, table in _tables(inspector, schema)}
    default_schema = inspector.default_schema_name or next(iter(schemas), "")
    survey = Survey(namespace, given if has_database else "", inspector.dialect.name, default_schema, schemas, tables)
    survey.chosen_schemas = [given] if not has_database and given in schemas else []
    # These databases hide what a user may not read, and one user's crawl must not archive another's tables.
    unnamed_place = None if has_database or survey.chosen_schemas else url.database
    survey.vantage = " ".join(filter(None, [unnamed_place, url.username and f"as {url.username}"]))
    return survey


def _tables(inspector: Inspector, schema: str) -> Iterator[tuple[TableName, Table]]:
    views, materialized = inspector.get_view_names(schema), _if_any(inspector.get_materialized_view_names, schema)
    for name in {*inspector.get_table_names(schema), *views, *materialized}:
        table = Table(is_view=name in views or name in materialized, is_materialized=name in materialized)
        try:
            table.columns = [_field(inspector, column) for column in inspector.get_columns(name, schema)]
            with suppress(NotImplementedError):
                table.definition = inspector.get_view_definition(name, schema) if table.is_view else ""
            with suppress(NotImplementedError):
                table.comment = inspector.get_table_comment(name, schema)["text"] or ""
        except SQLAlchemyError as error:
            if isinstance(error, DBAPIError) and error.connection_invalidated:
                raise
            table.fault = one_line(getattr(error, "orig", error))
        yield TableName(schema, name), table


def _routines(connection: Connection) -> Iterator[StoredRoutine]:
    """SQLAlchemy has no way to list them, so only the databases that are known here have any."""
    if connection.dialect.name == "mssql":
        yield from (StoredRoutine(*row) for row in connection.exec_driver_sql(_MSSQL_ROUTINES))
    elif connection.dialect.name in ("mysql", "mariadb"):
        quote = connection.dialect.identifier_preparer.quote_identifier
        for schema, name, kind in connection.exec_driver_sql(_MYSQL_ROUTINES).all():
            show = f"SHOW CREATE {kind} {quote(schema)}.{quote(name)}"
            try:
                definition = connection.exec_driver_sql(show, ()).one()[2]
            except DBAPIError as error:
                if error.connection_invalidated:
                    raise
                definition = None
            yield StoredRoutine(schema, name, definition or "")


def _if_any(names_in: Callable[[str], list[str]], schema: str) -> list[str]:
    try:
        return names_in(schema)
    except NotImplementedError:
        return []


def _field(inspector: Inspector, column: ReflectedColumn) -> Field:
    try:
        data_type = column["type"].compile(inspector.dialect)
    except CompileError:
        data_type = "ANY"
    return Field(column["name"], data_type, column.get("comment") or "")

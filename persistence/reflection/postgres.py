"""Reads PostgreSQL's own catalog, which shows every table whatever the user may select."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import asyncpg

from domain.collecting.survey import StoredRoutine, Survey, Table, TableName
from domain.naming.names import address_of
from domain.sql.findings import Field
from persistence.engine.dialects.postgresql_url import PostgresUrl
from persistence.reflection.errors import UnreadableDatabaseError

_CONNECT_SECONDS = 10
# Definitions leave out the schema of exactly what is on the path, so the user's own path must not count.
_SETTINGS = "SET LOCAL search_path = public; SET LOCAL lock_timeout = '30s'; SET LOCAL jit = off"
# Showing a definition locks the view's tables until the transaction ends, and locks are limited.
_VIEWS_AT_ONCE = 100

_SCHEMAS = "SELECT oid, nspname FROM pg_namespace WHERE nspname !~ '^pg_' AND nspname != 'information_schema'"
_TABLES = """
    SELECT c.oid, c.relnamespace, c.relname, c.relkind::text, d.description,
           CASE WHEN c.relispartition THEN pg_partition_root(c.oid)::oid END AS root
    FROM pg_class c
    LEFT JOIN pg_description d ON (d.classoid, d.objoid, d.objsubid) = (c.tableoid, c.oid, 0)
    WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm') AND c.relnamespace = ANY($1::oid[])
"""
_COLUMNS = """
    SELECT a.attrelid, a.attname, format_type(a.atttypid, a.atttypmod), coalesce(d.description, '')
    FROM pg_attribute a
    LEFT JOIN pg_description d ON (d.classoid, d.objoid, d.objsubid) = ('pg_class'::regclass, a.attrelid, a.attnum)
    WHERE a.attrelid = ANY($1::oid[]) AND a.attnum > 0 AND NOT a.attisdropped
    ORDER BY a.attrelid, a.attnum
"""
_DEFINITIONS = """
    SELECT r.ev_class, coalesce(pg_get_viewdef(r.ev_class), ''), ARRAY(
        SELECT DISTINCT d.refobjid FROM pg_depend d
        WHERE (d.classid, d.objid) = (r.tableoid, r.oid)
          AND d.refclassid = 'pg_class'::regclass AND d.refobjid != r.ev_class
    )
    FROM pg_rewrite r WHERE r.ev_class = ANY($1::oid[]) AND r.rulename = '_RETURN'
"""
# Those of extensions are left out. A function in another language can only be seen to be called.
_ROUTINES = """
    SELECT p.pronamespace, p.proname, pg_get_functiondef(p.oid)
    FROM pg_proc p JOIN pg_language l ON l.oid = p.prolang
    WHERE p.pronamespace = ANY($1::oid[]) AND (p.prokind = 'p' OR p.prokind = 'f' AND l.lanname IN ('sql', 'plpgsql'))
      AND NOT EXISTS (SELECT FROM pg_depend d WHERE (d.classid, d.objid, d.deptype) = (p.tableoid, p.oid, 'e'))
    UNION ALL
    SELECT c.relnamespace, t.tgname, pg_get_triggerdef(t.oid)
    FROM pg_trigger t JOIN pg_class c ON c.oid = t.tgrelid
    WHERE c.relnamespace = ANY($1::oid[]) AND NOT t.tgisinternal AND NOT c.relispartition AND t.tgenabled != 'D'
"""


def survey_postgres(location: str, namespace: str | None) -> Survey:
    url = PostgresUrl(location)
    namespace = namespace or _namespace(url)
    try:
        return asyncio.run(_survey(url, namespace))
    except (OSError, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
        raise UnreadableDatabaseError(namespace, error, url.password) from None


def _namespace(url: PostgresUrl) -> str:
    named = []
    for host, port in url.servers:
        is_socket = not host or host.startswith("/")
        named.append(f"{'localhost' if is_socket else f'[{host}]' if ':' in host else host}:{port}")
    return address_of(f"postgres://{','.join(named)}").namespace


async def _survey(url: PostgresUrl, namespace: str) -> Survey:
    # With no cached statements, it also works through PgBouncer.
    connection = await url.connect(_CONNECT_SECONDS, cached_statements=0)
    try:
        async with _reading(connection):
            database = await connection.fetchval("SELECT current_database()")
            schemas = {row["oid"]: row["nspname"] for row in await connection.fetch(_SCHEMAS)}
            rows = await connection.fetch(_TABLES, list(schemas))
            names = {row["oid"]: TableName(schemas[row["relnamespace"]], row["relname"]) for row in rows}
            tables = {row["oid"]: _table(row["relkind"], row["description"]) for row in rows if not row["root"]}
            for oid, *column in await connection.fetch(_COLUMNS, list(tables)):
                tables[oid].columns.append(Field(*column))
            routines = [
                StoredRoutine(schemas[oid], *rest) for oid, *rest in await connection.fetch(_ROUTINES, list(schemas))
            ]
        views = [oid for oid, table in tables.items() if table.is_view]
        for start in range(0, len(views), _VIEWS_AT_ONCE):
            async with _reading(connection):
                for oid, definition, read in await connection.fetch(_DEFINITIONS, views[start:][:_VIEWS_AT_ONCE]):
                    tables[oid].definition = definition
                    tables[oid].dependencies = [names[each] for each in read if each in names]
    finally:
        await connection.close()
    partitions = {names[row["oid"]]: names[row["root"]] for row in rows if row["root"] in names}
    by_name = {names[oid]: table for oid, table in tables.items()}
    return Survey(
        namespace,
        database,
        "postgres",
        "public",
        sorted(schemas.values()),
        by_name,
        partitions,
        system_schemas=("information_schema", "pg_catalog"),
        routines=routines,
    )


@asynccontextmanager
async def _reading(connection: "asyncpg.Connection[Any]") -> AsyncIterator[None]:
    async with connection.transaction(isolation="repeatable_read", readonly=True):
        await connection.execute(_SETTINGS)
        yield


def _table(kind: str, comment: str | None) -> Table:
    return Table(comment=comment or "", is_view=kind in "vm", is_materialized=kind == "m")

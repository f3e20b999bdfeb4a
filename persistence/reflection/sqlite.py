"""Reads a SQLite file's catalog."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

from domain.collecting.survey import Survey, Table, TableName
from domain.errors import InvalidInputError
from domain.sql.findings import Field
from domain.text import storable
from persistence.reflection.errors import UnreadableDatabaseError, one_line

_TABLES = r"""
    SELECT name, type = 'view', sql FROM sqlite_master
    WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite\_%' ESCAPE '\'
"""
# The tables in which a virtual table keeps its data. An older SQLite ignores a pragma that it does not know.
_KINDS = "PRAGMA main.table_list"
# A schema with no types would be partial, and never lose a column.
_COLUMNS = "SELECT name, coalesce(nullif(type, ''), 'ANY') FROM pragma_table_xinfo(?) WHERE hidden != 1 ORDER BY cid"
_LOCK_SECONDS = 30


def survey_sqlite(path: Path, namespace: str | None) -> Survey:
    # What was taken for a path may be a connection string with a password.
    shown = "The database" if re.search("[=@]", str(path)) else str(path)
    try:
        if not path.is_file():
            raise InvalidInputError(f"{shown} is neither a SQLite file nor a URL such as postgresql://user@host/shop")
        path = path.resolve()
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", _LOCK_SECONDS, uri=True)) as connection:
            tables = _tables(connection)
    except sqlite3.Error as error:
        raise UnreadableDatabaseError(shown, error) from None
    except OSError as error:
        raise InvalidInputError(f"{shown}: {error.strerror}") from None
    place = storable(path.as_posix())
    if namespace:
        # Other files may be crawled under the same namespace.
        return Survey(namespace, "", "sqlite", "", [], tables, vantage=place)
    return Survey(f"sqlite://{place}", "", "sqlite", "", [], tables, system_schemas=("sqlite_master", "sqlite_schema"))


def _tables(connection: sqlite3.Connection) -> dict[TableName, Table]:
    connection.text_factory = lambda text: text.decode(errors="replace")
    connection.execute("BEGIN")
    rows = connection.execute(_TABLES).fetchall()
    shadows = {name for _, name, kind, *_ in connection.execute(_KINDS) if kind == "shadow"}
    tables = {}
    for name, is_view, sql in rows:
        if name in shadows:
            continue
        table = tables[TableName("", name)] = Table(is_view=bool(is_view), definition=sql if is_view else "")
        try:
            table.columns = [Field(*row) for row in connection.execute(_COLUMNS, [name])]
        except sqlite3.OperationalError as error:
            # A view over a table that has gone, or a virtual table whose module is not loaded.
            table.fault = one_line(error)
    return tables

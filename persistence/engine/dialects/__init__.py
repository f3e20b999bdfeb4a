"""All that differs between SQLite and PostgreSQL."""

import re
from pathlib import Path

from sqlalchemy import make_url

from domain.errors import InvalidInputError
from persistence.engine.dialects.base import Dialect
from persistence.engine.dialects.postgresql import PostgreSQL
from persistence.engine.dialects.sqlite import SQLite


def dialect_for(location: str) -> Dialect:
    if re.match(r"postgres(ql)?(\+asyncpg)?://", location):
        return PostgreSQL(location.replace("+asyncpg://", "://", 1))
    path = make_url(location).database if re.match(r"sqlite(\+aiosqlite)?://", location) else location
    if not path or path == ":memory:" or "://" in path:
        raise InvalidInputError("--database takes the path of a SQLite file or a postgresql:// URL")
    return SQLite(Path(path).expanduser())

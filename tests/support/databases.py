import sqlite3
from contextlib import closing

from tests.support.postgres import fetch


def in_database(database, statement):
    if "://" in database:
        return fetch(database, statement)
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        return connection.execute(statement).fetchall()


def own_seed(api, turn):
    """SQLite takes the even seeds and PostgreSQL the odd ones, so that no costly history is tried twice."""
    return 2 * turn + ("://" in api.database)

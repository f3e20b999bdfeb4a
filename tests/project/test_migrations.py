import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text
from sqlmodel import SQLModel

from domain.errors import InvalidInputError
from persistence.database import open_database
from tests.support.processes import catchment


@pytest.mark.filterwarnings("ignore:autogenerate skipping metadata-specified expression-based index")
def test_the_migrations_make_the_tables_of_the_models(api):
    def differences(connection):
        def belongs(item, *_):
            if str(item.name).startswith("document_terms"):
                # SQLite's text index is a virtual table, which no model can declare.
                return False
            return item.info.get("only", connection.dialect.name) == connection.dialect.name

        context = MigrationContext.configure(connection, opts={"include_object": belongs})
        return compare_metadata(context, SQLModel.metadata)

    async def compare():
        async with api.http.app.state.database.dialect.migration_engine().connect() as connection:
            return await connection.run_sync(differences)

    assert asyncio.run(compare()) == []


def test_processes_that_start_together_migrate_once(database):
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: catchment("token", "list", "--database", database), range(3)))

    assert [(result.returncode, result.stderr) for result in results] == [(0, "")] * 3


def test_a_database_of_an_unknown_format_is_refused(api):
    api.with_database(lambda db: db.execute(text("UPDATE alembic_version SET version_num = '9999'")))

    async def reopen():
        async with open_database(api.database):
            pass

    with pytest.raises(InvalidInputError, match="format 9999"):
        asyncio.run(reopen())

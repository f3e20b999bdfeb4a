import asyncio
from pathlib import Path

from sqlalchemy import Connection, inspect
from sqlalchemy.exc import DBAPIError

from domain.errors import BusyError, InvalidInputError
from persistence.engine import PAUSE_SECONDS, Dialect

_MIGRATIONS = Path(__file__).parents[1] / "migrations"


async def migrate(dialect: Dialect) -> None:
    """Of processes that start together, one migrates while the others wait."""
    while True:
        try:
            async with dialect.migration_engine().begin() as connection:
                if not await connection.run_sync(_is_current):
                    await connection.exec_driver_sql(dialect.lock)
                    await connection.run_sync(_upgrade)
                return
        except DBAPIError as error:
            if not isinstance(dialect.translate(error.orig or error), BusyError):
                raise InvalidInputError(f"The database cannot be set up: {str(error.orig).splitlines()[0]}") from None
            await asyncio.sleep(PAUSE_SECONDS)


def formats() -> list[str]:
    """The formats that this release can open, newest first."""
    return sorted((path.name.partition("_")[0] for path in _MIGRATIONS.glob("versions/[0-9]*.py")), reverse=True)


def _is_current(connection: Connection) -> bool:
    revisions = formats()
    has_format = inspect(connection).has_table("alembic_version")
    stored = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar() if has_format else None
    if stored is not None and stored not in revisions:
        raise InvalidInputError(f"The database is of format {stored}: a newer Catchment or another program made it")
    return stored == revisions[0]


def _upgrade(connection: Connection) -> None:
    # Importing Alembic would add a tenth of a second to every command.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")

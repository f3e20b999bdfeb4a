import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TypeVar

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, exc
from sqlalchemy.ext.asyncio import AsyncConnection

from domain.errors import BusyError, InvalidInputError, UnavailableError
from persistence.dialects import BUSY, UNAVAILABLE, WAIT_SECONDS, dialect_for
from persistence.transaction import Transaction, translated

T = TypeVar("T")

_MIGRATIONS = Path(__file__).with_name("migrations")


class Database:
    def __init__(self, location: str) -> None:
        self.dialect = dialect_for(location)
        # First come, first served: the databases' own locks would let back-to-back batches starve an edit.
        self._writing = asyncio.Lock()

    @asynccontextmanager
    async def reading(self, seconds: float | None = None) -> AsyncIterator[Transaction]:
        """One snapshot. A statement that outlasts `seconds` raises TimeoutError."""
        async with self._transaction() as transaction:
            await self.dialect.begin_reading(transaction.connection, seconds)
            yield transaction

    async def write(self, work: Callable[[Transaction], Awaitable[T]], *, patiently: bool = True) -> T:
        """Do and commit `work` as the only writer, across processes and machines.

        Without patience it raises BusyError if its turn does not come within a few seconds.
        """
        while True:
            try:
                async with self._turn(), self._transaction() as transaction:
                    await self.dialect.begin_writing(transaction.connection)
                    result = await work(transaction)
                    await transaction.connection.commit()
                    return result
            except BusyError:
                if not patiently:
                    raise
                await asyncio.sleep(0.05)

    async def migrate(self) -> None:
        try:
            if not await self._is_current():
                await self.write(lambda transaction: transaction.connection.run_sync(_upgrade))
        except exc.DBAPIError as error:
            raise InvalidInputError(f"The database cannot be set up: {str(error.orig).splitlines()[0]}") from None

    async def _is_current(self) -> bool:
        try:
            async with self.reading() as snapshot:
                return await snapshot.connection.run_sync(_is_current)
        except BusyError:
            # Another process is creating the file.
            return False

    async def close(self) -> None:
        await self.dialect.engine.dispose()

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        try:
            await asyncio.wait_for(self._writing.acquire(), WAIT_SECONDS)
        except TimeoutError:
            raise BusyError(BUSY) from None
        try:
            yield
        finally:
            self._writing.release()

    @asynccontextmanager
    async def _transaction(self) -> AsyncIterator[Transaction]:
        transaction = Transaction(await self._connect(), self.dialect)
        try:
            yield transaction
        except exc.DBAPIError as error:
            raise translated(error, self.dialect) from error.orig
        finally:
            await asyncio.shield(_release(transaction))

    async def _connect(self) -> AsyncConnection:
        try:
            return await self.dialect.engine.connect()
        except InvalidInputError:
            raise
        except Exception as error:
            meaning = translated(error, self.dialect)
            refusal = meaning if isinstance(meaning, BusyError) else UnavailableError(UNAVAILABLE)
            raise refusal from getattr(error, "orig", error)


@asynccontextmanager
async def open_database(location: str) -> AsyncIterator[Database]:
    database = Database(location)
    try:
        await database.migrate()
        yield database
    finally:
        await database.close()


async def _release(transaction: Transaction) -> None:
    await transaction.finish()
    try:
        await transaction.connection.close()
    except Exception:
        # The server went away, and its transaction with it.
        await transaction.connection.invalidate()


def _is_current(connection: Connection) -> bool:
    revisions = [script.revision for script in ScriptDirectory(_MIGRATIONS).walk_revisions()]
    stored = MigrationContext.configure(connection).get_current_revision()
    if stored is not None and stored not in revisions:
        raise InvalidInputError(f"The database is of format {stored}: a newer Catchment or another program made it")
    return stored == revisions[0]


def _upgrade(connection: Connection) -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")

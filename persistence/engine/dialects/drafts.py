"""A draft is a second set of the tables that events fill. It is built beside the live ones, and then replaces them."""

import copy
import secrets
from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import cache
from typing import Any

from sqlalchemy import MetaData, Table
from sqlalchemy.schema import CreateIndex, CreateTable

from domain.errors import BusyError
from persistence.engine.dialects.base import BUSY, WAIT_SECONDS, Dialect, RawRow
from persistence.engine.dialects.text_index import FTS_SUFFIX, fts_definition

Run = Callable[[str], Awaitable[Sequence[RawRow]]]

_DRAFT, _REPLACED = "draft_", "replaced_"
# Every snapshot on PostgreSQL takes this lock, so exchanging the tables can wait until no snapshot is open.
SNAPSHOT_LOCK = "LOCK TABLE rereading IN ACCESS SHARE MODE"
# New queries and events wait this long behind a slow query. PostgreSQL's autovacuum gives way after one second.
_LOCK_MILLISECONDS = 1_200
_FILLER_BYTES = 2**20
_ROWS_AT_ONCE = 5_000
# Without the rows up to this one, SQLite cannot open a text index even to drop it.
_FTS_STRUCTURE_ID = 10


@cache
def draft_table(table: Table) -> Table:
    return table.to_metadata(MetaData(), name=_DRAFT + table.name) if table.info.get("drafted") else table


@cache
def draft_dialect(live: Dialect) -> Dialect:
    """Compiles `FROM flow` as `FROM draft_flow AS flow`, so that the same statements serve both sets of tables."""

    class Compiler(live.compiler.statement_compiler):  # type: ignore[name-defined,misc]
        def visit_table(self, table: Table, **options: Any) -> str:
            name: str = super().visit_table(table, **options)
            if not name or not table.info.get("drafted"):
                return name
            alias = options.get("enclosing_alias")
            return _DRAFT + table.name + ("" if alias is not None and alias.element is table else f" AS {name}")

    draft: Any = copy.copy(live)
    draft.compiler = copy.copy(live.compiler)
    draft.compiler.statement_compiler = Compiler
    return draft  # type: ignore[no-any-return]


class Drafts:
    def __init__(self, dialect: Dialect, run: Run, tables: Sequence[Table]) -> None:
        self._compiler, self._run, self._tables = dialect.compiler, run, tables

    async def create(self) -> None:
        for statement in self._definitions():
            await self._run(str(statement.compile(dialect=self._compiler)))

    async def put_in_place(self) -> None:
        await self._wait_for_snapshots()
        for name in self._names():
            await self._run(f'ALTER TABLE "{name}" RENAME TO {_REPLACED}{name}')
            await self._run(f'ALTER TABLE {_DRAFT}{name} RENAME TO "{name}"')

    async def discard(self) -> None:
        await self._wait_for_snapshots()
        for name in self._names():
            await self._run(f"ALTER TABLE {_DRAFT}{name} RENAME TO {_REPLACED}{name}")

    async def clear_some(self) -> bool:
        """Removes some of the tables that were replaced or discarded, and returns whether they are all gone."""
        for table in self._tables:
            await self._run(f"DROP TABLE {_REPLACED}{table.name}")
        return True

    async def wipe_some_free_space(self) -> bool:
        """Overwrites some of the space that holds deleted rows, and returns whether none is left."""
        return True

    async def empty_log(self) -> None:
        """Empties the write-ahead log, outside a transaction. Raises BusyError while a query still needs the log."""

    async def _wait_for_snapshots(self) -> None:
        """Only PostgreSQL needs this. On SQLite, a snapshot keeps the tables that it began with."""

    def _names(self) -> list[str]:
        return [table.name for table in self._tables]

    def _definitions(self) -> Iterator[CreateTable | CreateIndex]:
        # The live indexes have their names already, and SQLite cannot rename an index.
        suffix = secrets.token_hex(3)
        for table in self._tables:
            draft = table.to_metadata(MetaData(), name=_DRAFT + table.name)
            elsewhere = {
                index.name for index in table.indexes if index.info.get("only") not in (None, self._compiler.name)
            }
            yield CreateTable(draft)
            for index in draft.indexes:
                if index.name not in elsewhere:
                    index.name = f"{str(index.name).replace(_DRAFT, '')}_{suffix}"  # type: ignore[assignment]
                    yield CreateIndex(index)


class _PostgreSQLDrafts(Drafts):
    async def create(self) -> None:
        await super().create()
        # The draft gets the live tables' owner and grants, since the operator's role may not be the server's.
        # It gets their columns' hints for the planner too.
        for table in self._tables:
            draft = _DRAFT + table.name
            access = f"""
                SELECT format('GRANT %s ON {draft} TO %s', privilege_type, grantee::regrole)
                FROM pg_class, aclexplode(relacl) WHERE oid = '"{table.name}"'::regclass AND grantee <> 0
                UNION ALL SELECT format('GRANT %s ON {draft} TO PUBLIC', privilege_type)
                FROM pg_class, aclexplode(relacl) WHERE oid = '"{table.name}"'::regclass AND grantee = 0
                UNION ALL SELECT format('ALTER TABLE {draft} OWNER TO %s', relowner::regrole)
                FROM pg_class WHERE oid = '"{table.name}"'::regclass
                UNION ALL SELECT format('ALTER TABLE {draft} ALTER %I SET (%s)', attname, unnest(attoptions))
                FROM pg_attribute WHERE attrelid = '"{table.name}"'::regclass AND attoptions IS NOT NULL"""
            for (statement,) in await self._run(access):
                await self._run(statement)

    async def _wait_for_snapshots(self) -> None:
        await self._run(f"SET LOCAL lock_timeout = {_LOCK_MILLISECONDS}")
        await self._run("LOCK TABLE rereading")


class _SQLiteDrafts(Drafts):
    """With `secure_delete` on, as it is on our connections, SQLite overwrites each page that it frees."""

    async def create(self) -> None:
        await super().create()
        for name in self._with_terms():
            await self._run(fts_definition(_DRAFT + name))

    async def clear_some(self) -> bool:
        left = {name for (name,) in await self._run("SELECT name FROM sqlite_schema WHERE type = 'table'")}
        for name in (_REPLACED + each for each in self._names() if _REPLACED + each in left):
            # Dropping a large table at once would hold up producers. A text index has its bulk in another table.
            rows = f"{name}_data WHERE id > {_FTS_STRUCTURE_ID}" if name.endswith(FTS_SUFFIX) else name
            await self._run(
                f"DELETE FROM {rows.split()[0]} WHERE rowid IN (SELECT rowid FROM {rows} LIMIT {_ROWS_AT_ONCE})"
            )
            if await self._run(f"SELECT 1 FROM {rows} LIMIT 1"):
                return False
            await self._run(f"DROP TABLE {name}")
        return True

    async def wipe_some_free_space(self) -> bool:
        # Release 0.1.0 freed pages without `secure_delete`. This zeroes them, in a table that is dropped next.
        for _ in range(20):
            if not (await self._run("PRAGMA freelist_count"))[0][0]:
                return True
            filler = f"hex(randomblob(16)), zeroblob({_FILLER_BYTES})"
            await self._run(f"INSERT INTO {_REPLACED}blob (key, body) VALUES ({filler})")
        return False

    async def empty_log(self) -> None:
        await self._run(f"PRAGMA busy_timeout = {_LOCK_MILLISECONDS}")
        try:
            is_in_use, *_ = (await self._run("PRAGMA wal_checkpoint(TRUNCATE)"))[0]
        finally:
            await self._run(f"PRAGMA busy_timeout = {WAIT_SECONDS * 1000}")
        if is_in_use:
            raise BusyError(BUSY)

    def _names(self) -> list[str]:
        return [*super()._names(), *(name + FTS_SUFFIX for name in self._with_terms())]

    def _with_terms(self) -> list[str]:
        return [table.name for table in self._tables if table.info.get("has_terms")]


def drafts_of(dialect: Dialect, run: Run, tables: Sequence[Table]) -> Drafts:
    return {"postgresql": _PostgreSQLDrafts, "sqlite": _SQLiteDrafts}[dialect.compiler.name](dialect, run, tables)

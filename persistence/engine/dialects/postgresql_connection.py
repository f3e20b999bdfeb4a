import asyncio
import math
import time
from collections.abc import Awaitable, Sequence, Sized
from typing import Any, TypeVar

import asyncpg

from persistence.engine.dialects.base import FEW_ROWS, MOST_KEYS, WAIT_SECONDS, RawRow
from persistence.engine.dialects.drafts import SNAPSHOT_LOCK
from persistence.engine.dialects.held_writes import HeldWrites
from persistence.engine.timeouts import LoopAwareTimeout

T = TypeVar("T")

_WRITER = int.from_bytes(b"catchmnt")
WRITER_LOCK = f"SELECT pg_advisory_xact_lock({_WRITER})"


def _settings(**values: object) -> str:
    """SET LOCAL ends with the transaction, so it is safe behind a pooler."""
    return "; ".join(f"SET LOCAL {name} = '{value}'" for name, value in values.items())


_BULK_METHODS = ("enable_seqscan", "enable_bitmapscan", "enable_hashjoin", "enable_mergejoin")
_ALWAYS = _settings(jit="off", random_page_cost=1.1)
# Planning a lookup costs more than running it, so its plan is kept. Any other statement is planned for its values.
_FOR_LOOKUPS = _settings(plan_cache_mode="force_generic_plan", **dict.fromkeys(_BULK_METHODS, "off"))
_FOR_OTHERS = _settings(
    plan_cache_mode="force_custom_plan",
    **dict.fromkeys(_BULK_METHODS, "on"),
    work_mem="32MB",
    parallel_tuple_cost=0.005,
)
# A planner that expects many matches would scan the table, and go through all of it if they prove to be few.
_FOR_SEARCHES = f"{_FOR_OTHERS}; {_settings(enable_seqscan='off', enable_mergejoin='off', parallel_tuple_cost=1e6)}"
# Cached plans are dropped this often. One that was made for small tables may join large ones in the wrong order.
_PLAN_SECONDS = 1
# A replica that freezes, or whose machine is gone, must not keep the others from writing. Whoever waits for it ends it.
_END_FROZEN_WRITER = f"""
SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
WHERE locktype = 'advisory' AND granted AND (classid::bigint << 32 | objid::bigint) = {_WRITER}
AND datname = current_database() AND usename = session_user
AND wait_event_type = 'Client' AND state_change < clock_timestamp() - interval '8s'
"""
# For one that signed in under another role, which nobody else may end.
_LOST_WRITER = _settings(idle_in_transaction_session_timeout="120s")
_LONGEST_WRITE_SECONDS = 900
# COPY takes more round trips, and half the time for each row.
_FEWEST_COPIED = 140


class PostgreSQLConnection:
    def __init__(self, driver: "asyncpg.Connection[Any]") -> None:
        self._driver = driver
        self._longest_wait: float = WAIT_SECONDS
        self._deadline: float | None = None
        self._planning, self._planned_at = _FOR_LOOKUPS, time.monotonic()
        self._held = HeldWrites()

    @property
    def is_closed(self) -> bool:
        return self._driver.is_closed()

    async def begin_reading(self, seconds: float | None) -> None:
        await self._begin(
            "REPEATABLE READ", SNAPSHOT_LOCK, _settings(statement_timeout=math.ceil((seconds or 0) * 1000))
        )
        self._longest_wait = (seconds or _LONGEST_WRITE_SECONDS) + 1
        self._deadline = time.monotonic() + seconds if seconds else None

    async def begin_writing(self) -> None:
        # READ COMMITTED, so that a writer that waited sees what the one before it wrote.
        try:
            await self._begin("READ COMMITTED", _settings(lock_timeout=f"{WAIT_SECONDS}s"), _LOST_WRITER, WRITER_LOCK)
        except asyncpg.LockNotAvailableError:
            await self._response(self._driver.execute(f"ROLLBACK; {_END_FROZEN_WRITER}"))
            raise
        self._longest_wait = _LONGEST_WRITE_SECONDS

    async def fetch(self, sql: str, parameters: Sequence[object]) -> Sequence[RawRow]:
        await self._send_held()
        return await self._run(_FOR_OTHERS, sql, parameters)

    async def look_up(self, sql: str, parameters: Sequence[object]) -> Sequence[RawRow]:
        await self._send_held_for(sql)
        is_bulk = any(isinstance(each, Sized) and len(each) > MOST_KEYS for each in parameters)
        return await self._run(_FOR_OTHERS if is_bulk else _FOR_LOOKUPS, sql, parameters)

    async def search(self, sql: str, parameters: Sequence[object]) -> Sequence[RawRow]:
        await self._send_held()
        return await self._run(_FOR_SEARCHES, sql, parameters)

    async def write_rows(self, sql: str, rows: Sequence[RawRow]) -> None:
        columns = list(zip(*rows, strict=True))
        if len(rows) > FEW_ROWS:
            await self.look_up(sql, columns)
        else:
            await self._send_held_for(sql)
            self._held.hold(sql, columns)

    async def append(self, table: str, columns: Sequence[str], sql: str, rows: Sequence[RawRow]) -> None:
        if len(rows) < _FEWEST_COPIED:
            return await self.write_rows(sql, rows)
        await self._send_held_for(sql)
        await self._response(self._driver.copy_records_to_table(table, columns=columns, records=rows))
        return None

    async def commit(self) -> None:
        await self._send_held()
        if await self._response(self._driver.execute("COMMIT")) != "COMMIT":
            raise RuntimeError("A transaction went on after one of its statements had failed")

    async def rollback(self) -> None:
        self._longest_wait, self._deadline, self._held = WAIT_SECONDS, None, HeldWrites()
        if self._driver.is_in_transaction():
            await self._response(self._driver.execute("ROLLBACK"))

    async def close(self) -> None:
        self._driver.terminate()

    async def _begin(self, isolation: str, *more: str) -> None:
        begin = [f"BEGIN ISOLATION LEVEL {isolation}", _ALWAYS, *more, self._plan(_FOR_LOOKUPS)]
        await self._response(self._driver.execute("; ".join(begin)))

    async def _send_held_for(self, sql: str) -> None:
        if self._held and self._held.bear_on(sql):
            await self._send_held()

    async def _send_held(self) -> None:
        if self._held:
            await self._run(_FOR_LOOKUPS, *self._held.take())

    async def _run(self, planning: str, sql: str, parameters: Sequence[object]) -> Sequence[RawRow]:
        if (planning is not self._planning or self._has_old_plans) and self._driver.is_in_transaction():
            await self._response(self._driver.execute(self._plan(planning)))
        # statement_timeout starts again for each statement. The driver's timeout enforces the snapshot's deadline.
        left = self._deadline and max(self._deadline - time.monotonic(), 0.001)
        return await self._response(self._driver.fetch(sql, *parameters, timeout=left))

    @property
    def _has_old_plans(self) -> bool:
        return time.monotonic() > self._planned_at + _PLAN_SECONDS

    def _plan(self, planning: str) -> str:
        """The SQL that switches to these planner settings, and drops old plans."""
        self._planning = planning
        if not self._has_old_plans:
            return planning
        self._planned_at = time.monotonic()
        return f"{planning}; DISCARD PLANS"

    async def _response(self, request: Awaitable[T]) -> T:
        """Awaits the server's response, with a timeout: a frozen server or a lost network sends no error."""
        timeout = LoopAwareTimeout(self._longest_wait + 0.5)
        try:
            async with timeout:
                return await request
        except TimeoutError:
            if not timeout.has_run_out:
                raise
            self._driver.terminate()
            raise ConnectionError("It does not answer") from None
        except (asyncio.CancelledError, asyncpg.InternalClientError):
            # The connection's state is unknown now. asyncpg also raises InternalClientError while a server shuts down.
            self._driver.terminate()
            raise

"""`python -m benchmarks.without FAST_PATH ARGUMENTS…` runs `catchment ARGUMENTS…` with a fast path switched off.

FAST_PATH may name several, joined by " + ".
"""

import math
import sys
from types import SimpleNamespace
from unittest.mock import patch

import msgspec

from api.cli.main import app
from api.graphql.runtime.executor import BudgetedExecutor
from persistence.engine.compiling import built_once
from persistence.engine.dialects.postgresql_connection import PostgreSQLConnection
from persistence.engine.queue import CallQueue
from persistence.reads.paging import PageRequest

_POSTGRESQL = "persistence.engine.dialects.postgresql_connection"


def _nothing(*_):
    return None


async def _none_of_them(*_):
    return set()


async def _one_by_one(*calls):
    return [await call for call in calls]


def _parse_all(members):
    return {name: msgspec.json.decode(raw) for name, raw in members.items()}


# For each fast path, what to replace and with what.
SWITCHES = {
    "nothing": {},
    "payload cache": {"domain.events.payload_cache.as_json": _nothing},
    "cache of run facets": {"domain.events.envelopes.as_json": _nothing},
    "member cache": {"domain.events.decoder._BYTES_PER_MEMBER": sys.maxsize},
    "lazy JSON": {"domain.events.lazy_json._parse_envelope": _parse_all},
    "unchanged names": {"persistence.derive.shortcuts.unchanged_names": _none_of_them},
    "repeated steps": {"persistence.derive.shortcuts.repeated_steps": _none_of_them},
    "plain members": {"persistence.derive.members.settle_members": _none_of_them},
    "tails of goes": {"persistence.record.pools._TAILS": ()},
    "idle first steps": {"persistence.derive.long_goes.idle_first_steps": _none_of_them},
    "long runs": {"domain.history.long_runs.MANY": sys.maxsize},
    "one schema": {"domain.identity.schemas._is_full_slot": _nothing},
    "analysis in the commit": {"api.workers.analyst.Analyst.attempt": _none_of_them},
    "plain queries": {"domain.sql.queries.plain_scopes": _nothing},
    "held writes": {f"{_POSTGRESQL}.FEW_ROWS": 0},
    "overlapped statements": {
        f"persistence.{module}.asyncio": SimpleNamespace(gather=_one_by_one)
        for module in ("record.history", "reads.links", "reads.columns")
    },
    "write-behind": {"persistence.engine.queue.CallQueue.write_behind": CallQueue.call},
    "COPY": {f"{_POSTGRESQL}._FEWEST_COPIED": math.inf},
    "kept plans": {f"{_POSTGRESQL}.PostgreSQLConnection.look_up": PostgreSQLConnection.fetch},
    "compiling once": {"persistence.engine.runner.built_once": built_once.__wrapped__},
    "GC thresholds": {"api.cli.serve.relax_garbage_collector": _nothing},
    "lingering": {"api.workers.writer._LINGER_SECONDS": 0},
    "inline decoding": {"api.intake.endpoints._LARGEST_INLINE": 0},
    "list executor": {"api.graphql.schema.schema.execution_context_class": BudgetedExecutor},
    "shared objects": {"api.graphql.runtime.executor._FEW": math.inf},
    "document cache": {"api.graphql.runtime.documents._LONGEST_REMEMBERED": 0},
    "large first cache": {"persistence.engine.dialects.sqlite._FIRST_CACHE_KB": 4_000},
    # No view then equals today's.
    "system sums": {"persistence.reads.systems.TODAY": None},
    "wide system links": {"persistence.reads.system_links.MOST_JOBS_SORTED": math.inf},
    "table scans": {"persistence.reads.paging.unindexed": lambda column: column},
    "counting scans": {"api.graphql.common.connections.PageRequest": lambda *fields: PageRequest(*fields[:4])},
    # Not a fast path: this shows what the search index costs.
    "indexing": {"persistence.record.unindexed.set": lambda _: ()},
    "query priority": {"api.workers.scheduling._PRIORITY_SECONDS": 0},
    "quick thread switches": {"api.cli.serve.THREAD_SWITCH_SECONDS": sys.getswitchinterval()},
    "heavy-query gaps": {"api.graphql.runtime.budget.HEAVY_OBJECTS": math.inf},
}

if __name__ == "__main__":
    for name in sys.argv[1].split(" + "):
        for target, replacement in SWITCHES[name].items():
            patch(target, replacement).start()
    app(sys.argv[2:])

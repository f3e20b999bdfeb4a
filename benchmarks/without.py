"""`python -m benchmarks.without FAST_PATH ARGUMENTS…` runs `catchment ARGUMENTS…` with one fast path switched off."""

import math
import sys
from unittest.mock import patch

from api.cli.main import app

_DIALECTS = "persistence.engine.dialects"


def _nothing(*_):
    return None


async def _none_of_them(*_):
    return set()


def _without_payload_cache():
    return {"domain.events.payload_cache._encoded": _nothing}


def _without_member_cache():
    return {"domain.events.decoder._BYTES_PER_MEMBER": sys.maxsize}


def _without_lazy_json():
    return {"domain.events.lazy_json._parse_envelope": _parse_all}


def _parse_all(members):
    import msgspec

    return {name: msgspec.json.decode(raw) for name, raw in members.items()}


def _without_write_behind():
    from persistence.engine.queue import CallQueue

    return {"persistence.engine.queue.CallQueue.write_behind": CallQueue.call}


def _without_kept_plans():
    from persistence.engine.dialects.postgresql_connection import PostgreSQLConnection

    return {f"{_DIALECTS}.postgresql_connection.PostgreSQLConnection.look_up": PostgreSQLConnection.fetch}


def _without_compiling_once():
    from persistence.engine.compiling import built_once

    return {"persistence.engine.runner.built_once": built_once.__wrapped__}


def _without_list_executor():
    from api.graphql.runtime.executor import BudgetedExecutor

    return {"api.graphql.schema.schema.execution_context_class": BudgetedExecutor}


def _without_system_sums():
    # No view then equals today's.
    return {"persistence.reads.systems.TODAY": None}


# For each fast path, what to replace and with what.
SWITCHES = {
    "nothing": dict,
    "payload cache": _without_payload_cache,
    "member cache": _without_member_cache,
    "lazy JSON": _without_lazy_json,
    "unchanged names": lambda: {"persistence.derive.shortcuts.unchanged_names": _none_of_them},
    "repeated steps": lambda: {"persistence.derive.shortcuts.repeated_steps": _none_of_them},
    "write-behind": _without_write_behind,
    "COPY": lambda: {f"{_DIALECTS}.postgresql_connection._FEWEST_COPIED": math.inf},
    "kept plans": _without_kept_plans,
    "compiling once": _without_compiling_once,
    "relaxed garbage collector": lambda: {"api.cli.serve.relax_garbage_collector": _nothing},
    "lingering": lambda: {"api.workers.writer._LINGER_SECONDS": 0},
    "inline decoding": lambda: {"api.intake.endpoints._LARGEST_INLINE": 0},
    "list executor": _without_list_executor,
    "shared objects": lambda: {"api.graphql.runtime.executor._FEW": math.inf},
    "document cache": lambda: {"api.graphql.runtime.documents._LONGEST_REMEMBERED": 0},
    "system sums": _without_system_sums,
    "wide system links": lambda: {"persistence.reads.system_links.MOST_JOBS_SORTED": math.inf},
    "table scans": lambda: {"persistence.reads.assets.AssetFilter.scans": False},
    "query priority": lambda: {"api.workers.scheduling._PRIORITY_SECONDS": 0},
    "quick thread switches": lambda: {"api.cli.serve.THREAD_SWITCH_SECONDS": sys.getswitchinterval()},
    "heavy-query gaps": lambda: {"api.graphql.runtime.budget.HEAVY_OBJECTS": math.inf},
}

if __name__ == "__main__":
    for target, replacement in SWITCHES[sys.argv[1]]().items():
        patch(target, replacement).start()
    app(sys.argv[2:])

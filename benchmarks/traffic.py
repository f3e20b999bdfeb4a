"""Intake of recorded dbt and Airflow events, beside the peer. It gets batches in every row, and reads no SQL."""

import os
import time
from contextlib import ExitStack
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path

from benchmarks import recorded
from benchmarks.clients import CLIENTS, send_singly
from benchmarks.harness import empty_database, report, serving, vacuum
from benchmarks.peer import report_beside, running_peer

_DAYS = 3
# So many teams' events make one turn.
_TEAMS_AT_ONCE = 10


def beside_peer(postgres, teams):
    folder = Path(os.environ.get("RECORDING", recorded.BIKES))
    first, *later = recorded.days(folder, teams, _DAYS)
    with ExitStack() as stack:
        databases = [stack.enter_context(empty_database(url)) for url in (postgres, postgres, None, postgres, None)]
        peer = stack.enter_context(running_peer(databases[0], datetime.now(UTC)))
        servers = [stack.enter_context(serving(database)) for database in databases[1:]]
        ways = [peer.send, *map(_in_batches, servers[:2]), *map(settled_singly, servers[2:])]
        report("Events/s", f"{'peer':>9}{'PostgreSQL':>18}{'SQLite':>18}")
        for label, days in (("first day", [first]), ("later days", later)):
            theirs, *ours = rates_of_days(ways, days)
            report_beside(f"batches, {label}", theirs, [(rate, rate / theirs) for rate in ours[:2]])
            report_beside(
                f"singly from {CLIENTS} clients, {label}", theirs, [(rate, rate / theirs) for rate in ours[2:]]
            )
            for database in databases:
                vacuum(database)


def _in_batches(server):
    return lambda lines: (server.send(lines), server.settle())


def settled_singly(server):
    return lambda lines: (send_singly(server, lines), server.settle())


def rates_of_days(ways, days):
    """Each of our turns lasts until all SQL is analysed and the search index is up to date."""
    count, seconds = 0, [0.0] * len(ways)
    for day in days:
        for start in range(0, len(day), _TEAMS_AT_ONCE):
            lines = list(chain.from_iterable(day[start : start + _TEAMS_AT_ONCE]))
            count += len(lines)
            for number, send in enumerate(ways):
                started = time.perf_counter()
                send(lines)
                seconds[number] += time.perf_counter() - started
    return [round(count / each) for each in seconds]

"""How long a piece of work keeps a producer waiting."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from uuid import uuid4

import orjson

from benchmarks.extremes import event, table
from benchmarks.harness import report


def other_event():
    run = {"eventTime": datetime.now(UTC).isoformat(), "run": {"runId": str(uuid4())}}
    return orjson.dumps(event("other", [], [table("other", "elsewhere")]) | run)


def beside(server, label, work):
    """Reports the producer's longest wait and the work's time, in seconds. Any answer but 200 fails."""
    producer, waits, started = server.another(), [], time.perf_counter()
    with ThreadPoolExecutor(1) as pool:
        working = pool.submit(work)
        while not waits or not working.done():
            sent = time.perf_counter()
            producer.post("/api/v1/lineage", other_event())
            waits.append(time.perf_counter() - sent)
            time.sleep(0.01)
        working.result()
    report(label, f"{max(waits):>9.2f}{time.perf_counter() - started:>9.1f}")

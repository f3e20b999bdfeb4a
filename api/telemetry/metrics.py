"""What is counted. Every label takes its values from a short list of ours."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache

from graphql import GraphQLError
from prometheus_client import CollectorRegistry, Counter, Histogram
from prometheus_client.metrics_core import Metric
from prometheus_client.multiprocess import MultiProcessCollector

from api.telemetry.logs import note

_SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
_BUCKETS = (0.001, 0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)

_registry = CollectorRegistry()
_requests = Counter("catchment_requests", "HTTP requests answered.", ["route", "status"], registry=_registry)
_seconds = Histogram("catchment_request_seconds", "Time to answer.", ["route"], buckets=_BUCKETS, registry=_registry)
_events = Counter("catchment_events", "Events received over HTTP.", ["outcome"], registry=_registry)
_operations = Counter("catchment_graphql_operations", "GraphQL operations.", ["outcome"], registry=_registry)

# Finding a series by its labels costs more than counting does.
_requests_of, _seconds_of, _operations_of = cache(_requests.labels), cache(_seconds.labels), cache(_operations.labels)
_stored, _refused = _events.labels("stored"), _events.labels("refused")


def count_request(route: str, status: int, seconds: float) -> None:
    _requests_of(route, status).inc()
    _seconds_of(route).observe(seconds)


def count_events(*, stored: int = 0, refused: int = 0) -> None:
    if stored:
        _stored.inc(stored)
    if refused:
        _refused.inc(refused)


def count_operation(errors: Sequence[GraphQLError]) -> None:
    """Counts by the code of the first error, since GraphQL's HTTP status is 200 either way."""
    outcome = (errors[0].extensions or {})["code"] if errors else "OK"
    _operations_of(outcome).inc()
    note(outcome=outcome)


def counted() -> list[Metric]:
    """The counts of all workers."""
    if _SHARED_FOLDER in os.environ:
        return list(MultiProcessCollector(None).collect())  # type: ignore[no-untyped-call]
    families = list(_registry.collect())
    for family in families:
        # With several workers these series do not exist, so one worker leaves them out too.
        family.samples = [sample for sample in family.samples if not sample.name.endswith("_created")]
    return families


@contextmanager
def shared_between_workers() -> Iterator[None]:
    """Workers that start meanwhile keep their counts in files, which any of them can add up."""
    with tempfile.TemporaryDirectory(prefix="catchment-metrics-") as folder:
        os.environ[_SHARED_FOLDER] = folder
        try:
            yield
        finally:
            del os.environ[_SHARED_FOLDER]

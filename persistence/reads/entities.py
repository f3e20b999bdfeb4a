"""The three kinds of entity that may be real or virtual."""

from collections.abc import Callable, Collection, Coroutine, Mapping
from typing import Any, TypeVar

from domain.catalog.entities import Asset, Job, System
from persistence.database import Transaction
from persistence.reads.assets import assets_by_name_id
from persistence.reads.jobs import jobs_by_id
from persistence.reads.systems import systems_by_id

E = TypeVar("E", bound=Asset | Job | System)

READERS: dict[type, Callable[[Transaction, Collection[int]], Coroutine[Any, Any, Mapping[int, Any]]]] = {
    Asset: assets_by_name_id,
    Job: jobs_by_id,
    System: systems_by_id,
}

from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass
from sys import maxsize
from typing import NamedTuple

from domain.catalog.graphs import ColumnId
from domain.lineage.evidence import NOWHERE
from domain.lineage.walk import Direction, WalkRequest, walk

# In place of a column's name: all the asset's columns, known or not.
WHOLE = ""


class Dependent(NamedTuple):
    """A column that a job computes from another. For a job that only reads, its asset is NOWHERE."""

    job_id: int
    column: ColumnId


Dependents = Callable[[Collection[ColumnId]], Awaitable[Mapping[ColumnId, list[Dependent]]]]


@dataclass
class Impact:
    id: str
    asset_ids: frozenset[int]
    job_ids: frozenset[int]
    truncated: bool


def with_enclosing(name: str) -> list[str]:
    """For the nested field `a.b.c`, the names `a`, `a.b` and `a.b.c`."""
    parts = name.split(".")
    return [".".join(parts[:count]) for count in range(1, len(parts) + 1)]


def overlaps(columns: Collection[ColumnId]) -> Callable[[ColumnId], set[ColumnId]]:
    """Finds those of the columns that are a given one, a field within it, or a struct around it."""
    within = defaultdict(set)
    for asset_id, name in columns:
        for outer in with_enclosing(name):
            within[asset_id, outer].add((asset_id, name))
    known = set(columns)
    return lambda given: within[given] | known.intersection((given[0], outer) for outer in with_enclosing(given[1]))


def _next_affected(dependents: Collection[Dependent]) -> set[ColumnId]:
    wholly = {asset_id for _, (asset_id, name) in dependents if name == WHOLE}
    return {
        (asset_id, WHOLE if asset_id in wholly else name) for _, (asset_id, name) in dependents if asset_id != NOWHERE
    }


async def walk_impact(
    bases: frozenset[ColumnId], depth: int, dependents: Dependents
) -> tuple[Collection[ColumnId], dict[ColumnId, list[Dependent]]]:
    """The columns that are reached, and what depends on each."""
    found: dict[ColumnId, list[Dependent]] = {}

    async def neighbours(frontier: Collection[ColumnId], _direction: Direction) -> dict[ColumnId, set[ColumnId]]:
        loaded = await dependents(frontier)
        found.update((column, loaded[column]) for column in frontier)
        return {column: _next_affected(found[column]) for column in frontier}

    reach = await walk(WalkRequest(bases, 0, depth, maxsize), neighbours)
    await neighbours(reach.depths.keys() - found.keys(), Direction.DOWNSTREAM)
    return reach.depths, found


def impact_of(
    impact_id: str, base_id: int, reached: Collection[ColumnId], dependents: Mapping[ColumnId, Collection[Dependent]]
) -> Impact:
    beyond = (column for each in reached for _, column in dependents[each] if column[0] != NOWHERE)
    return Impact(
        impact_id,
        frozenset(asset_id for asset_id, _ in reached) - {base_id},
        frozenset(job_id for each in reached for job_id, _ in dependents[each]),
        truncated=any(column not in reached and (column[0], WHOLE) not in reached for column in beyond),
    )

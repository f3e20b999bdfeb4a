from array import array
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from sys import maxsize
from typing import NamedTuple

from domain.catalog.graphs import ColumnId
from domain.lineage.evidence import NOWHERE
from domain.lineage.view import View
from domain.lineage.walk import Direction, WalkRequest, walk

# In place of a column's name: all the asset's columns, known or not.
WHOLE = ""


class Dependent(NamedTuple):
    """A column that a job computes from another. For a job that only reads, its asset is NOWHERE."""

    job_id: int
    column: ColumnId


Dependents = Callable[[Collection[ColumnId]], Awaitable[Mapping[ColumnId, list[Dependent]]]]
# For each asset, the jobs that read it, each with an asset that it writes or with NOWHERE.
Readings = Callable[[Collection[int]], Awaitable[Mapping[int, list[tuple[int, int]]]]]


class Ids(array):  # type: ignore[type-arg]
    """Up to millions of ids, in a tenth of a set's memory. It is hashed by identity, to be a loader's argument."""

    __hash__, __eq__ = object.__hash__, object.__eq__  # type: ignore[assignment]


class Affected(NamedTuple):
    asset_id: int
    depth: int
    # The asset from which it was first reached.
    source_id: int
    # In folded case. None for all of them.
    columns: frozenset[str] | None
    view: View


@dataclass
class Reached:
    """What a walk has found, by asset and nearest first."""

    depths: dict[int, int] = field(default_factory=dict)
    sources: dict[int, int] = field(default_factory=dict)
    # For the assets that are affected only in part.
    columns: dict[int, frozenset[str]] = field(default_factory=dict)
    job_ids: set[int] = field(default_factory=set)
    truncated: bool = False


class Impact(Sequence[Affected]):
    """The affected assets, by depth and then by id."""

    def __init__(self, impact_id: str, reached: Reached, left_out: Collection[int], view: View) -> None:
        self.id, self.truncated, self.columns, self._view = impact_id, reached.truncated, reached.columns, view
        self.asset_ids = Ids("q", (each for each in reached.depths if each not in left_out))
        self.job_ids = Ids("q", reached.job_ids)
        self._depths, self._sources = (
            array("q", map(each.__getitem__, self.asset_ids)) for each in (reached.depths, reached.sources)
        )

    @property
    def size(self) -> int:
        """About how many assets' worth of memory it takes. A set of columns takes ten times as much as the rest."""
        return len(self) + 10 * len(self.columns)

    def __len__(self) -> int:
        return len(self.asset_ids)

    def __getitem__(self, index: int) -> Affected:  # type: ignore[override]
        asset_id = self.asset_ids[index]
        return Affected(asset_id, self._depths[index], self._sources[index], self.columns.get(asset_id), self._view)


def with_enclosing(name: str) -> list[str]:
    """For the nested field `a.b.c`, the names `a`, `a.b` and `a.b.c`."""
    if "." not in name:
        return [name]
    parts = name.split(".")
    return [".".join(parts[:count]) for count in range(1, len(parts) + 1)]


def overlaps(columns: Collection[ColumnId]) -> Callable[[ColumnId], set[ColumnId]]:
    """Finds those of the columns that are a given one, a field within it, or a struct around it."""
    known, within = set(columns), defaultdict[ColumnId, set[ColumnId]](set)
    for asset_id, name in known:
        for outer in with_enclosing(name)[:-1]:
            within[asset_id, outer].add((asset_id, name))

    def overlapping(given: ColumnId) -> set[ColumnId]:
        around = {(given[0], outer) for outer in with_enclosing(given[1])} & known
        return around | within[given] if given in within else around

    return overlapping


def _next_affected(dependents: Collection[Dependent]) -> set[ColumnId]:
    wholly = {asset_id for _, (asset_id, name) in dependents if name == WHOLE}
    return {
        (asset_id, WHOLE if asset_id in wholly else name) for _, (asset_id, name) in dependents if asset_id != NOWHERE
    }


async def walk_impact(
    bases: frozenset[ColumnId], depth: int, dependents: Dependents
) -> tuple[dict[ColumnId, int], dict[ColumnId, list[Dependent]]]:
    """The depth of each column that is reached, and what depends on each."""
    found: dict[ColumnId, list[Dependent]] = {}

    async def neighbours(frontier: Collection[ColumnId], _direction: Direction) -> dict[ColumnId, set[ColumnId]]:
        loaded = await dependents(frontier)
        found.update((column, loaded[column]) for column in frontier)
        return {column: _next_affected(found[column]) for column in frontier}

    reach = await walk(WalkRequest(bases, 0, depth, maxsize), neighbours)
    await neighbours(reach.depths.keys() - found.keys(), Direction.DOWNSTREAM)
    return reach.depths, found


async def reach_of_columns(bases: frozenset[ColumnId], depth: int, dependents: Dependents) -> Reached:
    depths, found = await walk_impact(bases, depth, dependents)
    reached, names = Reached(), defaultdict(set)
    for (asset_id, name), at in depths.items():
        reached.depths.setdefault(asset_id, at)
        names[asset_id].add(name)
        for job_id, column in found[asset_id, name]:
            reached.job_ids.add(job_id)
            reached.sources.setdefault(column[0], asset_id)
            reached.truncated |= column[0] != NOWHERE and column not in depths and (column[0], WHOLE) not in depths
    reached.columns = {asset_id: frozenset(each) for asset_id, each in names.items() if WHOLE not in each}
    return reached


async def reach_of_asset(base_id: int, depth: int, readings: Readings) -> Reached:
    """The same for all of an asset's columns. Its nodes are plain ids, since there may be a million."""
    reached = Reached()

    async def neighbours(frontier: Collection[int], _direction: Direction) -> dict[int, list[int]]:
        found, beyond = await readings(frontier), defaultdict(list)
        for source_id in sorted(frontier):
            for job_id, target_id in found.get(source_id, ()):
                reached.job_ids.add(job_id)
                if target_id != NOWHERE and target_id not in reached.sources:
                    reached.sources[target_id] = source_id
                    beyond[source_id].append(target_id)
        return beyond

    reached.sources[base_id] = base_id
    reached.depths = (await walk(WalkRequest(frozenset([base_id]), 0, depth, maxsize), neighbours)).depths
    last = [each for each, at in reached.depths.items() if at == depth]
    reached.truncated = bool(await neighbours(last, Direction.DOWNSTREAM))
    return reached

"""Which runs of a batch a row went through, from the keys that are stamped on it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from heapq import heapify, heappop, heappush
from sys import maxsize
from typing import NamedTuple

from domain.catalog.entities import Asset, Job, Run, Tag
from domain.history.runs import is_tag
from domain.instants import FOREVER, Instant
from domain.lineage.evidence import NOWHERE
from domain.lineage.walk import Direction, WalkRequest, walk

_SOURCE_TAG = "sourceSystemId"


@dataclass
class BatchRun:
    """A run of the batch that names datasets."""

    run: Run
    job: Job
    at: Instant
    tags: list[Tag]
    # The sources of each of its targets. Either may be NOWHERE.
    flows: Mapping[int, Collection[int]]
    overwrites: Collection[int]
    rows_read: Mapping[int, int]
    rows_written: Mapping[int, int]


class Input(NamedTuple):
    asset: Asset
    names: Collection[str]
    tags: list[Tag]


class RecordStep(NamedTuple):
    run: Run
    rows_in: int | None
    rows_out: int | None


class RecordOrigin(NamedTuple):
    batch: Run
    sources: list[Asset]
    steps: list[RecordStep]


class _Hop(NamedTuple):
    """One run's link."""

    run: int
    source: int
    target: int


async def trace(
    batch: Run, runs: Sequence[BatchRun], inputs: Mapping[int, Input], source_key: str | None, job_key: str | None
) -> RecordOrigin | None:
    """Follows a row through the batch's runs. None if a key fits nothing in the batch."""
    routes = _Routes(sorted(runs, key=lambda each: (each.at, each.run.ended_at or FOREVER, each.run.run_id)))
    hops = routes.hops
    starts = {hop for hop in hops if hop.source != NOWHERE and not routes.is_product(hop)}
    if source_key is not None:
        named = {asset_id for asset_id, each in inputs.items() if source_key in _source_keys(each)}
        spellings = {source_key}.union(*(_source_keys(inputs[asset_id]) for asset_id in named))
        # Where sources share a staging table, only a tag tells whose rows a run handles.
        hops = {hop for hop in hops if spellings.issuperset(_tagged(routes.runs[hop.run].tags))}
        reading = {hop for hop in hops if hop.source in named}
        starts = reading & starts or reading
        hops = await routes.follow(starts, Direction.DOWNSTREAM, hops)
    if job_key is not None:
        through = {hop for hop in hops if job_key in (routes.runs[hop.run].job.name, routes.runs[hop.run].job.label)}
        hops = set().union(*[await routes.follow(through, direction, hops) for direction in Direction])
    if not hops and (source_key, job_key) != (None, None):
        return None
    sources = [inputs[asset_id].asset for asset_id in {hop.source for hop in starts & hops}]
    return RecordOrigin(batch, sorted(sources, key=lambda asset: (asset.name, asset.id)), routes.steps(hops))


def _tagged(tags: Iterable[Tag]) -> set[str]:
    return {tag.value for tag in tags if tag.value and is_tag(tag.key, _SOURCE_TAG)}


def _source_keys(source: Input) -> set[str]:
    return {*source.names, source.asset.label, *_tagged(source.tags)}


class _Routes:
    def __init__(self, runs: Sequence[BatchRun]) -> None:
        self.runs = runs
        self.hops = {
            _Hop(number, source, target)
            for number, run in enumerate(runs)
            for target, sources in run.flows.items()
            for source in sources
        }
        self._into: dict[int, list[_Hop]] = defaultdict(list)
        self._out_of: dict[int, list[_Hop]] = defaultdict(list)
        self._overwritten_at: dict[int, set[Instant]] = defaultdict(set)
        for hop in self.hops:
            self._into[hop.target].append(hop)
            self._out_of[hop.source].append(hop)
            if hop.target in runs[hop.run].overwrites:
                self._overwritten_at[hop.target].add(runs[hop.run].at)

    def is_product(self, hop: _Hop) -> bool:
        """Whether what it reads was written within the batch."""
        return bool(self._next_to(hop, Direction.UPSTREAM)) or hop.source == hop.target

    async def follow(self, starts: set[_Hop], direction: Direction, within: set[_Hop]) -> set[_Hop]:
        async def neighbours(frontier: frozenset[_Hop], _direction: Direction) -> dict[_Hop, set[_Hop]]:
            return {hop: self._next_to(hop, direction) & within for hop in frontier}

        depths = (maxsize, 0) if direction is Direction.UPSTREAM else (0, maxsize)
        return set((await walk(WalkRequest(frozenset(starts), *depths, maxsize), neighbours)).depths)

    def steps(self, hops: set[_Hop]) -> list[RecordStep]:
        targets, feeders = defaultdict(set), defaultdict[int, set[int]](set)
        for hop in hops:
            targets[hop.run].add(hop.target)
            feeders[hop.run] |= {each.run for each in self._next_to(hop, Direction.UPSTREAM) & hops} - {hop.run}
        return [_step(self.runs[number], targets[number]) for number in _in_order(feeders)]

    def _next_to(self, hop: _Hop, direction: Direction) -> set[_Hop]:
        if direction is Direction.UPSTREAM:
            return {writer for writer in self._into[hop.source] if self._passes(writer, hop)}
        return {reader for reader in self._out_of[hop.target] if self._passes(hop, reader)}

    def _passes(self, writer: _Hop, reader: _Hop) -> bool:
        """Rows can be read from the start of their writer until their table is overwritten."""
        written, read = self.runs[writer.run], self.runs[reader.run]
        is_gone = any(written.at < at < read.at for at in self._overwritten_at[writer.target])
        return writer.target != NOWHERE and written.at <= (read.run.ended_at or FOREVER) and not is_gone


def _in_order(feeders: Mapping[int, set[int]]) -> list[int]:
    """Each run after those that feed it, and otherwise by time."""
    sorter = TopologicalSorter(feeders)
    try:
        sorter.prepare()
    except CycleError:
        return sorted(feeders)
    ready, order = list(sorter.get_ready()), []
    heapify(ready)
    while ready:
        order.append(heappop(ready))
        sorter.done(order[-1])
        for number in sorter.get_ready():
            heappush(ready, number)
    return order


def _step(run: BatchRun, targets: set[int]) -> RecordStep:
    """Counts every source of those targets, so that rows in and rows out can be compared."""
    sources = {source for target in targets for source in run.flows[target]}
    return RecordStep(run.run, _total(run.rows_read, sources), _total(run.rows_written, targets))


def _total(rows: Mapping[int, int], asset_ids: set[int]) -> int | None:
    counted = [rows[asset_id] for asset_id in asset_ids if asset_id in rows]
    return sum(counted) if counted else None

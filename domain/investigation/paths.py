from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import islice
from sys import maxsize

from domain.lineage.walk import Direction, Neighbours, WalkRequest, walk


async def shortest_paths(
    source: int, target: int, max_depth: int, most: int, neighbours: Neighbours[int]
) -> list[list[int]]:
    """The asset ids along each path. The walk goes up from the target, since far fewer links lead in than out."""
    feeds: dict[int, list[int]] = defaultdict(list)
    seen = {target}

    async def until_found(frontier: frozenset[int], direction: Direction) -> Mapping[int, Collection[int]]:
        next_to = await neighbours(frontier, direction)
        level = [(near, far) for near in sorted(frontier) for far in next_to.get(near, ())]
        for near, far in level:
            if far not in seen or far == source:
                feeds[far].append(near)
        seen.update(far for _, far in level)
        return {} if source in feeds else next_to

    def onward(path: list[int]) -> Iterator[list[int]]:
        for asset_id in feeds[path[-1]]:
            yield from [[*path, target]] if asset_id == target else onward([*path, asset_id])

    await walk(WalkRequest(frozenset([target]), max_depth, 0, maxsize), until_found)
    return list(islice(onward([source]), most))

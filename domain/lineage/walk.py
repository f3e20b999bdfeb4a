"""The one breadth-first walk, for assets, columns and systems alike."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Set
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Generic, TypeVar

# A node is anything hashable and sortable. The order decides which nodes a limit cuts.
N = TypeVar("N", bound=Any)


class Direction(Enum):
    UPSTREAM = "UPSTREAM"
    DOWNSTREAM = "DOWNSTREAM"


class Side(Enum):
    BASE = "BASE"
    UPSTREAM = "UPSTREAM"
    DOWNSTREAM = "DOWNSTREAM"
    BOTH = "BOTH"


Neighbours = Callable[[frozenset[N], Direction], Awaitable[Mapping[N, Collection[N]]]]


@dataclass(frozen=True)
class WalkRequest(Generic[N]):
    bases: frozenset[N]
    upstream_depth: int
    downstream_depth: int
    max_nodes: int
    # Nodes to open by one more level, if the walk reaches them.
    expansions: frozenset[tuple[N, Direction]] = frozenset()

    def depth(self, direction: Direction) -> int:
        return self.upstream_depth if direction is Direction.UPSTREAM else self.downstream_depth


@dataclass
class Reach(Generic[N]):
    # The depth of each node that was reached, nearest first.
    depths: dict[N, int] = field(default_factory=dict)
    truncated: bool = False
    # The nodes that lie upstream and downstream of a base, bases included.
    on_side: dict[Direction, set[N]] = field(default_factory=lambda: defaultdict(set))
    # The direction in which an expansion first found each node.
    expanded_toward: dict[N, Direction] = field(default_factory=dict)

    def side(self, node: N) -> Side:
        if self.depths[node] == 0:
            return Side.BASE
        upstream, downstream = node in self.on_side[Direction.UPSTREAM], node in self.on_side[Direction.DOWNSTREAM]
        if upstream and downstream:
            return Side.BOTH
        return (
            Side.UPSTREAM
            if upstream or (not downstream and self.expanded_toward[node] is Direction.UPSTREAM)
            else Side.DOWNSTREAM
        )

    def admit(self, nodes: Set[N], depth: int, max_nodes: int) -> list[N]:
        new = sorted(nodes - self.depths.keys())
        room = max_nodes - len(self.depths)
        self.truncated |= len(new) > room
        self.depths.update(dict.fromkeys(new[:room], depth))
        return new[:room]


async def walk(request: WalkRequest[N], neighbours: Neighbours[N]) -> Reach[N]:
    """Go out from the bases level by level, both ways in step, so that a limit cuts the farthest."""
    reach: Reach[N] = Reach()
    newest = reach.admit(request.bases, 0, request.max_nodes)
    frontiers = {direction: set(newest) for direction in Direction}
    for direction in Direction:
        reach.on_side[direction].update(newest)

    depth = 0
    while not reach.truncated and (newest or any(frontiers.values())):
        level: set[N] = set()
        for direction in Direction:
            walking = frontiers[direction] if depth < request.depth(direction) else set()
            expanding = {node for node, way in request.expansions if way is direction}.intersection(newest)
            if not (opened := frozenset(walking | expanding)):
                frontiers[direction] = set()
                continue
            next_to, on_side = await neighbours(opened, direction), reach.on_side[direction]
            walked, expanded = _beyond(walking, next_to), _beyond(expanding, next_to)
            frontiers[direction] = walked - on_side
            on_side |= walked | _beyond(expanding & on_side, next_to)
            reach.expanded_toward = dict.fromkeys(expanded, direction) | reach.expanded_toward
            level |= walked | expanded
        depth += 1
        newest = reach.admit(level, depth, request.max_nodes)
    return reach


def _beyond(nodes: Iterable[N], next_to: Mapping[N, Collection[N]]) -> set[N]:
    return set().union(*(next_to.get(node, ()) for node in nodes))

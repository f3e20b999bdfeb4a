"""Which links hold when: a job's statements, replayed in order.

New, late and repeated events, merges, splits and rebuilds differ only in where the replay starts.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from domain.history.steps import StepEffect
from domain.instants import FOREVER, Instant
from domain.lineage.evidence import NOWHERE, Evidence, StepLineage, add_up
from domain.relations import RelationSets


class Flow(NamedTuple):
    """One job's link, or its lone read or write, for as long as it stayed the same."""

    source: int
    target: int
    claim: Evidence
    valid_from: Instant
    valid_until: Instant = FOREVER


def replay(
    stored: Iterable[Flow],
    since: Instant,
    statements: Iterable[StepLineage],
    removed_files: Mapping[int, Instant],
    relation_sets: RelationSets,
) -> set[Flow]:
    """Rewind `stored` to `since`, apply the statements from then on, and return what it should be.

    `stored` needs the flows that began or ended since then, and the open ones that a statement can touch.
    """
    open_flows: dict[int, dict[int, Flow]] = defaultdict(dict)
    for flow in stored:
        if flow.valid_from < since:
            open_flows[flow.target][flow.source] = flow._replace(valid_until=FOREVER)
    ended: set[Flow] = set()

    def end(flow: Flow, at: Instant) -> None:
        del open_flows[flow.target][flow.source]
        if flow.valid_from < at:
            ended.add(flow._replace(valid_until=at))

    for statement in statements:
        closed = _closed_targets(statement, open_flows)
        for target in closed:
            for flow in list(open_flows[target].values()):
                claimed = flow.source in statement.claims.get(target, ())
                if not claimed and not _was_consumed(flow, statement, removed_files):
                    end(flow, statement.at)
        for target, claims in statement.claims.items():
            for source, claim in claims.items():
                if held := open_flows[target].get(source):
                    claim = _updated(held.claim, claim, statement, target in closed, relation_sets)
                    if claim == held.claim:
                        continue
                    end(held, statement.at)
                open_flows[target][source] = Flow(source, target, claim, statement.at)
    return ended.union(*(flows.values() for flows in open_flows.values()))


def _closed_targets(statement: StepLineage, open_targets: Iterable[int]) -> set[int]:
    if statement.replaces_all:
        return set(open_targets)
    return statement.settled if statement.effect is StepEffect.COMPLETES else set()


def _was_consumed(flow: Flow, statement: StepLineage, removed_files: Mapping[int, Instant]) -> bool:
    """A delivery that was loaded and removed remains a source, until a declaration says otherwise."""
    removed = removed_files.get(flow.source, FOREVER) <= statement.at
    return removed and flow.target != NOWHERE and statement.effect is not StepEffect.DECLARES


def _updated(held: Evidence, new: Evidence, statement: StepLineage, closes: bool, sets: RelationSets) -> Evidence:
    if statement.effect is StepEffect.DECLARES:
        return new
    if closes:
        return new if new.relations else held._replace(basis=new.basis)
    return add_up(held, new, sets)

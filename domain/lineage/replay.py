"""Which links hold when: the lineages of a job's steps, replayed in order.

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
    evidence: Evidence
    valid_from: Instant
    valid_until: Instant = FOREVER


def replay(
    stored: Iterable[Flow],
    since: Instant,
    lineages: Iterable[StepLineage],
    removed_files: Mapping[int, Instant],
    relation_sets: RelationSets,
) -> set[Flow]:
    """Rewinds `stored` to `since`, applies the lineages from then on, and returns the flows that should be stored.

    `stored` needs the flows that began or ended since then, and the open ones that a lineage can change.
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

    for lineage in lineages:
        closed = _closed_targets(lineage, open_flows)
        for target in closed:
            for flow in list(open_flows[target].values()):
                is_named = flow.source in lineage.sources.get(target, ())
                if not is_named and not _was_consumed(flow, lineage, removed_files):
                    end(flow, lineage.at)
        for target, sources in lineage.sources.items():
            for source, evidence in sources.items():
                if held := open_flows[target].get(source):
                    evidence = _updated(held.evidence, evidence, lineage, target in closed, relation_sets)
                    if evidence == held.evidence:
                        continue
                    end(held, lineage.at)
                open_flows[target][source] = Flow(source, target, evidence, lineage.at)
    return ended.union(*(flows.values() for flows in open_flows.values()))


def _closed_targets(lineage: StepLineage, open_targets: Iterable[int]) -> set[int]:
    if lineage.replaces_all:
        return set(open_targets)
    return lineage.complete_targets if lineage.effect is StepEffect.REPLACES_SOURCES else set()


def _was_consumed(flow: Flow, lineage: StepLineage, removed_files: Mapping[int, Instant]) -> bool:
    """A file that was loaded and then removed remains a source, until a declaration says otherwise."""
    removed = removed_files.get(flow.source, FOREVER) <= lineage.at
    return removed and flow.target != NOWHERE and lineage.effect is not StepEffect.REPLACES_ALL


def _updated(held: Evidence, new: Evidence, lineage: StepLineage, closes: bool, sets: RelationSets) -> Evidence:
    """A completed run replaces a link's evidence, but keeps the old relations if it has none. Other runs add to it."""
    if lineage.effect is StepEffect.REPLACES_ALL:
        return new
    if closes:
        return new if new.relations else held._replace(basis=new.basis)
    return add_up(held, new, sets)

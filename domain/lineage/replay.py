"""Which links hold when: the steps of all the jobs that write a table, replayed in one order.

A step ends its own job's links by its effect, and other jobs' links into each table that it replaces. New, late and
repeated events, merges, splits and rebuilds differ only in where the replay starts.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from domain.history.steps import StepEffect
from domain.instants import BEGINNING, DAY, FOREVER, Instant
from domain.lineage.evidence import NOWHERE, Basis, ColumnCoverage, Evidence, Links, StepLineage, add_up, coverage_of
from domain.relations import RelationSets

# Longer than the gap of a monthly job. Without a limit, one rollback would keep the old job's links for ever.
_LONGEST_TURN = 45 * DAY


class Flow(NamedTuple):
    """One job's link, or its lone read or write, for as long as it stayed the same."""

    job: int
    source: int
    target: int
    evidence: Evidence
    valid_from: Instant
    valid_until: Instant = FOREVER
    # The job that ended it by replacing the target.
    displaced_by: int | None = None


class Shift(NamedTuple):
    """What another job must know of a job's latest step before it displaces that job."""

    # Until when the job was at work, and the date that it completed for.
    until: Instant = BEGINNING
    nominal: Instant | None = None


class Turn(NamedTuple):
    """A step in its place among those of other jobs."""

    at: Instant
    job: int
    shift: Shift
    lineage: StepLineage


@dataclass
class Past:
    """What a replay starts from."""

    # The flows that began or ended since their job's start, the open ones that a step can change, and the displaced.
    flows: set[Flow] = field(default_factory=set)
    # For each job, its last step before its start.
    shifts: dict[int, Shift] = field(default_factory=dict)
    # When each (source, target) was first linked, where a step replaces that source from that target.
    copied_at: dict[tuple[int, int], Instant] = field(default_factory=dict)
    # When each source file was removed.
    removed_files: dict[int, Instant] = field(default_factory=dict)


def replay(past: Past, since: Mapping[int, Instant], turns: Iterable[Turn], relation_sets: RelationSets) -> set[Flow]:
    """Rewinds each job to its start, applies the turns, which are in order, and returns the flows to store."""
    tables = _Tables(past, since, relation_sets)
    for _, together in groupby(turns, attrgetter("at")):
        at_once = list(together)
        for turn in at_once:
            tables.apply(turn)
        for turn in at_once:
            for target in turn.lineage.replaced:
                tables.displace(target, turn)
    return tables.flows()


def only_added_to(lineages: Collection[StepLineage]) -> Links:
    """The targets in which one job's steps end no link and look at none but their own, with those links."""
    if any(each.replaces_all for each in lineages):
        return {}
    links, others = Links(), set[int]()
    for each in lineages:
        for target in each.sources.keys() | each.complete_targets:
            links.setdefault(target, {}).update(each.sources.get(target, {}))
        others.update(each.replaced, (target for _, target in each.withdrawn))
        others.update(each.complete_targets if each.effect is not StepEffect.ADDS else ())
    return {target: sources for target, sources in links.items() if target not in others and NOWHERE not in sources}


def spliced(replayed: Iterable[Flow], stored: Iterable[Flow], until: Instant) -> set[Flow]:
    """For a replay that stopped early: its flows before that time, and the stored ones from then on."""
    later, flows = {flow[:3]: flow for flow in stored if flow.valid_until >= until}, set[Flow]()
    for flow in replayed:
        if flow.valid_until < until:
            flows.add(flow)
        elif rest := later.pop(flow[:3], None):
            flows.add(flow._replace(valid_until=rest.valid_until, displaced_by=rest.displaced_by))
        else:
            flows.add(flow._replace(valid_until=until))
    return flows.union(rest._replace(valid_from=until) for rest in later.values() if rest.valid_until > until)


class _Tables:
    def __init__(self, past: Past, since: Mapping[int, Instant], relation_sets: RelationSets) -> None:
        self._since, self._relation_sets = since, relation_sets
        self._removed_files, self._copied_at, self._shifts = past.removed_files, past.copied_at, dict(past.shifts)
        # By target, job and source.
        self._open: dict[int, dict[int, dict[int, Flow]]] = defaultdict(lambda: defaultdict(dict))
        self._targets: dict[int, set[int]] = defaultdict(set)
        self._ended: set[Flow] = set()
        # By job and target, the jobs that have displaced it there.
        self._displacers: dict[tuple[int, int], set[int]] = defaultdict(set)
        for flow in past.flows:
            if flow.valid_until < since[flow.job]:
                self._ended.add(flow)
                self._displacers[flow.job, flow.target].update(filter(None, [flow.displaced_by]))
            elif flow.valid_from < since[flow.job]:
                self._begin(flow._replace(valid_until=FOREVER, displaced_by=None))

    def flows(self) -> set[Flow]:
        return self._ended.union(*(held.values() for by_job in self._open.values() for held in by_job.values()))

    def apply(self, turn: Turn) -> None:
        at, job, shift, lineage = turn
        self._shifts[job] = shift
        closed = self._closed_targets(turn)
        for target in closed:
            for flow in list(self._open[target][job].values()):
                if flow.source not in lineage.sources.get(target, ()) and not self._is_spared(flow, turn):
                    self._end(flow, at)
        for source, target in lineage.withdrawn:
            if ended := self._open[target][job].get(source):
                self._end(ended, at)
        for target, sources in lineage.sources.items():
            own = self._open[target][job]
            for source, evidence in sources.items():
                if held := own.get(source):
                    evidence = self._updated(held.evidence, evidence, lineage, closes=target in closed)
                    if evidence == held.evidence:
                        continue
                    self._end(held, at)
                elif (source, target) in lineage.deferred or (source == NOWHERE and own):
                    continue
                self._begin(Flow(job, source, target, evidence, at))

    def displace(self, target: int, by: Turn) -> None:
        """Ends other jobs' links into a table that was replaced, unless their rows may be in it all the same."""
        is_from_own_copy = any(
            self._copied_at.get((target, source), FOREVER) <= by.at for source in by.lineage.sources[target]
        )
        if is_from_own_copy or not any(flow.evidence.replaces for flow in self._open[target][by.job].values()):
            return
        displaced = [job for job, held in self._open[target].items() if held and not self._stays(job, target, by)]
        for job in displaced:
            for flow in [flow for flow in self._open[target][job].values() if flow.evidence.basis is not Basis.MANUAL]:
                self._end(flow._replace(displaced_by=by.job), by.at)
                self._displacers[job, target].add(by.job)

    def _stays(self, job: int, target: int, by: Turn) -> bool:
        if job == by.job or by.at < self._since[job]:
            return True
        until, nominal = self._shifts.get(job, Shift())
        is_backfill = nominal is not None and by.shift.nominal is not None and by.shift.nominal < nominal
        # It has come back after this job displaced it, or each of the two has come back after some job did.
        displacers = self._displacers[job, target]
        is_back = any(flow.evidence.confirmed for flow in self._open[target][job].values())
        takes_turns = is_back and (by.job in displacers or bool(displacers and self._displacers[by.job, target]))
        return until >= by.at or is_backfill or (takes_turns and by.at - until <= _LONGEST_TURN)

    def _begin(self, flow: Flow) -> None:
        self._open[flow.target][flow.job][flow.source] = flow
        self._targets[flow.job].add(flow.target)

    def _end(self, flow: Flow, at: Instant) -> None:
        held = self._open[flow.target][flow.job]
        del held[flow.source]
        if not held:
            self._targets[flow.job].discard(flow.target)
        if flow.valid_from < at:
            self._ended.add(flow._replace(valid_until=at))

    def _closed_targets(self, turn: Turn) -> set[int]:
        """Those in which it ends its own job's other links."""
        lineage = turn.lineage
        if lineage.effect is StepEffect.REPLACES_ALL:
            return set(self._targets[turn.job])
        if lineage.streams:
            return self._targets[turn.job] - (lineage.sources.keys() - lineage.complete_targets - {NOWHERE})
        return lineage.complete_targets if lineage.effect is StepEffect.REPLACES_SOURCES else set()

    def _is_spared(self, flow: Flow, turn: Turn) -> bool:
        """A file that was loaded and then removed remains a source, until a declaration says otherwise."""
        if flow.target == NOWHERE or turn.lineage.effect is StepEffect.REPLACES_ALL:
            return flow.target in turn.lineage.unread_targets and flow.source != NOWHERE
        if flow.target in turn.lineage.shared_targets and flow.source != NOWHERE:
            return True
        return self._removed_files.get(flow.source, FOREVER) <= turn.at or flow.source in turn.lineage.pending_sources

    def _updated(self, held: Evidence, new: Evidence, lineage: StepLineage, *, closes: bool) -> Evidence:
        """A completed run replaces a link's evidence, but for relations that it does not know. Others add to it."""
        if lineage.effect is StepEffect.REPLACES_ALL:
            return new
        if not closes:
            return add_up(held, new, self._relation_sets)
        is_known = new.relations or coverage_of([new]) is ColumnCoverage.COMPLETE
        kept = new if is_known or not held.relations else held._replace(basis=new.basis)
        return kept._replace(replaces=held.replaces or new.replaces, confirmed=held.confirmed or new.confirmed)

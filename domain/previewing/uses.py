"""Who uses what a change takes away, retypes or computes differently."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from domain.catalog.graphs import ColumnId
from domain.investigation.impact import WHOLE, Dependent, Dependents, overlaps, walk_impact
from domain.lineage.evidence import NOWHERE, ColumnCoverage, Evidence, coverage_of
from domain.previewing.forecast import Forecast
from domain.previewing.migrations import is_past
from domain.previewing.outcome import Outcome, outcome_of
from domain.previewing.tables import Change, ChangeKind, Table
from domain.relations import Relation


class Verdict(Enum):
    """From the worst."""

    BREAKS = "BREAKS"
    UNKNOWN = "UNKNOWN"
    SAFE = "SAFE"


class Use(NamedTuple):
    # What the job reads or writes. For a safe use, that may be downstream of the change.
    asset_id: int
    column: str
    # A job that the change adds has only a name.
    job: int | str
    target_id: int
    verdict: Verdict


@dataclass
class Preview:
    changes: dict[Change, list[Use]]
    affected: set[int]
    warnings: list[str]

    @property
    def verdict(self) -> Verdict:
        found = {use.verdict for uses in self.changes.values() for use in uses}
        found |= {Verdict.UNKNOWN} if self.warnings else set()
        return next((each for each in Verdict if each in found), Verdict.SAFE)


class _Link(NamedTuple):
    """A flow as it will be."""

    job: int | str
    source: int
    target: int
    evidence: Evidence
    relations: Sequence[Relation]
    # The source's columns that the job's SQL names to no avail, whether or not they reach the target.
    missing: Collection[str] = ()


async def preview(forecast: Forecast, dependents: Dependents, depth: int) -> Preview:
    outcome = await outcome_of(forecast)
    lone_readers = {flow.job for flow in outcome.lasting if flow.target == NOWHERE}
    is_dbt = any(job.proposed.has_stale_schemas for job in forecast.jobs)
    # dbt's tests are part of its project, and it tells by itself which of them a change breaks.
    tests = await forecast.baseline.dbt_jobs(lone_readers) if is_dbt else set()
    leaving, entering = (defaultdict[int, list[_Link]](list) for _ in range(2))
    declared = {job.stored.id if job.stored else job.name: job for job in forecast.jobs}
    for link in _links(forecast, outcome):
        job = declared.get(link.job)
        if (link.target == NOWHERE and link.job in tests) or (job and link.target in job.superseded):
            continue
        for table, links in ((link.source, leaving), (link.target, entering)):
            if not (job and is_past(job, link.target, forecast.altering(table), forecast.estate)):
                links[table].append(link)

    uses = {
        change: list(_at_risk(change, table, leaving[table.id], entering[table.id], outcome.own_jobs))
        for change in outcome.changes
        for table in [forecast.estate.tables[change.asset_id]]
    }
    harmless = [each for each in uses if not each.breaks and each.kind is not ChangeKind.UNKNOWN]
    hit = {(use.target_id, WHOLE) for each in uses.values() for use in each if use.target_id > NOWHERE}
    bases = hit.union(_column_of(each) for each in uses if each.kind in (ChangeKind.RETYPED, ChangeKind.RECOMPUTED))
    reached, found = await walk_impact(frozenset(bases), depth, dependents)

    beyond = [each for column in reached for each in found[column]]
    tests = (
        await forecast.baseline.dbt_jobs({job for job, column in beyond if column[0] == NOWHERE}) if is_dbt else set()
    )
    for change in harmless:
        uses[change] = await _first_outside(change, found, outcome.own_jobs | tests, depth, dependents)
    affected = {asset_id for _, (asset_id, _) in beyond}.union(asset_id for asset_id, _ in hit) - {NOWHERE}
    # That nobody knew a table's old columns matters only to those who use it.
    tables = forecast.estate.tables
    told = (each for each in uses if uses[each] or each.kind is not ChangeKind.UNKNOWN or tables[each[0]].is_unknown)
    return Preview({change: _distinct(uses[change]) for change in told}, affected, outcome.warnings)


def _column_of(change: Change) -> ColumnId:
    return change.asset_id, change.column.casefold()


def _links(forecast: Forecast, outcome: Outcome) -> Iterator[_Link]:
    for flow in outcome.lasting:
        relations = outcome.relations.get(flow.evidence.relations or "", ())
        yield _Link(flow.job, flow.source, flow.target, flow.evidence, relations)
    for job in forecast.jobs:
        missing = defaultdict(set)
        for name, column in job.result.missing:
            missing[forecast.estate.table(name).id].add(column)
        for target, sources in job.lineage.sources.items() if job.lineage else ():
            for source, evidence in sources.items():
                relations = job.relations.get(evidence.relations or "", ())
                # Renaming a table reads it, and a model may read what it built last time.
                if source != target and source not in job.dropped:
                    yield _Link(
                        job.stored.id if job.stored else job.name, source, target, evidence, relations, missing[source]
                    )


def _at_risk(
    change: Change, table: Table, readers: Iterable[_Link], writers: Iterable[_Link], own_jobs: Collection[int]
) -> Iterator[Use]:
    def use(link: _Link, verdict: Verdict) -> Use:
        return Use(change.asset_id, change.column, link.job, link.target, verdict)

    def names_it(columns: Iterable[str]) -> bool:
        return not change.column or any(touches((table.id, each.casefold())) for each in columns)

    touches, is_retyped = overlaps([_column_of(change)]), change.kind is ChangeKind.RETYPED
    for link in readers:
        is_vague = coverage_of([link.evidence]) is not ColumnCoverage.COMPLETE
        if change.kind is ChangeKind.UNKNOWN:
            yield from [use(link, Verdict.UNKNOWN)] * (table.is_unknown or is_vague)
        elif not change.breaks or (is_retyped and (link.job in own_jobs or isinstance(link.job, str))):
            continue
        elif names_it([*(each.source for each in link.relations), *link.missing]):
            yield use(link, Verdict.BREAKS)
        elif is_vague:
            yield use(link, Verdict.UNKNOWN)
    if change.kind is ChangeKind.REMOVED and table.altered_in:
        filling = (link for link in writers if names_it(each.target for each in link.relations))
        yield from (use(link, Verdict.BREAKS)._replace(target_id=NOWHERE) for link in filling)


async def _first_outside(
    change: Change, found: Mapping[ColumnId, list[Dependent]], own_jobs: Collection[int], depth: int, load: Dependents
) -> list[Use]:
    """Follows it through the change's own jobs, to the first other job on each way."""

    async def inside(frontier: Collection[ColumnId]) -> dict[ColumnId, list[Dependent]]:
        # Asking for nothing still counts against the request's time, and lets other requests run.
        loaded = {**await load(set(frontier) - found.keys()), **{key: found[key] for key in frontier if key in found}}
        outside.extend((key, each) for key in frontier for each in loaded[key] if each.job_id not in own_jobs)
        return {key: [each for each in loaded[key] if each.job_id in own_jobs] for key in frontier}

    outside: list[tuple[ColumnId, Dependent]] = []
    await walk_impact(frozenset([_column_of(change)]), depth, inside)
    return [Use(*column, job_id, target, Verdict.SAFE) for column, (job_id, (target, _)) in outside]


def _distinct(uses: Iterable[Use]) -> list[Use]:
    """The worst for each job and target."""
    order, kept = list(Verdict), dict[object, Use]()
    for use in sorted(uses, key=lambda use: (order.index(use.verdict), str(use.job), use.target_id, use[:2])):
        kept.setdefault((use.job, use.target_id), use)
    return list(kept.values())

"""What a forecast comes to: the changes to tables, and the links that will still lead to or from those."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from domain.investigation.impact import WHOLE
from domain.lineage.evidence import NOWHERE, Basis
from domain.lineage.replay import Flow
from domain.previewing.baseline import StoredJob
from domain.previewing.forecast import Forecast
from domain.previewing.tables import Change, ChangeKind, Verdict
from domain.previewing.views import ViewFates, fates_of_views
from domain.relations import RelationSets


class Outcome(NamedTuple):
    changes: list[Change]
    # Today's flows into and out of those tables, but for the flows that the change ends or states anew.
    lasting: list[Flow]
    relations: RelationSets
    # The stored jobs that the change declares or retires, and the others that only report its code again.
    own_jobs: set[int]
    retired_jobs: set[int]
    views: ViewFates


async def outcome_of(forecast: Forecast) -> Outcome:
    estate, baseline, departures = forecast.estate, forecast.baseline, forecast.departures
    retired = [*forecast.retired, *forecast.dropped_routines]
    ended = {target for job in forecast.jobs for target in job.ended_targets()}
    ended |= {flow.target for job in retired for flow in job.flows} | {table for _, table in departures.outputs}
    await estate.add_tables(ended | departures.tables)
    touched = {each.id for each in estate.tables.values() if each.is_touched}
    lost = forecast.migrations.lost
    gone = departures.tables | forecast.undefined | lost.keys()
    touched = (touched | ended | gone) & estate.known

    flows = await baseline.flows_at(touched | forecast.named_by_ddl())
    relations = await baseline.relations(flows)
    own_jobs = {job.stored.id for job in forecast.jobs if job.stored}.union(job.id for job in retired)
    own_jobs |= {job_id for job_id, _ in departures.outputs}
    echoes = await _echoes(forecast, flows, relations, own_jobs)
    restated = {job.stored.id for job in forecast.jobs if job.stored and job.lineage}.union(job.id for job in retired)
    lasting = [
        each
        for each in flows
        if each.job not in restated or each.target in lost
        if (each.job, each.target or each.source) not in departures.outputs
        if each not in echoes
    ]

    written = _written(forecast, retired)
    gone |= (ended & _left_unwritten(forecast, flows, lasting)) - written
    used, changes = _used_columns(flows, relations), list[Change]()
    for table in (estate.tables[each] for each in sorted(touched)):
        if table.is_dropped or table.id in gone:
            changes.append(Change(table.id, WHOLE, ChangeKind.REMOVED, Verdict.BREAKS))
        else:
            changes += table.changes(sorted(used[table.id] - {WHOLE}))
    own_jobs |= {each.job for each in echoes} - {each.job for each in lasting}
    views = await fates_of_views(forecast, flows, relations)
    return Outcome(changes, lasting, relations, own_jobs, {job.id for job in retired}, views)


async def _echoes(forecast: Forecast, flows: Sequence[Flow], relations: RelationSets, own_jobs: set[int]) -> set[Flow]:
    """A crawl finds the change's own view or routine, and a scheduler reports that it ran the change's own SQL."""

    def pairs(flow: Flow) -> frozenset[tuple[str, str]]:
        known = relations.of(flow.evidence.relations)
        return frozenset((each.source.casefold(), each.target.casefold()) for each in known)

    own = defaultdict(set)
    for flow in (each for each in flows if each.job in own_jobs and NOWHERE not in (each.source, each.target)):
        # A job that repeats a migration which is done with does so on its own.
        if not forecast.is_done_with(flow.job, flow.target, (flow.source, flow.target)):
            own[flow.source, flow.target].add(pairs(flow))
    others = [each for each in flows if each.job not in own_jobs and each.evidence.basis is not Basis.MANUAL]
    crawled = (await forecast.baseline.origins({each.job for each in others})).crawl
    targets = {target for _, target in own}
    return {
        each
        for each in others
        if (each.job in crawled and each.target in targets)
        or (pairs(each) and pairs(each) in own[each.source, each.target])
    }


def _written(forecast: Forecast, retired: Sequence[StoredJob]) -> set[int]:
    """By the change's own jobs."""
    written, gone = set[int](), {job.id for job in retired}
    for job in (each for each in forecast.jobs if not (each.stored and each.stored.id in gone)):
        written.update(job.lineage.sources if job.lineage else job.stored.outputs if job.stored else ())
    return written


def _left_unwritten(forecast: Forecast, flows: Sequence[Flow], lasting: Sequence[Flow]) -> set[int]:
    """The tables that a job writes today, and no job outside the change will."""
    written = {each.target for each in lasting if each.evidence.basis is not Basis.MANUAL}
    # A project's table goes with its model, though the task that runs the project may report it too.
    written -= {each.target for each in flows if (each.job, each.target) in forecast.departures.outputs}
    # A model may become a source.
    sources = (each.event for each in forecast.proposal if each.has_stale_schemas and not each.event.jobs)
    written |= forecast.estate.ids(event.payload.names[0].key for event in sources)
    return {each.target for each in flows} - written - {NOWHERE}


def _used_columns(flows: Sequence[Flow], relations: RelationSets) -> dict[int, set[str]]:
    used = defaultdict(set)
    for flow in flows:
        for relation in relations.of(flow.evidence.relations):
            used[flow.source].add(relation.source)
            used[flow.target].add(relation.target)
    return used

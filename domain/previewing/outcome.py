"""What a forecast comes to: the changes to tables, and the links that will still lead to or from those."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from domain.history.listings import lists_outputs
from domain.history.reports import SqlRole
from domain.investigation.impact import WHOLE
from domain.lineage.evidence import NOWHERE, Basis
from domain.lineage.replay import Flow
from domain.previewing.baseline import Departures
from domain.previewing.forecast import Forecast
from domain.previewing.tables import Change, ChangeKind
from domain.relations import RelationSets

_NOTHING_KNOWN = "Catchment knows none of these {}, so it cannot tell what uses them. {}"


class Outcome(NamedTuple):
    changes: list[Change]
    # Today's flows into and out of those tables, but for the flows that the change ends or states anew.
    lasting: list[Flow]
    relations: RelationSets
    # The stored jobs that the change declares or retires.
    own_jobs: set[int]
    # Why the effect cannot be told, apart from columns that are not known.
    warnings: list[str]


async def outcome_of(forecast: Forecast) -> Outcome:
    estate, baseline = forecast.estate, forecast.baseline
    departures = await baseline.departures([each.event for each in forecast.proposal])
    ended = {target for job in forecast.jobs for target in job.ended_targets()}
    ended |= {flow.target for flow in await baseline.flows_of(departures.jobs)}
    ended |= {table for _, table in departures.outputs}
    await estate.add_tables(ended | departures.tables)
    touched = ended | departures.tables | {each.id for each in estate.tables.values() if each.is_touched}

    flows = await baseline.flows_at(touched & estate.known)
    restated = {job.stored.id for job in forecast.jobs if job.stored and job.lineage} | departures.jobs
    lasting = [
        each
        for each in flows
        if each.job not in restated and (each.job, each.target or each.source) not in departures.outputs
    ]
    relations = await baseline.relations(flows)
    used = defaultdict(set)
    for flow in (each for each in flows if each.evidence.relations):
        for relation in relations[flow.evidence.relations or ""]:
            used[flow.source].add(relation.source)
            used[flow.target].add(relation.target)

    gone = departures.tables | (ended & _unwritten(forecast, flows, lasting, departures))
    changes: list[Change] = []
    for table in (estate.tables[each] for each in sorted(touched & estate.known)):
        if table.is_dropped or table.id in gone:
            changes.append(Change(table.id, WHOLE, ChangeKind.REMOVED, breaks=True))
        else:
            changes += table.changes(sorted(used[table.id] - {WHOLE}))
    own_jobs = {job.stored.id for job in forecast.jobs if job.stored} | {job for job, _ in departures.outputs}
    warnings = [*_unread(forecast), *([] if changes else _lack_of_baseline(forecast))]
    return Outcome(changes, lasting, relations, own_jobs | departures.jobs, warnings)


def _unwritten(forecast: Forecast, flows: Sequence[Flow], lasting: Sequence[Flow], departures: Departures) -> set[int]:
    """The tables that a job writes today, and none will."""
    written = {each.target for each in lasting if each.evidence.basis is not Basis.MANUAL}
    # A project's table goes with its model, though the task that runs the project may report it too.
    written -= {each.target for each in flows if (each.job, each.target) in departures.outputs}
    for job in forecast.jobs:
        written.update(job.lineage.sources if job.lineage else job.stored.outputs if job.stored else ())
    return {each.target for each in flows} - written - forecast.described - {NOWHERE}


def _unread(forecast: Forecast) -> Iterator[str]:
    for job in forecast.jobs:
        for cause in job.revision.unread[:1] if job.revision else ():
            yield f"Not all that is new in the SQL of {job.name} was read: {cause}."


def _lack_of_baseline(forecast: Forecast) -> Iterator[str]:
    """Under a wrong namespace, or a target of CI's own, everything would seem new and so safe."""
    estate, events = forecast.estate, [each.event for each in forecast.proposal]
    if any(event.inventory and lists_outputs(event.inventory.names) for event in events):
        # Sources and snapshots are often the same in every target.
        reports = (job.proposed.report for job in forecast.jobs if job.proposed.report.sql_role is SqlRole.MODEL)
        if (models := estate.ids(name for each in reports for name in each.outputs)) and not models & estate.known:
            advice = "Compile for the production target, give its namespace, and send it with `catchment dbt` first."
            yield _NOTHING_KNOWN.format("models", advice)
    elif estate.names and not estate.ids(estate.names) & estate.known:
        yield _NOTHING_KNOWN.format("tables", "Give the namespace and the default schema that production has.")

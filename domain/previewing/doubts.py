"""Why a change cannot be called safe, though no use of what it takes away was found."""

from collections.abc import Iterator
from itertools import product

from domain.history.listings import lists_outputs
from domain.history.reports import SqlRole
from domain.history.routines import label_key
from domain.previewing.forecast import Forecast
from domain.previewing.jobs import ProposedJob
from domain.previewing.proposal import mentions

_SEND_IT = "send the main branch with `catchment dbt` first"


async def doubts_about(forecast: Forecast) -> list[str]:
    found = [*_lack_of_baseline(forecast)]
    if await _has_strays_in_use(forecast):
        found.append(
            "Other jobs read tables of this project in a schema that the manifest does not have. "
            f"To tell whether those go or are another target's, {_SEND_IT}."
        )
    own_tables = _own_tables(forecast)
    own_routines = {job.routine for job in forecast.jobs}
    dropped, deleted = ({job.routine for job in jobs} for jobs in (forecast.dropped_routines, forecast.retired))
    gone = sorted((dropped | (deleted - own_routines)) - {""})
    for job, label in product(forecast.jobs, gone):
        if not job.is_changed and job.routine not in gone and job.may_call(label):
            found.append(f"{job.name} may call the routine {label}, which goes.")
    for job in forecast.jobs:
        if job.revision is None:
            continue
        found += (f"Not all that is new in the SQL of {job.name} was read: {each}." for each in job.revision.unread[:1])
        if columns := _unfounded_columns(job, forecast, own_tables):
            found.append(f"The SQL of {job.name} names columns that its sources do not give: {', '.join(columns)}.")
        for label in sorted(job.revision.dropped_routines - own_routines):
            if await forecast.baseline.routines(label_key(label)):
                found.append(f"{job.name} drops the routine {label}, which writes tables and may have callers.")
    return found


def _lack_of_baseline(forecast: Forecast) -> Iterator[str]:
    """Under a wrong namespace, or a target of CI's own, everything would seem new and so safe."""
    estate, events = forecast.estate, [each.event for each in forecast.proposal]
    if not any(event.inventory and lists_outputs(event.inventory.names) for event in events):
        if estate.names and not estate.ids(estate.names) & estate.known and not forecast.retired:
            yield "Catchment knows none of these tables. Give the namespace and the default schema that production has."
        return
    # Sources and snapshots are often the same in every target.
    models = [job for job in forecast.jobs if job.proposed.report.sql_role is SqlRole.MODEL]
    models = [job for job in models if job.proposed.sql] or models
    is_known = any(job.stored and estate.ids(job.proposed.report.outputs) & estate.known for job in models)
    if models and not is_known and not forecast.departures.outputs:
        yield (
            "Catchment knows none of these models. Compile for the production target, give its namespace and its job "
            f"namespace, and {_SEND_IT}."
        )


async def _has_strays_in_use(forecast: Forecast) -> bool:
    strays = forecast.departures.strays
    readers = {flow.job for flow in await forecast.baseline.flows_at(strays) if flow.source in strays}
    origins = await forecast.baseline.origins(readers)
    return bool(readers - origins.dbt - origins.crawl)


def _own_tables(forecast: Forecast) -> set[int]:
    """Those whose columns follow from the project alone. Any other table may have gained some unreported."""
    proposed = [job.proposed for job in forecast.jobs]
    if any(each.is_script for each in proposed):
        return forecast.described
    models = (each for each in proposed if each.report.sql_role is SqlRole.MODEL and each.sql and not each.template)
    return forecast.estate.ids(name for each in models for name in each.report.outputs)


def _unfounded_columns(job: ProposedJob, forecast: Forecast, own_tables: set[int]) -> list[str]:
    """Those that the old SQL found and the new does not, or that only the project's own tables could give."""
    tables, old = forecast.estate.tables, job.old_query(forecast.estate) or ""
    unfounded = []
    for column in sorted(set[str]().union(*job.missing.values()) - job.missing_before):
        sources = [tables[each] for each, columns in job.missing.items() if column in columns]
        is_known = all(each.was_known and not each.is_unknown for each in sources)
        # A column that the change takes away is reported as such.
        goes = any(column in each.before and column not in each.after for each in sources)
        if is_known and not goes and (mentions(old, column) or all(each.id in own_tables for each in sources)):
            unfounded.append(column)
    return unfounded

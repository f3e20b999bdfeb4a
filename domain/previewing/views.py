"""What a change's DDL does to the views that exist today, where their database ties them to what they read."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from domain.collecting.view_catalog import Source, View, ViewCatalog
from domain.investigation.impact import WHOLE
from domain.lineage.evidence import ColumnCoverage, coverage_of
from domain.lineage.replay import Flow
from domain.naming.names import normalise
from domain.previewing.forecast import Forecast
from domain.relations import RelationSets
from domain.sql.ddl import Drop
from domain.sql.dialects import dialect_of, habits_of
from domain.sql.findings import DatasetName
from domain.sql.past import last_names


class ViewFates(NamedTuple):
    # Each job that stands for a view, with that view.
    definitions: set[tuple[int, int]]
    # A view, a table, and the column in lower case or WHOLE, where the view takes on the new name.
    followed: set[tuple[int, int, str]]
    # The names of those whose source is then dropped, or loses a column or its type.
    endangered: dict[int, str]


async def fates_of_views(forecast: Forecast, flows: Iterable[Flow], relations: RelationSets) -> ViewFates:
    scripts = [job for job in forecast.jobs if job.revision and job.revision.ddl]
    if not scripts:
        return ViewFates(set(), set(), {})
    habits, estate = habits_of(dialect_of(scripts[0].proposed.dialect)), forecast.estate
    catalog, flows = ViewCatalog(habits, defaultdict(list)), list(flows)
    names = {estate.table(key).id: DatasetName(each.namespace, each.name) for key, each in estate.names.items()}
    defined = await _definitions(forecast, flows, names)
    views, sources = dict[int, View](), dict[tuple[int, int], Source]()
    for flow in (each for each in flows if (each.job, each.target) in defined and each.source in names):
        name, source = defined[flow.job, flow.target], names[flow.source]
        # A view in another database knows nothing of a rename.
        if normalise(*name).address == normalise(*source).address:
            catalog.create(normalise(*name), view := views.setdefault(flow.target, View([name])))
            is_known = coverage_of([flow.evidence]) is ColumnCoverage.COMPLETE
            columns = {each.source for each in relations.of(flow.evidence.relations)} if is_known else None
            catalog.follow(sources.setdefault((flow.target, flow.source), Source(view, [source], columns)))
    for statement in (each for job in scripts if job.revision for each in job.revision.ddl):
        # A branch around a DROP mostly asks whether the thing is there.
        catalog.apply(statement._replace(is_certain=True) if isinstance(statement, Drop) else statement)
    for (_, table), tied in sources.items():
        is_left_behind = estate.tables[table].is_dropped and not tied.names[1:]
        tied.view.is_endangered |= is_left_behind and tied.view.is_standing
    endangered = {key: view.names[0].name for key, view in views.items() if view.is_endangered}
    followed = {
        (*ends, column)
        for ends, source in sources.items()
        for column in (*dict(last_names(source.column_renames)), *[WHOLE] * (len(source.names) > 1))
        if ends[0] not in endangered
    }
    return ViewFates(set(defined), followed, endangered)


async def _definitions(
    forecast: Forecast, flows: Iterable[Flow], names: Mapping[int, DatasetName]
) -> dict[tuple[int, int], DatasetName]:
    """The names of the views that a crawl or one of the change's files has defined, by job and view."""
    links = {(flow.job, flow.target) for flow in flows}
    crawled = (await forecast.baseline.origins({job_id for job_id, _ in links})).crawled_views
    return {
        (job_id, view): crawled.get(job_id) or names[view]
        for job_id, view in links
        if job_id in crawled or forecast.migrations.has_defined(forecast.by_identity.get(job_id), view)
    }

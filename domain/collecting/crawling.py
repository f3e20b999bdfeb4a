"""The events of a crawl."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from urllib.parse import quote

from domain.collecting import events
from domain.collecting.events import CRAWL, Job, Json, facets
from domain.collecting.stored_routines import read_routines
from domain.collecting.survey import Survey, Table, TableName
from domain.collecting.views import ViewReader
from domain.errors import InvalidInputError
from domain.naming.names import address_of
from domain.sql.findings import Details


def tables_within(survey: Survey, schemas: Sequence[str]) -> list[TableName]:
    if unknown := next((each for each in schemas if each not in survey.schemas), None):
        raise InvalidInputError(
            f"There is no schema {unknown!r}. The database has: {', '.join(survey.schemas) or 'none'}"
        )
    return sorted(name for name in survey.tables if not schemas or name.schema in schemas)


def crawl_events(survey: Survey, schemas: Sequence[str], at: datetime, warn: Callable[[str], None]) -> Iterator[Json]:
    """The inventories come first, so that the next crawl can archive any table of a crawl that was cut short."""
    names, views = tables_within(survey, schemas), ViewReader(survey)
    routines = list(read_routines(survey, schemas, warn))
    for schema in dict.fromkeys(schemas) or [""]:
        listed = (survey.dataset(name) for name in names if schema in ("", name.schema))
        jobs = [job for own, job, _ in routines if schema in ("", own)]
        yield events.inventory(_job(survey, schema), listed, at, complete=True, scope=_scope(survey, schema), jobs=jobs)
    for name in names:
        table, dataset = survey.tables[name], survey.dataset(name)
        stated = facets(datasetType=_dataset_type(table), hierarchy=_hierarchy(survey, name))
        if table.is_view:
            sources, remark = views.lineage(name)
            stated |= events.lineage_facets(sources)
        else:
            remark = table.fault and f"The table {dataset.name} has no columns: {table.fault}"
        if remark:
            warn(remark)
        yield events.existence(dataset, Details({each.name: each for each in table.columns}, table.comment), stated, at)
    yield from (events.declaration(job, reading, at) for _, job, reading in routines if reading)


def _job(survey: Survey, schema: str) -> Job:
    """Named after exactly what was looked at, since a job's inventory archives what it no longer lists."""
    path = [quote(part, safe=" ") for part in (survey.database, schema) if part]
    place = "/".join([address_of(survey.namespace).namespace, *path])
    return Job(CRAWL, f"{place} ({survey.vantage})" if survey.vantage else place)


def _scope(survey: Survey, schema: str) -> Json | None:
    """All that the inventory speaks for, where the crawl sees the whole catalog."""
    if survey.system_schemas is None:
        return None

    def named(*parts: str) -> Json:
        return {"namespace": survey.namespace, "name": ".".join(filter(None, [survey.database, *parts]))}

    partitions = (named(*name) for name in sorted(survey.partitions) if schema in ("", name.schema))
    return named(schema) | {"unlisted": [*map(named, survey.system_schemas), *partitions]}


def _dataset_type(table: Table) -> Json:
    subtype = {"subType": "MATERIALIZED"} if table.is_materialized else {}
    return {"datasetType": "VIEW" if table.is_view else "TABLE", **subtype}


def _hierarchy(survey: Survey, table: TableName) -> Json | None:
    """Only where splitting the name at its dots would go wrong, since it overrides a mapping's hierarchy."""
    levels = {"Database": survey.database, "Schema": table.schema, "Table": table.name}
    if not any("." in name for name in levels.values()):
        return None
    return {"hierarchy": [{"type": level, "name": name} for level, name in levels.items() if name]}

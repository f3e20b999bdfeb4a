"""Previews, and the jobs of other teams that they are about."""

from tests.support.events import dataset, named, run, table

PREVIEW = """query($events: [JSON!]!) { changePreview(events: $events) {
    verdict warnings affectedAssets { label }
    changes { asset { label } column kind oldType newType uses { verdict jobName } }
    breakages { asset { label } column job { name } target { label } owners }
} }"""


def ask(api, events):
    return api.query(PREVIEW, events=list(events))["changePreview"]


def preview(api, events):
    return lines(ask(api, events))


def lines(found):
    """The verdict, then each change as 'table.column KIND: job VERDICT, …'."""
    return [found["verdict"], *sorted(map(_line, found["changes"]))]


def _line(change):
    name = ".".join(filter(None, [change["asset"]["label"], change["column"]]))
    uses = ", ".join(sorted(f"{use['jobName'].rpartition('.')[2]} {use['verdict']}" for use in change["uses"]))
    return f"{name} {change['kind']}" + (f": {uses}" if uses else "")


def reader(job, source, *columns, **job_facets):
    """A run that copies these columns to a lake. Without any, it reports no column lineage."""
    fields = {each: {"inputFields": [named(source) | {"field": each}]} for each in columns}
    output = dataset("s3://lake", job, **({"columnLineage": {"fields": fields}} if columns else {}))
    return run(1, [table(source)], [output], job=job, **job_facets)

"""Short ways to make virtual entities. Each returns an id."""

from datetime import UTC, datetime

ROWS = "columnRelations(first: 1000) { nodes { sourceColumn targetColumn type description } }"


def plan_table(api, name, **fields):
    return api.edit("virtualAssetCreate", "asset { id }", input={"name": name, **fields})["asset"]["id"]


def plan_job(api, source, target, *relations, **fields):
    ends = {"sourceId": source, "targetId": target}
    job = api.edit("virtualJobCreate", "job { id }", input=ends | fields)["job"]["id"]
    if relations:
        api.edit("virtualJobSetColumnRelations", id=job, relations=inputs(*relations))
    return job


def plan_system(api, name):
    return api.edit("virtualSystemCreate", "system { id }", input={"name": name})["system"]["id"]


def inputs(*relations):
    """From 'source target TYPE', or a tuple of those and a description."""
    fields = ("sourceColumn", "targetColumn", "type", "description")
    return [dict(zip(fields, each.split() if isinstance(each, str) else each, strict=False)) for each in relations]


def rows(api, job):
    return [tuple(row.values()) for row in api.node(job, ROWS)["columnRelations"]["nodes"]]


def moment():
    return datetime.now(UTC).isoformat()

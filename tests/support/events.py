"""Short ways to write OpenLineage events. Times are minutes after ten o'clock."""

from datetime import UTC, datetime, timedelta

DATABASE = "postgres://db:5432"
HOUR, DAY = 60, 24 * 60
BUCKET = "s3://bucket"
STREAMING = {"jobType": {"processingType": "STREAMING", "integration": "FLINK"}}
TEST = {"jobType": {"processingType": "BATCH", "integration": "DBT", "jobType": "TEST"}}


def time(minute):
    return (datetime(2026, 3, 2, 10, tzinfo=UTC) + timedelta(minutes=minute)).isoformat()


NOW = int((datetime.now(UTC) - datetime.fromisoformat(time(0))).total_seconds() / 60)


def dataset(namespace, name, **facets):
    return {"namespace": namespace, "name": name, "facets": facets}


def table(label, **facets):
    return dataset(DATABASE, f"shop.public.{label}", **facets)


def file(path, **facets):
    return dataset(BUCKET, path, **facets)


def named(of):
    of = table(of) if isinstance(of, str) else of
    return {"namespace": of["namespace"], "name": of["name"]}


def _datasets(given):
    """A string lists tables by label."""
    return [table(label) for label in given.split()] if isinstance(given, str) else list(given)


def declaration(minute, inputs="", outputs="", job="job", **job_facets):
    return {
        "eventTime": time(minute),
        "job": {"namespace": "jobs", "name": job, "facets": job_facets},
        "inputs": _datasets(inputs),
        "outputs": _datasets(outputs),
    }


def run(minute, inputs="", outputs="", state="COMPLETE", job="job", run_id=None, run_facets=None, **job_facets):
    identity = {"runId": run_id or f"{job}-{minute}", "facets": run_facets or {}}
    return {**declaration(minute, inputs, outputs, job, **job_facets), "eventType": state, "run": identity}


def dataset_event(minute, of):
    return {"eventTime": time(minute), "dataset": of}


def under(run_id, job="parent"):
    return {"parent": {"run": {"runId": run_id}, "job": {"namespace": "jobs", "name": job}}}


def lifecycle(change, previous=None):
    facet = {"lifecycleStateChange": change} | ({"previousIdentifier": named(previous)} if previous else {})
    return {"lifecycleStateChange": facet}


def symlinks(*others, kind="TABLE"):
    return {"symlinks": {"identifiers": [{**named(other), "type": kind} for other in others]}}


def schema(columns):
    """From 'id int, name text', or 'id, name' for one without types."""
    fields = [dict(zip(["name", "type"], column.split(), strict=False)) for column in columns.split(",")]
    return {"schema": {"fields": fields}}


def source(of, column, *subtypes):
    return {**named(of), "field": column, "transformations": [{"subtype": subtype} for subtype in subtypes]}


def columns(*whole, **targets):
    """Each target column with its source or sources; before them, those that shape the whole target."""
    fields = {name: {"inputFields": each if isinstance(each, list) else [each]} for name, each in targets.items()}
    return {"columnLineage": {"fields": fields, "dataset": list(whole)}}


def declared(**targets):
    entries = [
        {"type": "DATASET", **named(target), "inputs": [{"type": "DATASET", **named(each)} for each in sources.split()]}
        for target, sources in targets.items()
    ]
    return {"lineage": {"entries": entries}}


def sql(query, dialect="postgres"):
    return {"sql": {"query": query, "dialect": dialect}}


def nominal(minute):
    return {"nominalTime": {"nominalStartTime": time(minute)}}


def sent_by(integration, job_type="JOB", processing="BATCH"):
    return {"jobType": {"processingType": processing, "integration": integration, "jobType": job_type}}

"""What one run says."""

from tests.support.client import names
from tests.support.events import (
    TEST,
    columns,
    dataset,
    dataset_event,
    declared,
    file,
    lifecycle,
    named,
    run,
    source,
    symlinks,
    table,
    time,
    under,
)

BASES = "source { label } target { label } basis"
RELATION = "sourceColumn targetColumn type direct masking description"


def bases(api):
    links = api.of_every_asset("links", BASES)
    return {f"{link['source']['label']}>{link['target']['label']}": link["basis"] for link in links}


def test_each_output_takes_the_first_basis_that_speaks_of_it(api):
    by_columns = columns(x=source("b", "x", "IDENTITY"), y=source("unlisted", "y", "IDENTITY"))
    overruled = columns(x=[source("a", "x", "IDENTITY"), source("b", "x", "IDENTITY")])
    api.send(run(1, "a b c", [table("d", **overruled), table("e", **by_columns), table("f")], **declared(d="a")))

    assert bases(api) == {
        "a>d": "DECLARED",
        "b>e": "COLUMNS",
        "unlisted>e": "COLUMNS",
        "c>e": "INPUTS_OUTPUTS",
        **dict.fromkeys(["a>f", "b>f", "c>f"], "INPUTS_OUTPUTS"),
    }
    assert api.relations() == ["a.x>d.x IDENTITY", "b.x>e.x IDENTITY", "unlisted.y>e.y IDENTITY"]


def test_the_lineage_facet_gives_columns_and_flows_through_its_own_job(api):
    filtered = {**named("a"), "field": "kept", "transformations": [{"type": "INDIRECT", "subtype": "FILTER"}]}
    entries = [
        {**named("b"), "inputs": [filtered], "fields": {"y": {"inputs": [{**named("a"), "field": "x"}, named("c")]}}},
        {"type": "JOB", "inputs": [named("d")]},
        {**named("e"), "inputs": [{"type": "JOB"}]},
        {"type": "JOB", "namespace": "jobs", "name": "another", "inputs": [named("f")]},
    ]
    api.send(run(1, lineage={"entries": entries}))

    assert api.links() == ["a>b", "c>b", "d>e"]
    assert api.relations() == ["a.kept>b.None FILTER", "a.x>b.y None"]


def test_transformations_old_and_new(api):
    odd = {**source("a", "odd"), "transformations": [{"type": "INDIRECT", "subtype": "NEW", "description": "why"}]}
    fields = {
        "copied": {"inputFields": [source("a", "copied")], "transformationType": "IDENTITY"},
        "hashed": {"inputFields": [source("a", "hashed")], "transformationType": "MASKED"},
        "odd": {"inputFields": [odd]},
        "unknown": {"inputFields": [source("a", "unknown")], "transformationType": ""},
    }
    api.send(run(1, "a", [table("b", columnLineage={"fields": fields})]))

    assert [tuple(each.values())[2:] for each in api.of_every_asset("columnRelations", RELATION)] == [
        ("IDENTITY", True, False, None),
        ("TRANSFORMATION", True, True, None),
        (None, False, False, "why"),
        (None, None, False, None),
    ]


def test_what_is_dropped_altered_or_only_truncated_is_not_written(api):
    outputs = [table("dropped", **lifecycle("DROP")), table("altered", **lifecycle("ALTER")), table("written")]
    api.send(run(1, "a", outputs), run(2, "", [table("emptied", **lifecycle("TRUNCATE"))]))

    assert api.links() == ["a>written"]
    assert names(api.job("job", "outputs { nodes { label } }")["outputs"], "label") == ["written"]


def test_a_test_writes_nothing_and_its_outputs_make_no_assets(api):
    api.send(run(1, "a", "audit", **TEST))
    api.send(run(2, "a", "", "START", "typed_once", "r", **TEST), run(3, "", "b", "COMPLETE", "typed_once", "r"))

    assert api.links() == []
    assert api.asset(table("audit")) is None
    assert names(api.asset(table("a"), "readers { nodes { name } }")["readers"]) == ["job", "typed_once"]


def test_a_snapshot_stands_alone(api):
    pattern = {"eventContentMode": "COMPLETE_SNAPSHOT"}
    snapshots = {"jobType": {"processingType": "STREAMING", "emissionPattern": pattern}}
    api.send(run(2, "b", "t", "RUNNING", run_id="r", **snapshots), run(1, "a", "t", "START", run_id="r", **snapshots))
    api.send(run(3, "", "", "RUNNING", run_id="r", **snapshots))

    assert api.links() == ["b>t"]


def test_a_run_shows_its_times_rows_and_error(api):
    counted = {**table("b"), "outputFacets": {"outputStatistics": {"rowCount": 5_000_000_000}}}
    failure = {"errorMessage": {"message": "out of memory"}}
    api.send(run(3, "", [counted], "FAIL", run_id="R", run_facets=failure), run(1, "a", "", "START", run_id="r"))
    api.send(run(4, "", "", "RUNNING", run_id="r"))

    selection = "state startedAt endedAt durationSeconds error inputs { rowCount } outputs { rowCount asset { label } }"
    assert api.run("R", selection) == {
        "state": "FAILED",
        "startedAt": time(1),
        "endedAt": time(3),
        "durationSeconds": 120,
        "error": "out of memory",
        "inputs": [{"rowCount": None}],
        "outputs": [{"rowCount": 5_000_000_000, "asset": {"label": "b"}}],
    }


def test_a_parent_s_own_events_outrank_its_children(api):
    api.send(run(2, "a", "b", job="task", run_facets=under("dag-run", "misspelled")))
    assert api.run("dag-run", "state startedAt job { name }") == {
        "state": "RUNNING",
        "startedAt": None,
        "job": {"name": "misspelled"},
    }

    api.send(run(1, state="START", job="dag", run_id="dag-run"))
    assert api.job("task", "parent { name children { nodes { name } } }") == {
        "parent": {"name": "dag", "children": {"nodes": [{"name": "task"}]}}
    }
    assert names(api.run("dag-run", "children { nodes { runId } }")["children"], "runId") == ["task-2"]
    assert names(api.query("{ jobs { nodes { name } } }")["jobs"]) == ["dag", "task"]


def test_lineage_on_a_dataset_event_is_a_declaration_by_a_job_of_its_name(api):
    api.send(dataset_event(1, table("view", lineage={"inputs": [named("a")]})))
    api.send(dataset_event(2, table("view", **columns(x=source("b", "x", "IDENTITY")))))
    api.send(dataset_event(3, table("view", documentation={"description": "No lineage here."})))

    assert api.links() == ["b>view"]
    assert names(api.asset(table("view"), "writers { nodes { name } }")["writers"]) == ["shop.public.view"]


def test_a_malformed_facet_costs_a_warning_and_not_the_event(api):
    api.send(run(1, "a", [table("b", schema={"fields": [{"type": "int"}]})], "START", run_id="r"))
    api.send(run(2, run_id="r", sql={"query": 7}))

    assert api.links() == ["a>b"]
    assert api.job("job", "code { text } warnings") == {
        "code": None,
        "warnings": [
            "Skipped the schema facet: outputs[0].facets.schema.fields[0].name is missing",
            "Skipped the sql facet: job.facets.sql.query: Expected `str`, got `int`",
        ],
    }
    api.send(run(3, "a", "b"))
    assert api.job("job", "warnings") == {"warnings": []}


def test_what_is_said_of_an_output_under_any_of_its_names_counts(api):
    respelled = {
        "lineage": {"entries": [{"namespace": "postgresql://DB", "name": "shop.public.o", "inputs": [named("a")]}]}
    }
    api.send(run(1, "a b", "o", job="spelling", **respelled))
    api.send(run(1, "a b", [file("lake/p", **symlinks("p"))], job="symlink", **declared(p="b")))
    api.send(run(1, "a", [dataset("snowflake://acme", "d.s.t")], "START", run_id="r"))
    api.send(run(2, "", [dataset("snowflake://acme", "D.S.T", **lifecycle("DROP"))], run_id="r"))

    assert api.links() == ["a>o", "b>p"]
    assert api.asset(dataset("snowflake://acme", "d.s.t"), "archivedAt") == {"archivedAt": time(2)}


def test_dropping_an_old_partition_does_not_undo_writing_a_new_one(api):
    api.send(run(1, "a", [file("t/day=2"), file("t/day=1", **lifecycle("DROP"))]))
    api.send(run(1, "a", [file("u/day=1", **lifecycle("DROP"))], job="retention"))

    assert api.links() == ["a>t"]


def test_a_run_may_build_a_table_and_swap_it_in(api):
    swap = [table("old", **lifecycle("RENAME", "t")), table("t", **lifecycle("RENAME", "new"))]
    api.send(run(1, "a", [table("new", **lifecycle("CREATE"))], "START", run_id="r"), run(2, "", swap, run_id="r"))

    assert api.links() == ["a>new", "new>t", "t>old"]
    assert names(api.query("{ assets { nodes { label } } }")["assets"], "label") == ["a", "old", "t"]


def test_rows_add_up_over_partitions_but_not_over_spellings(api):
    def wrote(minute, namespace, name, rows):
        output = {**dataset(namespace, name), "outputFacets": {"outputStatistics": {"rowCount": rows}}}
        return run(minute, "", [output], "RUNNING", run_id="r")

    api.send(wrote(1, "s3a://b", "t/day=1", 5), wrote(2, "s3://b", "t/day=1", 10), wrote(3, "s3://b", "t/day=2", 20))

    assert api.run("r", "outputs { rowCount }") == {"outputs": [{"rowCount": 30}]}


def test_a_silent_parent_of_the_same_name_is_not_the_last_run(api):
    api.send(run(1, run_id="child", run_facets=under("parent", "job")))

    assert api.job("job", "parent { id } lastRun { runId }") == {"parent": None, "lastRun": {"runId": "child"}}


def test_a_dataset_redeclares_its_lineage_under_any_spelling(api):
    api.send(dataset_event(1, dataset("snowflake://acme", "D.S.V", lineage={"inputs": [named("a")]})))
    altered = dataset("snowflake://acme", "d.s.v", lineage={"inputs": [named("b")]}, **lifecycle("ALTER"))
    api.send(dataset_event(2, altered))

    assert api.links() == ["b>V"]
    assert api.query('{ jobByName(namespace: "snowflake://acme", name: "D.S.V") { name } }')["jobByName"]

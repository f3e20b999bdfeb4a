import re

import pytest

from api.cli.common import with_database
from domain.forgetting.selection import Selection
from persistence.database.rereading import Purpose, Rereading, begin_rereading
from tests.support.client import names, serving
from tests.support.events import (
    DATABASE,
    TEST,
    columns,
    dataset,
    dataset_event,
    declaration,
    declared,
    file,
    lifecycle,
    run,
    schema,
    source,
    sql,
    symlinks,
    table,
    time,
    under,
)
from tests.support.everything import everything
from tests.support.plans import moment, plan_job, plan_table, rows
from tests.support.processes import catchment
from tests.upkeep.stored import all_text

GOOD = run(1, "a", [table("b", **schema("x int"), documentation={"description": "Right"})], job="good")
BAD = run(
    2,
    [dataset("mysql://wrong-host", "db.wrong_input")],
    [table("b", **schema("wrong_column int"), documentation={"description": "wrong " * 500})],
    job="wrong_job",
    run_facets=under("wrong-parent-run", "wrong_parent"),
    **sql("insert into b select wrong_column from wrong_input join wrong_in_sql using (id)"),
)


def forget(api, *options):
    result = catchment("forget", *options, "--database", api.database)
    assert result.returncode == 0, result.stderr
    return result.stdout


def of_table(label):
    return Selection(dataset_namespace=DATABASE, dataset=f"shop.public.{label}")


def test_it_shows_what_would_go_then_leaves_nothing_but_an_audit_entry(api, tmp_path):
    api.send(GOOD)
    clean = everything(api)
    with api.acting_as("PRODUCER", "intern"):
        api.send(BAD, declaration(3, job="good", **declared()), dataset_event(3, table("a", **lifecycle("DROP"))))
    assert catchment("prune", "--before", time(2.5), "--database", api.database).returncode == 0
    spoilt = everything(api)

    shown = forget(api, "--sender", "intern")
    assert "Events to remove: 3." in shown
    assert "intern: 3" in shown
    assert "Jobs that no other event names (1):\n  jobs  wrong_job\n" in shown
    assert "Datasets that no other event names (1):\n  mysql://wrong-host  db.wrong_input\n" in shown
    assert everything(api) == spoilt != clean
    assert "wrong_in_sql" in all_text(api, tmp_path)

    assert "Forgotten" in forget(api, "--sender", "intern", "--yes")
    assert everything(api) == clean
    assert "wrong" not in all_text(api, tmp_path)
    (entry,) = api.query("{ auditLog { nodes { actor action after } } }")["auditLog"]["nodes"]
    assert (entry["actor"].split()[0], entry["action"]) == ("operator", "forget")
    assert entry["after"] == {"eventsRemoved": 3, "eventsChanged": 0, "chosenBy": ["--sender"]}
    assert "No stored event matches" in forget(api, "--sender", "intern", "--yes")


def test_each_option_narrows_the_choice(api):
    elsewhere = run(2, "a", "other") | {"job": {"namespace": "other", "name": "job"}, "run": {"runId": "other"}}
    api.send(elsewhere, *(run(minute, "a", f"t{minute}") for minute in range(1, 5)))

    forget(api, "--job-namespace", "jobs", "--job", "job", "--after", time(1), "--before", time(3), "--yes")
    forget(api, "--run", "JOB-4", "--yes")

    assert api.links() == ["a>other", "a>t1", "a>t3"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "say what to forget"),
        (["--dataset", "a"], "--dataset-namespace"),
        (["--dataset-namespace", "a"], "--dataset-namespace"),
        (["--dataset", "a", "--dataset-namespace", "a", "--job", "a"], "no other choice"),
        (["--after", "yesterday"], "ISO 8601"),
        (["--job", "", "--before", "2030-01-01"], "it is empty"),
    ],
    ids=str,
)
def test_a_choice_that_is_not_clear_is_refused(tmp_path, options, cause):
    variables = {"CATCHMENT_JOB_NAMESPACE": "jobs", "COLUMNS": "200"}
    result = catchment("forget", *options, "--yes", "--database", tmp_path / "none.db", **variables)

    assert (result.returncode, cause in result.stderr) == (2, True), result.stderr


def test_every_mention_of_a_dataset_goes_and_its_namesakes_stay(api, tmp_path):
    hidden, namesake = table("salaries"), dataset("postgres://dev:5432", "shop.public.wages")
    path = file("lake/pay", **symlinks(hidden))
    api.send(
        run(1, [hidden], [table("b", **columns(x=source(hidden, "x")))], job="columns"),
        run(1, [path], "c", job="symlink"),
        run(1, "a", "d", job="only in sql", **sql("insert into d (x) select a.x from a join salaries using (id)")),
        run(
            2,
            job="only in sql",
            state="FAIL",
            run_facets={"errorMessage": {"message": "shop.public.salaries is locked"}},
        ),
        run(1, job="create", run_facets={"plan": {"table": "salaries"}}, **sql("create table salaries (x int)")),
        run(1, job="child", **sql('select 1 from "shop"."public"."SALARIES"')),
        run(1, "a", [table("e", **lifecycle("RENAME", hidden))], job="rename"),
        dataset_event(1, dataset("postgresql://DB", hidden["name"], **schema("x int"))),
        run(
            1,
            [namesake],
            [namesake | {"name": "shop.public.f"}],
            job="dev",
            **sql("insert into f (x) select x from wages"),
        ),
        run(1, "wages", "g", job="prod"),
    )

    shown = forget(api, "--dataset-namespace", "postgresql://db", "--dataset", hidden["name"], "--yes")
    api.reread(of_table("wages"))

    assert "Events to remove: 1. To change: 7." in shown
    assert "  s3://bucket  lake/pay\n" in shown.partition("Events to remove")[0]
    assert api.links() == ["a>d", "a>e", "wages>f"]
    assert api.relations() == ["a.id>d.None JOIN", "a.x>d.x IDENTITY", "wages.x>f.x IDENTITY"]
    assert api.run("only in sql-2", "error") == {"error": "*** is locked"}
    assert not re.search("salaries|lake/pay", all_text(api, tmp_path))


def test_the_other_statements_of_a_script_keep_their_lineage_and_gain_none(api, tmp_path):
    script = """insert into c (x) select salaries.x from "shop"."public"."salaries";
        insert into d (x) select x from b; insert into salaries (x) select x from a"""
    api.send(run(1, "salaries a b", "c d salaries", **sql(script)) | {"dataset": None})
    api.send(run(1, outputs="salaries", job="fill", **sql("insert into salaries values ('Private')")))

    api.reread(of_table("salaries"))

    assert (api.links(), api.relations()) == (["b>d"], ["b.x>d.x IDENTITY"])
    assert names(api.query("{ assets { nodes { label } } }")["assets"], "label") == ["a", "b", "c", "d"]
    assert not re.search("salaries|private", all_text(api, tmp_path))


def test_a_spark_table_without_a_metastore_goes_by_its_short_name_too(api, tmp_path):
    path = dataset("file", "/warehouse/pay", **symlinks(dataset("file:/warehouse", "default.salaries")))
    api.send(run(1, "a", [path], run_facets={"plan": {"table": "salaries"}}))

    api.reread(Selection(dataset_namespace="file", dataset="/warehouse/pay"))

    assert api.run("job-1", "facets") == {"facets": {"plan": {"table": "***"}}}
    assert "warehouse" not in all_text(api, tmp_path)


@pytest.mark.parametrize("word", ["complete", "test", "batch"])
def test_a_name_that_openlineage_uses_too_is_blanked_only_where_it_means_the_dataset(api, word):
    topic = dataset("kafka://broker", word)
    api.send(run(1, [topic, table("a")], "b", source={"topic": word}, **TEST))

    api.reread(Selection(dataset_namespace="kafka://broker", dataset=word))

    assert api.job("job", "facets lastRun { state }") == {
        "facets": TEST | {"source": {"topic": "***"}},
        "lastRun": {"state": "COMPLETED"},
    }


def test_a_preview_leaves_a_forget_that_was_interrupted_to_be_cancelled(database):
    with serving(database) as api:
        api.send(GOOD)
    wanted = Rereading(Purpose.FORGET, Selection(job="good"), "operator", asked_at=2)
    with_database(database, lambda opened: opened.write(lambda db: begin_rereading(db, wanted)))

    assert "A forget is under way" in forget(api, "--job", "good")
    assert "Cancelled the forget" in catchment("rebuild", "--cancel", "--database", database).stdout
    with serving(database) as api:
        api.settle()
        assert api.links() == ["a>b"]


def test_a_sender_keeps_its_lineage_between_the_runs_of_another(api):
    for sender, minutes in (("staging", (0, 9)), ("prod", range(1, 9))):
        with api.acting_as("PRODUCER", sender):
            api.send(*(run(minute, "a", "b") for minute in minutes))
            api.send(*(declaration(minute + 0.5, "c", "d", job="declared") for minute in minutes))
    assert "Runs: 6." in catchment("prune", "--runs", "--older-than", 0, "--database", api.database).stdout

    api.reread(Selection(sender="staging"))

    assert (api.links(), api.job("job", "lastRun { runId }")) == (["a>b", "c>d"], {"lastRun": {"runId": "job-8"}})


def test_a_folder_goes_with_its_files_and_a_file_without_its_folder(api):
    folder = dataset_event(0, file("inbox", datasetType={"datasetType": "FOLDER"}))
    api.send(folder, run(1, [file("inbox/a.csv"), file("inbox/c.csv"), file("inbox2/b.csv")], "b"))

    api.reread(Selection(dataset_namespace="s3://bucket", dataset="inbox/c.csv"))
    assert api.asset(file("inbox"), "aliases { name }") == {"aliases": [{"name": "inbox/a.csv"}]}

    api.reread(Selection(dataset_namespace="s3a://bucket", dataset="/inbox/"))

    assert names(api.query("{ assets { nodes { name } } }")["assets"]) == ["inbox2/b.csv", "shop.public.b"]


def test_what_people_made_stays(api):
    api.send(GOOD, run(2, [table("lost", **schema("x int"))], "noted past", job="bad"))
    lost, noted, bad = api.id(table("lost")), api.id(table("noted")), api.job("bad", "id")["id"]
    planned = plan_table(api, "planned")
    job, deleted = plan_job(api, lost, planned, "x y IDENTITY"), plan_job(api, planned, api.id(table("past")))
    then = moment()
    api.edit("virtualJobDelete", id=deleted)
    for entity in (lost, noted, bad, api.id(table("b")), api.id(table("past"))):
        api.edit("annotationSet", entityId=entity, input={"owners": ["team:data"]})
    log = "{ auditLog { nodes { action entityId before after } } }"
    entries = api.query(log)["auditLog"]["nodes"]

    api.reread(Selection(job="bad"))

    stand_in = f"Forgotten asset {lost.partition(':')[2]}"
    assert api.node(lost, "name origin owners") == {"name": stand_in, "origin": "VIRTUAL", "owners": ["team:data"]}
    assert api.links() == [f"{stand_in}>planned", "a>b"]
    assert rows(api, job) == [("x", "y", "IDENTITY", None)]
    past = api.node(planned, f'links(direction: DOWNSTREAM, view: {{asOf: "{then}"}}) {{ totalCount }}')
    assert past == {"links": {"totalCount": 1}}
    assert api.query(log)["auditLog"]["nodes"][-len(entries) :] == entries
    assert (api.node(noted), api.node(bad), api.asset(table("lost"))) == (None, None, None)

    api.reread()
    api.send(run(3, "new", "other", job="new"), run(3, [table("lost", **schema("x int"))], "noted past", job="bad"))
    assert api.asset(table("past"), "owners") == {"owners": ["team:data"]}
    assert api.asset(table("noted"), "id owners") == {"id": noted, "owners": ["team:data"]}
    assert api.job("bad", "id owners") == {"id": bad, "owners": ["team:data"]}
    assert api.asset(table("new"), "owners") == api.job("new", "owners") == {"owners": []}
    api.edit("virtualAssetReplace", id=lost, realAssetId=api.id(table("lost")))
    assert "lost>planned" in api.links()


def test_an_id_stays_with_its_asset_and_is_given_to_nothing_else(api):
    first = dataset("postgresql://DB", "shop.public.a")
    api.send(run(0, [first], job="bad"), GOOD, run(2, [dataset("mysql://x", "db.last")], job="last"), run(3, job="bad"))
    kept = api.id(first)
    api.edit("annotationSet", entityId=kept, input={"description": "Ours"})
    last = api.asset(dataset("mysql://x", "db.last"), "id system { id } readers { nodes { id } }")

    for job in ("bad", "last"):
        api.reread(Selection(job=job))
    api.send(run(4, [dataset("mysql://y", "db.next")], job="next"))
    plan_job(api, kept, plan_table(api, "planned", systemName="Planned"))

    assert api.node(kept, "id namespace description aliases { name }") == {
        "id": kept,
        "namespace": DATABASE,
        "description": "Ours",
        "aliases": [],
    }
    assert [api.node(each["id"]) for each in (last, last["system"], *last["readers"]["nodes"])] == [None] * 3


def test_pruned_runs_do_not_come_back_and_what_only_they_said_stays(api):
    described = table("b", documentation={"description": "Said once"})
    api.send(*(run(minute, "a", [described] if minute == 2 else "b") for minute in range(6)))
    api.send(*(run(minute, outputs=[table("c", **lifecycle("DROP"))], job="drop") for minute in range(6)))
    api.send(run(1.5, "a", "c", job="fill"))
    assert "Runs: 8." in catchment("prune", "--runs", "--older-than", 0, "--database", api.database).stdout
    pruned = everything(api)

    api.reread()

    assert everything(api) == pruned
    assert api.asset(described, "description") == {"description": "Said once"}
    assert api.asset(table("c"), "archivedAt") == {"archivedAt": time(2)}


def test_an_event_that_was_accepted_under_higher_limits_is_kept(database):
    with serving(database, max_name_length=20_000) as api:
        api.send(run(1, "a" * 10_000, "b"))

        api.reread()

        assert api.links() == [f"{'a' * 10_000}>b"]

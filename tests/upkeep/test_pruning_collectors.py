"""`prune --runs` bounds what collectors add by repeating themselves, and changes no answer."""

import random

import pytest

from domain.events.remnants import Remnant
from domain.forgetting.selection import Selection
from domain.history.names import NameRecord, Sighting
from domain.instants import parse_instant
from persistence.upkeep import pacing
from persistence.upkeep.pruning import repeats
from tests.support.databases import in_database
from tests.support.events import (
    DATABASE,
    DAY,
    dataset_event,
    declaration,
    file,
    lifecycle,
    named,
    run,
    schema,
    sql,
    table,
    time,
    under,
)
from tests.upkeep.pruning import answers, prune

TABLES = ["stored_event", "subject", "blob", "step", "run", "inventory", "mark", "routine", "analysed_run"]
SCOPE = {"namespace": DATABASE, "name": "shop.public", "unlisted": []}


def crawl(minute, columns):
    """Finds the tables with these columns, a view and a procedure."""
    listed = {"datasets": [named(each) for each in (*columns, "v")], "complete": True}
    view = table("v", **lifecycle("CREATE"), lineage={"inputs": [named("a") | {"type": "DATASET"}]})
    home = {"catchment_home": {"namespace": DATABASE, "defaultSchema": "shop.public"}, "catchment_routine": "shop.p"}
    procedure = {"query": "CREATE PROCEDURE p() BEGIN ATOMIC INSERT INTO b SELECT x FROM a; END", "dialect": "postgres"}
    return [
        declaration(minute, job="crawl", catchment_inventory=listed, catchment_scope=SCOPE),
        *(dataset_event(minute, table(name, **schema(own), **lifecycle("CREATE"))) for name, own in columns.items()),
        dataset_event(minute, view),
        declaration(minute, "a", "b", job="procedure", sql=procedure | home),
    ]


def watch(minute, number):
    """Two files take turns to arrive again, and a folder grows."""
    arrived = file(f"inbox/{'ab'[number % 2]}.csv", **schema("x"), **lifecycle("CREATE"))
    return [
        declaration(minute, job="watch", catchment_inventory={"datasets": [named(arrived)], "complete": False}),
        dataset_event(minute, arrived),
        dataset_event(minute, file("logs", datasetType={"datasetType": "FOLDER"}, catchment_folder={"size": number})),
    ]


def deploy(minute, models):
    outputs = [{"job": f"model.{each}", **named(each)} for each in models]
    listed = {"datasets": [], "complete": True, "outputs": outputs}
    listed["covers"] = [{"jobPrefix": "model.", "namespace": DATABASE}]
    own = {"catchment_declaration": {"onlyOutputs": True}}
    return [
        declaration(minute, job="manifest", catchment_inventory=listed),
        *(declaration(minute + 1, "a", each, job=f"model.{each}", **own) for each in models),
    ]


def usual_day(number):
    start = number * DAY
    return [
        *crawl(start, {"a": "x int", "b": "x int", "m": "x int"}),
        *watch(start + 1, number),
        *deploy(start + 2, "m"),
        run(start + 5, "a", [table("m", **schema("x bigint, y int"))], job="model.m"),
    ]


def test_what_collectors_leave_does_not_grow_with_the_days(api):
    sizes = []
    for days in (range(16), range(16, 26)):
        api.send_batch([event for number in days for event in usual_day(number)])
        before = answers(api)
        prune(api, days[-2])
        assert answers(api) == before
        sizes.append({each: in_database(api.database, f"SELECT count(*) FROM {each}") for each in TABLES})
    assert sizes[0] == sizes[1]

    api.reread()
    assert answers(api) == before


def random_days(rng):
    """Mostly repeats. Tables come, go and change, and runs write tables that no inventory lists."""
    columns, models, start = {"a": "x int", "b": "x int"}, "m", 0
    for _ in range(18):
        start += rng.choice([DAY] * 6 + [7 * DAY])
        if rng.random() < 0.2:
            name = rng.choice("bcm")
            others = {each: own for each, own in columns.items() if each != name}
            columns = rng.choice([others, *(others | {name: own} for own in ("x int", "x text, y int"))])
        models = rng.choice([models] * 8 + ["m", "mn"])
        events = [*crawl(start, columns), *watch(start + 1, rng.randrange(3)), *deploy(start + 2, models)]
        for target in rng.sample("bcmn", rng.choice([0, 0, 1, 2])):
            written = table(target, **rng.choice([{}, schema("x int, z int")]))
            query = rng.choice([{}, sql(f"INSERT INTO {target} SELECT * FROM b")])
            events.append(run(start + 5, rng.choice("aaab"), [written], job=f"model.{target}", **query))
        if rng.random() < 0.1:
            events.append(dataset_event(start + 6, table(rng.choice("ab"), **lifecycle("DROP"))))
        yield start, events


@pytest.mark.parametrize("seed", range(2))
def test_pruning_collectors_changes_no_answer(api, seed):
    days = list(random_days(random.Random(seed)))
    for some in (days[:10], days[10:]):
        api.send_batch([event for _, events in some for event in events])
        before, ((count,),) = answers(api), in_database(api.database, "SELECT count(*) FROM stored_event")
        prune(api, some[-2][0] / DAY)
        assert answers(api) == before
        assert in_database(api.database, "SELECT count(*) FROM stored_event")[0][0] < count

    api.reread()
    assert answers(api) == before


@pytest.mark.parametrize("step", [run, declaration])
def test_the_last_step_that_gave_a_table_some_columns_stays(api, step):
    copy = sql("CREATE TABLE t AS SELECT * FROM b")
    api.send_batch(
        [
            dataset_event(0, table("b", **schema("x int, y text"))),
            *(step(day * DAY + 1, "b", "t", job="copy", **copy) for day in range(6)),
            run(10, "a", [table("t", **schema("x bigint, q int"))], job="load t"),
            run(4 * DAY + 10, "a", [table("b", **schema("x bigint, q int"))], job="load b"),
        ]
    )
    before = answers(api)

    prune(api, 99)
    api.reread()

    assert answers(api) == before


def test_forgetting_takes_the_times_at_which_pruned_events_reported_a_schema(api):
    days = ["x int"] * 4 + ["x int, y int"] * 4 + ["x int"] * 4
    api.send_batch([dataset_event(day * DAY, table("a", **schema(own))) for day, own in enumerate(days)])
    prune(api, 99)

    api.reread(Selection(after=parse_instant(time(7.5 * DAY))))

    assert api.asset(table("a"), "columns { name } schemaChanges { nodes { added removed } }") == {
        "columns": [{"name": "x"}, {"name": "y"}],
        "schemaChanges": {"nodes": [{"added": ["y"], "removed": []}]},
    }


def test_forgetting_before_1970_takes_no_schema_times():
    remnant = Remnant(1, [NameRecord(DATABASE, "a", Sighting(1, indirect=False), schema_times={"slot": [(1, 9)]})])

    assert Selection(before=0).without_its_times(remnant) == remnant


def test_a_busy_job_keeps_one_record_for_each_hour_of_its_rhythm(api):
    api.send_batch([run(minute, "a", "b") for minute in range(0, 180, 5)])
    before = answers(api)

    prune(api, 99)
    api.reread()

    assert in_database(api.database, "SELECT count(*) FROM stored_event") == [(2 + 3,)]
    assert answers(api) == before
    assert api.job("job", "overdue") == {"overdue": True}


def test_a_go_that_was_half_dropped_is_finished_by_any_later_pruning(api, monkeypatch):
    goes = [
        run(day * DAY + at, source, "t", run_id=f"{day}{source}", run_facets=under(f"dag-{day}"))
        for day in range(3)
        for at, source in enumerate("abcde")
    ]
    api.send_batch(goes)
    drop = repeats._drop

    async def drop_until_stopped(db, pieces):
        if pieces[0][0].is_last:
            raise InterruptedError
        await drop(db, pieces)

    monkeypatch.setattr(repeats, "_RUNS_AT_ONCE", 2)
    monkeypatch.setattr(pacing, "_PIECES_AT_ONCE", 1)
    with monkeypatch.context() as patch, pytest.raises(InterruptedError):  # noqa: PT012
        patch.setattr(repeats, "_drop", drop_until_stopped)
        prune(api, 99)
    assert api.job("job", "runs { totalCount }") == {"runs": {"totalCount": 11}}
    # A late event replays the job across what is left of the go.
    api.send(declaration(-1, "a", "t"))
    assert api.links() == [f"{each}>t" for each in "abcde"]
    before = answers(api)

    prune(api, 0)
    api.reread()

    assert api.job("job", "runs { totalCount }") == {"runs": {"totalCount": 10}}
    assert answers(api) == before

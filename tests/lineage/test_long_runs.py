"""A run that keeps reporting new inputs has its reports folded, and is replayed for those inputs alone."""

import random

import pytest

from domain.history import long_runs
from persistence.database.rereading import Purpose, Rereading, begin_rereading
from tests.lineage.test_long_histories import stored_flows
from tests.support.client import names, serving
from tests.support.events import (
    STREAMING,
    columns,
    dataset_event,
    file,
    lifecycle,
    run,
    source,
    symlinks,
    table,
    time,
    under,
)
from tests.support.everything import everything
from tests.support.rows import rows_read


def random_long_run(rng):
    """It mostly reads a new file. At times it says something else, or the world around it changes."""
    said = {"run_id": "long", "run_facets": rng.choice([{}, under("parent")]), **rng.choice([{}, STREAMING])}
    earlier = run(-9, [file("f7"), file("f9"), table("old")], rng.choice(["t", "u", "t u"]))
    events, outputs = [earlier] * rng.randint(0, 1), rng.choice(["t", "t", "t u", ""])
    for minute in range(24):
        inputs = [file(f"f{minute if rng.random() < 0.8 else rng.randint(0, minute)}")] * (rng.random() < 0.9)
        inputs += [table(rng.choice(["old", "t", "a__dbt_tmp"]))] * (rng.random() < 0.1)
        with_columns = [table("t", **columns(x=source(file("f1"), f"c{minute}")))]
        events.append(run(minute, inputs, outputs if rng.random() < 0.93 else with_columns, "RUNNING", **said))
        others = [
            run(minute + 0.5, "z", [table("t", **lifecycle("OVERWRITE"))], job="rival"),
            run(minute + 0.5, "z", "t"),
            run(minute + 0.5, "t", [file(f"f{minute + 1}", **lifecycle("OVERWRITE"))], job="restorer"),
            dataset_event(minute + 0.5, file(f"f{minute}", **lifecycle("DROP"))),
            dataset_event(minute + 0.5, table("t", **lifecycle("DROP"))),
            dataset_event(minute + 0.5, file(f"f{minute}", **symlinks(table("old")))),
        ]
        events += [each for each in others if rng.random() < 0.015]
    return events + [run(30, "", outputs, rng.choice(["COMPLETE", "FAIL"]), **said)] * (rng.random() < 0.3)


@pytest.mark.parametrize("seed", [0, 1, 62])
def test_a_long_run_gives_what_a_short_one_does(api, tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    events = random_long_run(rng)
    late = rng.sample(events, 2)
    events = [*(event for event in events if event not in late), *late]
    with serving(str(tmp_path / "short.db")) as short:
        short.send(*events)
        expected = set(map(tuple, stored_flows(short))), everything(short, ids=False)

    monkeypatch.setattr(long_runs, "MANY", 3)
    api.send(*events)

    assert (set(map(tuple, stored_flows(api))), everything(api, ids=False)) == expected


def report(number, **facets):
    return run(number, [file(f"f{number}")], "t", "RUNNING", run_id="long", **facets)


@pytest.mark.parametrize("facets", [{}, STREAMING], ids=["batch", "stream"])
def test_one_more_input_of_a_long_run_is_stored_without_the_others(api, facets):
    api.send_batch([report(number, **facets) for number in range(100)])
    with rows_read(api) as counts:
        api.send(report(100, **facets), report(101, **facets))

    assert max(counts) < 10
    assert len(api.links()) == 102


def test_a_late_snapshot_supersedes_the_earlier_parts_of_a_fold(api, monkeypatch):
    monkeypatch.setattr(long_runs, "MANY", 3)
    api.send(*map(report, range(7)))

    api.send(report(4, jobType={"emissionPattern": {"eventContentMode": "COMPLETE_SNAPSHOT"}}))

    assert api.links() == ["f4>t", "f5>t", "f6>t"]


def test_a_long_run_that_joins_a_group_has_read_each_input_when_it_did(api, monkeypatch):
    monkeypatch.setattr(long_runs, "MANY", 3)
    api.send(run(-5, "", [file(f"f{number}") for number in range(7)], job="writer"), *map(report, range(7)))

    api.edit("nameRuleCreate", input={"scope": "JOB", "name": "jo*", "action": "GROUP", "to": "group"})
    api.settle()

    unread = api.query("query($at: DateTime) { assets(filter: {unreadSince: $at}) { nodes { name } } }", at=time(2.5))
    assert names(unread["assets"]) == ["f0", "f1", "f2", "shop.public.t"]


def test_an_upgrade_does_not_take_folded_reports_for_pruned_ones(api, monkeypatch):
    api.send_batch([report(number) for number in range(6)])
    monkeypatch.setattr(long_runs, "MANY", 3)

    api.with_database(lambda db: begin_rereading(db, Rereading(Purpose.UPGRADE)))
    api.settle()

    assert len(api.links()) == len(api.with_database(lambda db: db.run("SELECT key FROM stored_event"))) == 6

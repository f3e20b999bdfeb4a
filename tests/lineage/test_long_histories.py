"""Replays that are too large for one commit go on in the backlog, and long goes are cut and replayed only in part."""

import random

import pytest

from domain.history import pools
from persistence.backlog import derive_some, has_backlog
from persistence.derive import replays
from tests.lineage.histories import random_delivery, random_history
from tests.lineage.naive import Naive
from tests.lineage.test_any_order import Copy, assert_matches
from tests.support.client import serving
from tests.support.events import (
    HOUR,
    dataset_event,
    file,
    lifecycle,
    nominal,
    run,
    schema,
    symlinks,
    table,
    time,
    under,
)
from tests.support.everything import QUERY, everything
from tests.support.rows import rows_read


@pytest.fixture
def no_room(monkeypatch):
    """A commit replays one instant of one job and its rivals."""
    monkeypatch.setattr(replays, "ROOM", 1)
    monkeypatch.setattr(replays, "_ROOM_FOR_OWN_STEP", 0)


@pytest.fixture
def idle_server(monkeypatch):
    """The test goes on with the replays, and the server does not."""

    async def nothing(*_):
        return False

    monkeypatch.setattr("api.workers.backlog.is_remapping", nothing)


def work_off(api):
    """Analyses that end meanwhile may leave more."""
    while api.with_database(has_backlog):
        api.with_database(derive_some)


@pytest.mark.usefixtures("no_room", "idle_server")
@pytest.mark.parametrize("seed", range(100, 103))
def test_replays_that_wait_give_the_graph_of_a_naive_reading(module_api, seed):
    rng, copy = random.Random(seed), Copy(module_api)
    events = random_history(rng)
    for batch in random_delivery(rng, events):
        module_api.send_batch(copy.marked(batch))
        if rng.random() < 0.3:
            module_api.with_database(derive_some)
    work_off(module_api)

    assert_matches(copy.deliver([]).everything(), Naive(events))


@pytest.mark.usefixtures("idle_server")
def test_a_late_event_leaves_today_s_graph_in_place_while_its_replay_waits(api, monkeypatch):
    api.send_batch([run(minute, f"s{minute}", "t") for minute in range(1, 30)])
    monkeypatch.setattr(replays, "ROOM", 30)

    api.send(run(0, "early", "t u"))
    assert api.query("{ remapping }") == {"remapping": True}
    assert api.links(asOf=time(0.5)) == ["early>t", "early>u"]
    assert api.links() == ["s29>t"]
    api.send(run(30, "new", "t"))
    assert api.links() == ["new>t"]

    work_off(api)
    assert api.links() == ["early>u", "new>t"]
    assert api.links(asOf=time(15.5)) == ["early>u", "s15>t"]


def test_a_late_event_is_answered_once_its_replay_is_done(api, monkeypatch):
    api.send_batch([run(minute, f"s{minute}", "t") for minute in range(1, 6)])
    monkeypatch.setattr(replays, "ROOM", 30)

    api.send(run(0, "early", "t u"))

    assert api.links() == ["early>u", "s5>t"]


@pytest.mark.usefixtures("idle_server")
def test_a_merge_can_be_read_while_its_readers_wait(api, tmp_path, monkeypatch):
    events = [dataset_event(0, file("hub")), run(1, "a", "hub"), *(run(2, "hub", f"r{n}", job=n) for n in "123456")]
    merge = dataset_event(3, file("hub", **symlinks(table("hub"))))
    api.send_batch(events)
    with monkeypatch.context() as patch:
        patch.setattr(replays, "ROOM", 50)
        api.send(merge)

    assert 0 < api.asset(table("hub"), "readers { totalCount }")["readers"]["totalCount"] < 6
    assert len(api.query(QUERY.replace("SENDERS", "").replace("HEALTH", ""))["assets"]["nodes"]) == 8
    walk = (
        "lineage(upstreamDepth: 2) { nodes { asset { name aliases { name } columns { name } } } links { lastSeenAt } }"
    )
    for number in "123456":
        assert len(api.asset(table(f"r{number}"), walk)["lineage"]["nodes"]) > 1

    work_off(api)
    with serving(str(tmp_path / "at once.db")) as at_once:
        at_once.send_batch([*events, merge])
        assert everything(api, ids=False) == everything(at_once, ids=False)


@pytest.mark.usefixtures("idle_server")
def test_no_change_is_called_safe_while_readers_wait(api, monkeypatch):
    hub = table("hub", **schema("x int, y int"))
    api.send_batch([dataset_event(0, file("hub")), *(run(2, [hub], f"r{n}", job=n) for n in "123456")])
    monkeypatch.setattr(replays, "ROOM", 30)
    monkeypatch.setattr("api.graphql.transport.operations._PAUSES_FOR_LINKS", [])
    api.send(dataset_event(3, file("hub", **symlinks(table("hub")))))
    query = "query($events: [JSON!]!) { changePreview(events: $events) { verdict } }"
    events = [dataset_event(4, table("hub", **lifecycle("DROP")))]

    assert api.error(query, events=events)[0] == "UNAVAILABLE"
    work_off(api)
    assert api.query(query, events=events) == {"changePreview": {"verdict": "BREAKS"}}


@pytest.mark.usefixtures("idle_server")
def test_a_split_that_overtakes_a_merge_s_replays_gives_a_dropped_table_its_links_back(api, monkeypatch):
    moved_on = [each for n in "123456" for each in (run(1, "a", [file("hub")], job=n), run(3, "a", "other", job=n))]
    api.send_batch([dataset_event(0, table("hub"))])
    api.send_batch([*moved_on, dataset_event(2, file("hub", **lifecycle("DROP")))])
    with monkeypatch.context() as patch:
        patch.setattr(replays, "ROOM", 1)
        api.send(dataset_event(4, file("hub", **symlinks(table("hub")))))
        api.send(run(5, "", [file("hub", **lifecycle("CREATE"), symlinks={"_deleted": True})], job="again"))
    work_off(api)

    links = api.asset(file("hub"), "links(direction: UPSTREAM) { nodes { jobCount } }")["links"]["nodes"]
    assert links == [{"jobCount": 6}]


def random_siblings(rng):
    """Two goes or more, whose runs mostly read a file of their own. Another job replaces their table at times."""
    events, minute, dated = [run(-9, [file("f3"), table("old")], "t")] * rng.randint(0, 1), 0, rng.random() < 0.3
    for number in range(36):
        minute += rng.choice([0, *[1] * 20, 13 * HOUR])
        inputs = [file(f"f{number if rng.random() < 0.9 else rng.randint(0, number)}")]
        inputs += [table("old")] * (rng.random() < 0.05)
        outputs = [table(rng.choice([*"tttttttttt", "u"]), **lifecycle("OVERWRITE") if rng.random() < 0.05 else {})]
        facets = under(f"parent {number // 24}") | (nominal(-rng.choice([*[5] * 9, 9])) if dated else {})
        states = rng.choice(["COMPLETE"] * 12 + ["START COMPLETE"] * 12 + ["START FAIL", "START"])
        for position, state in enumerate(states.split()):
            said = (inputs, outputs) if state != "START" or number % 3 else ([], [])
            events.append(run(minute + position * 1.5, *said, state, run_id=f"r{number + 10}", run_facets=facets))
        if rng.random() < 0.04:
            events.append(run(minute + 0.25, "z", [table("t", **lifecycle("OVERWRITE"))], job="rival"))
    return sorted(events, key=lambda event: (event["eventTime"], rng.random()))


def stored_flows(api):
    return api.with_database(
        lambda db: db.run(
            """SELECT j.search_text, s.name, t.name, valid_from, valid_until, replaces, confirmed, displaced_by IS NULL
            FROM flow JOIN job j ON j.id = job_id
            LEFT JOIN asset s ON s.id = source_id LEFT JOIN asset t ON t.id = target_id"""
        )
    )


@pytest.mark.parametrize("seed", range(3))
def test_long_goes_give_the_flows_of_short_ones(api, tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    events = random_siblings(rng)
    with serving(str(tmp_path / "short.db")) as short:
        short.send_batch(events)
        expected = set(map(tuple, stored_flows(short)))

    monkeypatch.setattr(pools, "MOST_RUNS_STORED", 2)
    late = rng.sample(events, 3)
    api.send(*(event for event in events if event not in late), *late)

    assert set(map(tuple, stored_flows(api))) == expected


def test_one_more_run_of_a_long_go_is_stored_without_the_others(api):
    def sibling(number, state="COMPLETE"):
        return run(number, [file(f"f{number}")], "t", state, run_id=f"r{number + 100}", run_facets=under("parent"))

    api.send_batch([sibling(number) for number in range(60)])
    with rows_read(api) as counts:
        api.send(sibling(60, "START"), sibling(60))

    assert max(counts) < 10
    assert len(api.links()) == 61

"""Shards, folders, locations and branches give the same assets in any order, and without the fast path for members."""

import random

import pytest

from persistence.derive import members
from tests.lineage.histories import random_delivery
from tests.support.client import serving
from tests.support.databases import own_seed
from tests.support.events import DAY, dataset, dataset_event, file, lifecycle, run, schema, sql, symlinks, table
from tests.support.everything import everything
from tests.support.rows import rows_read

SCHEMAS = [schema("x int"), schema("x int, y int"), schema("x, z")]


def shard(day, **facets):
    return dataset("bigquery", f"p.d.e_202603{day + 10}", **facets)


def random_days(rng):
    columns = rng.choice(SCHEMAS)
    for day in range(14):
        columns = rng.choice(SCHEMAS) if rng.random() < 0.1 else columns
        rare = rng.choice([{}] * 12 + [symlinks(file(f"e{day}")), {"datasetType": {"datasetType": "VIEW"}}])
        written = shard(day, **rng.choice([columns, columns, {}]), **rare)
        yield run(day * DAY, "a", [shard(day)], "START", run_id=f"load-{day}")
        yield run(day * DAY + 1, "a", [written], run_id=f"load-{day}")
        if rng.random() < 0.25:
            yield dataset_event(day * DAY + 2, shard(rng.randint(0, day), **lifecycle("DROP")))
        if rng.random() < 0.25:
            read, copy = shard(rng.randint(0, day)), dataset("bigquery", f"p.d.copy{day}")
            query = sql(f"create table {copy['name']} as select * from {read['name']}", "bigquery")
            yield run(day * DAY + 3, [read], [copy], job=f"copy {day}", **query)


async def nothing(*_):
    return set()


def assert_same_without_the_fast_path(api, events, tmp_path, monkeypatch):
    monkeypatch.setattr(members, "settle_members", nothing)
    with serving(str(tmp_path / "plain.db")) as plain:
        plain.send_batch(events)
        assert everything(api, ids=False) == everything(plain, ids=False)


@pytest.mark.parametrize("turn", range(3))
def test_the_fast_path_changes_nothing(api, tmp_path, monkeypatch, turn):
    rng = random.Random(own_seed(api, turn))
    events = list(random_days(rng))
    for batch in random_delivery(rng, events) if turn % 2 else [[each] for each in events]:
        api.send_batch(batch)

    assert_same_without_the_fast_path(api, events, tmp_path, monkeypatch)
    assert api.query('{ assets(filter: {search: "e_20260323", includeArchived: true}) { totalCount } }') == {
        "assets": {"totalCount": 1}
    }


def random_places(rng):
    tables = [dataset("hive://m", name) for name in ("d.t", "d.u", "d.t.branch_v", "d.u.tag_w")]
    paths = ["x", "x/20260301", "x/20260302", "x/*.csv", "y/2026/03/01", "x/_temporary/0"]

    def place():
        facets = rng.choice([{}, {}, symlinks(rng.choice(tables[:2])), lifecycle(rng.choice(["DROP", "OVERWRITE"]))])
        return rng.choice([file(rng.choice(paths), **facets), rng.choice(tables)])

    return [run(minute, [place()], [place()], job=rng.choice("ab")) for minute in range(8)]


@pytest.mark.parametrize("turn", range(2))
def test_the_order_of_dated_folders_and_branches_changes_nothing(api, tmp_path, turn):
    rng = random.Random(own_seed(api, turn))
    events = random_places(rng)
    for batch in random_delivery(rng, events):
        api.send_batch(batch)

    with serving(str(tmp_path / "at once.db")) as at_once:
        at_once.send_batch(events)
        assert everything(api, ids=False) == everything(at_once, ids=False)


FOLDER = {"datasetType": {"datasetType": "FOLDER"}}


def in_folder(number, **facets):
    return file(f"in/f{number}.csv", **facets)


def naming_its_table(number, **facets):
    return file(f"t/v{number}x", **symlinks(table("t")), **facets)


def in_dated_folder(number, **facets):
    return file(f"d/2026{1 + number // 28:02}{1 + number % 28:02}", **symlinks(table("d")), **facets)


def naming_its_location(number, **facets):
    return table("u", **symlinks(file(f"u/v{number}x"), kind="LOCATION"), **facets)


GROWING = [in_folder, naming_its_table, in_dated_folder, naming_its_location]


def random_additions(rng):
    """Mostly one more name, and at times something that bears on the whole asset."""
    yield dataset_event(-1, file("in", **FOLDER))
    usual = rng.choice(SCHEMAS)
    rare = [
        *SCHEMAS,
        lifecycle("DROP"),
        {"datasetType": {"datasetType": "VIEW"}},
        {"documentation": {"description": "x"}},
    ]
    for number in range(12):
        for offset, named in enumerate(GROWING):
            facets = rng.choice(rare if rng.random() < 0.12 else [usual, usual, {}])
            yield run(number * DAY + offset, "a", [named(rng.choice([number] * 5 + [0]), **facets)], job=named.__name__)
        other = rng.choice(
            [
                rng.choice(
                    [file("in"), file("d"), table("t"), table("u"), file(f"t/v{number}x"), in_folder(number + 1)]
                ),
                file(rng.choice(["in", "d", "t"]), datasetType={"datasetType": rng.choice(["FOLDER", "FILE"])}),
                table(rng.choice("tud"), **rng.choice([lifecycle("DROP"), {"symlinks": {"_deleted": True}}])),
                file(f"in/f{number}.csv", **symlinks(table(rng.choice("tv")))),
            ]
        )
        if rng.random() < 0.4:
            yield dataset_event(number * DAY + 9, other)


@pytest.mark.parametrize("seed", range(2))
def test_the_fast_path_changes_no_folder_and_no_table_with_many_locations(api, tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    events = list(random_additions(rng))
    with monkeypatch.context() as patch:
        for module in ("persistence.record.symlinks", "domain.identity.assets"):
            patch.setattr(f"{module}.KEPT_SYMLINKS", 2)
        for batch in random_delivery(rng, events) if seed % 2 else [[each] for each in events]:
            api.send_batch(batch)

    assert_same_without_the_fast_path(api, events, tmp_path, monkeypatch)


def test_one_more_name_is_stored_without_the_others_and_can_be_searched_for(api):
    def load(number):
        return run(number, "a", [named(number, **SCHEMAS[0]) for named in GROWING])

    api.send_batch([dataset_event(-1, file("in", **FOLDER)), *map(load, range(50))])
    with rows_read(api) as counts:
        api.send(load(50))

    assert max(counts) < 20
    for search, label in (("N/F50.c", "in"), ("t/v50x", "t"), ("u/v50", "u"), ("u/v0x", "u")):
        query = "query($search: String) { assets(filter: {search: $search}) { nodes { label } } }"
        assert api.query(query, search=search)["assets"]["nodes"] == [{"label": label}]


def test_a_table_s_earliest_locations_part_from_it_when_its_symlinks_are_deleted(api):
    api.send_batch([run(number, "a", [naming_its_location(number)]) for number in range(50)])
    api.send(dataset_event(9.5, table("u", symlinks={"_deleted": True})))

    assert [api.id(file(f"u/v{number}x")) == api.id(table("u")) for number in (9, 10, 49)] == [False, True, True]

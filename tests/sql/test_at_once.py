"""A commit may store analyses with the events that need them. Which ones it gets in time must not matter."""

import random

import pytest

from domain.access import Sender
from domain.analysis import analyse
from domain.events.decoder import Decoder
from domain.limits import Limits
from persistence.intake.events import store_events
from tests.lineage.test_real_events import EVENTS
from tests.support.client import serving, tables_written
from tests.support.events import run, sql
from tests.support.everything import everything

LIMITS = Limits()


def commit(api, events, is_in_time):
    """Returns the analyses that are left."""

    async def attempt(tasks, _seconds):
        return [(task, analyse(task, LIMITS)) for task in tasks if not task.known and is_in_time()]

    decoded = [Decoder(LIMITS).decode(each, Sender("admin")) for each in events]
    return api.with_database(lambda db: store_events(db, decoded, LIMITS, attempt)).of(decoded)


@pytest.fixture(scope="module")
def analysed_afterwards(tmp_path_factory):
    with serving(str(tmp_path_factory.mktemp("plain") / "catchment.db")) as plain:
        assert commit(plain, EVENTS, lambda: False)
        return everything(plain, ids=False)


@pytest.mark.parametrize(("share", "size"), [(1, len(EVENTS)), (1, 9), (0.6, 9)])
def test_the_graph_is_the_same(api, analysed_afterwards, share, size):
    rng = random.Random(size)
    shuffled = rng.sample(EVENTS, len(EVENTS))
    for start in range(0, len(shuffled), size):
        commit(api, shuffled[start : start + size], lambda: rng.random() < share)

    assert everything(api, ids=False) == analysed_afterwards


def test_the_links_that_the_sql_overrules_are_never_written(api):
    query = sql("INSERT INTO c (y) SELECT x FROM a; INSERT INTO d (y) SELECT x FROM b")
    with api.statements() as statements:
        left = commit(api, [run(1, "a b", "c d", **query)], lambda: True)

    assert (left, api.links()) == (set(), ["a>c", "b>d"])
    assert "flow" not in tables_written(each for each in statements if each.startswith("DELETE"))


def test_a_repeated_run_rewrites_no_asset_though_its_sql_gives_the_columns(api):
    query = sql("CREATE OR REPLACE TABLE b AS SELECT x FROM a")
    api.send(run(1, "a", "b", **query), run(2, "a", "b", **query))
    with api.statements() as statements:
        api.send(run(3, "a", "b", **query))

    assert [each for each in statements if "asset_schema" in each] == []

"""The graph is a function of the set of events, however and how often they arrive."""

import itertools
import json
import random
import re
from datetime import datetime, timedelta

import pytest

from persistence.derive import shortcuts
from persistence.reads import system_links
from tests.lineage.histories import (
    DATASETS,
    FOLDER,
    JOBS,
    MINUTES,
    RENAMED_JOB,
    random_delivery,
    random_history,
    stretched,
)
from tests.lineage.naive import Naive, normal
from tests.support import events as make
from tests.support.client import serving
from tests.support.databases import own_seed
from tests.support.events import time

TIMES = [stretched(time(minute)) for minute in (2, 4.5, 7, MINUTES + 1)]
_copies = itertools.count()

ASSET = """namespace name kind archivedAt aliases { namespace name } system { name } columns { name type } facets
    readers { nodes { name } } writers { nodes { name } }"""
JOB = """query($namespace: String!, $name: String!, $view: View) { jobByName(namespace: $namespace, name: $name) {
    processingType parent { name } lastRun { runId }
    runs { nodes { runId state startedAt endedAt parent { runId } inputs { asset { ...Name } } } }
    links(view: $view) { nodes { source { ...Name } target { ...Name } basis jobCount lastSeenAt } }
    columnRelations(view: $view, first: 1000) {
        nodes { sourceAsset { ...Name } sourceColumn targetAsset { ...Name } targetColumn type }
    }
} }
fragment Name on Asset { namespace name }"""


class Copy:
    """A history under hosts and run ids of its own, so that many share one database."""

    def __init__(self, api):
        self.api, self.mark = api, f"copy{next(_copies):05}x"

    def marked(self, value):
        return json.loads(re.sub(r'(://|"runId": "|"(?=jobs"))', rf"\g<1>{self.mark}", json.dumps(value)))

    def unmarked(self, value):
        return json.loads(json.dumps(value).replace(self.mark, ""))

    def deliver(self, batches):
        for batch in batches:
            self.api.send_batch(self.marked(batch))
        self.api.settle()
        return self

    def asset(self, dataset):
        return self.unmarked(self.api.asset(self.marked(dataset), ASSET))

    def job(self, name, at):
        view = None if at == TIMES[-1] else {"asOf": at}
        return self.unmarked(self.api.query(JOB, namespace=f"{self.mark}jobs", name=name, view=view)["jobByName"])

    def everything(self):
        assets = [self.asset(dataset) for dataset in [*DATASETS, FOLDER]]
        for asset in filter(None, assets):
            # Two of these at one instant are told apart by a hash, which the copy's mark goes into.
            for facet in ("columnLineage", "lifecycleStateChange"):
                asset["facets"].pop(facet, None)
        jobs = {(name, at): unordered(self.job(name, at)) for name in [*JOBS, RENAMED_JOB] for at in TIMES}
        return {"assets": assets, "jobs": jobs}


def unordered(job):
    """Lists break ties by id, and ids follow arrival."""
    for connection in ("links", "columnRelations") if job else ():
        job[connection]["nodes"].sort(key=json.dumps)
    return job


def assert_matches(found, naive):
    def asset_of(shown):
        return naive.asset(normal(shown))

    for dataset, asset in zip([*DATASETS, FOLDER], found["assets"], strict=True):
        if asset:
            expected = asset_of(dataset)
            assert {normal(name) for name in [asset, *asset["aliases"]]} <= expected
            assert asset["archivedAt"] == naive.archived_at(expected)
            schema = naive.schema(expected)
            assert [column["name"] for column in asset["columns"]][: len(schema)] == schema
    for (name, at), job in found["jobs"].items():
        links = {(asset_of(link["source"]), asset_of(link["target"])): set() for link in nodes(job, "links")}
        assert len(links) == len(nodes(job, "links"))
        for each in nodes(job, "columnRelations"):
            ends = asset_of(each["sourceAsset"]), asset_of(each["targetAsset"])
            links[ends].add((each["sourceColumn"], each["targetColumn"], each["type"]))
        assert links == naive.links(name, at), (name, at)
        for run in nodes(job, "runs"):
            assert (run["state"], run["endedAt"]) == naive.state(run["runId"])


def nodes(job, connection):
    return job[connection]["nodes"] if job else []


@pytest.mark.parametrize("turn", range(8))
def test_any_delivery_gives_the_graph_of_a_naive_reading(module_api, turn):
    rng = random.Random(own_seed(module_api, turn))
    events = random_history(rng)

    at_once = Copy(module_api).deliver([events]).everything()
    piecemeal = Copy(module_api).deliver(random_delivery(rng, events)).everything()

    assert piecemeal == at_once
    assert_matches(piecemeal, Naive(events))


def repeated(events):
    """Each event again, and again later as another run, which is what the shortcuts are for."""
    for turn in range(3):
        for event in json.loads(json.dumps(events).replace('"runId": "', f'"runId": "{turn}-')):
            yield event | {
                "eventTime": (datetime.fromisoformat(event["eventTime"]) + timedelta(seconds=turn)).isoformat()
            }


@pytest.mark.parametrize("turn", range(2))
def test_the_write_path_gives_the_same_graph_without_its_shortcuts(module_api, turn, monkeypatch):
    async def none(*_):
        return set()

    rng = random.Random(own_seed(module_api, turn))
    batches = list(random_delivery(rng, list(repeated(random_history(rng)))))
    with_shortcuts = Copy(module_api).deliver(batches).everything()
    for shortcut in ("unchanged_names", "repeated_steps"):
        monkeypatch.setattr(shortcuts, shortcut, none)
    with serving(module_api.database, decoder_cache_bytes=0) as plain:
        assert Copy(plain).deliver(batches).everything() == with_shortcuts


@pytest.mark.parametrize(
    ("shortcut", "spared"), [("unchanged_names", "asset_schema"), ("repeated_steps", "flow.beyond_schema")]
)
def test_a_shortcut_spares_a_repeated_run_a_read(api, shortcut, spared, monkeypatch):
    async def none(*_):
        return set()

    def reads_it(minute):
        with api.statements() as statements:
            api.send(make.run(minute, "a", "b"))
        return any(spared in each for each in statements if "normal_key" not in each)

    api.send(make.run(0, "c", "b"))
    assert [reads_it(1), reads_it(2)] == [True, False]
    monkeypatch.setattr(shortcuts, shortcut, none)
    assert reads_it(3)


def test_today_s_system_links_are_the_sums_of_the_flows(module_api):
    for seed in range(4):
        rng = random.Random(seed)
        Copy(module_api).deliver(random_delivery(rng, random_history(rng)))
    query = """query($view: View) { systemMap(view: $view) { nodes { internalJobCount }
        links { source { id } target { id } origin jobCount jobs { nodes { id } } } } }"""

    summed = module_api.query(query)

    assert summed["systemMap"]["links"]
    assert summed == module_api.query(query, view={"asOf": "2100-01-01T00:00:00Z"})


@pytest.mark.parametrize("view", [{}, {"since": time(0)}, {"asOf": time(6), "includeArchived": False}], ids=str)
def test_a_wide_system_link_has_the_lists_of_any_other(module_api, view, monkeypatch):
    for seed in range(3):
        Copy(module_api).deliver([random_history(random.Random(seed))])
    page = "totalCount nodes { id } pageInfo { endCursor hasNextPage }"
    fields = ("assetLinks(first: 1, after: $after)", "sourceAssets", 'targetAssets(search: "a")')
    lists = " ".join(f"{field} {{ {page} }}" for field in fields)
    of_all = f"query($view: View, $after: String) {{ systemMap(view: $view) {{ links {{ id {lists} }} }} }}"
    of_one = f"query($id: ID!, $after: String) {{ node(id: $id) {{ ... on SystemLink {{ {lists} }} }} }}"

    def answers():
        links = module_api.query(of_all, view=view)["systemMap"]["links"]
        cursors = {link["id"]: link["assetLinks"]["pageInfo"]["endCursor"] for link in links[:20]}
        return links, [module_api.query(of_one, id=link, after=cursor) for link, cursor in cursors.items()]

    plain = answers()
    monkeypatch.setattr(system_links, "MOST_JOBS_SORTED", 0)

    assert any(each["node"]["assetLinks"]["nodes"] for each in plain[1])
    assert answers() == plain


def test_rebuild_gives_the_same_graph_and_ids(api):
    copies = []
    for seed in range(3):
        rng = random.Random(seed)
        copies.append(Copy(api).deliver(random_delivery(rng, random_history(rng))))
    ids = "{ assets(filter: {includeArchived: true}, first: 1000) { nodes { id name system { id } } } }"
    before = [copy.everything() for copy in copies], api.query(ids)

    api.reread()

    assert ([copy.everything() for copy in copies], api.query(ids)) == before

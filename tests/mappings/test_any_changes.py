"""Any sequence of mapping changes and events gives the graph of a fresh import under the final mappings."""

import json
import random
import re

import pytest

from persistence.derive import remapping
from tests.lineage.histories import random_delivery, random_history
from tests.support.client import serving
from tests.support.databases import own_seed
from tests.support.mappings import built_in, name_rule_input, rule_input, source_input, technology

OTHER_ADDRESSES = {
    "postgres://db:5432": ["postgres://replica", "legacy", "postgres://standby", "postgres://db,standby"],
    "s3://bucket": ["s3://mirror", "minio://bucket"],
}
HOSTS = ["db", "replica:5432", "legacy", "s3://bucket", "bucket", "mirror", "acme", "jobs"]
CONDITIONS = [
    ("legacy", "EXACT", "DATASET"),
    ("minio://", "PREFIX", "DATASET"),
    ("postgres://", "PREFIX", "DATASET"),
    ("s3://", "PREFIX", "DATASET"),
    ("snowflake://acme", "EXACT", "DATASET"),
    ("jobs", "EXACT", "JOB"),
]
NAME_RULES = [
    name_rule_input("*.[ab]", "shop.public.ab"),
    name_rule_input("shop.public.[bc]", "shop.public.a", namespace="postgres://db"),
    name_rule_input("*.b"),
    name_rule_input("shop.*.[ac]", namespace="postgres://*"),
    name_rule_input("in/*.csv", "in/all.csv"),
    name_rule_input("lake/*", namespace="s3://bucket"),
    name_rule_input("*.d"),
    name_rule_input("*load", "loads", "JOB"),
    name_rule_input("[lm]*", "merge", "JOB"),
    name_rule_input("reload", scope="JOB"),
    name_rule_input("par*", "dag", "JOB"),
    name_rule_input("crawl", "loads", "JOB"),
]
EVERYTHING = """query($view: View) {
    assets(filter: {includeArchived: true}, first: 1000) { nodes {
        ...Name kind label archivedAt path { level name } aliases { namespace name } columns { name }
        system { name dataSource { name } assetCount }
        links(direction: UPSTREAM, view: $view) { nodes {
            source { ...Name } basis lastSeenAt jobs { nodes { name } }
            columnRelations { nodes { sourceColumn targetColumn type job { name } } }
        } }
    } }
    jobs { nodes {
        name path { level name } technology { name } dataSource { name } inputs { nodes { ...Name } }
        parent { name } lastRun { runId } runs { totalCount } warnings
    } }
    systemMap(view: $view) { nodes { system { name } internalJobCount } links { source { name } target { name } } }
    unmappedNamespaces { scope count }
}
fragment Name on Asset { namespace name }"""


def scattered(rng, events):
    def elsewhere(found):
        return rng.choice([found[0], *OTHER_ADDRESSES[found[0]]])

    return json.loads(re.sub("|".join(OTHER_ADDRESSES), elsewhere, json.dumps(events)))


class Admin:
    """Holds mappings by name, so that they can be made again in another database."""

    def __init__(self, api):
        self.api, self.saved = api, {}
        self.ids = {name: built_in(api, name) for name in ("PostgreSQL", "Amazon S3", "Snowflake")}
        self.ids["Own"] = technology(api, "Own", "Group Item", recursiveLevel="Group")

    def save(self, kind, name, fields):
        given = {key: self.ids.get(value) if key.endswith("Id") else value for key, value in fields.items()}
        mutation, aim = (f"{kind}Update", {"id": self.ids[name]}) if name in self.ids else (f"{kind}Create", {})
        if saved := self.api.mutate(mutation, f"{kind} {{ id }}", input=given, **aim)[kind]:
            self.ids[name], self.saved[name] = saved["id"], (kind, fields)

    def change(self, rng):
        source = rng.choice(["One", "Two"])
        match rng.choice(["source", "source", "rule", "rule", "technology", "delete", "delete", *["name rule"] * 4]):
            case "source":
                self.save("dataSource", source, source_input(source, *rng.sample(HOSTS, rng.randint(0, 5))))
            case "rule":
                namespace, match, scope = rng.choice(CONDITIONS)
                chosen = rng.choice([None, source]) if source in self.ids else None
                given = rng.choice(["Own", "Own", "PostgreSQL", "Amazon S3", "Snowflake"])
                self.save("mappingRule", namespace, rule_input(namespace, given, match, scope, dataSourceId=chosen))
            case "name rule":
                fields = rng.choice(NAME_RULES)
                if fields["name"] not in self.ids:
                    self.save("nameRule", fields["name"], fields)
            case "technology":
                kind = rng.choice(["DATABASE", "STORAGE", "MESSAGING"])
                self.save("technology", "Own", {"kind": kind, "caseSensitive": rng.random() < 0.5})
            case "delete":
                name = rng.choice(sorted(self.saved.keys() - {"Own"}) or [None])
                if name and not self.api.mutate(f"{self.saved[name][0]}Delete", id=self.ids[name])["userErrors"]:
                    del self.ids[name], self.saved[name]


def unordered(value):
    """Lists break ties by id, and ids follow arrival."""
    if isinstance(value, dict):
        return {key: each if key in ("path", "columns") else unordered(each) for key, each in value.items()}
    return sorted(map(unordered, value), key=json.dumps) if isinstance(value, list) else value


def everything(api):
    api.http.portal.call(api.http.app.state.backlog.work_off)
    return [unordered(api.query(EVERYTHING, view=view)) for view in (None, {"asOf": "2026-03-02T10:05:00Z"})]


@pytest.mark.parametrize("turn", range(8))
def test_changes_among_events_give_the_graph_of_a_fresh_import(api, tmp_path, monkeypatch, turn):
    seed = own_seed(api, turn)
    # With small batches, events and further changes land in the middle of a change.
    monkeypatch.setattr(remapping, "ROWS_AT_ONCE", [2, 5, 500][seed % 3])
    rng = random.Random(seed)
    events = scattered(rng, random_history(rng))
    admin, handed_out = Admin(api), set()
    for batch in random_delivery(rng, events):
        api.send_batch(batch)
        listed = api.query("{ assets { nodes { id } } systems { nodes { id } } jobs { nodes { id } } }")
        handed_out.update(node["id"] for each in listed.values() for node in each["nodes"])
        for _ in range(rng.randint(0, 3)):
            admin.change(rng)
    changed = everything(api)

    with serving(str(tmp_path / "fresh.db")) as fresh:
        second = Admin(fresh)
        for name, (kind, fields) in sorted(admin.saved.items(), key=lambda each: each[1][0] == "mappingRule"):
            second.save(kind, name, fields)
        assert second.saved == admin.saved != {}
        fresh.send_batch(events)
        assert changed == everything(fresh)
    assert all(map(api.node, handed_out))
    api.reread()
    assert everything(api) == changed

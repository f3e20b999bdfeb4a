import json
import random

import pytest

from tests.lineage.histories import random_history
from tests.support.client import names, serving
from tests.support.databases import own_seed
from tests.support.events import declaration, run, sent_by, time, under
from tests.support.everything import everything
from tests.support.mappings import name_rule, name_rule_input
from tests.support.processes import catchment


def listed(api):
    return names(api.query("{ jobs { nodes { name } } }")["jobs"])


def test_an_ignored_job_makes_no_links_until_the_rule_is_taken_back(api):
    api.send(
        run(1, "a", "b", job="nightly", run_facets=under("p")), run(2, "c", "b", job="dev_1", run_facets=under("p"))
    )
    before, job_id = everything(api), api.job("dev_1", "id")["id"]

    rule = name_rule(api, "dev_*", scope="JOB", namespace="jobs")
    assert (listed(api), api.links()) == (["nightly", "parent"], ["a>b"])
    assert names(api.job("parent", "children { nodes { name } }")["children"]) == ["nightly"]
    assert (api.job("dev_1", "id"), api.node(job_id, "name")) == (None, {"name": "dev_1"})

    api.edit("nameRuleDelete", id=rule)
    assert everything(api) == before


def test_a_group_has_its_members_runs_and_every_id_goes_on_resolving(api):
    api.send(run(1, "a", "t", job="load_1"), run(2, "b", "t", job="load_2"), declaration(0, "c", "u", job="load_3"))
    before, member = everything(api), api.job("load_2", "id")["id"]
    preview = "query($rule: NameRuleInput!) { nameRulePreview(input: $rule) { count } }"
    assert api.query(preview, rule=name_rule_input("load_*", "load", "JOB")) == {"nameRulePreview": {"count": 3}}

    rule = name_rule(api, "load_*", "load", "JOB")
    group = api.job("load", "id runs { totalCount } lastRun { runId }")
    assert (listed(api), api.links()) == (["load"], ["b>t", "c>u"])
    assert (group["runs"], group["lastRun"]) == ({"totalCount": 2}, {"runId": "load_2-2"})
    assert (
        api.node(member) == api.job("load_2", "id") == api.run("load_1-1", "job { id }")["job"] == {"id": group["id"]}
    )

    api.edit("nameRuleDelete", id=rule)
    assert (everything(api), api.job("load", "id")) == (before, None)
    assert api.node(group["id"], "name") == {"name": "load_1"}
    api.reread()
    assert api.node(group["id"], "name") == {"name": "load_1"}


def test_members_declarations_add_up_and_pruning_keeps_their_runs(api):
    runs = [run(3 * day + turn, "a", "t", job=f"load_{turn}") for day in range(3) for turn in range(3)]
    api.send(declaration(-2, "b", "u", job="load_8"), declaration(-1, "c", "v", job="load_9"), *runs)
    before, rule = everything(api), name_rule(api, "load_*", "load", "JOB")
    assert api.links() == ["a>t", "b>u", "c>v"]

    assert catchment("prune", "--runs", "--before", time(60), "--database", api.database).returncode == 0
    api.edit("nameRuleDelete", id=rule)
    assert everything(api) == before


def test_a_job_follows_a_rule_for_a_name_that_it_gets_later(api):
    name_rule(api, "*.build.run", scope="JOB")
    api.send(*(run(1, "a", "b", job=name, **sent_by("DBT")) for name in ("db.s.shop.m", "db.s.shop.m.build.run")))
    api.settle()

    assert (listed(api), api.links()) == ([], [])


@pytest.mark.parametrize("turn", range(2))
def test_a_group_has_the_links_of_one_job_of_its_name(api, tmp_path, turn):
    events = [each for each in random_history(random.Random(own_seed(api, turn))) if "run" in each or "job" not in each]
    api.send_batch(events[::2])
    name_rule(api, "*load", "merge", "JOB")
    api.send_batch(events[1::2])

    with serving(str(tmp_path / "renamed.db")) as renamed:
        text = json.dumps(events).replace('"name": "load"', '"name": "merge"')
        renamed.send_batch(json.loads(text.replace('"name": "reload"', '"name": "merge"')))
        assert everything(api, ids=False) == everything(renamed, ids=False)

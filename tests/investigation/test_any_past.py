"""Every view of the past, at every level, is what a naive replay of events and edits had then."""

import random
from itertools import combinations
from typing import NamedTuple

import pytest

from tests.support.databases import own_seed
from tests.support.events import columns, dataset, dataset_event, run, schema, source
from tests.support.plans import inputs, moment, plan_job

TABLES = {label: dataset(f"postgres://{label[0]}:5432", f"d.s.{label}") for label in ("p1", "p2", "q1", "q2", "r1")}
LINK = "source { label } target { label }"
RELATION = "sourceAsset { label } sourceColumn targetAsset { label } targetColumn job { name }"


class Flow(NamedTuple):
    job: str
    source: str
    target: str
    source_column: str
    target_column: str


def history(api, rng):
    """The flows after each change, with the time. The edits are made as they come; the events arrive late."""
    api.send(*(dataset_event(0, {**each, "facets": schema("x int, y int")}) for each in TABLES.values()))
    flows, plans, events, states = set(), {}, [], [(moment(), set())]
    for number in range(14):
        action, (target, *sources) = rng.random(), rng.sample(sorted(TABLES), rng.randint(2, 3))
        if action < 0.6:
            job, completes = rng.choice(["j1", "j2"]), rng.random() < 0.8
            new = {Flow(job, each, target, rng.choice("xy"), "x") for each in sources}
            lineage = columns(x=[source(TABLES[each.source], each.source_column) for each in new])
            event = run(number, [], [TABLES[target] | {"facets": lineage}], "COMPLETE" if completes else "FAIL", job)
            events.append(event | {"eventTime": moment()})
            flows = {each for each in flows if not completes or (each.job, each.target) != (job, target)} | new
        elif action < 0.8 or not plans:
            plan = Flow(f"plan {number}", sources[0], target, "x", "y")
            ends = api.id(TABLES[plan.source]), api.id(TABLES[target])
            plans[plan_job(api, *ends, "x y IDENTITY", name=plan.job)] = plan
            flows = flows | {plan}
        else:
            plan = plans.pop(plan_id := rng.choice(sorted(plans)))
            flows = flows - {plan}
            if action < 0.9:
                api.edit("virtualJobDelete", id=plan_id)
            else:
                plan = plans[plan_id] = plan._replace(source_column="y")
                api.edit("virtualJobSetColumnRelations", id=plan_id, relations=inputs("y y IDENTITY"))
                flows = flows | {plan}
        states.append((moment(), flows))
    api.send(*rng.sample(events, len(events)))
    return states


def ends_of(links):
    return {(link["source"]["label"], link["target"]["label"]) for link in links}


def flows_of(relations):
    return {
        Flow(
            each["job"]["name"],
            each["sourceAsset"]["label"],
            each["targetAsset"]["label"],
            each["sourceColumn"],
            each["targetColumn"],
        )
        for each in relations
    }


def links_of(flows):
    return {(each.source, each.target) for each in flows}


def reachable(start, steps):
    found = {start}
    for _ in steps:
        found |= {far for near, far in steps if near in found}
    return found


def assert_view_shows(api, view, flows):
    query = f"""query($id: ID!, $view: View) {{
        asset(id: $id) {{
            downstream(depth: 9, view: $view) {{ nodes {{ asset {{ label }} }} }}
            column(name: "x") {{
                downstream(depth: 20, view: $view) {{ nodes {{ column {{ name asset {{ label }} }} }} }}
            }}
        }}
        jobByName(namespace: "jobs", name: "j1") {{ links(view: $view) {{ nodes {{ {LINK} }} }} }}
        systemMap(view: $view) {{ links {{ source {{ name }} target {{ name }} jobCount }} }}
    }}"""
    found = api.query(query, id=api.id(TABLES["p1"]), view=view)

    assert flows_of(api.of_every_asset("columnRelations", RELATION, view)) == flows
    assert {node["asset"]["label"] for node in found["asset"]["downstream"]["nodes"]} == reachable(
        "p1", links_of(flows)
    )
    nodes = [node["column"] for node in found["asset"]["column"]["downstream"]["nodes"]]
    steps = {((each.source, each.source_column), (each.target, each.target_column)) for each in flows}
    assert {(column["asset"]["label"], column["name"]) for column in nodes} == reachable(("p1", "x"), steps)
    if job := found["jobByName"]:
        assert ends_of(job["links"]["nodes"]) == links_of(each for each in flows if each.job == "j1")
    between = {(each.source[0], each.target[0], each.job) for each in flows if each.source[0] != each.target[0]}
    counts = {ends[:2]: sum(other[:2] == ends[:2] for other in between) for ends in between}
    links = found["systemMap"]["links"]
    assert {(link["source"]["name"][11], link["target"]["name"][11]): link["jobCount"] for link in links} == counts


def around(flows):
    links = links_of(flows)
    near = {"p1"} | {end for link in links if "p1" in link for end in link}
    return {link for link in links if set(link) <= near}


@pytest.mark.parametrize("turn", range(2))
def test_views_and_changes_match_a_naive_replay(api, turn):
    rng = random.Random(own_seed(api, turn))
    states = history(api, rng)

    for number, (at, flows) in enumerate(states):
        assert_view_shows(api, {"asOf": at}, flows)
        origin = rng.choice(["REAL", "VIRTUAL"])
        later = {
            each for _, held in states[number:] for each in held if each.job.startswith("plan") == (origin == "VIRTUAL")
        }
        assert_view_shows(api, {"since": at, "origin": origin}, later)

    for (start, before), (end, after) in rng.sample(list(combinations(states, 2)), 15):
        selection = f"""changes(from: "{start}", to: "{end}") {{
            addedLinks {{ {LINK} }} removedLinks {{ {LINK} }}
            addedColumnRelations {{ {RELATION} }} removedColumnRelations {{ {RELATION} }} }}"""
        found = api.asset(TABLES["p1"], selection)["changes"]
        for word, one, other in (("added", after, before), ("removed", before, after)):
            assert ends_of(found[f"{word}Links"]) == around(one) - links_of(other)
            nearby = {each for each in one - other if (each.source, each.target) in around(one)}
            assert flows_of(found[f"{word}ColumnRelations"]) == nearby

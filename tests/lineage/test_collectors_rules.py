"""What the two facets of Catchment's own collectors mean, in every order of arrival."""

from itertools import permutations

import pytest

from tests.support.events import dataset_event, declaration, lifecycle, named, run, table, time
from tests.support.mappings import name_rule

DEPLOYED = {"catchment_deployment": {"endsEarlierRun": True}}


def inventory(minute, labels, job, complete=True):
    facet = {"datasets": [named(label) for label in labels], "complete": complete}
    return declaration(minute, job=job, catchment_inventory=facet)


@pytest.mark.parametrize("together", [False, True])
def test_what_a_complete_inventory_leaves_out_has_gone(module_api, together):
    for number, order in enumerate(permutations(range(4))):
        job = f"inventory-{together}-{number}"
        kept, first, added = labels = [f"{job}-{each}" for each in ("kept", "first", "added")]
        events = [
            inventory(1, [kept, first], job),
            inventory(2, [kept], job),
            inventory(3, [added], job, complete=False),
            inventory(4, [kept], job),
        ]
        for batch in [order[:1], order[1:]] if together else zip(order):
            module_api.send_batch([events[index] for index in batch])

        archived = [module_api.asset(table(label), "archivedAt")["archivedAt"] for label in labels]
        assert archived == [None, time(2), time(4)], order


def test_an_inventory_speaks_only_of_its_own_job_s_datasets_and_a_create_restores(api):
    api.send(inventory(1, ["a"], "one"), inventory(1, ["b"], "other"), inventory(2, [], "one"))
    assert [api.asset(table(label), "archivedAt")["archivedAt"] for label in "ab"] == [time(2), None]

    api.send(dataset_event(3, table("a", **lifecycle("CREATE"))))
    assert api.asset(table("a"), "archivedAt") == {"archivedAt": None}


def test_a_deployment_has_one_run_at_a_time(module_api):
    for number, order in enumerate(permutations(range(4))):
        job = f"deployment-{number}"
        events = [
            run(1, "a", "b", "START", job, run_facets=DEPLOYED),
            run(2, "a", "b", "START", job, run_facets=DEPLOYED),
            run(3, state="FAIL", job=job, run_facets=DEPLOYED),
            run(4, "a", "b", "START", job, run_facets=DEPLOYED),
        ]
        module_api.send(*(events[index] for index in order))

        runs = module_api.job(job, "runs { nodes { state endedAt } }")["runs"]["nodes"]
        assert [tuple(each.values()) for each in runs] == [("RUNNING", None), ("FAILED", time(3)), ("ABORTED", time(2))]


def listing(minute, jobs, lister):
    facet = {"datasets": [], "jobs": [{"namespace": "jobs", "name": name} for name in jobs], "complete": True}
    return declaration(minute, job=lister, catchment_inventory=facet)


def test_a_job_that_an_inventory_leaves_out_is_retired_from_then_on(module_api):
    for number, order in enumerate(permutations(range(4))):
        job, lister = f"listed-{number}", f"lister-{number}"
        events = [
            listing(1, [job], lister),
            declaration(1, "a", job, job),
            listing(2, [], lister),
            listing(4, [], lister),
        ]
        module_api.send(*(events[index] for index in order))

        counts = [module_api.job(job, f'links(view: {{asOf: "{time(at)}"}}) {{ totalCount }}') for at in (1, 3)]
        assert [each["links"]["totalCount"] for each in counts] == [1, 0], order


def test_a_retirement_follows_its_job_into_a_group_and_through_a_rebuild(api):
    api.send(
        listing(1, ["part-1", "other"], "lister"), declaration(1, "a", "b", "part-1"), declaration(1, "a", "c", "other")
    )
    rule = name_rule(api, "part-*", scope="JOB", to="parts")
    api.send(listing(2, ["other"], "lister"))
    api.settle()
    assert api.links() == ["a>c"]

    api.edit("nameRuleDelete", id=rule)
    api.settle()
    assert api.links() == ["a>c"]
    api.reread()
    assert api.links() == ["a>c"]

"""What the two facets of Catchment's own collectors mean, in every order of arrival."""

from itertools import permutations

import pytest

from tests.support.events import dataset_event, declaration, lifecycle, named, run, table, time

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

"""A job's id keeps working as an argument once the job is in a group."""

from tests.support.events import columns, run, source, table
from tests.support.mappings import name_rule

RELATIONS = """query($source: ID!, $target: ID!, $job: ID) {
    link(sourceId: $source, targetId: $target) { columnRelations(jobId: $job) { nodes { sourceColumn job { name } } } }
}"""


def test_a_member_s_id_gives_its_group_s_relations_on_a_link(api):
    api.send(run(1, "a", [table("b", **columns(y=source("a", "x")))], job="load_1"))
    member = api.job("load_1", "id")["id"]
    name_rule(api, "load_*", "load", "JOB")

    link = api.query(RELATIONS, source=api.id(table("a")), target=api.id(table("b")), job=member)["link"]

    assert link["columnRelations"]["nodes"] == [{"sourceColumn": "x", "job": {"name": "load"}}]

import pytest

from tests.support.events import dataset_event, file, run, schema, symlinks, table
from tests.support.plans import plan_table

NOTES = "description tags { key value } annotation { description version }"
REPORTED = {
    "documentation": {"description": "Reported"},
    "ownership": {"owners": [{"name": "platform"}]},
    "tags": {"tags": [{"key": "tier", "value": "1"}]},
}


def annotate(api, entity, **fields):
    api.edit("annotationSet", entityId=entity, input=fields)


@pytest.mark.parametrize("kind", ["asset", "job"])
def test_an_annotation_adds_to_what_is_reported_and_outlasts_it(api, kind):
    api.send(run(1, "", [table("a", **REPORTED)], **REPORTED))
    entity = api.id(table("a")) if kind == "asset" else api.job("job", "id")["id"]

    annotate(api, entity, description="Written", owners=["finance", "platform"], tags=[{"key": "pii"}])
    api.send(run(2, "", [table("a", **REPORTED)], **REPORTED))

    assert api.node(entity, f'owners facets(names: "documentation") {NOTES}') == {
        "owners": ["platform", "finance"],
        "facets": {"documentation": {"description": "Reported"}},
        "description": "Written",
        "tags": [{"key": "tier", "value": "1"}, {"key": "pii", "value": None}],
        "annotation": {"description": "Written", "version": 1},
    }
    annotate(api, entity, description=None, tags=None)
    assert api.node(entity, "description owners tags { key }") == {
        "description": "Reported",
        "owners": ["platform", "finance"],
        "tags": [{"key": "tier"}],
    }


def test_systems_and_columns_take_annotations_too(api):
    api.send(run(1, "", [table("a", **schema("id int, email text"))]))
    found = api.asset(table("a"), 'system { id } column(name: "email") { id }')
    expected = {
        "description": "Written",
        "tags": [{"key": "pii", "value": "yes"}],
        "annotation": {"description": "Written", "version": 1},
    }

    for entity in found.values():
        annotate(api, entity["id"], description="Written", tags=[{"key": "pii", "value": "yes"}])
        assert api.node(entity["id"], NOTES) == expected

    api.send(run(2, "", [table("a", **schema("id int"))]), run(3, "", [table("a", **schema("id int, EMAIL text"))]))
    assert api.asset(table("a"), "description columns { description }") == {
        "description": None,
        "columns": [{"description": None}, {"description": "Written"}],
    }


def test_a_first_annotation_expects_version_zero(api):
    api.send(run(1, "", "a"))
    asked = {"entityId": api.id(table("a")), "input": {"description": "One"}}

    assert api.refusal("annotationSet", **asked, expectedVersion=1) == ("VERSION_CONFLICT", "expectedVersion")
    api.edit("annotationSet", **asked, expectedVersion=0)
    assert api.refusal("annotationSet", **asked, expectedVersion=0) == ("VERSION_CONFLICT", "expectedVersion")


def test_after_a_merge_the_latest_shows_and_a_split_gives_each_back(api):
    api.send(run(1, "", [file("path"), table("a")]))
    annotate(api, api.id(table("a")), description="Of the table")
    annotate(api, api.id(file("path")), description="Of the path")

    api.send(dataset_event(2, file("path", **symlinks(table("a")))))
    assert api.asset(table("a"), "description") == {"description": "Of the path"}
    log = api.query("query($id: ID) { auditLog(entityId: $id) { totalCount } }", id=api.id(table("a")))
    assert log["auditLog"]["totalCount"] == 2

    api.send(dataset_event(3, file("path", symlinks={"_deleted": True})))
    assert [api.asset(each, "description")["description"] for each in (table("a"), file("path"))] == [
        "Of the table",
        "Of the path",
    ]


def test_what_cannot_be_annotated_is_refused(api):
    api.send(run(1, "a", "b"))
    planned, run_id = plan_table(api, "planned"), api.run("job-1", "id")["id"]

    def refusal(entity, **fields):
        return api.refusal("annotationSet", entityId=entity, input=fields)

    assert refusal(run_id) == ("INVALID", "entityId")
    assert refusal("Asset:999") == refusal("\ud800") == refusal("Column:1.x") == ("NOT_FOUND", "entityId")
    assert refusal(planned, description="Twice") == ("INVALID", "input.description")
    assert refusal(planned, tags=[{"key": " "}]) == ("INVALID", "input.tags.0.key")
    annotate(api, planned, owners=["finance"])
    assert api.node(planned, "owners version") == {"owners": ["finance"], "version": 1}

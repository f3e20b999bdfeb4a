import pytest
import strawberry
from graphql import GraphQLEnumType, GraphQLInputObjectType, GraphQLList, GraphQLNonNull
from sqlalchemy import select

from api.graphql.editing.mutating import guarded
from persistence import tables
from tests.support.client import MUTATIONS, mutation_text
from tests.support.events import columns, run, schema, source, table

EDITS = [name for name in MUTATIONS if name.startswith(("virtual", "annotation"))]
REPORTED = """{ assets(filter: {origin: REAL}) { nodes {
    id name facets archivedAt system { id name } columns { name type }
    links(direction: UPSTREAM, view: {origin: REAL}) { nodes {
        id basis jobs { nodes { id name facets runs { nodes { id } } } } columnRelations { nodes { sourceColumn type } }
    } }
} } }"""


def sample(kind, entity_id):
    """A value of a GraphQL type, with nothing that may be left out."""
    kind = kind.of_type if isinstance(kind, GraphQLNonNull) else kind
    if isinstance(kind, GraphQLList):
        return [sample(kind.of_type, entity_id)]
    if isinstance(kind, GraphQLInputObjectType):
        return required(kind.fields, entity_id)
    if isinstance(kind, GraphQLEnumType):
        return next(iter(kind.values))
    return {"ID": entity_id, "String": "x", "Boolean": True, "Int": 1}[kind.name]


def required(members, entity_id):
    return {
        name: sample(each.type, entity_id) for name, each in members.items() if isinstance(each.type, GraphQLNonNull)
    }


def answer(api, name, entity_id="Asset:1"):
    arguments = required(MUTATIONS[name].args, entity_id)
    return api.ask(mutation_text(name, "", arguments), **arguments)


def refusals(api):
    return {name: answer(api, name).get("errors", [{}])[0].get("extensions", {}).get("code") for name in MUTATIONS}


def test_every_mutation_is_denied_to_those_without_its_permission(api):
    for role in ("VIEWER", "PRODUCER"):
        with api.acting_as(role):
            assert set(refusals(api).values()) == {"FORBIDDEN"}
    api.http.headers["Authorization"] = ""
    assert set(refusals(api).values()) == {"UNAUTHENTICATED"}

    with api.acting_as("EDITOR"):
        assert api.query("{ auditLog { totalCount } }") == {"auditLog": {"totalCount": 0}}
        assert refusals(api) == {name: None if name in EDITS else "FORBIDDEN" for name in MUTATIONS}


def test_a_mutation_that_names_no_permission_cannot_be_served():
    @strawberry.type
    class Careless:
        wipe: bool

    with pytest.raises(TypeError, match="wipe"):
        guarded(Careless)


def test_no_mutation_changes_what_was_reported(api):
    async def received(db):
        kept = (tables.events, tables.runs, tables.lifecycle_entries)
        return [sorted(await db.rows(select(each))) for each in kept]

    api.send(run(1, [table("a", **schema("x int"))], [table("b", **columns(x=source("a", "x", "IDENTITY")))]))
    asset = api.asset(table("b"), "id system { id } columns { id }")
    real = [asset["id"], asset["system"]["id"], asset["columns"][0]["id"], api.job("job", "id")["id"]]
    before = api.query(REPORTED), api.with_database(received)

    codes = {
        name: {error["code"] for each in real for error in answer(api, name, each)["data"][name]["userErrors"]}
        for name in EDITS
    }

    assert (api.query(REPORTED), api.with_database(received)) == before
    aimed = [name for name in EDITS if "id" in MUTATIONS[name].args]
    assert len(aimed) == 12
    assert {name: codes[name] for name in aimed} == {name: {"READ_ONLY", "NOT_FOUND"} for name in aimed}

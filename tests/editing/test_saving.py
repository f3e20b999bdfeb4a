"""What an answer says was saved is what was saved: with several mutations, with @atomic, and on a retry."""

import re
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256

import pytest

from domain.forgetting.selection import Selection
from domain.instants import DAY
from persistence.database.commits import last_commit
from persistence.tables import answers
from tests.support.client import names, serving
from tests.support.events import run, table
from tests.support.everything import everything
from tests.support.plans import plan_job, plan_system, plan_table

ERRORS = "userErrors { code }"
WIDE = " ".join(f"a{number}: system {{ assets {{ nodes {{ id }} }} }}" for number in range(20))
TECHNOLOGY = f'technologyCreate(input: {{name: "Tape", kind: OTHER, levels: ["Reel"]}}) {{ {ERRORS} }}'


def create(name, selection="name", system="Plan"):
    given = f'{{name: "{name}", systemName: "{system}"}}'
    return f"virtualAssetCreate(input: {given}) {{ asset {{ {selection} }} {ERRORS} }}"


def planned(api):
    return names(api.query("{ assets(filter: {origin: VIRTUAL}) { nodes { name } } }")["assets"])


def codes(payload):
    return [error["code"] for error in payload["userErrors"]]


def keyed(api, key, body):
    return api.post("/graphql", {"query": body} if isinstance(body, str) else body, headers={"Idempotency-Key": key})


TOO_DEEP = create("b", "upstream(depth: 51) { truncated }")
NO_CURSOR = create("b", 'system { assets(after: "x") { totalCount } }')


@pytest.mark.parametrize(
    ("operation", "code"),
    [
        (f"{{ first: {create('a')} second: {TECHNOLOGY} }}", "FORBIDDEN"),
        (f"{{ first: {TOO_DEEP} second: {create('a')} }}", "LIMIT_EXCEEDED"),
        (f"{{ __typename {NO_CURSOR} }}", "BAD_USER_INPUT"),
        (f"@atomic {{ first: {create('a')} second: {NO_CURSOR} }}", "BAD_USER_INPUT"),
    ],
)
def test_an_answer_with_errors_has_saved_nothing(api, operation, code):
    with api.acting_as("EDITOR"):
        answer = api.ask(f"mutation {operation}")

    assert (answer["data"], [error["extensions"]["code"] for error in answer["errors"]]) == (None, [code])
    assert planned(api) == []
    assert api.query("{ auditLog { totalCount } }") == {"auditLog": {"totalCount": 0}}


@pytest.mark.parametrize(
    ("failing", "cause"),
    [(TOO_DEEP, "MAX_WALK_DEPTH"), (NO_CURSOR, "not a cursor"), (create("b", WIDE), "MAX_QUERY_OBJECTS")],
)
def test_once_something_is_saved_an_error_comes_as_user_errors(database, failing, cause):
    with serving(database, max_query_objects=40) as api:
        last = 'virtualSystemCreate(input: {name: "Last"}) { system { id } userErrors { code message } }'
        answer = api.query(f"mutation {{ saved: {create('a')} failing: {failing} last: {last} __typename }}")

        assert answer["saved"] == {"asset": {"name": "a"}, "userErrors": []}
        assert answer["failing"] == {"asset": None, "userErrors": [{"code": "NOT_SAVED"}]}
        assert re.match(f"The operation stopped at failing: .*{cause}", answer["last"]["userErrors"][0]["message"])
        assert (planned(api), names(api.query("{ systems { nodes { name } } }")["systems"])) == (["a"], ["Plan"])


@pytest.mark.parametrize(
    ("declared", "second"),
    [
        ("AssetKind", 'virtualAssetCreate(input: {name: "b", kind: $given}) { userErrors { code } }'),
        ('String = "b"', "virtualAssetCreate(input: {name: $given}) { userErrors { code } }"),
        ("Boolean = true", 'virtualAssetCreate(input: {name: "b"}) { asset @include(if: $given) { id } }'),
        ("Boolean = true", 'virtualAssetCreate(input: {name: "b"}) { userErrors { code @skip(if: $given) } }'),
    ],
)
def test_a_null_that_a_later_mutation_cannot_take_is_found_before_anything_is_saved(api, declared, second):
    answer = api.ask(f"mutation($given: {declared}) {{ a: {create('a')} b: {second} }}", given=None)

    assert (answer["data"], answer["errors"][0]["extensions"]["code"]) == (None, "BAD_USER_INPUT")
    assert planned(api) == []


def test_a_retry_does_not_save_what_was_answered_as_not_saved(database):
    operation = f"mutation {{ a: {create('a')} b: {create('b', WIDE)} c: {create('c')} }}"
    with serving(database, max_query_objects=40) as strict, serving(database) as other:
        first = keyed(strict, "key", operation).json()

        assert [codes(each) for each in first["data"].values()] == [[], ["NOT_SAVED"], ["NOT_SAVED"]]
        assert (keyed(other, "key", operation).json(), planned(other)) == (first, ["a"])


def test_only_an_atomic_operation_keeps_the_writer_from_one_mutation_to_the_next(api):
    def commits(operation):
        before = api.with_database(last_commit)
        keyed(api, operation[:20], f"mutation {operation}")
        return api.with_database(last_commit) - before

    assert commits(f"{{ a: {create('a')} b: {create('b')} }}") == 2
    assert commits(f"@atomic {{ c: {create('c')} d: {create('d')} }}") == 1


@pytest.mark.parametrize("limit", [{"max_query_objects": 12}, {"max_payload_seconds": 1e-9}])
def test_a_payload_past_a_limit_saves_nothing(database, limit):
    with serving(database, **limit) as api:
        code, message = api.error(f"mutation {{ {create('a', WIDE)} }}")

        assert code == "LIMIT_EXCEEDED"
        assert f"CATCHMENT_{next(iter(limit)).upper()}" in message
        assert planned(api) == []


def test_a_slow_payload_does_not_fail_the_rest_of_its_batch(database):
    with serving(database, max_payload_seconds=1e-9) as api:
        slow, query = api.post(
            "/graphql", [{"query": f"mutation {{ {create('a')} }}"}, {"query": "{ viewer { name } }"}]
        ).json()

        assert ("errors" in slow, "errors" in query) == (True, False)


def test_a_mutation_with_user_errors_is_undone_alone(api):
    # It makes the system Other before it finds that the job's name is too long.
    origin = plan_table(api, "origin")
    link = f'{{assetId: "{origin}", direction: UPSTREAM, jobName: "{"x" * 8001}"}}'
    half = f'virtualAssetCreate(input: {{name: "half", systemName: "Other", linkTo: {link}}}) {{ {ERRORS} }}'
    counted = "system { assetCount }"

    answer = api.query(f"mutation {{ a: {create('a', counted)} half: {half} b: {create('b', counted)} }}")

    assert [codes(each) for each in answer.values()] == [[], ["INVALID"], []]
    assert [answer[key]["asset"]["system"]["assetCount"] for key in "ab"] == [1, 2]
    assert planned(api) == ["a", "b", "origin"]
    assert names(everything(api)[0]["systems"]) == ["Plan"]


def test_atomic_saves_all_or_nothing_and_shows_nothing_that_was_taken_back(api):
    before = everything(api)

    refused = api.query(f"mutation @atomic {{ a: {create('a')} twin: {create('A')} m: {TECHNOLOGY} b: {create('b')} }}")

    assert [codes(each) for each in refused.values()] == [["NOT_SAVED"], ["NAME_TAKEN"], ["NOT_SAVED"], ["NOT_SAVED"]]
    assert [refused[key]["asset"] for key in ("a", "twin", "b")] == [None] * 3
    assert everything(api) == before
    saved = api.query(f"mutation @atomic {{ a: {create('a')} m: {TECHNOLOGY} b: {create('b')} }}")
    assert [codes(each) for each in saved.values()] == [[], [], []]
    assert planned(api) == ["a", "b"]


def test_a_conflict_in_an_atomic_operation_shows_the_entity_without_the_operation_s_changes(api):
    asset = plan_table(api, "old")
    rename = f'virtualAssetUpdate(id: "{asset}", input: {{name: "new"}}, expectedVersion: 1)'
    shown = f"{{ asset {{ name version }} {ERRORS} }}"

    second = api.query(f"mutation @atomic {{ a: {rename} {shown} b: {rename} {shown} }}")["b"]

    assert (codes(second), second["asset"]) == (["VERSION_CONFLICT"], {"name": "old", "version": 1})


def test_a_conflict_returns_the_entity_as_it_now_is(api):
    api.send(run(1, "a", "b"))
    real, asset, system = api.id(table("a")), plan_table(api, "planned"), plan_system(api, "Plan")
    job, renaming = plan_job(api, real, asset), {"input": {"name": "mine"}}
    tried = [
        ("virtualAssetUpdate", "asset", asset, renaming),
        ("virtualAssetSetSystem", "asset", asset, {"systemId": system}),
        ("virtualAssetReplace", "asset", asset, {"realAssetId": real}),
        ("virtualAssetDelete", "entity", asset, {}),
        ("virtualJobUpdate", "job", job, renaming),
        ("virtualJobSetColumnRelations", "job", job, {"relations": []}),
        ("virtualJobImportColumnRelations", "job", job, {"csv": "Source,Target,Type"}),
        ("virtualJobDelete", "entity", job, {}),
        ("virtualSystemUpdate", "system", system, renaming),
        ("virtualSystemSetEditors", "system", system, {"editors": []}),
        ("virtualSystemDelete", "entity", system, {}),
    ]
    for kind, entity in (("Asset", asset), ("Job", job), ("System", system)):
        api.edit(f"virtual{kind}Update", id=entity, input={"name": "theirs"})

    for name, field, entity, arguments in tried:
        payload = api.mutate(
            name, f"{field} {{ id ... on Entity {{ name }} }}", id=entity, expectedVersion=1, **arguments
        )
        assert (codes(payload), payload[field]) == (["VERSION_CONFLICT"], {"id": entity, "name": "theirs"}), name

    api.edit("annotationSet", entityId=real, input={"owners": ["theirs"]})
    selection = "entity { ... on Entity { owners } }"
    payload = api.mutate("annotationSet", selection, entityId=real, input={"owners": ["mine"]}, expectedVersion=0)
    assert (codes(payload), payload["entity"]) == (["VERSION_CONFLICT"], {"owners": ["theirs"]})


def test_retries_on_any_replica_save_once_and_get_the_first_answer(database):
    operation = 'mutation { virtualAssetCreate(input: {name: "once"}) { asset { id name columns { name } } } }'
    with serving(database) as one, serving(database) as other, ThreadPoolExecutor(6) as pool:
        first, *retries = pool.map(lambda api: keyed(api, "key", operation).json(), [one, other] * 3)
        one.edit("virtualAssetUpdate", id=first["data"]["virtualAssetCreate"]["asset"]["id"], input={"name": "renamed"})
        one.reread()

        assert [*retries, keyed(other, "key", operation).json()] == [first] * 6
        assert planned(one) == ["renamed"]


def test_a_key_is_its_caller_s_own_and_stands_for_one_operation(api):
    query = "mutation($name: String!, $text: String) { virtualAssetCreate(input: {name: $name, description: $text}) {"
    query += " asset { id } } }"
    first = keyed(api, "key", {"query": query, "variables": {"name": "a", "text": "\ud800"}})

    assert keyed(api, "key", {"variables": {"text": "\ud800", "name": "a"}, "query": query}).json() == first.json()
    reused = keyed(api, "key", {"query": query, "variables": {"name": "b"}})
    assert (reused.status_code, reused.json()["errors"][0]["extensions"]["code"]) == (422, "BAD_USER_INPUT")
    with api.acting_as("EDITOR"):
        keyed(api, "key", {"query": query, "variables": {"name": "c"}})
    assert planned(api) == ["a", "c"]
    assert [keyed(api, key, "{ __typename }").status_code for key in ("key", "", "k" * 256)] == [200, 400, 400]


def test_a_key_whose_request_had_errors_is_still_free(api):
    keyed(api, "key", f"mutation {{ {TOO_DEEP} }}")

    assert codes(keyed(api, "key", f"mutation {{ {create('a')} }}").json()["data"]["virtualAssetCreate"]) == []


@pytest.mark.parametrize("directive", ["", "@atomic"])
def test_a_retried_batch_saves_neither_twice_nor_what_it_first_refused(api, directive):
    twin = {"query": 'mutation { virtualAssetCreate(input: {name: "twin"}) { asset { id } } }'}
    system = plan_system(api, "Taken")
    refused = f'mutation {directive} {{ virtualSystemCreate(input: {{name: "Taken"}}) {{ {ERRORS} }} }}'
    batch = [
        twin,
        twin,
        {"query": refused},
        {"query": f'mutation {{ virtualSystemDelete(id: "{system}") {{ {ERRORS} }} }}'},
    ]

    assert keyed(api, "key", batch).json() == keyed(api, "key", batch).json()
    assert keyed(api, "key", twin).status_code == 422
    assert "errors" in keyed(api, "key", [*batch, twin]).json()[-1]
    assert (planned(api), api.query("{ systems { totalCount } }")["systems"]) == (["twin", "twin"], {"totalCount": 0})


def test_a_retry_may_carry_only_the_hash_of_its_text(api):
    text = 'mutation { virtualAssetCreate(input: {name: "a"}) { asset { id } } }'
    hashed = {"extensions": {"persistedQuery": {"version": 1, "sha256Hash": sha256(text.encode()).hexdigest()}}}

    assert keyed(api, "key", hashed | {"query": text}).json() == keyed(api, "key", hashed).json()


def test_an_answer_is_kept_for_a_day_or_until_something_is_forgotten(api):
    def saves_again():
        count = len(planned(api))
        keyed(api, "key", 'mutation { virtualAssetCreate(input: {name: "a"}) { asset { id } } }')
        return len(planned(api)) > count

    def let_pass(time):
        api.with_database(lambda db: db.execute(answers.update().values(at=answers.c.at - time)))

    api.send(run(1, "a", "b"))
    assert saves_again()
    let_pass(DAY * 9 // 10)
    assert not saves_again()
    let_pass(DAY // 10)
    assert saves_again()
    api.reread(Selection(sender="admin"))
    assert saves_again()

"""Inside a list, a field behaves as it does anywhere else. The schema here has kinds of field that ours may gain."""

from collections import Counter
from contextlib import contextmanager

import pytest
import strawberry
from strawberry import Parent
from strawberry.extensions import FieldExtension, SchemaExtension

from api.graphql.common.declaring import attribute, resolver
from api.graphql.runtime.context import Info
from api.graphql.runtime.executor import BudgetedExecutor, Executor
from api.graphql.schema import CheckedDocument, Schema
from api.graphql.transport import operations
from domain.access import Permission
from domain.errors import InvalidInputError
from tests.support.client import serving

calls = Counter()


class EditorsOnly(strawberry.BasePermission):
    def has_permission(self, _source, info, **_):
        info.context.caller.require(Permission.EDIT_VIRTUAL)
        return True


class WithPath(FieldExtension):
    def resolve(self, next_, source, info, **arguments):
        return f"{next_(source, info, **arguments)} at {'.'.join(map(str, info.path.as_list()))}"


class Shouting(SchemaExtension):
    def resolve(self, next_, source, info, **arguments):
        value = next_(source, info, **arguments)
        return value.upper() if isinstance(value, str) else value


async def nothing(_db, _keys):
    return {}


async def later(value):
    return value


def refuse_odd(item):
    if item.number % 2:
        raise InvalidInputError(f"{item.number} is odd")
    return item.number


@strawberry.interface
class Numbered:
    number: int


@strawberry.type
class Item(Numbered):
    name: str = "item"
    salary: int | None = attribute("", default=7, permission_classes=[EditorsOnly])

    @resolver(int | None, permission_classes=[EditorsOnly])
    @staticmethod
    def bonus(item: Parent["Item"]):
        return item.number

    @resolver(str, extensions=[WithPath()])
    @staticmethod
    def place(item: Parent["Item"]):
        return item.name

    @resolver(list["Item"] | None)
    @staticmethod
    def parts(item: Parent["Item"]):
        return (Item(number=item.number * 2 + each) for each in range(2))

    @resolver(list[int])
    @staticmethod
    def awaited(item: Parent["Item"]):
        return [later(item.number), 1]

    @resolver(str)
    @staticmethod
    def reader(info: Info):
        return info.context.caller.name

    @resolver(int | None)
    @staticmethod
    def even(item: Parent["Item"]):
        return refuse_odd(item)

    @resolver(int | None)
    @staticmethod
    async def even_later(item: Parent["Item"]):
        return refuse_odd(item)

    @resolver(int)
    @staticmethod
    def surely_even(item: Parent["Item"]):
        return refuse_odd(item)

    @resolver(int)
    @staticmethod
    def unless_three(item: Parent["Item"]):
        return None if item.number == 3 else item.number

    @resolver(int | None)
    @staticmethod
    def huge(item: Parent["Item"]):
        return item.number * 2**40

    @resolver(int | None)
    @staticmethod
    def lost(item: Parent["Item"], info: Info):
        return info.context.get(nothing, item.number)

    @resolver(int | None)
    @staticmethod
    def flaky(item: Parent["Item"]):
        calls[item.number] += 1
        if calls.total() == 1:
            raise RuntimeError("Only the first time")
        return item.number


@strawberry.type
class Query:
    @resolver(list[Item])
    @staticmethod
    def items(count: int = 2, name: str = "item"):
        return [Item(number=number, name=name) for number in range(count)]

    @resolver(list[Numbered])
    @staticmethod
    def numbered():
        return [Item(number=1)]


@pytest.fixture
def serve(database, monkeypatch):
    @contextmanager
    def start(*extensions, executor=Executor, **settings):
        schema = Schema(Query, extensions=[CheckedDocument, *extensions], execution_context_class=executor)
        monkeypatch.setattr(operations, "schema", schema)
        with serving(database, **settings) as api:
            yield api

    return start


def errors(answer):
    return [(".".join(map(str, each["path"])), each["extensions"]["code"]) for each in answer.get("errors", ())]


@pytest.mark.parametrize(("field", "values"), [("salary", [7, 7]), ("bonus", [0, 1])])
def test_a_permission_holds_at_any_depth(serve, field, values):
    query = f"{{ items(count: 1) {{ parts {{ ...Pay }} }} }} fragment Pay on Item {{ pay: {field} }}"
    with serve() as api:
        allowed = api.query(query)
        with api.acting_as("VIEWER"):
            refused = api.ask(query)

    assert allowed == {"items": [{"parts": [{"pay": each} for each in values]}]}
    assert refused["data"] == {"items": [{"parts": [{"pay": None}] * 2}]}
    assert errors(refused) == [("items.0.parts.0.pay", "FORBIDDEN"), ("items.0.parts.1.pay", "FORBIDDEN")]


def test_the_extensions_of_a_field_and_of_the_schema_run(serve):
    with serve() as api:
        assert api.query("{ items { place } }")["items"] == [{"place": f"item at items.{n}.place"} for n in (0, 1)]
    with serve(Shouting) as api:
        assert api.query("{ items { name } }")["items"] == [{"name": "ITEM"}] * 2


@pytest.mark.parametrize(
    "query",
    [
        "{ items { reader awaited parts { parts { number } } } }",
        "{ numbered { number ... on Item { name } } }",
        "{ items(count: 4) { number even evenLater parts { even } } }",
        "{ items { number parts { unlessThree } } }",
        "{ items { number parts { surelyEven } } }",
        "{ items { surelyEven } }",
        "{ items { huge lost } }",
        "{ items { salary parts { even } } }",
    ],
)
def test_values_and_errors_are_the_stock_executors(serve, query):
    with serve(executor=BudgetedExecutor) as api:
        expected = api.ask(query)
    with serve() as api:
        found = api.ask(query)

    assert found["data"] == expected["data"]
    assert sorted(found.get("errors", ()), key=repr) == sorted(expected.get("errors", ()), key=repr)


def test_an_exception_is_reported_and_logged_and_nothing_is_resolved_again(serve, caplog):
    calls.clear()
    with serve() as api:
        answer = api.ask("{ items { flaky } }")

    assert answer["data"] == {"items": [{"flaky": None}, {"flaky": 1}]}
    assert errors(answer) == [("items.0.flaky", "INTERNAL_SERVER_ERROR")]
    assert "Only the first time" in caplog.text
    assert calls == {0: 1, 1: 1}


def test_a_list_with_errors_is_charged_once(serve):
    query = "query($count: Int!) { items(count: $count) { parts { parts { unlessThree } } } }"
    # Each item is seven objects.
    with serve(max_query_objects=750) as api:
        assert errors(api.ask(query, count=100)) == [("items.0.parts.1.parts.1.unlessThree", "INTERNAL_SERVER_ERROR")]
        assert api.error(query, count=110)[0] == "LIMIT_EXCEEDED"


@pytest.mark.parametrize(("alias", "name"), [("a" * 5000, "item"), ("a", "item" * 1250)], ids=["alias", "value"])
def test_the_text_of_a_list_with_a_permission_is_limited_too(serve, alias, name):
    query = f'query($count: Int!) {{ items(count: $count, name: "{name}") {{ salary {alias}: name }} }}'
    with serve(max_query_objects=750) as api:
        assert len(api.query(query, count=50)["items"]) == 50
        assert api.error(query, count=70)[0] == "LIMIT_EXCEEDED"


def test_exceptions_cannot_pile_up_past_the_budget(serve):
    aliases = " ".join(f"a{number}: surelyEven" for number in range(50))
    with serve(max_query_objects=750) as api:
        assert api.error(f"{{ items(count: 100) {{ {aliases} }} }}")[0] == "LIMIT_EXCEEDED"

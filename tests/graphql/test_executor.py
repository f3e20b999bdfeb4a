"""The executor that completes lists a field at a time gives the stock executor's answers, errors included."""

import pytest
from graphql import get_introspection_query

from api.graphql.runtime.executor import BudgetedExecutor, Executor
from api.graphql.schema import schema
from tests.graphql.test_demo import EXAMPLES
from tests.graphql.test_statement_counts import SELECTIONS

ASSETS = "assets(filter: {includeArchived: true})"
SOUND = {
    **EXAMPLES,
    **{name: f"{{ {ASSETS} {{ nodes {{ {selection} }} }} }}" for name, selection in SELECTIONS.items()},
    "fragments and directives": f"""query($no: Boolean! = false, $names: [String!] = ["schema"]) {{ {ASSETS} {{
        edges {{ cursor node {{ __typename a: name b: name kind @include(if: $no) ...Rest ... on Node {{ id }} }} }}
    }} }} fragment Rest on Asset {{
        a: name version archivedAt editable facets(names: $names) system {{ version }}
    }}""",
    "nothing selected": f"{{ {ASSETS} {{ nodes {{ name @skip(if: true) }} }} }}",
    "odd aliases": f"{{ {ASSETS} {{ nodes {{ _class: name field_0: kind {'long' * 3_000}: editable }} }} }}",
    "introspection": get_introspection_query(),
}
FAILING = {
    "up to the root": f"{{ {ASSETS} {{ nodes {{ name readers(first: -1) {{ totalCount }} }} }} }}",
    "up to a nullable": f"{{ {ASSETS} {{ nodes {{ name system {{ assets(first: 5000) {{ totalCount }} }} }} }} }}",
    "after a load": f"""{{ {ASSETS} {{ nodes {{ owners writers {{ nodes {{
        lastRun {{ children(after: "WyJ4Il0") {{ nodes {{ id }} }} }} }} }} }} }} }}""",
    "in some items": f"""{{ {ASSETS} {{ nodes {{ column(name: "email") {{
        asset {{ impact(columns: ["customer_id", "country"]) {{ truncated }} }} downstream(depth: 99) {{ truncated }}
    }} }} }} }}""",
}


def stock_answer(api, query, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(schema, "execution_context_class", BudgetedExecutor)
        return api.ask(query)


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_query(demo, name, monkeypatch):
    expected = stock_answer(demo, SOUND[name], monkeypatch)
    # Or the two would agree just because one falls back on the other, as it does for a search's `Entity`.
    if name != "search":
        monkeypatch.setattr(BudgetedExecutor, "complete_list_value", None)

    assert issubclass(schema.execution_context_class, Executor)
    assert "errors" not in expected
    assert repr(demo.ask(SOUND[name])) == repr(expected)


@pytest.mark.parametrize("name", FAILING)
def test_a_query_with_errors(demo, name, monkeypatch):
    expected, found = stock_answer(demo, FAILING[name], monkeypatch), demo.ask(FAILING[name])

    assert found["data"] == expected["data"]
    assert sorted(found["errors"], key=repr) == sorted(expected["errors"], key=repr)

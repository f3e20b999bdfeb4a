"""Short ways to describe entities, and to search for them."""

from collections import Counter

HIT = "__typename id name ... on Asset { label } ... on Column { asset { label } }"
SEARCH = """query($text: String!, $filter: SearchFilter, $first: Int! = 20, $after: String) {
    search(text: $text, filter: $filter, first: $first, after: $after) { SELECTION } }"""


def owned(*owners):
    return {"ownership": {"owners": [{"name": each} for each in owners]}}


def described(text):
    return {"documentation": {"description": text}}


def tagged(*tags):
    """Each is 'key', 'key=value', or either of those behind 'column:'."""
    parts = [(*each.rpartition(":")[:1], *each.rpartition(":")[2].partition("=")) for each in tags]
    stated = [{"key": key, "value": value or "true", "field": field or None} for field, key, _, value in parts]
    return {"tags": {"tags": stated}}


def search(api, text, selection, **arguments):
    return api.query(SEARCH.replace("SELECTION", selection), text=text, **arguments)["search"]


def shown(entity):
    """An asset by its label, a column as 'label.column', and a job or system by its name."""
    return f"{entity['asset']['label']}.{entity['name']}" if "asset" in entity else entity.get("label", entity["name"])


def hits(api, text, **wanted):
    found = search(api, text, f"totalCount nodes {{ entity {{ {HIT} }} }}", filter=wanted, first=1000)
    assert found["totalCount"] == len(found["nodes"])
    return [shown(each["entity"]) for each in found["nodes"]]


def assert_index_is_true(api):
    """The search index has each entity that the lists have, with its tags and owners, and nothing else."""
    said = "id owners tags { key value }"
    data = api.query(f"""{{
        assets(first: 1000, filter: {{includeArchived: true}}) {{ nodes {{ {said} columns {{ {said} }} }} }}
        jobs(first: 1000) {{ nodes {{ {said} }} }} systems(first: 1000) {{ nodes {{ {said} }} }}
        search(text: "", first: 1000, filter: {{includeArchived: true}}) {{
            totalCount nodes {{ entity {{ id }} }} facets {{ owners {{ value count }} tags {{ count }} }}
        }}
    }}""")
    found = data.pop("search")
    listed = [entity for each in data.values() for entity in each["nodes"]]
    listed += [column for asset in data["assets"]["nodes"] for column in asset["columns"]]
    assert found["totalCount"] == len(listed)
    assert {each["entity"]["id"] for each in found["nodes"]} <= {each["id"] for each in listed}
    owners = Counter(owner for each in listed for owner in each["owners"])
    assert {each["value"]: each["count"] for each in found["facets"]["owners"]} == owners
    assert sum(each["count"] for each in found["facets"]["tags"]) == sum(len(each["tags"]) for each in listed)

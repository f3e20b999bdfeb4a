"""Walks against a naive search, on graphs with cycles and self-links."""

import itertools

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.events import columns, dataset, dataset_event, run, source

SIZE = 7
node = st.integers(0, SIZE - 1)
graphs = st.sets(st.tuples(node, node), min_size=4, max_size=14)
depths = st.integers(0, 4)
_estates = itertools.count()

ASSET_GRAPH = """truncated
    nodes { depth side hasMoreUpstream hasMoreDownstream entity: asset { name } }
    links { source { name } target { name } }"""


class Estate:
    """A graph three times over: of assets, of their column x, and of their systems."""

    def __init__(self, api, edges):
        self.api, self.host = api, f"estate{next(_estates)}"
        events = [dataset_event(0, self.table(number, schema={"fields": [{"name": "x"}]})) for number in range(SIZE)]
        for start, end in edges:
            target = self.table(end, **columns(x=source(self.table(start), "x", "IDENTITY")))
            events.append(run(1, [self.table(start)], [target], job=f"{self.host}-{start}-{end}"))
        api.send_batch(events)

    def table(self, number, **facets):
        return dataset(f"test://{self.host}-{number}", str(number), **facets)

    def ask(self, base, selection):
        return self.api.asset(self.table(base), selection)


def distances(edges, base, depth):
    found = {base: 0}
    for step in range(1, depth + 1):
        found = {end: step for start, end in edges if start in found} | found
    return found


def flipped(edges):
    return {(end, start) for start, end in edges}


def number(entity):
    return int(entity["name"][-1])


def assert_graph(graph, edges, base, up, down):
    above, below = distances(flipped(edges), base, up), distances(edges, base, down)
    held = above.keys() | below.keys()
    expected = {
        each: {
            "depth": min(above.get(each, SIZE), below.get(each, SIZE)),
            "side": "BASE"
            if each == base
            else "DOWNSTREAM"
            if each not in above
            else "BOTH"
            if each in below
            else "UPSTREAM",
            "hasMoreUpstream": any(end == each and start not in held for start, end in edges),
            "hasMoreDownstream": any(start == each and end not in held for start, end in edges),
        }
        for each in held
    }
    assert [each["depth"] for each in graph["nodes"]] == sorted(each["depth"] for each in expected.values())
    assert {number(each.pop("entity")): each for each in graph["nodes"]} == expected
    links = sorted((number(link["source"]), number(link["target"])) for link in graph["links"])
    assert links == sorted(edge for edge in edges if set(edge) <= held)
    assert not graph["truncated"]


@settings(max_examples=25)
@given(graphs, node, depths, depths)
def test_asset_and_system_walks_equal_a_naive_search(module_api, edges, base, up, down):
    estate = Estate(module_api, edges)
    walks = {
        f"lineage(upstreamDepth: {up}, downstreamDepth: {down})": (up, down),
        f"upstream(depth: {up})": (up, 0),
        f"downstream(depth: {down})": (0, down),
    }
    fields = " ".join(f"{walk} {{ {ASSET_GRAPH} }}" for walk in walks)
    answer = estate.ask(base, f"{fields} system {{ {fields.replace(': asset', ': system')} }}")

    for walk, extent in walks.items():
        name = walk.split("(")[0]
        assert_graph(answer[name], edges, base, *extent)
        assert_graph(answer["system"][name], {(start, end) for start, end in edges if start != end}, base, *extent)


@settings(max_examples=15)
@given(graphs, node, depths)
def test_column_walks_equal_a_naive_search(module_api, edges, base, depth):
    graph = (
        "{ nodes { depth hasMore column { asset { name } } } relations { sourceAsset { name } targetAsset { name } } }"
    )
    walks = f"upstream(depth: {depth}) {graph} downstream(depth: {depth}) {graph}"
    answer = Estate(module_api, edges).ask(base, f'column(name: "x") {{ {walks} }}')["column"]

    for direction, way in (("upstream", flipped(edges)), ("downstream", edges)):
        held = distances(way, base, depth)
        nodes = [
            (number(each["column"]["asset"]), each["depth"], each["hasMore"]) for each in answer[direction]["nodes"]
        ]
        assert sorted(nodes) == [
            (each, held[each], any(start == each and end not in held for start, end in way)) for each in sorted(held)
        ]
        relations = [
            (number(each["sourceAsset"]), number(each["targetAsset"])) for each in answer[direction]["relations"]
        ]
        assert sorted(relations) == sorted(edge for edge in edges if set(edge) <= held.keys())


@settings(max_examples=15)
@given(graphs, node, st.integers(1, SIZE))
def test_a_limit_cuts_the_farthest_first(module_api, edges, base, limit):
    def walk(max_nodes):
        return f"lineage(upstreamDepth: 4, downstreamDepth: 4, maxNodes: {max_nodes}) {{ {ASSET_GRAPH} }}"

    answer = Estate(module_api, edges).ask(base, f"cut: {walk(limit)} whole: {walk(SIZE)}")
    cut, whole = ([(each["depth"], number(each["entity"])) for each in graph["nodes"]] for graph in answer.values())

    assert cut == whole[:limit]
    assert answer["cut"]["truncated"] == (len(whole) > limit)
    held = {each for _, each in cut}
    assert len(answer["cut"]["links"]) == len([edge for edge in edges if set(edge) <= held])

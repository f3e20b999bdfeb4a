"""The walks that are timed, each checked against the generator's own search."""

from benchmarks import estate

_WALK = """query($namespace: String!, $name: String!, $depth: Int!) { assetByName(namespace: $namespace, name: $name) {
  graph: DIRECTION(depth: $depth, maxNodes: 50000) {
    nodes { depth asset { id name namespace kind system { id name } COLUMNS } }
    links { source { id } target { id } origin jobCount }
  }
} }"""


def named(table):
    return {"namespace": table["namespace"], "name": table["name"]}


def questions(tables):
    """By label: the table, the direction and the depth."""
    probes, down = estate.probes(tables), estate.adjacency(tables)["DOWNSTREAM"]
    largest = max(range(len(tables)), key=lambda number: len(down[number]))
    return {
        "typical up 3": (probes["typical"], "UPSTREAM", 3),
        "hub down 3": (probes["hub"], "DOWNSTREAM", 3),
        "largest hub down 10": (largest, "DOWNSTREAM", 10),
    }


def walk_query(direction, with_columns=False):
    return _WALK.replace("DIRECTION", direction.lower()).replace("COLUMNS", "columns { name type }" * with_columns)


def checked_walk(client, tables, edges, question, with_columns=False):
    """A request whose answer was found right, and the numbers of its nodes and links."""
    start, direction, depth = question
    truth = estate.reach(edges[direction], start, depth)
    query, variables = walk_query(direction, with_columns), {**named(tables[start]), "depth": depth}
    data = client.query(query, **variables)
    graph = data["assetByName"]["graph"]
    assets = {node["asset"]["id"]: node["asset"] for node in graph["nodes"]}
    assert sorted(asset["name"] for asset in assets.values()) == sorted(tables[number]["name"] for number in truth)
    links = sorted(
        (assets[link["source"]["id"]]["name"], assets[link["target"]["id"]]["name"]) for link in graph["links"]
    )
    true_links = ((source, target) for target in truth for source in tables[target]["inputs"] if source in truth)
    assert links == sorted((tables[source]["name"], tables[target]["name"]) for source, target in true_links)
    if with_columns:
        found = {asset["name"]: [tuple(each.values()) for each in asset["columns"]] for asset in assets.values()}
        assert found == {tables[number]["name"]: tables[number]["columns"] for number in truth}
    return client.asking(query, **variables), len(assets), len(links)


def repeats_for(nodes):
    return 3 if nodes > 500 else 40

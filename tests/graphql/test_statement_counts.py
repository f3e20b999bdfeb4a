"""The number of SQL statements follows the depth asked for, never the number of nodes or bases."""

import pytest

from tests.support.events import columns, dataset, run, schema, source, under
from tests.support.finding import tagged

LAYERS = 7
# How the loads of parallel fields fall into batches depends on how soon the database replies, which changes a count by
# a few. A statement for each node or base would add 19 or more.
LEEWAY = 8
JOB = """name description code { text } owners warnings parent { name children { totalCount nodes { name } } }
    lastRun { error parent { id } job { name } inputs { asset { name } } children { totalCount } }
    runs { edges { node { state facets } } } inputs { nodes { name } } outputs { totalCount }
    links { nodes { lastSeenAt } } columnRelations { nodes { job { name } } }
    annotation { version } columnRelationsCsv planCheck { missing { type } }"""
SELECTIONS = {
    "details": "description tags { key } aliases { name } columns { name tags { key } } system { assetCount }",
    "graph": """lineage(upstreamDepth: 2, downstreamDepth: 2) {
        nodes { hasMoreUpstream asset { owners columns { name } system { name } } }
        links { lastSeenAt jobs { totalCount nodes { name lastRun { state } } } columnRelations { nodes { type } } }
        jobNodes { job { name } }
    }""",
    "walks in walks": "upstream { nodes { asset { downstream(depth: 2) { nodes { asset { description } } } } } }",
    "columns": """columns {
        upstream(depth: 2) { nodes { column { name } } relations { job { name } } }
        downstream(depth: 2) { nodes { column { tags { key } } } }
    }""",
    "lists": """links(direction: DOWNSTREAM) { totalCount nodes { target { readers { nodes { name } } } } }
        columnRelations(direction: UPSTREAM, search: "x") { totalCount nodes { job { name } } }""",
    "jobs": f"writers {{ nodes {{ {JOB} lineage(upstreamDepth: 1) {{ nodes {{ depth }} }} }} }}",
    "health": """health { lastWrittenAt rowsWritten overdue lastWrite { outputs { facets } } assertions { run { id } } }
        runs { totalCount nodes { state } } schemaChanges { nodes { added } } upstreamFailures(depth: 2) { name }""",
    "tags": "columns { owners inheritedTags { from { name } path { job { name } } } openLinks { id } }",
    "impact": """impact(depth: 2) { entries { nodes { asset { name } columns { name } via { jobCount } } } csv }""",
    "systems": """system { assets { nodes { name } } lineage {
        nodes { system { assetCount } }
        links { jobs { nodes { name } } assetLinks { nodes { id } } sourceAssets { totalCount } }
    } }""",
}


def layered(estate, width):
    """Each table reads one or two of the layer before it, and has a system to itself."""

    def at(layer, place, **facets):
        return dataset(f"test://{estate}-{layer}-{place % width}", f"{estate}.layer{layer}.{place % width}", **facets)

    for layer in range(1, LAYERS):
        for place in range(width):
            inputs = [at(layer - 1, place + offset) for offset in range(1 + place % 2)]
            lineage = columns(source(inputs[0], "y", "FILTER"), x=[source(each, "x", "IDENTITY") for each in inputs])
            facets = {**lineage, **schema("x int, y int"), "documentation": {"description": f"{layer}.{place}"}}
            facets |= tagged(f"x:{estate}") | {
                "dataQualityAssertions": {"assertions": [{"name": "a", "success": False}]}
            }
            job = f"{estate}-{layer}-{place}"
            yield run(1, inputs, [at(layer, place, **facets)], job=job, run_facets=under(estate), sql={"query": job})


@pytest.fixture(scope="module")
def api(module_api):
    module_api.send_batch([*layered("narrow", 1), *layered("wide", 24)])
    module_api.settle()
    return module_api


def count(api, estate, selection, bases=100):
    with api.statements() as statements:
        data = api.query(
            f'{{ assets(filter: {{search: "{estate}.layer3"}}, first: {bases}) {{ nodes {{ {selection} }} }} }}'
        )
    assert data["assets"]["nodes"]
    return len(statements)


@pytest.mark.parametrize("name", SELECTIONS)
def test_more_nodes_and_bases_cost_no_more_statements(api, name):
    selection = SELECTIONS[name]

    counts = count(api, "narrow", selection), count(api, "wide", selection, 1), count(api, "wide", selection)

    assert max(counts) - min(counts) <= LEEWAY


def test_each_level_of_a_walk_costs_one_statement(api):
    counts = [count(api, "wide", f"upstream(depth: {depth}) {{ nodes {{ depth }} }}") for depth in (0, 1, 2, 3)]

    assert counts == [counts[0] + depth for depth in (0, 1, 2, 3)]


def test_aliased_bases_share_their_statements(api):
    def aliased(bases):
        field = 'assetByName(namespace: "test://wide-3-{0}", name: "wide.layer3.{0}")'
        fields = [
            f"a{n}: {field.format(n)} {{ upstream(depth: 3) {{ links {{ jobs {{ totalCount }} }} }} }}"
            for n in range(bases)
        ]
        with api.statements() as statements:
            assert all(api.query(f"{{ {' '.join(fields)} }}").values())
        return len(statements)

    assert aliased(1) == aliased(20)


@pytest.mark.parametrize(
    "query",
    [
        """{ search(text: "ESTATE", first: 1000) { totalCount facets { systems { value } tags { value } }
            nodes { matchedField entity { name description owners tags { key } } } } }""",
        """{ columns(filter: {tag: {key: "ESTATE"}, inherited: true}, first: 1000) {
            totalCount nodes { tags { key } } openLinks { totalCount } } }""",
        '{ columns(filter: {tag: {key: "ESTATE"}}, first: 1000) { totalCount nodes { tags { key } } } }',
        "{ runs(first: SIZE) { totalCount nodes { job { name } outputs { facets } } } }",
    ],
)
def test_longer_lists_cost_no_more_statements(api, query):
    def statements_of(estate, size):
        with api.statements() as statements:
            api.query(query.replace("ESTATE", estate).replace("SIZE", size))
        return len(statements)

    assert statements_of("wide", "100") <= statements_of("narrow", "5") + LEEWAY

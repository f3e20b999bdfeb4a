import pytest

from tests.support.client import names
from tests.support.events import columns, dataset, file, run, schema, source, table, time

LAKE, WAREHOUSE = file("lake"), dataset("snowflake://acme", "DW.PUBLIC.W")


@pytest.fixture(scope="module")
def api(module_api):
    """
    z > a > b > c > d     b also feeds the lake, and the lake the warehouse.
                s > c
    """
    into_b = columns(source("a", "kept", "FILTER"), x=source("a", "x", "IDENTITY"), y=source("a", "y"))
    described = {**source("b", "x"), "transformations": [{"subtype": "AGGREGATION", "description": "Größe, 100%"}]}
    module_api.send(
        run(1, "z", "a", job="load_a"),
        run(1, "a", [table("b", **into_b, **schema("x int, y int, z int"))], job="load_b"),
        run(1, "a", "b", job="repair_b"),
        run(1, "b s", [table("c", **columns(total=described))], job="load_c"),
        run(1, "c", "d", job="load_d"),
        run(1, "b", [LAKE], job="export_b"),
        run(1, "c", [LAKE], job="export_c"),
        run(1, [LAKE], [WAREHOUSE], job="copy"),
        run(1, "b", "", job="check_b"),
        run(1, "", "a", job="seed_a"),
    )
    return module_api


def placed(graph):
    return sorted((node["depth"], node["asset"]["label"], node["side"]) for node in graph["nodes"])


def system_id(api, dataset):
    return api.asset(dataset, "system { id }")["system"]["id"]


def test_expansions_open_one_level_each_in_any_order(api):
    query = """query($id: ID!, $expand: [Expansion!]!) { asset(id: $id) {
        lineage(upstreamDepth: 0, expand: $expand) { nodes { depth side asset { label } } }
    } }"""
    opened = [("c", "UPSTREAM"), ("b", "DOWNSTREAM"), ("z", "DOWNSTREAM")]
    expand = [{"id": api.id(table(label)), "direction": direction} for label, direction in opened]

    graph = api.query(query, id=api.id(table("a")), expand=[*expand, {"id": "gone", "direction": "UPSTREAM"}])

    assert placed(graph["asset"]["lineage"]) == [
        (0, "a", "BASE"),
        (1, "b", "DOWNSTREAM"),
        (2, "c", "DOWNSTREAM"),
        (2, "lake", "DOWNSTREAM"),
        (3, "s", "UPSTREAM"),
    ]


def test_job_nodes_hold_the_jobs_on_links_and_those_that_only_read_or_write(api):
    graph = api.asset(table("b"), "upstream { jobNodes { job { name } inputIds outputIds } }")["upstream"]
    a, b = api.id(table("a")), api.id(table("b"))

    assert {each["job"]["name"]: (each["inputIds"], each["outputIds"]) for each in graph["jobNodes"]} == {
        "load_b": ([a], [b]),
        "repair_b": ([a], [b]),
        "check_b": ([b], []),
        "seed_a": ([], [a]),
    }


def test_a_job_s_inputs_and_outputs_are_the_base_of_its_graph(api):
    job = api.job(
        "load_b", "lineage(upstreamDepth: 1) { nodes { depth side asset { label } } } links { nodes { jobCount } }"
    )

    assert placed(job["lineage"]) == [(0, "a", "BASE"), (0, "b", "BASE"), (1, "z", "UPSTREAM")]
    assert job["links"]["nodes"] == [{"jobCount": 2}]


def test_an_arrow_lists_its_jobs_and_their_relations(api):
    query = """query($source: ID!, $target: ID!, $job: ID) { link(sourceId: $source, targetId: $target) {
        origin basis jobCount jobs { nodes { name } } all: columnRelations { totalCount }
        own: columnRelations(jobId: $job) { totalCount }
    } }"""
    a, b = api.id(table("a")), api.id(table("b"))

    assert api.query(query, source=a, target=b, job=api.job("repair_b", "id")["id"])["link"] == {
        "origin": "REAL",
        "basis": "COLUMNS",
        "jobCount": 2,
        "jobs": {"nodes": [{"name": "load_b"}, {"name": "repair_b"}]},
        "all": {"totalCount": 3},
        "own": {"totalCount": 0},
    }
    assert api.query(query, source=b, target=a)["link"] is None


@pytest.mark.parametrize(
    ("direction", "search", "found"),
    [
        ("UPSTREAM", "", ["kept", "x", "y"]),
        ("UPSTREAM", "KEP", ["kept"]),
        ("UPSTREAM", "load_b", ["kept", "x", "y"]),
        ("DOWNSTREAM", "GRÖSSE", ["x"]),
        ("DOWNSTREAM", "100%", ["x"]),
        ("UPSTREAM", "%", []),
    ],
)
def test_the_column_tabs_search_columns_jobs_and_descriptions(api, direction, search, found):
    tab = f'columnRelations(direction: {direction}, search: "{search}") {{ totalCount nodes {{ sourceColumn }} }}'

    rows = api.asset(table("b"), tab)["columnRelations"]

    assert (names(rows, "sourceColumn"), rows["totalCount"]) == (found, len(found))


@pytest.mark.parametrize(
    ("label", "column", "walk", "reached"),
    [
        ("a", "kept", "downstream(depth: 2)", ["a.kept", "b.x", "b.y", "b.z", "c.total"]),
        ("a", "kept", "downstream(depth: 2, directOnly: true)", ["a.kept"]),
        ("b", "z", "upstream", ["b.z", "a.kept"]),
        ("c", "TOTAL", "upstream(depth: 2)", ["c.total", "b.x", "a.kept", "a.x"]),
        ("b", "y", "upstream(directOnly: true)", ["b.y", "a.y"]),
    ],
)
def test_a_relation_without_a_target_column_reaches_them_all(api, label, column, walk, reached):
    selection = f'column(name: "{column}") {{ graph: {walk} {{ nodes {{ column {{ name asset {{ label }} }} }} }} }}'

    nodes = api.asset(table(label), selection)["column"]["graph"]["nodes"]

    assert ["{asset[label]}.{name}".format(**node["column"]) for node in nodes] == reached


def test_the_system_map_adds_up_the_asset_links(api):
    graph = api.query("""{ systemMap {
        nodes { internalJobCount system { name assetCount } } links { source { name } target { name } jobCount }
    } }""")["systemMap"]

    assert {
        each["system"]["name"]: (each["system"]["assetCount"], each["internalJobCount"]) for each in graph["nodes"]
    } == {"postgres://db:5432": (6, 5), "s3://bucket": (1, 0), "snowflake://acme": (1, 0)}
    assert [(link["source"]["name"], link["target"]["name"], link["jobCount"]) for link in graph["links"]] == [
        ("postgres://db:5432", "s3://bucket", 2),
        ("s3://bucket", "snowflake://acme", 1),
    ]
    assert api.query("{ systemMap(maxNodes: 2) { truncated } }") == {"systemMap": {"truncated": True}}


def test_a_system_link_s_jobs_are_filtered_by_table(api):
    query = """query($source: ID!, $target: ID!, $from: ID, $into: ID) {
      systemLink(sourceId: $source, targetId: $target) {
        jobs(sourceAssetId: $from, targetAssetId: $into) { nodes { name } }
        assetLinks(sourceAssetId: $from, targetAssetId: $into) { totalCount }
        sourceAssets { nodes { label } }
        targetAssets(search: "LAK") { nodes { label } }
    } }"""
    database, bucket = system_id(api, table("a")), system_id(api, LAKE)

    link = api.query(query, source=database, target=bucket, **{"from": api.id(table("c"))})["systemLink"]
    assert (names(link["jobs"]), link["assetLinks"]["totalCount"]) == (["export_c"], 1)
    assert (names(link["sourceAssets"], "label"), names(link["targetAssets"], "label")) == (["b", "c"], ["lake"])

    internal = api.query(query, source=database, target=database, into=api.id(table("b")))["systemLink"]
    assert names(internal["jobs"]) == ["load_b", "repair_b"]
    assert api.query(query, source=bucket, target=database)["systemLink"] is None


def test_every_node_is_fetched_again_by_its_id(api):
    view = f'view: {{asOf: "{time(5)}"}}'
    selection = f"""id system {{ id technology {{ id }} downstream({view}) {{ links {{ id }} }} }}
        upstream({view}) {{ links {{ id }} }} downstream {{ links {{ id }} }}
        column(name: "x") {{ id }} writers {{ nodes {{ id lastRun {{ id }} }} }}"""
    asset = api.asset(table("b"), selection)
    system, job = asset["system"], asset["writers"]["nodes"][0]
    links = [system["downstream"], asset["upstream"], asset["downstream"]]
    entities = [asset, system, system["technology"], asset["column"], job, job["lastRun"]]

    for entity in [*entities, *(graph["links"][0] for graph in links)]:
        node = api.query("query($id: ID!) { node(id: $id) { id __typename } }", id=entity["id"])["node"]
        assert node == {"id": entity["id"], "__typename": entity["id"].split(":")[0]}


@pytest.mark.parametrize(
    "given",
    ["", "1", "Asset:", "Asset:999", "Asset:" + "9" * 30, "Asset:²", "Run:\x00", "Link:1.2.!", "Column:1.AA"],
    ids=ascii,
)
def test_an_id_that_means_nothing_finds_nothing(api, given):
    query = """query($id: ID!) {
        node(id: $id) { id } asset(id: $id) { id } job(id: $id) { id } system(id: $id) { id }
        link(sourceId: $id, targetId: $id) { id } systemLink(sourceId: $id, targetId: $id) { id }
    }"""

    assert set(api.query(query, id=given).values()) == {None}

"""What each way of asking costs, and edits of small and large plans."""

import gzip
from datetime import UTC, datetime
from functools import partial
from hashlib import sha256
from itertools import count
from urllib.parse import urlencode

import orjson

from benchmarks import estate
from benchmarks.extremes import timed
from benchmarks.harness import empty_database, medians_in_turns, report, serving, vacuum
from benchmarks.walks import named, questions, walk_query

_ENTITIES = "query($given: [_Any!]!) { _entities(representations: $given) { ... on Asset { name system { name } } } }"
_CREATE = """m%d: virtualAssetCreate(input: {
    name: "%s", systemName: "%s", linkTo: {assetId: "%s", direction: DOWNSTREAM}
}) { asset { id viewerCan system { id } } userErrors { message } }"""


def ways_of_asking(postgres, size):
    with empty_database(postgres) as database, serving(database) as server:
        tables = estate.build(size, 1)
        server.load(estate.events(tables, 1, 1, datetime.now(UTC)))
        server.settle()
        vacuum(database)
        _queries(server, tables)
        assets = server.query("{ assets(first: 1000) { nodes { __typename id } } }")["assets"]["nodes"]
        duration, found = server.timed(_ENTITIES, 10, given=assets)
        assert all(found["_entities"])
        report("1,000 entities for a gateway, ms", duration)
        _edits(server, assets[0]["id"])


def _queries(server, tables):
    def walk(label):
        start, direction, depth = questions(tables)[label]
        return {"query": walk_query(direction), "variables": {**named(tables[start]), "depth": depth}}

    small, large = walk("typical up 3"), orjson.dumps(walk("largest hub down 10"))
    extensions = {"persistedQuery": {"version": 1, "sha256Hash": sha256(small["query"].encode()).hexdigest()}}
    server.post("/graphql", orjson.dumps(small | {"extensions": extensions}))
    url = urlencode({"variables": orjson.dumps(small["variables"]), "extensions": orjson.dumps(extensions)})
    post, get, batch, plain, packed = requests = [
        partial(server.post, "/graphql", orjson.dumps(small)),
        partial(server.request, "GET", f"/graphql?{url}", None),
        partial(server.post, "/graphql", orjson.dumps([small] * 10)),
        partial(server.post, "/graphql", large),
        partial(server.request, "POST", "/graphql", large, {"Accept-Encoding": "gzip"}),
    ]
    assert orjson.loads(batch()) == [orjson.loads(post())] * 10 == [orjson.loads(get())] * 10
    assert gzip.decompress(packed()) == plain()
    times = medians_in_turns(requests, 5, 4)
    report("a small walk by POST, as a hash by GET, ten batched, ms", times[:3])
    report("the largest hub's walk, plain and gzipped, ms", times[3:])
    report("its size, kB", [len(plain()) // 1000, len(packed()) // 1000])


def _edits(server, source):
    numbers = count()

    def create(tables, system, is_keyed=False):
        fields = " ".join(_CREATE % (each, next(numbers), system, source) for each in range(tables))
        headers = {"Idempotency-Key": str(next(numbers))} if is_keyed else {}
        answer = server.request(
            "POST", "/graphql", orjson.dumps({"query": f"mutation @atomic {{ {fields} }}"}), headers
        )
        return [payload["asset"]["system"]["id"] for payload in orjson.loads(answer)["data"].values()]

    singly = [partial(create, 1, "Small"), partial(create, 1, "Small", is_keyed=True)]
    report("a new table with its job, without and with a key, ms", medians_in_turns(singly, 5, 4))
    report("50 of them, atomic, ms", medians_in_turns([partial(create, 50, "Large")], 1, 9)[0])
    system = create(50, "Large")[0]
    for mutation in ("virtualSystemDelete", "virtualRestore"):
        with timed(f"{mutation} of a system of 500 tables"):
            answer = server.query(f'mutation {{ {mutation}(id: "{system}") {{ userErrors {{ message }} }} }}')
        assert answer[mutation]["userErrors"] == []
    assert server.query(f'{{ system(id: "{system}") {{ assetCount }} }}')["system"]["assetCount"] == 500

from itertools import pairwise

from tests.support.client import names
from tests.support.events import STREAMING, columns, run, source, table, time

LINK = "source { label } target { label }"


def arrows(links):
    return " ".join(f"{link['source']['label']}>{link['target']['label']}" for link in links)


def test_failed_jobs_upstream_come_nearest_first(api):
    api.send(
        run(1, "", "a", "FAIL", job="a source"),
        run(1, "a", "b", job="z middle"),
        run(2, state="FAIL", job="z middle"),
        run(1, "b", "c", "FAIL", job="mended"),
        run(2, "b", "c", job="mended"),
        run(1, "c", "d", "FAIL", job="downstream"),
        run(1, "a", "other", "FAIL", job="beside"),
        run(1, "c", "a", "ABORT", job="cycle"),
    )

    def failures(arguments):
        return [
            job["name"]
            for job in api.asset(table("c"), f"upstreamFailures({arguments}) {{ name }}")["upstreamFailures"]
        ]

    assert failures("depth: 20") == ["z middle", "a source"]
    assert failures("depth: 2") == failures("first: 1") == ["z middle"]
    assert failures("depth: 1") == failures("depth: 0") == []


def test_the_shortest_paths(api):
    links = "a>b a>c b>d c>d a>x x>y y>d d>a"
    api.send_batch([run(1, *link.split(">"), job=link) for link in links.split()] + [run(5, "a", "d", job="late")])
    query = f"""query($source: ID!, $target: ID!, $view: View, $first: Int! = 10, $depth: Int! = 20) {{
        paths(sourceId: $source, targetId: $target, view: $view, first: $first, maxDepth: $depth) {{
            links {{ {LINK} }}
        }}
    }}"""
    before = {"asOf": time(2)}

    def paths(source, target, **more):
        found = api.query(query, source=api.id(table(source)), target=api.id(table(target)), **more)["paths"]
        return [arrows(path["links"]) for path in found]

    assert paths("a", "d") == ["a>d"]
    assert paths("a", "d", view=before) == ["a>b b>d", "a>c c>d"]
    assert paths("a", "d", view=before, first=1) == ["a>b b>d"]
    assert paths("a", "d", view=before, depth=1) == []
    assert paths("x", "b") == ["x>y y>d d>a a>b"]
    assert paths("a", "a") == ["a>d d>a"]
    assert api.query(query, source="Asset:999", target="nonsense") == {"paths": []}


def test_paths_through_a_lattice_are_not_all_made(api):
    layers = ["top", *(f"l{number} r{number}" for number in range(40)), "bottom"]
    api.send_batch([run(1, above, below, job=above) for above, below in pairwise(layers)])
    query = "query($a: ID!, $b: ID!) { paths(sourceId: $a, targetId: $b, maxDepth: 50) { links { id } } }"

    found = api.query(query, a=api.id(table("top")), b=api.id(table("bottom")))["paths"]

    assert [len(path["links"]) for path in found] == [41] * 10


def test_changes_between_two_times(api):
    api.send(
        run(1, "far", "new", job="always"),
        run(1, "old", [table("a", **columns(x=source("old", "x")))], job="load"),
        run(3, "brief", "a", job="load"),
        run(4, "new", [table("a", **columns(x=source("new", "x")))], job="load"),
        run(1, "a", [table("b", **columns(y=source("a", "x"), z=source("a", "x")))], job="use"),
        run(4, "a", [table("b", **columns(y=source("a", "x")))], job="use"),
    )
    relation = "sourceAsset { label } targetColumn"
    selection = f"""changes(from: "{time(2)}", depth: 2) {{ truncated addedLinks {{ {LINK} }}
        removedLinks {{ {LINK} jobs {{ nodes {{ name }} }} }}
        addedColumnRelations {{ {relation} }} removedColumnRelations {{ {relation} }} }}"""

    found = api.asset(table("a"), selection)["changes"]

    assert (arrows(found["addedLinks"]), arrows(found["removedLinks"]), found["truncated"]) == ("new>a", "old>a", False)
    assert names(found["removedLinks"][0]["jobs"]) == ["load"]
    assert [(each["sourceAsset"]["label"], each["targetColumn"]) for each in found["addedColumnRelations"]] == [
        ("new", "x")
    ]
    assert {(each["sourceAsset"]["label"], each["targetColumn"]) for each in found["removedColumnRelations"]} == {
        ("old", "x"),
        ("a", "z"),
    }
    backwards = (
        f'{{ asset(id: "{api.id(table("a"))}") {{ changes(from: "{time(2)}", to: "{time(1)}") {{ truncated }} }} }}'
    )
    assert api.error(backwards) == ("BAD_USER_INPUT", "to must not be earlier than from")


def test_what_nothing_has_read_since(api):
    api.send(
        run(1, "stale", "out", job="once"),
        run(5, "fresh", "out", job="lately"),
        run(1, "streamed", "out", "START", job="running", **STREAMING),
        run(1, "stopped", "out", "ABORT", job="cancelled", **STREAMING),
    )

    unread = api.query(f'{{ assets(filter: {{unreadSince: "{time(3)}"}}) {{ nodes {{ label }} }} }}')["assets"]

    assert names(unread, "label") == ["out", "stale", "stopped"]

"""All that the API says of a small estate, in a form that can be compared."""

import json

from tests.support.events import time
from tests.support.finding import assert_index_is_true

NAME = "namespace name"
QUERY = """query($view: View) {
    assets(filter: {includeArchived: true}, first: 1000) { nodes {
        id NAME origin kind archivedAt description owners tags { key value } facets aliases { NAME }
        system { id name } columns { name type description }
        HEALTH readers { nodes { NAME } } writers { nodes { NAME } }
        links(direction: UPSTREAM, view: $view) { nodes { source { NAME } basis lastSeenAt jobs { nodes { NAME } } } }
        columnRelations(direction: UPSTREAM, view: $view, first: 1000) {
            nodes { sourceAsset { NAME } sourceColumn targetColumn type description job { NAME } }
        }
    } }
    jobs(first: 1000) { nodes {
        id NAME origin version producer description owners processingType facets warnings
        parent { NAME } lastRun { runId }
        runs(first: 1000) { nodes {
            id runId state startedAt endedAt facets parent { runId } SENDERS
            inputs { asset { NAME } rowCount } outputs { asset { NAME } rowCount }
        } }
    } }
    systems(first: 1000) { nodes { id name origin description } }
    systemMap(view: $view) { links { source { name } target { name } jobCount } }
}""".replace("NAME", NAME)
HEALTH = "health { lastWrittenAt rowsWritten assertions { name success } } runs(first: 1000) { nodes { runId } }"
VIEWS = [None, {"asOf": time(3)}, {"asOf": time(6.5)}, {"since": time(-1)}]


def everything(api, *, ids=True, as_first_release=False, views=VIEWS):
    api.settle()
    if not as_first_release:
        assert_index_is_true(api)
    query = QUERY.replace("SENDERS", "" if as_first_release else "senders").replace(
        "HEALTH", "" if as_first_release else HEALTH
    )
    return [in_order(api.query(query if ids else query.replace("id ", ""), view=view)) for view in views]


def in_order(value):
    """Lists break ties by id, and ids follow arrival."""
    if isinstance(value, dict):
        return {name: each if name in ("facets", "columns") else in_order(each) for name, each in value.items()}
    if isinstance(value, list):
        return sorted(map(in_order, value), key=lambda each: json.dumps(each, sort_keys=True))
    return value

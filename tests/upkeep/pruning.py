"""Prunes a server's database, and asks for all that this must leave as it is."""

from domain.instants import parse_instant
from domain.limits import Limits
from persistence.upkeep.pruning import prune_events, prune_runs
from tests.support.databases import in_database
from tests.support.events import DAY, time
from tests.support.everything import in_order

ANSWERS = """query($view: View) {
    assets(filter: {includeArchived: true}, first: 1000) { nodes {
        name kind archivedAt description facets columns { name type } health { lastWrittenAt }
        schemaChanges { nodes { at added removed retyped } }
        links(direction: UPSTREAM, view: $view) { nodes { source { name } lastSeenAt jobs { nodes { name } } } }
    } }
    jobs(first: 1000) { nodes { name overdue lastRun { runId } } }
}"""
FLOWS = """SELECT j.search_text, s.name, t.name, valid_from, valid_until, set_key FROM flow JOIN job j ON j.id = job_id
    LEFT JOIN asset s ON s.id = source_id LEFT JOIN asset t ON t.id = target_id"""


def prune(api, until):
    database, before = api.http.app.state.database, parse_instant(time(until * DAY))
    api.settle()
    api.http.portal.call(prune_events, database, before)
    return api.http.portal.call(prune_runs, database, before, Limits())


def answers(api):
    api.settle()
    views = (None, {"since": time(-1)})
    return [in_order(api.query(ANSWERS, view=view)) for view in views], set(in_database(api.database, FLOWS))

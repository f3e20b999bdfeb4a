"""The rules read naively: all events at once, from scratch, sharing no code with the product.

It follows docs/lineage.md and docs/sql.md, and knows only what `histories` generates.
"""

from tests.lineage.naive.archive import archived_at
from tests.lineage.naive.currency import NEVER, Replay
from tests.lineage.naive.expiry import expiry_times, last_change
from tests.lineage.naive.names import Names, normal
from tests.lineage.naive.runs import runs_of
from tests.lineage.naive.schemas import Schemas

__all__ = ["Naive", "normal"]


class Naive:
    def __init__(self, events):
        self.events = sorted(events, key=lambda event: event["eventTime"])
        self.names = Names(self.events)
        self.asset = self.names.asset
        self.runs = runs_of(self.events)
        self.schemas = Schemas(self.events, self.runs, self.asset)
        self.replay = Replay(self.runs, self.asset, self.schemas, self.archived_at)
        self.expiry = expiry_times(self.replay, self.archived_at)

    def state(self, run_id):
        return next((run.state, run.end) for run in self.runs if run.id == run_id)

    def archived_at(self, asset):
        return archived_at(asset, self.events, self.runs, self.names)

    def schema(self, asset):
        return self.schemas.today(asset)

    def links(self, job, at):
        """Each (source, target) of a job that holds at a time, with its relations."""
        return {
            link: relations
            for link, relations in self.replay.links(job, at).items()
            if at < self.expiry.get((job, *link), NEVER) or at <= last_change(self.replay, job, link)
        }

"""Which links are current: every run of every job is replayed, in order."""

from collections import defaultdict
from copy import deepcopy

from tests.lineage.naive.goes import goes_of
from tests.lineage.naive.links import Links
from tests.lineage.naive.names import is_path

# Sorts after any time.
NEVER = "never"


class Replay:
    def __init__(self, runs, asset, schemas, archived_at):
        self.goes, self.archived_at = goes_of(runs), archived_at
        self.said = {run: Links(run, asset, schemas) for go in self.goes for run in go.runs}
        # For each job, each (source, target) that holds, with its relations; and what that was from each time on.
        self.held, self.past = defaultdict(dict), {}
        # For each (job, table), the jobs that have displaced it there.
        self.displacers, self.ever_linked = defaultdict(set), set()
        # For each (job, link), whether it rests on more than failed runs and backfills.
        self.confirmed = {}
        # For each job: its latest (go, run), its latest nominal time, and what it wrote when it last ended links.
        self.latest, self.nominal, self.last_written = {}, defaultdict(str), {}
        for at in sorted({run.start for run in self.said}):
            self.apply([(go, run) for go in self.goes for run in go.runs if run.start == at])
            self.past[at] = deepcopy(self.held)

    def links(self, job, at):
        return [{}, *(held[job] for since, held in self.past.items() if since <= at)][-1]

    def apply(self, together):
        """Runs that start at one instant all have their say before any of them displaces another job."""
        replacing = []
        for go, run in sorted(together, key=lambda each: each[0].id):
            is_backfill = "" < go.nominal(run) < self.nominal[go.job]
            self.latest[go.job], self.nominal[go.job] = (go, run), max(self.nominal[go.job], go.nominal(run))
            self.add_links(run, confirms=(run.completed or run.streams) and not is_backfill)
            if run is go.runs[0]:
                self.end_own_links(go, is_whole=go.completed and not is_backfill)
            if run.id and run.completed and not is_backfill:
                replacing.append((go, run))
        self.ever_linked.update(*self.held.values())
        for go, run in replacing:
            self.end_others_links(go, run)

    def add_links(self, run, confirms):
        if not run.id:
            self.held[run.job].clear()
        for link, relations in self.said[run].relations.items():
            was_confirmed = link in self.held[run.job] and self.confirmed[run.job, link]
            self.confirmed[run.job, link] = confirms or was_confirmed
            self.held[run.job].setdefault(link, set()).update(relations)

    def end_own_links(self, go, is_whole):
        held, said = self.held[go.job], [self.said[run] for run in go.runs]
        streams = any(run.streams and run.written() for run in go.runs)
        written = {target for each in said for target in each.targets}
        settled = {target for each in said if each.run.completed or each.run.streams for target in each.settled}
        if is_whole and any(run.written() or not run.id for run in go.runs):
            self.last_written[go.job] = written
        for link in list(held):
            source, target = link
            reported = [each.relations[link] for each in said if link in each.relations]
            closes = (target in settled and (is_whole or streams)) or (target not in written and streams)
            was_consumed = all(map(is_path, source)) and (self.archived_at(source) or NEVER) <= go.start
            if any(reported):
                held[link] = set().union(*reported, () if closes else held[link])
            elif closes and not reported and not was_consumed:
                del held[link]

    def end_others_links(self, go, run):
        said = self.said[run]
        for target in said.replaced:
            sources = {source for source, of in said.relations if of == target}
            is_restored = any((target, source) in self.ever_linked for source in sources)
            if is_restored or not any((source, target) in self.held[run.job] for source in sources):
                continue
            holders = {job for job, held in self.held.items() if any(of == target for _, of in held)}
            for job in [job for job in holders - {run.job} if not self.stays(job, target, go, run)]:
                self.held[job] = {link: each for link, each in self.held[job].items() if link[1] != target}
                self.displacers[job, target].add(run.job)

    def stays(self, job, target, by_go, by):
        go, run = self.latest[job]
        displacers = self.displacers[job, target]
        came_back = displacers and any(self.confirmed[job, link] for link in self.held[job] if link[1] == target)
        takes_turns = came_back and (by.job in displacers or self.displacers[by.job, target])
        return takes_turns or "" < by_go.nominal(by) < go.nominal(run) or go.last >= by.start or go.still_streams

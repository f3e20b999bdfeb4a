"""An asset's columns, today and at the time of a run."""

import json
from dataclasses import dataclass, replace
from hashlib import sha256

from tests.lineage.naive.names import normal
from tests.lineage.naive.runs import is_test

READER, WRITER = 0, 1


@dataclass
class Report:
    rank: int
    at: str
    tiebreak: str
    # None for a select list that is not known in full.
    columns: list | None
    is_full: bool = True
    is_select_list: bool = False


def content_order(facet):
    """Of two facets at one instant, the one with the greater hash wins."""
    return sha256(json.dumps(facet, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def spelled(column, schema):
    return next((each for each in schema if each.lower() == column.lower()), column)


def standing(reports):
    """Weakest first, each once. Of the select lists only the latest counts, and only if it is known in full."""
    ranked = sorted(reports, key=lambda each: (each.rank, each.at, not each.is_select_list, each.tiebreak))
    latest = [each for each in ranked if each.is_select_list][-1:]
    ranked = [each for each in ranked if each is [one for one in ranked if one.tiebreak == each.tiebreak][-1]]
    return [each for each in ranked if each.columns and (not each.is_select_list or each in latest)]


class Schemas:
    def __init__(self, events, runs, asset):
        self.events, self.runs, self.asset = events, runs, asset

    def reported(self, asset):
        for event in self.events:
            outputs = [event["dataset"]] if "dataset" in event else [] if is_test(event) else event["outputs"]
            for rank, datasets in [(READER, event.get("inputs", [])), (WRITER, outputs)]:
                for each in datasets:
                    if normal(each) in asset and (facet := each["facets"].get("schema")):
                        names = [field["name"] for field in facet["fields"]]
                        yield Report(
                            rank, event["eventTime"], content_order(facet), names, "type" in facet["fields"][0]
                        )

    def creations(self, asset):
        for run in self.runs:
            for target, load in run.script.loads.items():
                if target in asset and load.creates and run.completed:
                    yield run, load

    def select_list(self, run, load):
        columns = [target for _, target in self.pairs(run, load)]
        return Report(WRITER, run.start, run.id, columns or None, is_select_list=True)

    def pairs(self, run, load):
        """Each (source column, target column) that is certain."""
        return load.pairs or [(column, column) for column in self.then(self.asset(load.source), run.last)]

    def today(self, asset):
        columns = []
        for report in standing([*self.reported(asset), *(self.select_list(*each) for each in self.creations(asset))]):
            if report.is_select_list:
                columns = [spelled(name, columns) for name in report.columns]
            else:
                known = [] if report.is_full else columns
                columns = known + [name for name in report.columns if name.lower() not in map(str.lower, known)]
        return columns

    def then(self, asset, at):
        """The full schema that held at a time, or else the next one."""
        known = [report for report in self.reported(asset) if report.at <= at]
        known += [self.select_list(run, load) for run, load in self.creations(asset) if run.end < at]
        later = [report for report in self.reported(asset) if report.at > at]
        spelled_out = [(run, load) for run, load in self.creations(asset) if run.end >= at and load.pairs]
        later += [replace(self.select_list(run, load), at=run.end) for run, load in spelled_out]
        best_first = [*reversed(standing(known)), *sorted(later, key=lambda report: (report.at, -report.rank))]
        return next((report.columns for report in best_first if report.is_full), [])

"""What one run says, by normal names."""

import json
from collections import defaultdict

from tests.lineage.naive.names import normal
from tests.lineage.naive.sql import Script

ENDINGS = {"COMPLETE": "COMPLETED", "FAIL": "FAILED"}


def is_test(event):
    return event["job"]["facets"].get("jobType", {}).get("jobType") == "TEST"


def content_of(event):
    """What an event says of lineage, to tell the runs that say the same."""
    sides = [
        [each | {"facets": each["facets"] | {"schema": None}} for each in event[side]] for side in ("inputs", "outputs")
    ]
    return json.dumps([*sides, event["job"]["facets"]], sort_keys=True)


class Said:
    """The union of some events."""

    def __init__(self):
        self.inputs, self.outputs, self.names_datasets = set(), set(), False
        self.changes, self.declared, self.job_type = {}, {}, {}
        self.renames, self.columns = defaultdict(set), defaultdict(set)
        # The outputs of which only a partition was changed.
        self.partitions = set()
        # Each (change, name) that was stated, in order.
        self.stated = []

    def add(self, event):
        self.job_type = event["job"]["facets"].get("jobType", self.job_type)
        self.inputs |= {normal(each) for each in event["inputs"]}
        self.add_outputs([] if is_test(event) else event["outputs"])
        for entry in event["job"]["facets"].get("lineage", {}).get("entries", []):
            self.outputs.add(normal(entry))
            self.declared.setdefault(normal(entry), set()).update(map(normal, entry["inputs"]))
        self.names_datasets |= bool(self.inputs or self.outputs)

    def add_outputs(self, outputs):
        stated = []
        for output in outputs:
            name, facets = normal(output), output["facets"]
            lifecycle = facets.get("lifecycleStateChange", {})
            change = lifecycle.get("lifecycleStateChange")
            self.names_datasets = True
            if change in ("DROP", "ALTER") and "=" in output["name"]:
                continue
            self.outputs.add(name)
            if change:
                self.changes[name] = change
                self.partitions = self.partitions | {name} if "=" in output["name"] else self.partitions - {name}
            if change in ("DROP", "CREATE", "TRUNCATE"):
                stated.append((0, change, name))
            if previous := lifecycle.get("previousIdentifier"):
                self.renames[name].add(normal(previous))
                stated += [(1, "DROP", normal(previous)), (2, "RENAME", name)]
            for target, column in facets.get("columnLineage", {}).get("fields", {}).items():
                for each in column["inputFields"]:
                    self.columns[name].add((normal(each), each["field"], target, each["transformations"][0]["subtype"]))
        self.stated += [each[1:] for each in sorted(stated, key=lambda each: (each[0], each[1] != "DROP"))]
        return self

    def is_test(self):
        return self.job_type.get("jobType") == "TEST"

    def written(self):
        def writes(name):
            if self.changes.get(name) == "TRUNCATE":
                return self.inputs or self.columns[name] or self.declared.get(name)
            return self.changes.get(name) not in ("DROP", "ALTER")

        return [] if self.is_test() else list(filter(writes, self.outputs))


class Run(Said):
    """A run, or a declaration, which has no id."""

    def __init__(self, run_id, events):
        super().__init__()
        self.id, self.job = run_id, events[0]["job"]["name"]
        self.start, self.last = events[0]["eventTime"], events[-1]["eventTime"]
        self.state, self.end = ("RUNNING", None) if run_id else ("COMPLETED", self.start)
        self.script, facets = Script(), {}
        for event in events:
            self.add(event)
            facets |= event.get("run", {}).get("facets", {})
            if event.get("eventType") in ENDINGS:
                self.state, self.end = ENDINGS[event["eventType"]], event["eventTime"]
            if sql := event["job"]["facets"].get("sql"):
                self.script = Script(sql["query"])
        self.completed = self.state == "COMPLETED"
        self.streams = self.job_type.get("processingType") == "STREAMING"
        self.parent = facets.get("parent", {}).get("run", {}).get("runId")
        self.nominal = facets.get("nominalTime", {}).get("nominalStartTime", "")
        self.content = tuple(dict.fromkeys(map(content_of, events)))
        self.add_script()

    def add_script(self):
        """Until the run has completed, its SQL speaks only of the tables that its events name."""
        if self.inputs - self.script.tables() and self.script.sources() - self.inputs - self.outputs:
            # It is set aside: the table that it reads may be that input, under another name.
            self.script = Script()
        known = self.inputs | self.outputs | (self.script.tables() if self.completed else set())
        self.outputs |= self.script.loads.keys() & known
        self.unknown = self.script.tables() - known

    def leaves_nothing_older(self, name):
        by_facet = self.changes.get(name) in ("CREATE", "OVERWRITE", "TRUNCATE", "RENAME")
        return (by_facet and name not in self.partitions) or name in self.script.emptied


def runs_of(events):
    """The runs and declarations, in order."""
    by_id, runs = defaultdict(list), []
    for event in events:
        if "run" in event:
            by_id[event["run"]["runId"].lower()].append(event)
        elif "job" in event and (declaration := Run("", [event])).names_datasets:
            runs.append(declaration)
    runs += [Run(*each) for each in by_id.items()]
    return sorted(runs, key=lambda run: (run.start, run.id))

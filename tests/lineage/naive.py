"""The rules read naively: all events at once, from scratch, sharing no code with the product.

It knows only what `histories` generates.
"""

import json
import re
from collections import defaultdict
from dataclasses import dataclass, field
from hashlib import sha256


def normal(dataset):
    namespace = dataset["namespace"].lower().rstrip("/").replace("s3a", "s3")
    namespace = "postgres://db:5432" if namespace.startswith("postgres") else namespace
    name = re.sub("/day=.*", "", dataset["name"]).lstrip("/")
    return namespace, name.lower()


def is_path(name):
    return name[0].startswith("s3")


def is_test(event):
    return event["job"]["facets"].get("jobType", {}).get("jobType") == "TEST"


def content_order(facet):
    """Of two facets at one instant, the one with the greater hash wins."""
    return sha256(json.dumps(facet, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


@dataclass
class Said:
    """The union of one run's events, or one declaration, by normal names."""

    inputs: set = field(default_factory=set)
    outputs: set = field(default_factory=set)
    changes: dict = field(default_factory=dict)
    renames: dict = field(default_factory=lambda: defaultdict(set))
    columns: dict = field(default_factory=lambda: defaultdict(set))
    declared: dict = field(default_factory=dict)
    job_type: dict = field(default_factory=dict)
    names_datasets: bool = False
    # Each (change, name) that was stated, in order.
    stated: list = field(default_factory=list)

    def add(self, event):
        self.job_type = event["job"]["facets"].get("jobType", self.job_type)
        self.inputs |= {normal(each) for each in event["inputs"]}
        self.add_outputs([] if is_test(event) else event["outputs"])
        for entry in event["job"]["facets"].get("lineage", {}).get("entries", []):
            self.outputs.add(normal(entry))
            self.declared.setdefault(normal(entry), set()).update(map(normal, entry["inputs"]))
        self.names_datasets |= bool(self.inputs or self.outputs)
        return self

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

    def written(self):
        def writes(name):
            if self.changes.get(name) == "TRUNCATE":
                return self.inputs or self.columns[name] or self.declared.get(name)
            return self.changes.get(name) not in ("DROP", "ALTER")

        return [] if self.job_type.get("jobType") == "TEST" else list(filter(writes, self.outputs))


class Naive:
    def __init__(self, events):
        self.events = sorted(events, key=lambda event: event["eventTime"])
        self.runs = defaultdict(list)
        for event in self.events:
            if "run" in event:
                self.runs[event["run"]["runId"].lower()].append(event)
        self.datasets = [(event["eventTime"], event["dataset"]) for event in self.events if "dataset" in event]
        folder_types = [each["facets"].get("datasetType") for _, each in self.datasets]
        self.has_folder = [None, *filter(None, folder_types)][-1] == {"datasetType": "FOLDER"}

    def in_folder(self, name):
        return self.has_folder and is_path(name) and name[1].startswith("in/")

    def asset(self, name):
        """The set of normal names that are one asset with this one."""
        symlinks = defaultdict(set)
        for _, dataset in self.datasets:
            if facet := dataset["facets"].get("symlinks"):
                given = {normal(each) for each in facet.get("identifiers", [])}
                symlinks[normal(dataset)] = set() if facet.get("_deleted") else symlinks[normal(dataset)] | given
        groups = [{giver, *given} for giver, given in symlinks.items()]
        if self.has_folder:
            groups.append({("s3://bucket", path) for path in ("in", "in/one.csv", "in/two.csv")})
        members = {name}
        for _ in groups:
            members = members.union(*(group for group in groups if group & members))
        return frozenset(members)

    def state(self, run_id):
        endings = {"COMPLETE": "COMPLETED", "FAIL": "FAILED"}
        ends = [
            (endings[each["eventType"]], each["eventTime"])
            for each in self.runs[run_id]
            if each["eventType"] in endings
        ]
        return ends[-1] if ends else ("RUNNING", None)

    def said(self, run_id):
        said = Said()
        for event in self.runs[run_id]:
            said.add(event)
        return said

    def archived_at(self, asset):
        happenings = [(*self.state(run_id)[::-1], run_id, self.said(run_id)) for run_id in self.runs]
        happenings += [
            (at, "COMPLETED", "", Said().add_outputs([dataset]))
            for at, dataset in self.datasets
            if "lifecycleStateChange" in dataset["facets"]
        ]
        all_tables = {name for name in asset if not is_path(name)}
        tables, archived_at = set(all_tables), None
        for at, _, _, said in sorted(
            (each for each in happenings if each[1] == "COMPLETED"), key=lambda each: each[:3]
        ):
            if said.job_type.get("jobType") == "TEST":
                continue
            written = said.written()
            for change, name in [*(("CREATE", name) for name in written), *said.stated]:
                if name in asset and change == "DROP" and not self.in_folder(name):
                    tables = set() if is_path(name) else tables - {name}
                    archived_at = archived_at or (None if tables else at)
                elif name in asset and (change == "RENAME" or (change != "DROP" and name in written)):
                    tables, archived_at = tables | (all_tables & {name}), None
        return archived_at

    def schema(self, asset):
        reported = []
        for event in self.events:
            outputs = [event["dataset"]] if "dataset" in event else [] if is_test(event) else event["outputs"]
            for rank, datasets in enumerate([event.get("inputs", []), outputs]):
                for each in datasets:
                    if normal(each) in asset and (facet := each["facets"].get("schema")):
                        reported.append((rank, event["eventTime"], content_order(facet), facet["fields"]))
        columns = []
        for *_, fields in sorted(reported, key=lambda each: each[:3]):
            names = [each["name"] for each in fields]
            known = [] if "type" in fields[0] else columns
            columns = known + [name for name in names if name.lower() not in map(str.lower, known)]
        return columns

    def column(self, asset, name):
        return next((each for each in self.schema(asset) if each.lower() == name.lower()), name)

    def steps(self, job):
        """(time, tiebreak, what its runs said, completed, is a declaration), in order."""
        pools = defaultdict(list)
        for run_id, events in self.runs.items():
            if events[0]["job"]["name"] == job:
                parents = [each["run"]["facets"]["parent"]["run"]["runId"] for each in events if each["run"]["facets"]]
                pools[parents[-1] if parents else run_id].append(run_id)
        steps = [
            (
                min(self.runs[run_id][0]["eventTime"] for run_id in pool),
                min(pool),
                [self.said(run_id) for run_id in pool],
                all(self.state(run_id)[0] == "COMPLETED" for run_id in pool),
                False,
            )
            for pool in pools.values()
        ]
        for event in self.events:
            if "run" not in event and event.get("job", {}).get("name") == job:
                said = Said().add(event)
                steps += [(event["eventTime"], "", [said], True, True)] if said.names_datasets else []
        return sorted(steps, key=lambda step: step[:2])

    def links_said(self, said):
        """The links with their relations, and the targets whose sources are given."""
        names_of = defaultdict(list)
        for name in said.written():
            if said.changes.get(name) != "RENAME" or set(map(self.asset, said.renames[name])) != {self.asset(name)}:
                names_of[self.asset(name)].append(name)
        columns = {target: set().union(*(said.columns[name] for name in names)) for target, names in names_of.items()}
        inputs = set(map(self.asset, said.inputs))
        unexplained = inputs - {self.asset(each[0]) for relations in columns.values() for each in relations}
        links, settled = {}, set()
        for target, names in names_of.items():
            sources = {self.asset(old) for name in names for old in said.renames[name]} - {target}
            declared = [said.declared[name] for name in names if name in said.declared]
            if declared or all(said.changes.get(name) == "RENAME" for name in names):
                sources |= set(map(self.asset, set().union(*declared)))
            elif columns[target]:
                sources |= {self.asset(each[0]) for each in columns[target]} | unexplained
            else:
                sources |= inputs
            for source in sources:
                links[source, target] = {
                    (self.column(source, source_column), self.column(target, target_column), kind)
                    for of, source_column, target_column, kind in columns[target]
                    if self.asset(of) == source
                }
            if sources or declared:
                settled.add(target)
        return links, settled

    def links(self, job, until):
        """Each (source, target) that holds at a time, with its relations."""
        held = {}
        for at, _, runs, completed, declares in self.steps(job):
            if at > until:
                break
            links, settled, streams = defaultdict(set), set(), False
            for said in runs:
                streams |= said.job_type.get("processingType") == "STREAMING" and said.names_datasets
                run_links, run_settled = self.links_said(said)
                settled |= run_settled
                for link, relations in run_links.items():
                    links[link] |= relations
            if declares:
                held = {}
            for source, target in list(held):
                closes = streams or (completed and target in settled)
                consumed = all(map(is_path, source)) and (self.archived_at(source) or "never") <= at
                if closes and links.get((source, target)):
                    held[source, target] = set()
                elif closes and (source, target) not in links and not consumed:
                    del held[source, target]
            for link, relations in links.items():
                held[link] = held.get(link, set()) | relations
        return held

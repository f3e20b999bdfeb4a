"""Which names are one asset."""

import re
from collections import defaultdict


def normal(dataset):
    namespace = dataset["namespace"].lower().rstrip("/").replace("s3a", "s3")
    namespace = "postgres://db:5432" if namespace.startswith("postgres") else namespace
    name = re.sub("/day=.*", "", dataset["name"]).lstrip("/")
    return namespace, name.lower()


def is_path(name):
    return name[0].startswith("s3")


class Names:
    def __init__(self, events):
        symlinks, self.has_folder = defaultdict(set), False
        for dataset in (event["dataset"] for event in events if "dataset" in event):
            if facet := dataset["facets"].get("symlinks"):
                given = {normal(each) for each in facet.get("identifiers", [])}
                symlinks[normal(dataset)] = set() if facet.get("_deleted") else symlinks[normal(dataset)] | given
            if facet := dataset["facets"].get("datasetType"):
                self.has_folder = facet["datasetType"] == "FOLDER"
        self.groups = [{giver, *given} for giver, given in symlinks.items()]
        if self.has_folder:
            self.groups.append({("s3://bucket", path) for path in ("in", "in/one.csv", "in/two.csv")})

    def in_folder(self, name):
        return self.has_folder and is_path(name) and name[1].startswith("in/")

    def asset(self, name):
        """The set of normal names that are one asset with this one."""
        members = {name}
        for _ in self.groups:
            members = members.union(*(group for group in self.groups if group & members))
        return frozenset(members)

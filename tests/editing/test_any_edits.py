"""Random edits among random events: people's work stays as they left it, and the real graph as the events make it."""

import random
from collections import Counter
from dataclasses import dataclass, field

import pytest

from domain.relations import TransformationType
from tests.lineage.histories import DATASETS, random_delivery, random_history
from tests.lineage.naive import Naive
from tests.lineage.test_any_order import Copy, assert_matches
from tests.support.databases import own_seed
from tests.support.plans import inputs, moment, plan_job, plan_system, plan_table

JOB = """name version links(view: $view) { nodes { source { id } target { id } } }
    columnRelations(view: $view) { nodes { sourceColumn targetColumn type } }"""


@dataclass
class Planned:
    name: str
    version: int = 1
    system: str | None = None
    # A planned table's id, or the name that a real asset showed.
    ends: tuple = ()
    relations: list = field(default_factory=list)


class Planner:
    """Edits at random, and keeps its own account of what there should be."""

    def __init__(self, copy, rng):
        self.copy, self.api, self.rng = copy, copy.api, rng
        self.living, self.deleted, self.notes, self.past = {}, [], {}, []

    def of_type(self, kind):
        return [each for each in self.living if each.startswith(kind)]

    def pick(self, kind):
        return self.rng.choice(self.of_type(kind) or [None])

    def name(self):
        return f"{self.copy.mark} {self.rng.random()}"

    def real(self):
        shown = self.api.asset(self.copy.marked(self.rng.choice(DATASETS)), "namespace name")
        return shown and tuple(shown.values())

    def id_of(self, end):
        return end if isinstance(end, str) else self.api.id({"namespace": end[0], "name": end[1]})

    def change(self, mutation, entity, **arguments):
        planned = self.living[entity]
        stale = self.api.refusal(mutation, id=entity, expectedVersion=planned.version - 1, **arguments)
        assert stale == ("VERSION_CONFLICT", "expectedVersion")
        errors = self.api.mutate(mutation, id=entity, expectedVersion=planned.version, **arguments)["userErrors"]
        assert {error["code"] for error in errors} <= ({"UNKNOWN_COLUMN"} if "Replace" in mutation else set())
        planned.version += not errors
        return not errors

    def forget(self, *entities):
        self.deleted += [(entity, self.living.pop(entity)) for entity in entities]

    def jobs_of(self, table):
        return [job for job in self.of_type("Job") if table in self.living[job].ends]

    def add_table(self):
        table = Planned(self.name())
        self.living[plan_table(self.api, table.name)] = table

    def add_system(self):
        system = Planned(self.name())
        self.living[plan_system(self.api, system.name)] = system

    def add_job(self):
        job = Planned(self.name(), ends=tuple(self.rng.choice([self.pick("Asset"), self.real()]) for _ in range(2)))
        if all(job.ends):
            self.living[plan_job(self.api, *map(self.id_of, job.ends), name=job.name)] = job

    def rename(self):
        kind = self.rng.choice(["Asset", "Job", "System"])
        if entity := self.pick(kind):
            self.living[entity].name = self.name()
            self.change(f"virtual{kind}Update", entity, input={"name": self.living[entity].name})

    def move(self):
        if table := self.pick("Asset"):
            self.living[table].system = self.pick("System")
            self.change("virtualAssetSetSystem", table, systemId=self.living[table].system)

    def relate(self):
        if job := self.pick("Job"):
            source, target = (self.columns(end) for end in self.living[job].ends)
            kinds = self.rng.sample(list(TransformationType.__members__), 2 if source and target else 0)
            self.living[job].relations = [(self.rng.choice(source), self.rng.choice(target), kind) for kind in kinds]
            self.change("virtualJobSetColumnRelations", job, relations=inputs(*self.living[job].relations))

    def columns(self, end):
        real = self.api.node(self.id_of(end), "columns { name }")["columns"]
        return ["x", "y"] if isinstance(end, str) else [column["name"] for column in real]

    def delete(self):
        kind = self.rng.choice(["Asset", "Job", "System"])
        if entity := self.pick(kind):
            self.change(f"virtual{kind}Delete", entity)
            for table in self.living.values():
                if table.system == entity:
                    table.system, table.version = None, table.version + 1
            for job in self.jobs_of(entity):
                self.living[job].version += 1
            self.forget(entity, *self.jobs_of(entity))

    def replace(self):
        table, real = self.pick("Asset"), self.real()
        if table and real and self.change("virtualAssetReplace", table, realAssetId=self.id_of(real)):
            for job in map(self.living.get, self.jobs_of(table)):
                job.ends, job.version = tuple(real if end == table else end for end in job.ends), job.version + 1
            self.forget(table)

    def annotate(self):
        if real := self.real():
            self.notes.pop(real, None)
            self.notes[real] = self.name()
            self.api.edit("annotationSet", entityId=self.id_of(real), input={"description": self.notes[real]})

    def edit(self):
        weighted = [self.add_job, self.relate] * 3 + [self.add_table] * 2
        self.rng.choice(
            [*weighted, self.add_system, self.rename, self.move, self.delete, self.replace, self.annotate]
        )()
        self.past.append((moment(), [self.living[job].ends for job in self.of_type("Job")]))

    def check(self):
        for entity, planned in self.living.items():
            assert self.api.node(entity, "name version") == {"name": planned.name, "version": planned.version}
        for table in self.of_type("Asset"):
            system = self.living[table].system
            assert self.api.node(table, "system { id }")["system"] == (system and {"id": system})
        for job in self.of_type("Job"):
            self.check_job(job, self.living[job])
        latest = {self.id_of(real): note for real, note in self.notes.items()}
        assert {asset: self.api.node(asset, "description")["description"] for asset in latest} == latest

    def check_job(self, job, planned):
        found = self.api.query(f"query($id: ID!, $view: View) {{ job(id: $id) {{ {JOB} }} }}", id=job)["job"]
        (link,) = found["links"]["nodes"]
        assert [link["source"]["id"], link["target"]["id"]] == list(map(self.id_of, planned.ends))
        # A real column is shown as today's schema spells it.
        shown = [str(tuple(row.values())).lower() for row in found["columnRelations"]["nodes"]]
        assert shown == [str(each).lower() for each in planned.relations]

    def check_history(self):
        for entity, planned in [*self.deleted, *self.living.items()]:
            assert (self.api.node(entity) is None) == (entity not in self.living)
            log = self.api.query("query($id: ID) { auditLog(entityId: $id) { nodes { before after } } }", id=entity)
            entries = log["auditLog"]["nodes"]
            assert len(entries) == planned.version
            assert [entry["before"] for entry in entries] == [*(entry["after"] for entry in entries[1:]), None]
        query = """query($id: ID!, $to: ID!, $at: DateTime) {
            link(sourceId: $id, targetId: $to, view: {asOf: $at, origin: VIRTUAL}) { jobCount }
        }"""
        ever = {tuple(map(self.id_of, ends)) for ends in {ends for _, jobs in self.past for ends in jobs}}
        for at, jobs in self.past[::6]:
            expected = Counter(tuple(map(self.id_of, ends)) for ends in jobs)
            for source, target in ever:
                link = self.api.query(query, id=source, to=target, at=at)["link"]
                assert (link["jobCount"] if link else 0) == expected[source, target]


@pytest.mark.parametrize("turn", range(2))
def test_edits_and_events_leave_each_other_alone(api, turn):
    rng = random.Random(own_seed(api, turn))
    events = random_history(rng)
    copy = Copy(api)
    planner = Planner(copy, rng)

    batches = list(random_delivery(rng, events))
    for batch in batches:
        copy.deliver([batch])
        for _ in range(36 // len(batches) + 1):
            planner.edit()
        if rng.random() < 0.3:
            planner.check()
    api.reread()

    planner.check()
    planner.check_history()
    assert planner.living
    assert_matches(copy.everything(), Naive(events))

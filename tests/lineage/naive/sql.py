"""What the statements in `histories.QUERIES` do."""

import re
from dataclasses import dataclass


def table(label):
    return "postgres://db:5432", f"shop.public.{label}"


@dataclass
class Load:
    source: tuple
    # Each (source column, target column), or None for a `*`.
    pairs: list | None
    creates: bool


class Script:
    def __init__(self, query=""):
        self.loads, self.emptied, self.dropped = {}, set(), set()
        for statement in filter(None, query.split("; ")):
            self.read(statement)

    def read(self, statement):
        if found := re.fullmatch(r"insert into (\w) \((\w)\) select (\w) from (\w)", statement):
            self.loads[table(found[1])] = Load(table(found[4]), [(found[3], found[2])], creates=False)
        elif found := re.fullmatch(r"create table (if not exists )?(\w) as select (.+) from (\w)", statement):
            pairs = None if found[3] == "*" else [(column, column) for column in found[3].split(", ")]
            self.loads[table(found[2])] = Load(table(found[4]), pairs, creates=True)
            self.dropped.discard(table(found[2]))
            self.emptied |= set() if found[1] else {table(found[2])}
        elif found := re.fullmatch(r"alter table (\w) rename to (\w)", statement):
            self.read(f"create table {found[2]} as select * from {found[1]}")
            self.dropped.add(table(found[1]))
        else:
            found = re.fullmatch(r"(truncate|delete from|drop table) (\w)", statement)
            self.emptied.add(table(found[2]))
            self.dropped |= {table(found[2])} if found[1] == "drop table" else set()

    def tables(self):
        return {*self.loads, *self.sources(), *self.dropped}

    def sources(self):
        return {load.source for load in self.loads.values()}

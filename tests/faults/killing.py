"""Kills a server at random moments under intake and edits: `python -m tests.faults.killing 50`."""

import itertools
import random
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx

from tests.faults.producers import every
from tests.support.events import dataset_event, run, sql, symlinks, table
from tests.support.postgres import Postgres, find_binaries
from tests.support.processes import catchment, server
from tests.support.watching import eventually

TOKEN = "admin-token-of-the-kills"
# SQL that is set aside on a busy machine would look like a lost write.
SETTINGS = {"CATCHMENT_ADMIN_TOKEN": TOKEN, "CATCHMENT_MAX_SQL_SECONDS": "120", "CATCHMENT_MAX_QUERY_SECONDS": "300"}
BATCH = 5
JOBS = """id name lastRun { state } inputs { nodes { id label } } outputs { nodes { id label } }
    links { nodes { source { label } target { label } } } columnRelations { nodes { sourceColumn targetColumn } }"""
ASSETS = "id label name aliases { name } system { id name } columns { name }"
CREATE = "mutation($input: VirtualAssetCreateInput!) { virtualAssetCreate(input: $input) { userErrors { message } } }"


class Estate:
    """All that a client can see. Each thing's name begins with that of the write that made it."""

    def __init__(self, api):
        api.settle()
        self.jobs = {job["name"]: job for job in every(api, "jobs", JOBS)}
        self.assets = {asset["label"]: asset for asset in every(api, "assets", ASSETS)}
        self.systems = {system["name"]: system for system in every(api, "systems", "id name assetCount")}
        self.audited = Counter(entry["entityId"] for entry in every(api, "auditLog", "entityId"))
        self.homes = {
            each["name"]: asset["id"] for asset in self.assets.values() for each in [asset, *asset["aliases"]]
        }

    def home(self, label):
        return self.homes.get(table(label)["name"])

    def parts_of_run(self, name):
        job = self.jobs.get(name)
        return [
            job,
            self.home(f"{name}_in"),
            self.home(f"{name}_out"),
            job and job["lastRun"] == {"state": "COMPLETED"},
            job and len(job["links"]["nodes"]) == 1,
        ]


def post(api, events, path=""):
    response = api.post(f"/api/v1/lineage{path}", events)
    assert response.status_code == 503 or response.json().get("status") == "success", response.text
    return response.status_code == 200


def simple_run(name, **facets):
    return run(1, f"{name}_in", f"{name}_out", job=name, **facets)


class Single:
    def send(self, api, name):
        return post(api, simple_run(name))

    def parts(self, estate, name):
        return estate.parts_of_run(name)


class Batch:
    """Few enough events for one commit."""

    def send(self, api, name):
        return post(api, [simple_run(f"{name}_{number}") for number in range(BATCH)], "/batch")

    def parts(self, estate, name):
        return [part for number in range(BATCH) for part in estate.parts_of_run(f"{name}_{number}")]


class Query:
    def send(self, api, name):
        return post(api, simple_run(name, **sql(f"INSERT INTO {name}_out (b) SELECT a FROM {name}_in")))

    def parts(self, estate, name):
        relations = estate.jobs.get(name, {}).get("columnRelations")
        return [*estate.parts_of_run(name), relations == {"nodes": [{"sourceColumn": "a", "targetColumn": "b"}]}]


class Merge:
    """Of the output of one job with the input of another, which must then both follow."""

    def send(self, api, name):
        joining = dataset_event(2, table(f"{name}_a_out", **symlinks(f"{name}_b_in", f"{name}_alias")))
        return post(api, [simple_run(f"{name}_a"), simple_run(f"{name}_b")], "/batch") and post(api, joining)

    def parts(self, estate, name):
        def ends(job, side):
            return [asset["id"] for asset in estate.jobs[job][side]["nodes"]] if job in estate.jobs else []

        home, written = estate.home(f"{name}_a_out"), ends(f"{name}_a", "outputs")
        return [
            estate.home(f"{name}_alias"),
            home and home == estate.home(f"{name}_b_in"),
            home and written == ends(f"{name}_b", "inputs") == [home],
        ]


class Plan:
    """A table, its system and its job, with an audit entry for each."""

    def __init__(self, base):
        self._base = base

    def send(self, api, name):
        link = {"assetId": self._base, "direction": "UPSTREAM", "jobName": name}
        answer = api.ask(CREATE, input={"name": name, "systemName": name, "linkTo": link})
        if "errors" in answer:
            assert answer["errors"][0]["extensions"]["code"] == "UNAVAILABLE", answer
            return False
        assert answer["data"]["virtualAssetCreate"]["userErrors"] == []
        return True

    def parts(self, estate, name):
        asset, _, job = made = [each.get(name) for each in (estate.assets, estate.systems, estate.jobs)]
        audited = [each and estate.audited[each["id"]] for each in made]
        return [*made, *audited, asset and asset["system"], job and job["links"]["nodes"]]


def kill_repeatedly(database, kills, seed=0):
    """Returns how many writes were acknowledged, and how many were not."""
    chance, numbers = random.Random(seed), itertools.count()
    sent, acknowledged, writes = {}, set(), []

    def keep_writing(running, write, succeeded):
        with running.client(TOKEN) as api, suppress(httpx.TransportError):
            while True:
                name = f"{type(write).__name__.lower()}{next(numbers)}"
                sent[name] = write
                if write.send(api, name):
                    acknowledged.add(name)
                    succeeded.add(write)

    def kill_once(running):
        succeeded = set()
        with ThreadPoolExecutor(len(writes)) as threads:
            writers = [threads.submit(keep_writing, running, write, succeeded) for write in writes]
            try:
                eventually(lambda: len(succeeded) == len(writes) or any(each.done() for each in writers))
                time.sleep(chance.uniform(0, 0.5))
            finally:
                running.process.kill()
        for each in writers:
            each.result()

    def serving():
        return server("--database", database, "--log-level", "error", **SETTINGS)

    for _ in range(kills):
        with serving() as running:
            if not writes:
                with running.client(TOKEN) as api:
                    api.send(dataset_event(0, table("base")))
                    writes += [Single(), Single(), Batch(), Query(), Merge(), Plan(api.id(table("base")))]
            kill_once(running)

    with serving() as running, running.client(TOKEN) as api:
        estate = Estate(api)
        for name, write in sent.items():
            parts = [bool(part) for part in write.parts(estate, name)]
            assert all(parts) or not any(parts), f"{name} is half applied: {parts}"
            assert all(parts) or name not in acknowledged, f"{name} was acknowledged, and is lost"
        existing = {each["id"] for kind in (estate.jobs, estate.assets, estate.systems) for each in kind.values()}
        assert set(estate.audited) <= existing, "An audit entry outlived its edit"
        rebuilt = catchment("rebuild", "--database", database, timeout=120 * kills, **SETTINGS)
        assert rebuilt.returncode == 0, rebuilt.stderr
        assert vars(Estate(api)) == vars(estate), "rebuild changed the graph"
    return len(acknowledged), len(sent) - len(acknowledged)


def main(kills):
    binaries = find_binaries() or sys.exit("initdb was not found. Install PostgreSQL 15 or newer.")
    with tempfile.TemporaryDirectory() as folder, Postgres.started(binaries) as postgres:
        for kind, database in {
            "SQLite": Path(folder, "catchment.db"),
            "PostgreSQL": postgres.create_database(),
        }.items():
            kept, cut_off = kill_repeatedly(database, kills, seed=random.getrandbits(32))
            print(
                f"{kind}: {kills} kills. All {kept:,} acknowledged writes are there; {cut_off} others whole or absent."
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 50)

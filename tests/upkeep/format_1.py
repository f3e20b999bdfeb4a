"""Made the files in tests/data/format-1, and says what they hold.

It must run in a checkout of the first release, d5f0202, with this folder and tests/support/everything.py copied in:
`python -m tests.upkeep.format_1 FOLDER`.
"""

import gzip
import json
import random
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from persistence.unreadable import UnreadableMessage, keep_unreadable
from tests.support import events as make
from tests.support.client import serving
from tests.support.everything import everything
from tests.support.mappings import data_source
from tests.support.plans import plan_job, plan_table
from tests.support.postgres import Postgres, find_binaries
from tests.support.processes import catchment
from tests.upkeep.histories import rich_history

# The first release blanked none of these.
SECRETS = [f"hunter{number}Zq7xW" for number in range(9)]
PEOPLE_S = """{
    auditLog(first: 1000) { nodes { at actor action entityId before after } }
    dataSources { id name }
    jobs(filter: {origin: VIRTUAL}) { nodes { id version columnRelationsCsv } }
}"""


def teradata(secret, name):
    return make.dataset(f"jdbc:teradata://{name}/DATABASE=d,USER=u,PASSWORD={secret}", f"d.{name}")


def leaky_run(minute, job, first, second):
    settings = {"spark_properties": {"properties": {"spark.executorEnv.DB_PASSWORD_PROD": first}}}
    query = f"insert into shop.public.{job} (x) select aes_decrypt(x, '{second}') from shop.public.vault"
    return make.run(minute, "vault", job, job=job, run_facets=settings, **make.sql(query))


def events():
    """Those before minute 6 are pruned."""
    yield from rich_history(random.Random(5))
    yield from (
        make.run(-20 + night, "p", "q", job="nightly", **make.sql("insert into q (x) select x from p"))
        for night in range(5)
    )
    yield make.run(1, [make.table("p", **make.schema("x int, y text"))], "r", job="pruned only")
    yield leaky_run(2, "early", *SECRETS[:2])
    yield leaky_run(8, "late", *SECRETS[2:4])
    yield make.run(3, [teradata(SECRETS[4], "old")], "r", job="from teradata")
    yield make.dataset_event(8, teradata(SECRETS[5], "view") | {"facets": {"lineage": {"inputs": [make.named("p")]}}})
    # The password was changed, which made two datasets of one.
    yield make.run(4, [teradata(SECRETS[6], "rotated")], job="rotated")
    yield make.run(9, [teradata(SECRETS[7], "rotated")], job="rotated")
    for secret in SECRETS[6:8]:
        yield make.declaration(9) | {"job": {"namespace": teradata(secret, "jobs")["namespace"], "name": "rotated job"}}


def fill(api):
    api.send_batch(list(events()))
    api.settle()
    planned = plan_table(api, "planned", systemName="Next platform", description="Not built yet")
    job = plan_job(api, api.id(make.table("p")), planned, "x y IDENTITY")
    api.edit("virtualJobUpdate", id=job, input={"name": "renamed"})
    api.edit("virtualJobDelete", id=plan_job(api, planned, api.id(make.table("q"))))
    plan_job(api, api.id(teradata(SECRETS[4], "old")), planned)
    _, younger = api.query('{ jobs(filter: {search: "rotated job"}) { nodes { id } } }')["jobs"]["nodes"]
    for entity in (api.id(teradata(SECRETS[4], "old")), api.job("nightly", "id")["id"], younger["id"]):
        api.edit("annotationSet", entityId=entity, input={"description": "Où?", "owners": ["team:data"]})
    data_source(api, "Shop", "db")
    message = json.dumps({"DB_PASSWORD_PROD": SECRETS[8]})
    api.with_database(lambda db: keep_unreadable(db, [UnreadableMessage("topic", 0, 7, 0, "No event", message)]))


def main(folder):
    def save(name, content):
        (folder / name).write_bytes(gzip.compress(content, mtime=0))

    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "catchment.db")
        with serving(str(path)) as api:
            fill(api)
            tokens = {
                name: catchment("token", "create", name, "--role", "VIEWER", "--database", path).stdout.strip()
                for name in ("kept", "revoked")
            }
            catchment("token", "revoke", "revoked", "--database", path)
            catchment("prune", "--before", make.time(6), "--runs", "--database", path)
            answers = {
                "everything": everything(api, as_first_release=True),
                "people": api.query(PEOPLE_S),
                "tokens": tokens,
            }
        save("answers.json.gz", json.dumps(answers).encode())
        catchment("export", folder / "export.gz", "--database", path)
        with closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        save("sqlite.db.gz", path.read_bytes())
    with Postgres.started(find_binaries()) as server:
        url = server.create_database()
        catchment("restore", folder / "export.gz", "--database", url)
        dump = subprocess.check_output([find_binaries() / "pg_dump", "--no-owner", "--rows-per-insert=500", url])
        save("postgresql.sql.gz", dump)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""The database goes away, fills up or is held by another, and comes back. The server is never restarted."""

import asyncio
import json
import os
import resource
import secrets
import shutil
import signal
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import partial
from http.client import HTTPConnection

import asyncpg
import psutil
import pytest
from starlette.testclient import TestClient

from api.app import create_app
from api.settings import Settings
from persistence.engine.dialects import dialect_for
from tests.faults.producers import producing
from tests.support.client import bearer
from tests.support.events import run, table
from tests.support.plans import plan_table
from tests.support.postgres import USER, fetch
from tests.support.processes import catchment, server
from tests.support.watching import eventually

WAITING = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'relation'"


@contextmanager
def serving(database):
    with server("--database", database, "--log-level", "error") as running, producing(running) as producer:
        producer.resumes()
        yield running, producer


@pytest.fixture(scope="module")
def location(own_postgres):
    return own_postgres.create_database()


@pytest.fixture(scope="module")
def served(location):
    with serving(location) as both:
        yield both


def assert_recovery(running, producer):
    producer.resumes()
    with running.client() as api:
        assert producer.lost(api) == set()


@contextmanager
def frozen(postgres):
    supervisor = psutil.Process(int((postgres.folder / "data/postmaster.pid").read_text().split()[0]))
    supervisor.suspend()
    children = supervisor.children()
    try:
        signal_each(children, signal.SIGSTOP)
        yield
    finally:
        signal_each([*children, supervisor], signal.SIGCONT)


def signal_each(processes, number):
    for each in processes:
        with suppress(psutil.NoSuchProcess):
            each.send_signal(number)


@contextmanager
def holding(database, lock):
    if "://" not in database:
        with closing(sqlite3.connect(database, timeout=30, isolation_level=None)) as connection:
            connection.execute(lock)
            yield
        return
    with asyncio.Runner() as runner:
        connection = runner.run(asyncpg.connect(database))
        runner.run(connection.execute(f"BEGIN; {lock}"))
        try:
            yield
        finally:
            runner.run(connection.close())


@contextmanager
def write_under_way(location, send):
    """A write that has the database to itself, and waits in the middle of a statement."""
    with ThreadPoolExecutor(1) as threads, holding(location, "LOCK TABLE job IN EXCLUSIVE MODE"):
        answer = threads.submit(send)
        eventually(lambda: fetch(location, WAITING))
        yield answer


@pytest.mark.parametrize("mode", ["fast", "immediate"])
def test_postgresql_restarts(own_postgres, served, mode):
    running, producer = served
    with producer.sending() as wait_for, running.client() as api:
        wait_for(200)
        own_postgres.stop(mode)
        try:
            wait_for(503)
            assert (producer.readiness(), producer.http.get("/healthz").status_code) == (503, 200)
            assert api.http.post("/graphql", json={"query": "{ remapping }"}).status_code == 503
        finally:
            own_postgres.start()
        wait_for(200)

    assert_recovery(running, producer)


def test_postgresql_freezes(own_postgres, location, served):
    running, producer = served
    with write_under_way(location, producer.send) as answer, frozen(own_postgres), ThreadPoolExecutor(12) as threads:
        # More than there are connections, and not at once, so that they queue for them.
        later = []
        for ask in [producer.send, producer.readiness] * 6:
            later.append(threads.submit(ask))
            assert producer.http.get("/healthz").status_code == 200
        assert {each.result() for each in [answer, *later]} == {503}

    assert_recovery(running, producer)


@pytest.mark.parametrize("ending", ["pg_cancel_backend", "pg_terminate_backend"])
def test_an_administrator_ends_a_write(location, served, ending):
    running, producer = served
    with write_under_way(location, producer.send) as answer:
        fetch(location, f"SELECT {ending}(pid) FROM ({WAITING}) AS waiting")
        assert answer.result() == 503

    assert_recovery(running, producer)


@pytest.mark.parametrize("ending", ["pg_cancel_backend", "pg_terminate_backend"])
def test_an_outage_after_a_first_save_asks_for_a_retry_which_saves_the_rest(location, served, ending):
    with served[0].client() as api:
        link = f'{{assetId: "{plan_table(api, "origin")}", direction: DOWNSTREAM}}'
        operation = f"""mutation {{
            first: virtualSystemCreate(input: {{name: "{ending}"}}) {{ userErrors {{ code }} }}
            linked: virtualAssetCreate(input: {{name: "linked", linkTo: {link}}}) {{ userErrors {{ code }} }}
            last: virtualAssetCreate(input: {{name: "last"}}) {{ userErrors {{ code }} }}
        }}"""

        def send():
            answer = api.post("/graphql", {"query": operation}, headers={"Idempotency-Key": ending}).json()
            return [[error["code"] for error in each["userErrors"]] for each in answer["data"].values()]

        with write_under_way(location, send) as answer:
            fetch(location, f"SELECT {ending}(pid) FROM ({WAITING}) AS waiting")
            assert answer.result() == [[], ["UNAVAILABLE"], ["UNAVAILABLE"]]

        assert send() == [[], [], []]


def test_sigterm_ends_a_server_whose_database_is_frozen(own_postgres):
    location = own_postgres.create_database()
    with (
        serving(location) as (running, producer),
        write_under_way(location, producer.send) as answer,
        frozen(own_postgres),
    ):
        running.process.terminate()
        assert (answer.result(), running.process.wait(60)) == (503, 0)


def test_a_mutation_waits_for_the_writer_only_if_it_may_save(database):
    create = {"query": 'mutation { virtualSystemCreate(input: {name: "Plan"}) { system { name } } }'}
    with serving(database) as (running, _), running.client() as api:
        viewer = catchment("token", "create", "viewer", "--role", "VIEWER", "--database", database).stdout.strip()
        keyed = {"Idempotency-Key": "key"}
        with holding(database, dialect_for(database).lock):
            refused = api.post("/graphql", create, headers=keyed | bearer(viewer)).json()
            assert refused["errors"][0]["extensions"]["code"] == "FORBIDDEN"
            assert api.post("/graphql", create).status_code == 503

        assert api.post("/graphql", create, headers=keyed).json()["data"]["virtualSystemCreate"]["system"]
        with holding(database, dialect_for(database).lock):
            assert api.post("/graphql", create, headers=keyed).json()["data"]["virtualSystemCreate"]["system"]


def test_a_server_is_not_ready_while_another_process_keeps_the_writer_though_no_event_has_come(database):
    with serving(database) as (running, producer):
        with holding(database, dialect_for(database).lock):
            eventually(lambda: producer.readiness() == 503)
        assert_recovery(running, producer)


def test_a_server_on_a_read_only_database_is_not_ready(own_postgres):
    location = own_postgres.create_database(f"TEMPLATE {own_postgres.migrated}")
    read_only = f"{location}&default_transaction_read_only=on"
    with TestClient(create_app(Settings(database=read_only))) as http:
        assert http.get("/readyz").status_code == 503


def test_a_replica_that_freezes_in_a_write_is_ended_by_the_others(location, served):
    running, producer = served
    with server("--database", location) as other, producing(other, running.token) as unlucky:
        send = partial(unlucky.http.post, "/api/v1/lineage", json=run(1, "a", "b", job="frozen"), timeout=60)
        with ThreadPoolExecutor(1) as threads:
            try:
                with holding(location, "LOCK TABLE job IN EXCLUSIVE MODE"):
                    answer = threads.submit(send)
                    eventually(lambda: fetch(location, WAITING))
                    other.process.send_signal(signal.SIGSTOP)
                eventually(lambda: producer.send() == 200)
            finally:
                other.process.send_signal(signal.SIGCONT)

        assert answer.result().status_code == 503
        unlucky.resumes()
    with running.client() as api:
        assert (api.job("frozen", "name"), producer.lost(api), unlucky.lost(api)) == (None, set(), set())


def test_the_queue_overflows_and_then_sigterm_drains(database):
    with serving(database) as (running, producer):
        with holding(database, dialect_for(database).lock), running.client() as api:
            assert producer.send_together(40) == {503}
            assert (producer.readiness(), api.asset(table("none"))) == (503, None)
        assert_recovery(running, producer)

        body, address = json.dumps(run(1, "a", "b", job="last")).encode(), running.url.removeprefix("http://")
        with closing(HTTPConnection(address, timeout=60)) as slow:
            headers = {"Authorization": f"Bearer {running.token}", "Content-Length": str(len(body))}
            slow.request("POST", "/api/v1/lineage", body[:10], headers)
            producer.resumes()
            running.process.terminate()
            eventually(lambda: not any_listener(running.process, slow.port))
            slow.send(body[10:])
            assert slow.getresponse().status == 200
        assert running.process.wait(60) == 0

    with server("--database", database) as again, again.client(running.token) as api:
        assert api.job("last", "name")


def any_listener(process, port):
    sockets = psutil.Process(process.pid).net_connections()
    return any(each.status == psutil.CONN_LISTEN and each.laddr.port == port for each in sockets)


def fill_until_refused(producer):
    eventually(lambda: producer.send(padding={"text": secrets.token_hex(100_000)}) == 503)
    assert producer.readiness() == 503


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="Only Linux can limit a process that is running.")
def test_sqlite_may_not_grow(tmp_path):
    with serving(tmp_path / "catchment.db") as (running, producer):
        before = resource.prlimit(running.process.pid, resource.RLIMIT_FSIZE)
        size = max(file.stat().st_size for file in tmp_path.iterdir())
        resource.prlimit(running.process.pid, resource.RLIMIT_FSIZE, (size + 500_000, before[1]))
        fill_until_refused(producer)
        resource.prlimit(running.process.pid, resource.RLIMIT_FSIZE, before)

        assert_recovery(running, producer)


@pytest.fixture
def small_disk(own_postgres):
    disk = own_postgres.folder / f"disk-{secrets.token_hex(4)}"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", disk]
    if os.geteuid() or not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("A small disk cannot be mounted here.")
    try:
        shutil.chown(disk, USER)
        yield disk
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_the_disk_fills(own_postgres, small_disk, kind):
    database, ballast = small_disk / "catchment.db", small_disk / "ballast"
    if kind == "postgresql":
        fetch(own_postgres.url("postgres"), f"CREATE TABLESPACE small LOCATION '{small_disk}'")
        database = own_postgres.create_database("TABLESPACE small")

    with serving(database) as (running, producer), running.client() as api:
        ballast.write_bytes(bytes(shutil.disk_usage(small_disk).free - 500_000))
        fill_until_refused(producer)
        assert producer.lost(api) == set()
        ballast.unlink()

        assert_recovery(running, producer)

"""Several processes on one database: directly, over TLS, and behind PgBouncer."""

import json
import os
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import psutil
import pytest

from tests.conftest import missing
from tests.faults.producers import producing
from tests.support.events import run, sql, table
from tests.support.gateway import HOST, write_certificate
from tests.support.plans import plan_job, plan_table
from tests.support.postgres import USER, fetch
from tests.support.processes import catchment, server
from tests.support.sockets import signed_in
from tests.support.watching import eventually


def free_port():
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def replicas(database, *workers):
    """Started together. Exactly one makes the admin token, which all then take."""
    with ExitStack() as stack, ThreadPoolExecutor(len(workers)) as threads:
        options = ["--database", database, "--log-level", "error", "--workers"]
        started = list(threads.map(lambda count: stack.enter_context(server(*options, count)), workers))
        (token,) = filter(None, (each.token for each in started))
        for each in started:
            each.token = token
        yield started


def assert_they_share(first, second):
    with first.client() as one, second.client() as other, signed_in(second.url, second.token) as listener:
        one.send(run(1, "a", "b"))
        listener.listen(base := other.id(table("b")))
        plan_job(one, base, plan_table(other, "planned"))
        assert listener.changed() == [base]
        assert one.links() == other.links() == ["a>b", "b>planned"]

        with producing(first) as here, producing(second) as there:
            with here.sending() as wait_here, there.sending() as wait_there:
                wait_here(200, 20)
                wait_there(200, 20)
            assert here.lost(other) == there.lost(one) == set()


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_replicas_start_together_and_workers_end_with_their_supervisor(database):
    with replicas(database, 1, 2) as (first, second):
        assert_they_share(first, second)

        workers = psutil.Process(second.process.pid).children(recursive=True)
        second.process.kill()
        try:
            assert len(workers) >= 2
            eventually(lambda: all(map(is_gone, workers)))
        finally:
            for each in workers:
                with suppress(psutil.NoSuchProcess):
                    each.kill()
        with producing(first) as producer:
            producer.resumes()


@pytest.fixture
def pooled(pytestconfig, own_postgres):
    """A database's URL through PgBouncer, which has fewer connections than its clients and deals them in turn."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    if not program:
        missing(pytestconfig, "PgBouncer, since pgbouncer was not found.")
    folder, port = own_postgres.folder, own_postgres.port + 1
    (folder / "users.txt").write_text('"catchment" ""\n')
    (folder / "pgbouncer.ini").write_text(
        f"[databases]\n* = host={folder} port={own_postgres.port}\n"
        f"[pgbouncer]\nunix_socket_dir = {folder}\nlisten_port = {port}\n"
        f"auth_type = trust\nauth_file = {folder}/users.txt\n"
        "pool_mode = transaction\ndefault_pool_size = 5\nserver_round_robin = 1\n"
    )
    for name in ("users.txt", "pgbouncer.ini"):
        (folder / name).chmod(0o644)
    with subprocess.Popen([program, "--quiet", folder / "pgbouncer.ini"], user=USER) as process:
        try:
            eventually((folder / f".s.PGSQL.{port}").exists)
            yield own_postgres.create_database().replace(f"port={own_postgres.port}", f"port={port}")
        finally:
            process.kill()


def test_everything_works_behind_pgbouncer(pooled, tmp_path):
    # Enough for COPY.
    events = [run(1, f"in{number}", f"out{number}", job=f"imported{number}") for number in range(200)]
    events.append(run(1, "c", "d", job="query", **sql("INSERT INTO d (y) SELECT x FROM c")))
    copy = tmp_path / "copy.db"

    with replicas(pooled, 1, 1) as (first, second), first.client() as api:
        assert_they_share(first, second)
        assert catchment("import", "-", "--database", pooled, stdin=json.dumps(events).encode()).returncode == 0
        api.settle()
        assert api.relations() == ["c.x>d.y IDENTITY"]
        exported = catchment("export", tmp_path / "export", "--database", pooled)
        restored = catchment("restore", tmp_path / "export", "--database", copy)

    assert (exported.returncode, restored.returncode) == (0, 0)
    assert exported.stderr.split()[-1] == restored.stdout.split()[-1]


def test_sslmode_is_honoured(own_postgres, tmp_path):
    certificate, key = write_certificate(own_postgres.folder)
    stranger, _ = write_certificate(tmp_path)
    for file in (certificate, key):
        file.chmod(0o600)
        if USER:
            shutil.chown(file, USER)
    (own_postgres.folder / "data/pg_hba.conf").write_text(f"local all all trust\nhostssl all all {HOST}/32 trust\n")
    own_postgres.stop("fast")
    own_postgres.port = free_port()
    own_postgres.start(f"-c listen_addresses={HOST} -c ssl=on -c ssl_cert_file={certificate} -c ssl_key_file={key}")
    ((name,),) = fetch(own_postgres.create_database(), "SELECT current_database()")
    url = f"postgresql://catchment@{HOST}:{own_postgres.port}/{name}?sslmode="

    with server("--database", f"{url}verify-full&sslrootcert={certificate}") as running, running.client() as api:
        api.send(run(1, "a", "b"))
        assert api.links() == ["a>b"]
    assert "admin" in catchment("token", "list", "--database", f"{url}require", HOME=str(tmp_path)).stdout
    refused = catchment("token", "list", "--database", f"{url}verify-full&sslrootcert={stranger}")
    assert (refused.returncode, "certificate verify failed" in refused.stderr) == (1, True)

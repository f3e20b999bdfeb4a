"""Many producers that send single events, and a reader beside a bulk import."""

import asyncio
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import islice

import orjson

from benchmarks import estate
from benchmarks.harness import COMMAND, QUIET, Client, empty_database, report, serving, vacuum
from benchmarks.walks import checked_walk, questions

CLIENTS = 16


def send_singly(server, bodies):
    asyncio.run(_send_singly(server, bodies))


async def _send_singly(server, bodies):
    """On bare sockets, so that the clients leave the cores to the server."""
    waiting = iter(bodies)
    headers = f"Host: bench\r\nAuthorization: Bearer {server.token}\r\nContent-Length: %d"
    head = f"POST /api/v1/lineage HTTP/1.1\r\n{headers}\r\n\r\n"

    async def client():
        reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
        for body in waiting:
            writer.write((head % len(body)).encode() + body)
            answer = await reader.readuntil(b"]}")
            assert answer.startswith(b"HTTP/1.1 200"), answer
        writer.close()

    await asyncio.gather(*(client() for _ in range(CLIENTS)))


def queries_during_import(postgres, count):
    tables, now = estate.build(count, 1), datetime.now(UTC)
    with empty_database(postgres) as database, serving(database) as server, ProcessPoolExecutor(1) as other:
        server.load(estate.events(tables, 1, 1, now - timedelta(hours=2)))
        vacuum(database)
        request, *_ = checked_walk(server, tables, estate.adjacency(tables), questions(tables)["typical up 3"])

        def percentiles(is_over, pause=0.005):
            times = []
            while not is_over(times):
                started = time.perf_counter()
                request()
                times.append(round((time.perf_counter() - started) * 1000, 1))
                time.sleep(pause)
            return f"median {sorted(times)[len(times) // 2]}, 99th percentile {sorted(times)[len(times) * 99 // 100]}"

        report("typical query, idle, ms", percentiles(lambda times: len(times) == 500))
        report("  after a pause", percentiles(lambda times: len(times) == 15, pause=1.1))
        with tempfile.NamedTemporaryFile() as file:
            file.writelines(orjson.dumps(event) + b"\n" for event in elsewhere("imported", count))
            file.flush()
            with subprocess.Popen([*COMMAND, "import", file.name, "--database", database], **QUIET) as importing:
                report("  during catchment import", percentiles(lambda _: importing.poll() is not None))
            assert importing.returncode == 0
        sending = other.submit(send_batches, server.port, server.token, "posted", count)
        report("  during batches over HTTP", percentiles(lambda _: sending.done()))
        report("  those batches, events/s", sending.result())


def elsewhere(mark, count):
    """Another estate, which is all new."""
    for event in islice(estate.events(estate.build(count, 2), 2, 1, datetime.now(UTC)), 10_000):
        text = orjson.dumps(event).replace(b'"namespace":"etl-', b'"namespace":"%b-' % mark.encode())
        yield orjson.loads(
            text.replace(b"example", mark.encode()).replace(b'"runId":"', b'"runId":"%b' % mark[:1].encode())
        )


def send_batches(port, token, mark, count):
    return Client(port, token).load(elsewhere(mark, count))

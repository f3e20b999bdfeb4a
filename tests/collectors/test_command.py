import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from tests.support.processes import catchment

REVENUE = Path(__file__).with_name("scripts") / "revenue.sql"
FLINK = ("--dialect", "flink", "--job", "revenue")


def printed(*arguments, **options):
    result = catchment("sql", *arguments, **options)
    assert result.returncode == 0, result.stderr
    return [{**json.loads(line), "eventTime": None} for line in result.stdout.splitlines()]


@pytest.fixture(scope="module")
def revenue():
    (event,) = printed(REVENUE, *FLINK)
    return event


def test_an_event_names_its_producer_and_schemas_and_holds_no_secret(revenue):
    facets = [
        facet for part in (revenue["job"], *revenue["inputs"], *revenue["outputs"]) for facet in part["facets"].values()
    ]

    assert revenue["schemaURL"].endswith("/JobEvent")
    assert {facet["_producer"] for facet in facets} == {revenue["producer"]}
    assert all(facet["_schemaURL"].startswith("https://openlineage.io/spec/facets/") for facet in facets)
    assert list(revenue["job"]["facets"]) == ["jobType", "sql"]
    assert "hunter2" not in json.dumps(revenue)


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-16-be", "\r")])
def test_files_as_people_save_them(revenue, tmp_path, encoding, newline):
    (tmp_path / "saved.sql").write_text(REVENUE.read_text("utf-8"), encoding, newline=newline)

    assert printed(tmp_path / "saved.sql", *FLINK) == [revenue]


def test_several_files_are_one_script(revenue, tmp_path):
    tables, _, inserts = REVENUE.read_text("utf-8").partition(";\n\nEXECUTE")
    (tmp_path / "tables.sql").write_text(f"{tables} -- no semicolon", "utf-8")

    (event,) = printed(
        tmp_path / "tables.sql", "-", stdin=f"EXECUTE{inserts}".encode(), CATCHMENT_DIALECT="Flink", CATCHMENT_JOB="j"
    )

    assert (event["inputs"], event["outputs"]) == (revenue["inputs"], revenue["outputs"])


@pytest.mark.parametrize(
    ("dialect", "content", "message"),
    [
        ("flink", b"CREATE TABLE t (a INT) WITH (\n'password' 'hunter2')", "FILE:2: Expected ="),
        ("flink", b"-- nothing yet\n", "FILE: No statement reads or writes a table"),
        (
            "flink",
            b"SELECT 1;\n-- Gr\xf6\xdfe",
            "FILE:2: This is not UTF-8 or UTF-16 text. Save the file as UTF-8, or give --encoding",
        ),
        ("flink", None, "FILE: No such file or directory"),
        ("cobol", b"SELECT 1", "'cobol' is not a known dialect."),
    ],
)
def test_a_refusal_is_one_line(tmp_path, dialect, content, message):
    file = tmp_path / "job.sql"
    if content:
        file.write_bytes(content)

    result = catchment("sql", file, "--dialect", dialect, "--job", "j")

    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert result.stderr.startswith(f"Error: {message.replace('FILE', str(file))}")


def test_a_server_that_is_busy_is_tried_again():
    statuses, bodies = [503, 503, 200], []

    class Busy(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(statuses.pop(0))
            self.send_header("Retry-After", "0")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Busy) as busy:
        threading.Thread(target=busy.serve_forever, daemon=True).start()
        result = catchment("sql", REVENUE, *FLINK, "--url", f"http://127.0.0.1:{busy.server_port}")
        busy.shutdown()

    assert (result.returncode, result.stderr) == (0, "")
    assert bodies == [bodies[0]] * 3


def test_a_server_that_is_down():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unheard.getsockname()[1]}"
        result = catchment("sql", REVENUE, *FLINK, "--url", f"http://user:hunter2@{address}")

    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert result.stderr.startswith(f"Error: Cannot reach http://{address}/api/v1/lineage: ")

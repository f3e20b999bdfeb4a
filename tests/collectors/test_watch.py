import json
import os
import signal
import socket
import subprocess
import threading
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

import httpx
import pytest

from api.collectors.watch.columns import columns_of
from tests.support.processes import catchment, http_client, started
from tests.support.watching import eventually

AT_ONCE = ("--settle", "0")


@pytest.fixture
def landing(tmp_path):
    (tmp_path / "landing").mkdir()
    return tmp_path / "landing"


def deliver(path, content="id,amount\n1,2\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.part")
    draft.write_bytes(content.encode() if isinstance(content, str) else content)
    draft.rename(path)


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def once(*arguments, **variables):
    result = catchment("watch", *arguments, "--once", *AT_ONCE, **variables)
    assert result.returncode == 0, result.stderr
    return result


def watching(*arguments):
    return started("watch", *arguments, stderr=subprocess.PIPE, text=True)


def stop(process, how):
    process.send_signal(how)
    _, said = process.communicate(timeout=60)
    assert (process.returncode, "Traceback" in said) == (0, False), said


@contextmanager
def gateway(url, intercept):
    """A proxy before the server. `intercept(body)` may give a status to answer with instead."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if status := intercept(body):
                answer = httpx.Response(status)
            else:
                answer = onward.post(self.path, content=body, headers={"Authorization": self.headers["Authorization"]})
            self.send_response(answer.status_code)
            self.end_headers()
            self.wfile.write(answer.content)

    with http_client(url) as onward, ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_port}"
        finally:
            proxy.shutdown()


def spark_run(source, target):
    return {
        "eventTime": datetime.now(UTC).isoformat(),
        "eventType": "COMPLETE",
        "run": {"runId": str(uuid4())},
        "job": {"namespace": "spark", "name": str(target)},
        "inputs": [{"namespace": "file", "name": str(source)}],
        "outputs": [{"namespace": "file", "name": str(target)}],
    }


def test_files_are_catalogued_once_complete_and_archived_when_they_go(live, landing):
    def assets():
        return live.archived("file", f"{landing}/")

    for name in ("a.csv", "eu/b b.csv", "sales/day=1/x.csv", "sales/day=2/x.csv", ".a.csv", "_SUCCESS", "c.csv.tmp"):
        deliver(landing / name)

    with watching(landing, "--settle", "0.1", *live.options) as process:
        eventually(lambda: live.columns("file", landing / "sales"))
        with (landing / "slow.csv").open("w", buffering=1) as slow:
            slow.write("first,")
            slow.flush()
            deliver(landing / "later.csv", "id;größe\r\n1;2,5\r\n".encode("utf-16"))
            (landing / "a.csv").unlink()
            (landing / "sales/day=1/x.csv").unlink()
            eventually(lambda: "later.csv" in assets() and assets()["a.csv"])
            assert assets() == {"a.csv": True, "eu/b b.csv": False, "sales": False, "later.csv": False}
            slow.write("second\n")
        eventually(lambda: live.columns("file", landing / "slow.csv") == ["first", "second"])
        assert live.columns("file", landing / "later.csv") == ["id", "größe"]
        # As when a share is unmounted.
        away = landing.rename(landing.with_name("away"))
        assert any("cannot be read, so nothing in it is archived" in line for line in process.stderr)
        stop(process, signal.SIGINT)
        assert [name for name, gone in assets().items() if gone] == ["a.csv"]
        away.rename(landing)

    (landing / "later.csv").unlink()
    deliver(landing / "a.csv", "other\n1\n")
    once(landing, *live.options)

    assert [name for name, gone in assets().items() if gone] == ["later.csv"]
    assert live.asset("file", landing / "a.csv", "kind columns { name }") == {
        "kind": "FILE",
        "columns": [{"name": "other"}],
    }


def test_an_outside_job_joins_the_files_to_the_folder(live, landing, tmp_path):
    lake = tmp_path / "lake"
    lake.mkdir()

    def file_count():
        found = live.asset("file", lake, "facets")
        return found and found["facets"].get("catchment_folder", {}).get("fileCount")

    with watching(landing, *AT_ONCE, *live.options), watching(lake, "--as-folder", *AT_ONCE, *live.options):
        for week in range(1, 5):
            file = landing / f"week{week}.csv"
            deliver(file)
            eventually(lambda file=file: live.columns("file", file))
            deliver(lake / f"part-{week}.csv", f"id,of_week_{week}\n")
            live.api.send(spark_run(file, lake))
            if week < 4:
                file.unlink()
                eventually(lambda file=file: live.sources("file", lake)[file.name])
        eventually(lambda: file_count() == 4)

    assert live.sources("file", lake) == {"week1.csv": True, "week2.csv": True, "week3.csv": True, "week4.csv": False}
    assert live.asset("file", lake / "part-1.csv", "name kind") == {"name": str(lake), "kind": "FOLDER"}
    assert live.columns("file", lake) == ["id", "of_week_4"]


def test_weekly_deliveries_are_moved_through_an_outage(live, landing, tmp_path):
    lake, archive, outage, refused = landing / "lake", tmp_path / "archive", threading.Event(), []
    weeks = ["week1.csv", "week2.csv", "eu/week3.csv", "week4.csv", "week1.csv"]

    def intercept(body):
        if outage.is_set() and b'"run"' in body:
            refused.append(body)
            return 502
        return None

    with (
        gateway(live.url, intercept) as url,
        watching(landing, "--move-to", lake, "--archive-to", archive, *AT_ONCE, *live.options, "--url", url) as process,
    ):
        for number, name in enumerate(weeks):
            if number == 1:
                outage.set()
            deliver(landing / name, f"id,amount\n{number},2\n")
            if outage.is_set():
                eventually(lambda: len(refused) > 1)
                assert (landing / name).exists()
                outage.clear()
            eventually(lambda name=name: not (landing / name).exists())
        eventually(lambda: all(live.sources("file", lake).values()))
        stop(process, signal.SIGTERM)

    for folder in (lake, archive):
        assert live.sources("file", folder) == {f"week{week}.csv": True for week in range(1, 5)}
        assert sorted(contents(folder).values()) == [b"id,amount\n%d,2\n" % number for number in range(5)]
        assert contents(folder)["week1.csv"] == b"id,amount\n0,2\n"
        assert "eu/week3.csv" in contents(folder)
    assert live.columns("file", lake) == ["id", "amount"]


def test_a_kill_at_any_moment_loses_and_doubles_nothing(live, landing, tmp_path):
    lake, archive, delivered = tmp_path / "lake", tmp_path / "archive", {}
    arguments = (landing, "--move-to", lake, "--archive-to", archive, *AT_ONCE, *live.options)
    moments = {
        "copying": lambda: any(lake.glob(".catchment-*")) or (lake / "copying-0.bin").exists(),
        "reporting": lambda: (archive / "reporting-5.bin").exists(),
        "removing": lambda: not (landing / "removing-0.bin").exists(),
    }
    for moment, has_come in moments.items():
        for number in range(6):
            name = f"{moment}-{number}.bin"
            delivered[name] = os.urandom(300_000)
            deliver(landing / name, delivered[name])
        with watching(*arguments):
            eventually(has_come, pause=0.0005)
        safe = set(contents(landing).values()) | (set(contents(lake).values()) & set(contents(archive).values()))
        assert safe == set(delivered.values())
        assert all(delivered[name] == content for name, content in contents(lake).items() if name[0] != ".")
    # As a kill leaves a file between its last check and its removal.
    delivered["leaving.bin"] = b"last"
    deliver(landing / ".catchment-leaving/leaving.bin", b"last")

    once(*arguments)

    assert (list(landing.iterdir()), contents(lake), contents(archive)) == ([], delivered, delivered)
    assert live.sources("file", lake) == dict.fromkeys(delivered, True)


def test_a_file_stays_if_it_is_replaced_meanwhile_or_cannot_be_copied(live, landing, tmp_path):
    lake = tmp_path / "lake"
    deliver(landing / "a.csv", "old\n")
    deliver(landing / "eu/b.csv", "blocked\n")
    deliver(lake / "eu", "a file, not a folder")

    def replace(body):
        if b'"run"' in body:
            deliver(landing / "a.csv", "new\n")

    with gateway(live.url, replace) as url:
        result = catchment("watch", landing, "--move-to", lake, "--once", *AT_ONCE, *live.options, "--url", url)

    assert (result.returncode, result.stderr) == (
        1,
        f"Warning: {landing}/eu/b.csv stays where it is: File exists: {lake}/eu\n",
    )
    assert contents(landing) == {"a.csv": b"new\n", "eu/b.csv": b"blocked\n"}
    assert contents(lake) == {"a.csv": b"old\n", "eu": b"a file, not a folder"}
    assert live.sources("file", lake) == {"a.csv": False}


def test_a_file_stays_until_a_server_confirms_its_lineage(landing, tmp_path):
    deliver(landing / "a.csv")
    arguments = ("watch", landing, "--move-to", tmp_path / "lake", "--once", *AT_ONCE, "--url")

    with socket.socket() as unheard, gateway("", lambda _: 200) as catch_all:
        unheard.bind(("127.0.0.1", 0))
        down = catchment(*arguments, f"http://127.0.0.1:{unheard.getsockname()[1]}")
        wrong = catchment(*arguments, catch_all)

    assert (down.returncode, down.stderr.count("\n"), "Cannot reach" in down.stderr) == (1, 1, True)
    assert (wrong.returncode, "did not confirm" in wrong.stderr) == (1, True)
    assert list(contents(landing)) == ["a.csv"]


def test_events_are_printed(landing):
    deliver(landing / "a.csv", "größe\n".encode("cp1252"))

    result = once(CATCHMENT_FOLDER=f"{landing}/", CATCHMENT_ENCODING="cp1252")

    _, event = map(json.loads, result.stdout.splitlines())
    assert (event["dataset"]["namespace"], event["dataset"]["name"]) == ("file", f"{landing}/a.csv")
    assert event["dataset"]["facets"]["schema"]["fields"] == [{"name": "größe", "type": "string"}]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("{0}/missing", "{0}/missing: No such file or directory"),
        ("{0} --move-to {0}/lake", "--move-to needs --url"),
        ("{0} --move-to {0} --url http://127.0.0.1:{1}", "{0} must lie outside {0}"),
    ],
)
def test_a_refusal_is_one_line(landing, arguments, message):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        result = catchment("watch", *arguments.format(landing, unheard.getsockname()[1]).split())

    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert result.stderr.startswith(f"Error: {message.format(landing)}")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize(
    "text",
    [
        "id,net amount,größe\n1,2.5,x",
        "id;net amount;größe\r\n1;2,5;x\r\n",
        "id\tnet amount\tgröße\r1\t2,5\tx\r",
        '"id", "net amount", "größe"\n"1", "2;5", "x\ny"\n',
        "sep=;\nid;net amount;größe;;\n1;2,5;x;;\n",
        "Weekly export,,\n\nid,net amount,größe\n1,2.5,x\n",
        "id;net amount;größe",
        "Order;;Item\nid;net amount;größe\n1;2,5;x\n",
    ],
)
def test_a_csv_as_people_save_it(tmp_path, text, encoding):
    deliver(tmp_path / "a.CSV", text.encode(encoding))

    assert [each.name for each in columns_of(tmp_path / "a.CSV", "utf-8")] == ["id", "net amount", "größe"]


@pytest.mark.parametrize(
    ("content", "names"),
    [
        (b"", []),
        (b"full name\nAnn Lee\n", ["full name"]),
        (b"id,tags\n" + b"1,a|b|c\n" * 40, ["id", "tags"]),
        (b",a,A\n0,1,2\n", ["_c0", "a1", "A2"]),
        (b"a,b\n\xf6,1\n", ["a", "b"]),
        (b"gr\xf6\xdfe,b\n", []),
        (b'a,b\n1,"' + b"x" * 300_000, ["a", "b"]),
    ],
    ids=range(7),
)
def test_odd_headers(tmp_path, content, names):
    deliver(tmp_path / "a.csv", content)

    assert [each.name for each in columns_of(tmp_path / "a.csv", "utf-8")] == names


@pytest.mark.parametrize(
    ("rows", "names"),
    [
        ("Details,,,Values, id,name,city,amount,day 1,Ana,Faro,1.5,2026-03-02", "id name city amount day"),
        ("Details,,,Values, id,name,city,amount,day", "id name city amount day"),
        ("Who,,Where, first,last,city,land Ana,Lind,Faro,PT", "first last city land"),
        ("Export,,, ,,, Key,Who,,Sum id,first,last,net 1,Ana,Lind,$2", "id first last net"),
        ("id,Who,,net ,first,last, 1,Ana,Lind,2", "id first last net"),
        ("Who,Who,Sum,Sum first,last,net,tax Ana,Lind,2,1", "first last net tax"),
        ("Plan,,,,Fact, Jan,,Feb,,Jan, a,b,c,d,e,f 1,2,3,4,5,6", "a b c d e f"),
        # These have no labels.
        (",name a,Ana b,Bo", "_c0 name"),
        (",,name a,x,Ana b,y,Bo", "_c0 _c1 name"),
        ("id,,,net 1,Ana,Lind,2", "id _c1 _c2 net"),
        ("name,,city Ana,Lind,Faro Bo,Ode,Lagos", "name _c1 city"),
        ("name,name Ana,Lind Bo,Ode", "name0 name1"),
        ("name,,net Ana,,none Bo,,2", "name _c1 net"),
    ],
)
def test_labels_of_groups_are_not_the_header(tmp_path, rows, names):
    deliver(tmp_path / "a.csv", rows.replace(" ", "\n"))

    assert [each.name for each in columns_of(tmp_path / "a.csv", "utf-8")] == names.split()

import os
import socket
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.events import run
from tests.support.processes import COMMAND, catchment, server

VIEWER = "{ viewer { name role } }"


def test_the_first_start_alone_shows_an_admin_token_and_data_outlives_it(database):
    with server("--database", database, afresh=True) as first, first.client() as api:
        api.send(run(1, "a", "b"))

    with server("--database", database, "--workers", 2) as second, second.client(first.token) as api:
        assert second.token is None
        assert api.query(VIEWER) == {"viewer": {"name": "admin", "role": "ADMIN"}}
        assert api.links() == ["a>b"]


def advice(running):
    """The line about tokens, and the command under it."""
    _intake, said, command = (running.output.readline().strip() for _ in range(3))
    return said, command


def shell(command, folder, **variables):
    return subprocess.run(command, shell=True, cwd=folder, env=os.environ | variables, capture_output=True, text=True)


def test_a_first_start_into_a_log_makes_no_token_and_leaves_the_link_to_a_terminal(database):
    with server("--database", database, terminal=False) as logged:
        assert logged.token is None
        assert "not a terminal" in advice(logged)[0]
    assert "admin" not in catchment("token", "list", "--database", database).stdout

    with server("--database", database) as watched, watched.client() as api:
        assert api.query(VIEWER) == {"viewer": {"name": "admin", "role": "ADMIN"}}


def test_the_command_in_the_log_makes_an_admin_token_from_any_folder(database, tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    location = database if "://" in database else "the team's.db"

    with server("--database", location, cwd=tmp_path, terminal=False) as running:
        made = shell(advice(running)[1], elsewhere)
        with running.client(made.stdout.strip()) as api:
            assert api.query(VIEWER) == {"viewer": {"name": "admin", "role": "ADMIN"}}
    on_path = f"{COMMAND.parent}{os.pathsep}{os.environ['PATH']}"
    with server("--database", location, cwd=tmp_path, terminal=False, PATH=on_path) as running:
        assert advice(running)[1].startswith("catchment token create NAME --role ROLE --database ")


@pytest.mark.parametrize(
    ("plain", "with_password"), [("catchment@", "catchment:hunter2@"), ("?", "?pass%77ord=hunter2&")]
)
def test_the_command_in_the_log_holds_no_password(postgres, tmp_path, plain, with_password):
    url = postgres.create_database().replace(plain, with_password)

    with server(terminal=False, CATCHMENT_DATABASE=url) as running:
        said, command = advice(running)
        assert "hunter2" not in said + command
        assert "CATCHMENT_DATABASE" in shell(command, tmp_path).stderr
        with running.client(shell(command, tmp_path, CATCHMENT_DATABASE=url).stdout.strip()) as api:
            assert api.query(VIEWER)["viewer"]["role"] == "ADMIN"

    assert list(tmp_path.iterdir()) == []


def test_a_supplied_admin_token_is_neither_logged_nor_stored(tmp_path):
    options = {"cwd": tmp_path, "terminal": False, "CATCHMENT_ADMIN_TOKEN": "supplied"}
    with server(**options) as running, running.client("supplied") as api:
        assert running.token is None
        assert api.query(VIEWER)["viewer"]["role"] == "ADMIN"

    assert b"supplied" not in (tmp_path / "catchment.db").read_bytes()


def test_the_demo_says_how_to_make_a_token_for_it_and_leaves_nothing_behind(tmp_path):
    (tmp_path / "api.py").write_text("raise SystemExit('A stray module must not be imported.')")

    with (
        server("--demo", afresh=True, cwd=tmp_path, terminal=False, TMPDIR=str(tmp_path)) as running,
        running.client() as api,
    ):
        assert api.query("{ assets { totalCount } }")["assets"]["totalCount"] > 20
        running.output.readline()
        made = shell(advice(running)[1].replace("--role ROLE", "--role VIEWER"), tmp_path)
        with running.client(made.stdout.strip() or "none") as viewer:
            assert viewer.query(VIEWER)["viewer"]["role"] == "VIEWER"

    assert [path.name for path in tmp_path.iterdir()] == ["api.py"]


def test_tokens_are_made_listed_and_revoked(api):
    def token(*arguments):
        return catchment("token", *arguments, "--database", api.database)

    def viewer():
        return api.post("/graphql", {"query": VIEWER}, headers={"Authorization": f"Bearer {secret}"})

    (secret,) = token("create", "[web] app", "--role", "viewer").stdout.splitlines()
    assert viewer().json()["data"] == {"viewer": {"name": "[web] app", "role": "VIEWER"}}
    assert "exists" in token("create", "[web] app", "--role", "ADMIN").stderr
    listed = token("list").stdout
    assert ("[web] app" in listed, secret in listed) == (True, False)
    if "://" not in api.database:
        assert not any(secret.encode() in path.read_bytes() for path in Path(api.database).parent.iterdir())

    assert token("revoke", "[web] app").returncode == 0
    assert viewer().status_code == 401
    assert token("revoke", "[web] app").returncode == 1


def test_a_port_in_use_costs_no_admin_token(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = catchment("serve", "--port", taken.getsockname()[1], "--database", tmp_path / "new.db")

    assert (result.returncode, "Cannot listen" in result.stderr) == (1, True)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("location", "cause"),
    [
        ("{folder}/absent/catchment.db", "unable to open"),
        ("{folder}/notes.txt", "not a database"),
        ("postgresql://user:hunter2#1@/shop?host={folder}", "percent-encode"),
        ("{folder}/other.db", "table job already exists"),
        ("mysql://user:hunter2@/shop", "postgresql://"),
        ("postgresql://user:hunter2@/shop?host={folder}", "unavailable"),
    ],
)
def test_a_database_that_cannot_be_used_is_explained_in_one_line(tmp_path, location, cause):
    (tmp_path / "notes.txt").write_text("These are notes. " * 100)
    with closing(sqlite3.connect(tmp_path / "other.db")) as other:
        other.execute("CREATE TABLE job (id)")

    result = catchment("token", "list", "--database", location.format(folder=tmp_path))

    (line,) = result.stderr.splitlines()
    assert (result.returncode, cause in line, "hunter2" in line) == (1, True, False)


def test_a_bad_setting_is_named(tmp_path):
    result = catchment("serve", "--database", tmp_path / "new.db", CATCHMENT_MAX_NODES="many")

    assert (result.returncode, "CATCHMENT_MAX_NODES" in result.stderr) == (2, True)

"""The installed command, run as a user runs it."""

import os
import pty
import re
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE
from typing import TextIO

import httpx

from tests.support.client import Client, bearer
from tests.support.forking import Fork

COMMAND = Path(sys.executable).with_name("catchment")
# Python reads these as it starts, which is too early for a fork.
_READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ")


@contextmanager
def started(*arguments, command=COMMAND, afresh=False, variables=None, **options):
    """A process that is killed unless it has ended. It is a fork, but `afresh` has it do its own imports."""
    variables = variables or {}
    afresh = afresh or command != COMMAND or any(name.startswith(_READ_AT_START) for name in variables)
    start = subprocess.Popen if afresh else Fork
    with start([command, *map(str, arguments)], env=os.environ | variables, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def catchment(*arguments, stdin=None, timeout=120, afresh=False, **variables):
    with started(*arguments, afresh=afresh, variables=variables, stdin=PIPE, stdout=PIPE, stderr=PIPE) as process:
        stdout, stderr = process.communicate(stdin, timeout)
    return subprocess.CompletedProcess(process.args, process.returncode, stdout.decode(), stderr.decode())


def http_client(url, timeout=60, **options):
    # There is no TLS, and loading the authorities' certificates takes longer than many a test.
    return httpx.Client(base_url=url, timeout=timeout, trust_env=False, verify=False, **options)


@dataclass
class Server:
    process: subprocess.Popen
    link: str
    url: str
    token: str | None
    # What it prints after the link.
    output: TextIO

    @contextmanager
    def client(self, token=None):
        with http_client(self.url, headers=bearer(token or self.token)) as http:
            yield Client(http, None)


@contextmanager
def server(*arguments, command=COMMAND, afresh=False, cwd=None, stderr=None, terminal=True, **variables):
    """On a terminal, a first start prints the admin token."""
    reading, writing = pty.openpty() if terminal else os.pipe()
    options = {"command": command, "afresh": afresh, "variables": variables, "cwd": cwd, "stderr": stderr}
    with (
        os.fdopen(reading) as output,
        started("serve", "--port", 0, *arguments, stdout=writing, **options) as process,
    ):
        os.close(writing)
        try:
            links = (re.search(r"(http://\S+)/graphql(?:#token=(\S+))?", line) for line in output)
            link = next(filter(None, links))
            with http_client(link[1]) as http:
                assert http.get("/readyz").status_code == 200
            yield Server(process, link[0], link[1], link[2], output)
        finally:
            process.terminate()
            process.wait(60)

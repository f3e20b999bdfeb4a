"""A throwaway PostgreSQL server, started from the installed binaries."""

import asyncio
import itertools
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

import asyncpg

from persistence.engine.dialects import dialect_for
from persistence.tables.migrating import migrate

# PostgreSQL refuses to run as root.
USER = "nobody" if os.geteuid() == 0 else None
MEMORY, ROOM = Path("/dev/shm"), 4 * 2**30


def find_binaries():
    on_path = shutil.which("initdb")
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    return Path(on_path).resolve().parent if on_path else debian[-1].parent if debian else None


def _memory_if_roomy():
    """A database is some 600 files, which take half the time to make there."""
    return MEMORY if MEMORY.is_dir() and shutil.disk_usage(MEMORY).free > ROOM else None


class Postgres:
    def __init__(self, binaries, folder):
        self._binaries, self.folder = binaries, Path(folder)
        self._numbers = itertools.count()
        self._discarded = None
        self.port = 5432

    @classmethod
    @contextmanager
    def started(cls, binaries):
        with tempfile.TemporaryDirectory(prefix="catchment-pg-", dir=_memory_if_roomy()) as folder:
            if USER:
                shutil.chown(folder, USER)
            server = cls(binaries, folder)
            server._run("initdb", "--no-sync", "--auth=trust", "--username=catchment", "--encoding=UTF8", "--no-locale")
            server.start()
            try:
                yield server
            finally:
                server.stop("immediate")

    def start(self, options=""):
        # Statistics that arrive by the clock would change plans in the middle of a test.
        options = f"-k {self.folder} -p {self.port} -c listen_addresses= -c fsync=off -c autovacuum=off {options}"
        self._run("pg_ctl", "start", "--wait", "--log", self.folder / "log", "-o", options)

    def stop(self, mode):
        self._run("pg_ctl", "stop", f"--mode={mode}")

    def _run(self, program, *arguments):
        command = [self._binaries / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=USER, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)

    def url(self, database):
        return f"postgresql://catchment@/{database}?host={self.folder}&port={self.port}&sslmode=disable"

    @cached_property
    def migrated(self):
        """The name of a database that has Catchment's tables and no rows."""
        fetch(self.url("postgres"), "CREATE DATABASE migrated")
        asyncio.run(migrate(dialect_for(self.url("migrated"))))
        return "migrated"

    def create_database(self, options=""):
        name = f"test_{next(self._numbers)}"
        fetch(self.url("postgres"), f"CREATE DATABASE {name} STRATEGY FILE_COPY {options}")
        return self.url(name)

    def discard(self, url):
        """Drops the one that was discarded before. Dropping this one would have to wait for its connections to end."""
        if self._discarded:
            fetch(self.url("postgres"), f"DROP DATABASE {self._discarded} WITH (FORCE)")
        self._discarded = urlsplit(url).path.removeprefix("/")


def fetch(url, statement):
    async def ask():
        connection = await asyncpg.connect(url)
        try:
            return [tuple(row) for row in await connection.fetch(statement)]
        finally:
            await connection.close()

    return asyncio.run(ask())

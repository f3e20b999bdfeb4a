"""A throwaway PostgreSQL server, started from the installed binaries."""

import asyncio
import itertools
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import asyncpg


def find_binaries():
    on_path = shutil.which("initdb")
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    return Path(on_path).resolve().parent if on_path else debian[-1].parent if debian else None


class Postgres:
    def __init__(self, folder):
        self._folder = folder
        self._numbers = itertools.count()

    @classmethod
    @contextmanager
    def started(cls, binaries):
        # PostgreSQL refuses to run as root.
        user = "nobody" if os.geteuid() == 0 else None
        with tempfile.TemporaryDirectory(prefix="catchment-pg-") as folder:
            if user:
                shutil.chown(folder, user)

            def run(program, *arguments):
                command = [binaries / program, "-D", f"{folder}/data", *arguments]
                subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

            run("initdb", "--no-sync", "--auth=trust", "--username=catchment", "--encoding=UTF8", "--no-locale")
            options = f"-k {folder} -c listen_addresses= -c fsync=off"
            run("pg_ctl", "start", "--wait", "--log", f"{folder}/log", "-o", options)
            try:
                yield cls(folder)
            finally:
                run("pg_ctl", "stop", "--mode=immediate")

    def url(self, database):
        return f"postgresql://catchment@/{database}?host={self._folder}&sslmode=disable"

    def create_database(self):
        async def create(name):
            connection = await asyncpg.connect(self.url("postgres"))
            await connection.execute(f"CREATE DATABASE {name}")
            await connection.close()

        name = f"test_{next(self._numbers)}"
        asyncio.run(create(name))
        return self.url(name)

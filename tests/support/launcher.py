"""A program that imports Catchment once, and then runs the command in a fork of itself whenever it is asked to.

Its standard input is a socket. Each request on that is four file descriptors: a connection, and the command's streams.
The connection brings the arguments, folder and environment, and takes back the process id and then the exit code.
"""

import atexit
import gc
import importlib
import os
import pkgutil
import runpy
import signal
import socket
import sys
from contextlib import suppress
from multiprocessing.connection import Connection

# These are imported only once a command is under way.
LATE_IMPORTS = [
    "alembic.command",
    "alembic.config",
    "anyio._backends._asyncio",
    "httpcore",
    "sqlalchemy.dialects.sqlite.aiosqlite",
    "sqlglot.dialects.postgres",
    "uvicorn.lifespan.on",
    "uvicorn.loops.auto",
    "uvicorn.protocols.http.auto",
    "uvicorn.protocols.websockets.auto",
]


def import_all():
    commands = pkgutil.iter_modules(importlib.import_module("api.cli").__path__, "api.cli.")
    for name in [*(each.name for each in commands), *LATE_IMPORTS]:
        importlib.import_module(name)
    gc.freeze()


def fork_for_each_request():
    """Returns only in a fork, with its request."""
    with socket.socket(fileno=os.dup(0)) as requests:
        while descriptors := socket.recv_fds(requests, 1, 4)[1]:
            if os.fork() == 0:
                return descriptors
            close_all(descriptors)
            reap()
    reap()
    sys.exit()


def become_command(connection, streams):
    """Forks again, so that one process can wait for the command and tell how it ended. Returns in the other."""
    sys.argv, folder, variables = connection.recv()
    if pid := os.fork():
        try:
            close_all(streams)
            connection.send(pid)
            connection.send(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        finally:
            os._exit(0)
    connection.close()
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    close_all(streams)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    signal.signal(signal.SIGINT, signal.default_int_handler)


def run_command():
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    except SystemExit as ending:
        if isinstance(ending.code, int):
            atexit.register(leave, ending.code)
        raise


def leave(code):
    """Python has waited for the threads by now. Taking the modules apart would cost more than most commands."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


def close_all(descriptors):
    for each in descriptors:
        os.close(each)


def reap():
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


if __name__ == "__main__":
    # It ends with the tests, also after Ctrl+C.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    import_all()
    channel, *streams = fork_for_each_request()
    become_command(Connection(channel), streams)
    run_command()

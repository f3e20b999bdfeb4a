"""Starts the command without waiting for its imports, which take longer than most of what it does."""

import atexit
import os
import socket
import subprocess
import sys
from functools import cache
from multiprocessing import Pipe
from pathlib import Path


class Fork(subprocess.Popen):
    """A process that `launcher.py` starts and waits for. Popen still looks after its pipes and signals."""

    def _execute_child(self, args, _executable, _preexec, _close_fds, _pass_fds, cwd, env, _info, _flags, _shell, *fds):
        stdin, _, _, stdout, _, stderr = pipes = fds[:6]
        streams = [number if given == -1 else given for number, given in enumerate([stdin, stdout, stderr])]
        self._connection, its_own = Pipe()
        with its_own:
            socket.send_fds(_launcher(), [b"."], [its_own.fileno(), *streams])
        self._close_pipe_fds(*pipes)
        self._connection.send((list(map(str, args)), cwd or Path.cwd(), dict(env or os.environ)))
        self.pid = self._connection.recv()

    def poll(self, seconds=0):
        if self.returncode is None and self._connection.poll(seconds):
            with self._connection:
                self.returncode = self._connection.recv()
        return self.returncode

    def wait(self, timeout=None):
        if self.poll(timeout) is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode


@cache
def _launcher():
    requests, its_own = socket.socketpair()
    with its_own:
        program = [sys.executable, "-P", Path(__file__).with_name("launcher.py")]
        atexit.register(subprocess.Popen(program, stdin=its_own, stdout=its_own).wait)
    atexit.register(requests.close)
    return requests

"""Waiting for what another process does."""

import json
import time


def eventually(condition):
    for _ in range(1200):
        if result := condition():
            return result
        time.sleep(0.05)
    raise AssertionError("It never happened")


def log_lines(path):
    """Fails on any line that is not JSON."""
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]]

"""Waiting for what another process does."""

import json
import time


def eventually(condition, pause=0.05):
    for _ in range(round(60 / pause)):
        if result := condition():
            return result
        time.sleep(pause)
    raise AssertionError("It never happened")


def log_lines(path):
    """Fails on any line that is not JSON."""
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]]

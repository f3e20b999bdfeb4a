from contextlib import contextmanager
from unittest.mock import patch

from persistence.engine.compiling import Compiled
from tests.support.client import _is_backlog


@contextmanager
def rows_read(api):
    """Collects how many rows each statement gives the server meanwhile."""
    counts, named = [], Compiled.named

    def counting(compiled, rows):
        counts.extend([] if _is_backlog() else [len(rows)])
        return named(compiled, rows)

    api.settle()
    with patch.object(Compiled, "named", counting):
        yield counts

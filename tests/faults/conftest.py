import pytest

from tests.conftest import missing
from tests.support.postgres import Postgres, find_binaries


@pytest.fixture(scope="module")
def own_postgres(pytestconfig):
    """One that no other file's tests use, so that it can be stopped."""
    binaries = find_binaries() or missing(pytestconfig, "PostgreSQL, since initdb was not found.")
    with Postgres.started(binaries) as server:
        yield server

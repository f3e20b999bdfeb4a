import os
import shutil
import subprocess
from collections import defaultdict

import pytest
from hypothesis import HealthCheck, settings

from api.cli.common import relax_garbage_collector
from api.demo.estate import load_demo
from tests.support import shared_loop
from tests.support.client import serving
from tests.support.postgres import Postgres, find_binaries

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

DATABASES = ["sqlite", "postgresql"]
SKIPPED = pytest.StashKey[set]()


def pytest_addoption(parser):
    parser.addoption("--require-all", action="store_true", help="run every case on both databases, and skip nothing")


def pytest_configure(config):
    config.stash[SKIPPED] = set()
    # A developer's own settings must not reach the servers under test.
    for variable in [name for name in os.environ if name.startswith("CATCHMENT_")]:
        del os.environ[variable]


def pytest_xdist_auto_num_workers():
    """One more than there are cores, since many tests wait. Two more leave heavy tests too little of a core."""
    return os.cpu_count() + 1


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """Each test runs on both databases. Without --require-all, one with several cases shares them out."""
    if config.getoption("--require-all"):
        return
    tests = defaultdict(lambda: defaultdict(list))
    for item in items:
        if database := getattr(item, "callspec", None) and item.callspec.params.get("database"):
            tests[item.function][item.name.replace(database, "", 1)].append(item)
    spared = {
        # By the parity of its bits. By that of the number, one database would get a whole column of a grid of cases.
        both[number.bit_count() % 2]
        for cases in tests.values()
        for number, both in enumerate(cases.values())
        if len(cases) > 1 and len(both) == 2
    }
    config.hook.pytest_deselected(items=spared)
    items[:] = [item for item in items if item not in spared]


def pytest_collection_finish():
    relax_garbage_collector()


def pytest_terminal_summary(terminalreporter, config):
    for message in sorted(config.stash[SKIPPED]):
        terminalreporter.write_line(f"NOT TESTED: {message}", yellow=True, bold=True)


def missing(config, message):
    if config.getoption("--require-all"):
        pytest.fail(message)
    config.stash[SKIPPED].add(message)
    pytest.skip(message)


@pytest.fixture(scope="session", autouse=True)
def _close_shared_loop():
    yield
    shared_loop.close()


@pytest.fixture(scope="session")
def postgres(pytestconfig):
    binaries = find_binaries()
    if not binaries:
        missing(pytestconfig, "PostgreSQL, since initdb was not found. Install PostgreSQL 15 or newer.")
    with Postgres.started(binaries) as server:
        yield server


@pytest.fixture(scope="session")
def chromium(pytestconfig):
    found = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    return found or missing(pytestconfig, "GraphiQL in a browser, since Chromium was not found on PATH.")


@pytest.fixture(scope="session")
def node(pytestconfig):
    found = shutil.which("npm") and shutil.which("node")
    if not found or int(subprocess.check_output([found, "--version"], text=True).lstrip("v").split(".")[0]) < 20:
        missing(pytestconfig, "The JavaScript clients, since Node 20 or newer with npm was not found on PATH.")


@pytest.fixture(scope="session")
def dbt(pytestconfig):
    return shutil.which("dbt") or missing(pytestconfig, "The recipe for CI, since dbt-postgres was not found on PATH.")


def new_database(request, tmp_path_factory):
    if request.param == "sqlite":
        return str(tmp_path_factory.mktemp("sqlite") / "catchment.db")
    postgres = request.getfixturevalue("postgres")
    # Copying tables is quicker than making them.
    is_served = not {"api", "module_api", "live"}.isdisjoint(request.fixturenames)
    url = postgres.create_database(f"TEMPLATE {postgres.migrated}" if is_served else "")
    request.addfinalizer(lambda: postgres.discard(url))
    return url


@pytest.fixture(params=DATABASES)
def database(request, tmp_path_factory):
    """The location of an empty database of each kind."""
    return new_database(request, tmp_path_factory)


@pytest.fixture(scope="module", params=DATABASES)
def module_database(request, tmp_path_factory):
    return new_database(request, tmp_path_factory)


@pytest.fixture
def api(database):
    with serving(database) as client:
        yield client


@pytest.fixture(scope="module")
def module_api(module_database):
    with serving(module_database) as client:
        yield client


@pytest.fixture(scope="module")
def demo(module_api):
    module_api.http.portal.call(load_demo, module_api.http.app.state.database)
    return module_api

"""Most tests run a command in a fork that has imported all of them. Here each does its own imports."""

import pytest

from api.cli.main import _COMMANDS
from tests.support.processes import catchment

WITHOUT_DATABASE = ["sql", "dbt", "check", "watch"]
ONE_OF_EACH_MODULE = {target.partition(":")[0]: name for name, target in _COMMANDS.items()}.values()


@pytest.mark.parametrize("command", ONE_OF_EACH_MODULE)
def test_a_command_starts_by_itself_and_a_collector_without_the_database_s_modules(command):
    result = catchment(command, "--help", afresh=True, PYTHONPROFILEIMPORTTIME="1")

    assert (result.returncode, "Usage:" in result.stdout) == (0, True), result.stderr
    if command in WITHOUT_DATABASE:
        assert ("typer" in result.stderr, "sqlalchemy" in result.stderr) == (True, False)

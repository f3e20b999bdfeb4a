import os
import signal
from pathlib import Path
from typing import Annotated

from rich.console import Console
from typer import Argument, Exit

from api.cli.common import DEFAULT_DATABASE, DatabaseOption, relax_garbage_collector, with_database
from api.intake.importer import import_files
from api.settings import Settings

# Names and causes are users' text, so none of it is read as markup.
_console = Console(stderr=True, soft_wrap=True, markup=False, emoji=False, highlight=False)


def import_command(
    paths: Annotated[list[Path], Argument(help="JSON, JSON Lines, gzip or zip files, folders, or -.")],
    database: DatabaseOption = DEFAULT_DATABASE,
) -> None:
    """Import OpenLineage events. Bad ones are reported and make the exit status 1; the rest are kept."""
    settings = Settings()
    relax_garbage_collector()
    signal.signal(signal.SIGINT, _stop)
    tally = with_database(database, lambda opened: import_files(paths, opened, settings, _console))
    print(f"Events imported: {tally.imported:,}. Failed: {tally.failed:,}.")
    raise Exit(1 if tally.failed else 0)


def _stop(*_: object) -> None:
    # A thread that waits on a pipe cannot be cancelled. The database undoes the batch in hand.
    _console.show_cursor()
    os.write(2, b"\nInterrupted. What was stored is kept; importing again is safe.\n")
    os._exit(130)

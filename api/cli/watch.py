"""The `watch` command."""

import os
import signal
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import permutations
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, echo

from api.cli.common import known_encoding
from api.collectors.delivery import Outlet, TokenOption, UrlOption
from api.collectors.watch.catalog import FileCatalog, FolderCatalog, Reporter
from api.collectors.watch.folder import list_files
from api.collectors.watch.onboarding import Onboarding
from api.collectors.watch.transfer import locked
from api.collectors.watch.watcher import Watcher
from domain.errors import InvalidInputError
from domain.naming.names import address_of
from domain.naming.technologies import TechnologyKind
from domain.secrets.text import blank_urls
from domain.text import storable


def watch_command(
    folder: Annotated[str, Argument(help="The folder to watch, with its subfolders.", envvar="CATCHMENT_FOLDER")],
    as_folder: Annotated[bool, Option("--as-folder", help="The folder is the asset, not each file.")] = False,
    move_to: Annotated[str | None, Option(help="Move each file to this folder, and record the lineage.")] = None,
    archive_to: Annotated[str | None, Option(help="With --move-to: keep a second copy in this folder.")] = None,
    once: Annotated[bool, Option("--once", help="Handle what is there, then exit.")] = False,
    settle: Annotated[float, Option(help="Seconds that a file must stay the same.", min=0, max=86_400)] = 5,
    encoding: Annotated[str, Option(help="That of CSV files with no byte order mark.")] = "utf-8",
    namespace: Annotated[str, Option(help="How other producers name this file system: file://HOST.")] = "file",
    url: UrlOption = None,
    token: TokenOption = None,
) -> None:
    """Catalogue a folder's files as they come and go, or move them into a lake."""
    if archive_to and not move_to:
        raise InvalidInputError("--archive-to needs --move-to")
    if move_to and not url:
        raise InvalidInputError("--move-to needs --url: a file is removed only once a server has its lineage")
    if move_to and sys.platform == "win32":
        raise InvalidInputError("--move-to does not work on Windows")
    if address_of(namespace).kind is not TechnologyKind.STORAGE:
        raise InvalidInputError("--namespace must name a file system, such as file or file://HOST")
    reporter = Reporter(Outlet(url, token), storable(blank_urls(namespace)), known_encoding(encoding))
    root, destinations = _local(folder), [_local(each) for each in (move_to, archive_to) if each]
    # Every step is safe to cut short.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with ExitStack() as held:
            os.scandir(root).close()
            excluded = _destinations_within(root, destinations, as_folder)
            catalog = FolderCatalog(reporter, root) if as_folder else FileCatalog(reporter, root, excluded)
            onboarding = Onboarding(reporter, root, destinations) if destinations else None
            if onboarding:
                _lock(root, held)
                onboarding.prepare(list_files(root, excluded).folders)
            watcher = Watcher(root, excluded, settle, reporter, catalog, onboarding)
            if once:
                raise Exit(0 if watcher.once() else 1)
            echo(f"Watching {root}. Press Ctrl+C to stop.", err=True)
            watcher.forever()
    except KeyboardInterrupt:
        raise Exit(130 if once else 0) from None
    except OSError as error:
        raise InvalidInputError(f"{error.filename or root}: {error.strerror}") from None


def _local(path: str) -> Path:
    """Symbolic links stay unresolved, as they do in Spark's names."""
    if "://" in path or not path:
        raise InvalidInputError(f"{blank_urls(path)!r} is not the path of a local folder")
    return Path(os.path.normpath(Path(path).expanduser().absolute()))


def _destinations_within(root: Path, destinations: Sequence[Path], as_folder: bool) -> set[Path]:
    """A folder that is an asset stands for all beneath it, so it cannot hold another end of the move."""
    for outer, inner in permutations([root, *destinations], 2):
        if inner.resolve().is_relative_to(outer.resolve()) and (as_folder or outer is not root):
            raise InvalidInputError(f"{inner} must lie outside {outer}, or the two would be one asset")
    real = root.resolve()
    return {root / each.resolve().relative_to(real) for each in destinations if each.resolve().is_relative_to(real)}


def _lock(root: Path, held: ExitStack) -> None:
    try:
        held.enter_context(locked(root))
    except BlockingIOError:
        raise InvalidInputError(f"Another catchment watch is moving the files of {root}") from None

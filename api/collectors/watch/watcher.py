"""Looks at the folder again and again, and acts on what has changed."""

import time
from collections.abc import Collection, Iterator, Mapping
from itertools import islice
from pathlib import Path

import watchfiles
from typer import echo

from api.collectors.client import OutageError
from api.collectors.delivery import warn
from api.collectors.watch.catalog import FileCatalog, FolderCatalog, Reporter
from api.collectors.watch.folder import Settling, Version, list_files
from api.collectors.watch.onboarding import Onboarding

_TICK_SECONDS = 0.5
# Network file systems announce no changes, and a file that failed deserves another try.
_LOOK_ANYWAY_SECONDS = 30
_LONGEST_RETRY_SECONDS = 30
_FILES_IN_A_RUN = 200


class Watcher:
    def __init__(
        self,
        root: Path,
        excluded: Collection[Path],
        settle: float,
        reporter: Reporter,
        catalog: FileCatalog | FolderCatalog,
        onboarding: Onboarding | None,
    ) -> None:
        self._root, self._excluded, self._settle = root, excluded, settle
        self._reporter, self._catalog, self._onboarding = reporter, catalog, onboarding
        self._settling = Settling(settle)
        self._catalogued: dict[Path, Version] = {}
        self._unfinished: set[Path] = set()
        self._problems: dict[Path, str] = {}
        self._retry_at: dict[Path, float] = {}

    def once(self) -> bool:
        """Whether nothing went wrong."""
        self._look()
        if self._unfinished and self._settle:
            time.sleep(self._settle)
            self._look()
        self._deliver()
        for path in sorted(self._unfinished):
            warn(f"{path} is still being written, and is left for next time")
        return not self._problems

    def forever(self) -> None:
        looked_at, retry_at, patience = -float("inf"), 0.0, 0.0
        for has_changes in self._ticks():
            now = time.monotonic()
            looks = has_changes or self._unfinished or now - looked_at >= _LOOK_ANYWAY_SECONDS
            if looks:
                self._look()
                looked_at = now
            if now < retry_at or not (looks or patience):
                continue
            try:
                self._deliver()
            except OutageError as error:
                if not patience:
                    warn(f"{error}. Trying again until it answers")
                patience = min(2 * patience or _TICK_SECONDS, _LONGEST_RETRY_SECONDS)
                retry_at = time.monotonic() + patience
            else:
                if patience:
                    echo("The server answers again.", err=True)
                patience = 0

    def _ticks(self) -> Iterator[bool]:
        """Whether anything may have changed. Notices only prompt a look, so one that is missed loses nothing."""
        notices = watchfiles.watch(
            self._root,
            watch_filter=None,
            debounce=int(_TICK_SECONDS * 1000),
            rust_timeout=int(_TICK_SECONDS * 1000),
            yield_on_timeout=True,
            ignore_permission_denied=True,
        )
        try:
            yield from map(bool, notices)
        except (OSError, RuntimeError) as error:
            warn(f"Changes go unannounced, so the folder is read every {_LOOK_ANYWAY_SECONDS} s: {error}")
        while True:
            yield False
            time.sleep(_TICK_SECONDS)

    def _look(self) -> None:
        listing = list_files(self._root, self._excluded)
        self._catalogued = {path: seen for path, seen in self._catalogued.items() if listing.files.get(path) == seen}
        new = {path: version for path, version in listing.files.items() if path not in self._catalogued}
        arrivals = self._settling.complete_among(new)
        self._catalogued |= arrivals
        self._unfinished = new.keys() - arrivals
        self._catalog.note(listing, arrivals)
        current = self._catalogued.keys() | listing.unread
        self._problems = {path: problem for path, problem in self._problems.items() if path in current}
        for folder, cause in listing.unread.items():
            self._complain(folder, f"{folder} cannot be read, so nothing in it is archived: {cause}")

    def _deliver(self) -> None:
        self._reporter.flush()
        now = time.monotonic()
        self._retry_at = {path: at for path, at in self._retry_at.items() if at > now and path in self._catalogued}
        waiting = iter([(path, version) for path, version in self._catalogued.items() if path not in self._retry_at])
        while self._onboarding and (files := dict(islice(waiting, _FILES_IN_A_RUN))):
            self._note_moved(self._onboarding.move(files, self._not_moved))

    def _note_moved(self, copies: Mapping[Path, Path]) -> None:
        for path, copy in copies.items():
            del self._catalogued[path]
            echo(f"Moved {path} to {copy}", err=True)
        # A file keeps its link only if it is archived before the next run.
        self._catalog.forget(copies)
        self._reporter.flush()

    def _not_moved(self, path: Path, error: OSError) -> None:
        self._retry_at[path] = time.monotonic() + _LOOK_ANYWAY_SECONDS
        place = f": {error.filename}" if error.filename and str(error.filename) != str(path) else ""
        self._complain(path, f"{path} stays where it is: {error.strerror or error}{place}")

    def _complain(self, path: Path, problem: str) -> None:
        if self._problems.get(path) != problem:
            self._problems[path] = problem
            warn(problem)

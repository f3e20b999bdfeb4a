"""Moves deliveries into a lake: copy, report, and only then remove."""

import errno
import hashlib
import os
import socket
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from api.collectors.watch import transfer
from api.collectors.watch.catalog import Reporter
from api.collectors.watch.folder import Version
from domain.collecting import events


class Onboarding:
    def __init__(self, reporter: Reporter, root: Path, destinations: Sequence[Path]) -> None:
        self._reporter, self._root, self._destinations = reporter, root, destinations
        self._job = reporter.job("onboard", root)
        # The name for partial copies. It is the same after a restart, which removes them, and differs for each folder.
        owner = hashlib.sha256(os.fsencode(f"{socket.gethostname()}:{root.resolve()}")).hexdigest()[:16]
        self._draft = f".catchment-{owner}.part"

    def prepare(self, folders: Sequence[Path]) -> None:
        """Also undoes what a kill left half done."""
        for destination in self._destinations:
            transfer.make_folder(destination)
            (destination / self._draft).unlink(missing_ok=True)
        for folder in folders:
            transfer.put_back(folder)

    def move(self, files: Mapping[Path, Version], fail: Callable[[Path, OSError], None]) -> dict[Path, Path]:
        """One run. Returns each file that has gone, with its copy in the lake."""
        copies: dict[Path, list[Path]] = {}
        for path, version in files.items():
            try:
                copies[path] = self._copy(path, version)
            except transfer.ChangedError:
                continue
            except OSError as error:
                fail(path, error)
        if copies:
            self._report(copies)
        moved = {}
        for path, (in_lake, *_) in copies.items():
            try:
                if transfer.remove(path, files[path]):
                    moved[path] = in_lake
            except OSError as error:
                fail(path, error)
        return moved

    def _copy(self, path: Path, version: Version) -> list[Path]:
        # Fail before copying, or each new attempt would report another run.
        if path.parent.exists() and not os.access(path.parent, os.W_OK):
            raise PermissionError(errno.EACCES, "Its folder is read-only")
        within = path.relative_to(self._root)
        return [transfer.copy(path, version, folder / within, folder / self._draft) for folder in self._destinations]

    def _report(self, copies: Mapping[Path, Sequence[Path]]) -> None:
        reporter = self._reporter
        for folder, arrivals in zip(self._destinations, zip(*copies.values(), strict=True), strict=True):
            reporter.folder(folder, arrivals)
        inputs, outputs = map(reporter.name, copies), map(reporter.name, self._destinations)
        reporter.unsent.append(events.completed_copy(self._job, inputs, outputs, reporter.now()))
        reporter.flush()

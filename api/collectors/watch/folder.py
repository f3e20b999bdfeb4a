"""What is in the watched folder, and which of it is completely written."""

import os
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import psutil

# Spark skips names that begin with a dot or an underscore too.
_HIDDEN_STARTS = (".", "_", "~")
_UNFINISHED_ENDS = ("~", ".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", ".swp", "._copying_")
_LITTER = ("thumbs.db", "desktop.ini", "lost+found")


class Version(NamedTuple):
    """Differs whenever a file's content may."""

    inode: int
    size: int
    modified_ns: int
    changed_ns: int

    @classmethod
    def of(cls, status: os.stat_result) -> "Version":
        return cls(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@dataclass
class Listing:
    files: dict[Path, Version] = field(default_factory=dict)
    # Why each folder could not be read. Nothing is known of what is in them.
    unread: dict[Path, str] = field(default_factory=dict)
    folders: list[Path] = field(default_factory=list)

    def rules_out(self, path: Path) -> bool:
        return path not in self.files and not any(map(path.is_relative_to, self.unread))


def is_ignored(name: str) -> bool:
    return name.startswith(_HIDDEN_STARTS) or name.lower().endswith(_UNFINISHED_ENDS) or name.lower() in _LITTER


def list_files(root: Path, excluded: Collection[Path]) -> Listing:
    """Regular files only: a symbolic link could lead out of the folder."""
    listing = Listing(folders=[root])
    for folder in listing.folders:
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    path = folder / entry.name
                    if is_ignored(entry.name) or path in excluded:
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        listing.folders.append(path)
                    elif entry.is_file(follow_symlinks=False) and (version := version_of(path)):
                        listing.files[path] = version
        except OSError as error:
            if folder == root or not isinstance(error, FileNotFoundError):
                listing.unread[folder] = error.strerror or str(error)
    return listing


def version_of(path: Path) -> Version | None:
    try:
        return Version.of(path.lstat())
    except FileNotFoundError:
        return None


class Settling:
    """Times how long each file has stayed the same. Its own dates would not do: copying tools and servers set those."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._since: dict[tuple[Path, Version], float] = {}

    def complete_among(self, files: Mapping[Path, Version]) -> dict[Path, Version]:
        """Oldest first."""
        now = time.monotonic()
        self._since = {file: self._since.get(file, now) for file in files.items()}
        quiet = [file for file, since in self._since.items() if now - since >= self._seconds]
        open_for_writing = _open_for_writing() if quiet else set()
        quiet.sort(key=lambda file: (file[1].modified_ns, file[0]))
        return {path: version for path, version in quiet if os.path.realpath(path) not in open_for_writing}


def _open_for_writing() -> set[str]:
    """As far as this user can see, and only on Linux: other systems do not tell the mode."""
    if not psutil.LINUX:
        return set()
    processes = psutil.process_iter(["open_files"])
    return {file.path for process in processes for file in process.info["open_files"] or () if file.mode != "r"}

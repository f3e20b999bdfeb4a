"""Copies and removes files so that a kill at any point loses nothing and overwrites nothing."""

import errno
import hashlib
import os
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from api.collectors.watch.folder import Version, version_of

if sys.platform != "win32":
    import fcntl

# A file waits in this hidden folder for the moment between its last check and its removal.
_LEAVING = ".catchment-leaving"
_NO_HARD_LINKS = (errno.EPERM, errno.EOPNOTSUPP, errno.ENOSYS)


class ChangedError(Exception):
    """The file is being written again, or has gone."""


def copy(source: Path, version: Version, target: Path, draft: Path) -> Path:
    """Returns where the durable, verified copy is. `draft` is a hidden name on the target's file system."""
    try:
        digest = _digest(source)
        make_folder(target.parent)
        # After a kill, the draft may be a second name of a finished copy.
        draft.unlink(missing_ok=True)
        shutil.copyfile(source, draft)
        # A private file stays private.
        with suppress(OSError):
            draft.chmod(stat.S_IMODE(source.stat().st_mode) & 0o666 | 0o600)
        _sync(draft)
        if version_of(source) != version:
            raise ChangedError
        if _digest(draft) != digest:
            raise OSError(errno.EIO, "The copy differs from the original")
        return _publish(draft, digest, target)
    except FileNotFoundError:
        if version_of(source) != version:
            raise ChangedError from None
        raise
    finally:
        draft.unlink(missing_ok=True)


def remove(source: Path, version: Version) -> bool:
    """False if the name holds something newer than what was copied, which then stays."""
    current = version_of(source)
    if current != version:
        return current is None
    # Checking and then unlinking could remove a delivery that took the name in between.
    leaving = source.parent / _LEAVING / source.name
    put_back(source.parent)
    leaving.parent.mkdir()
    try:
        source.rename(leaving)
        # Renaming changes changed_ns.
        is_same = Version.of(leaving.lstat())._replace(changed_ns=version.changed_ns) == version
        if is_same:
            leaving.unlink()
        return is_same
    finally:
        put_back(source.parent)


def put_back(folder: Path) -> None:
    """Returns to the folder whatever was on its way out of it."""
    leaving = folder / _LEAVING
    if leaving.is_dir():
        for file in list(leaving.iterdir()):
            _publish(file, _digest(file), folder / file.name)
        leaving.rmdir()


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The lock ends with the process, so a kill leaves none behind."""
    with _opened(folder) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield


def _publish(file: Path, digest: str, target: Path) -> Path:
    """Moves the file to the first of its names that is free or has the same content.

    The names follow from the content, so a restart finds its earlier copy and makes no second one.
    """
    for attempt in count():
        mark = "" if attempt == 0 else f".{digest[:8]}" if attempt == 1 else f".{digest[:8]}-{attempt}"
        stem, dot, endings = target.name.partition(".")
        name = target.with_name(f"{stem}{mark}{dot}{endings}")
        if _claim(file, name) or (name.is_file() and not name.is_symlink() and _digest(name) == digest):
            break
    _sync(name)
    _sync(name.parent)
    file.unlink(missing_ok=True)
    return name


def _claim(file: Path, name: Path) -> bool:
    """Unlike a rename, a link fails where the name is taken."""
    try:
        name.hardlink_to(file)
    except FileExistsError:
        return False
    except OSError as error:
        if error.errno not in _NO_HARD_LINKS:
            raise
        if os.path.lexists(name):
            return False
        file.rename(name)
    return True


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        _sync(folder.parent)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _sync(path: Path) -> None:
    with _opened(path) as descriptor:
        os.fsync(descriptor)


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)

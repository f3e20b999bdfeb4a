"""Finds and reads files of SQL."""

import io
import json
import os
import re
import sys
from pathlib import Path

from domain.errors import InvalidInputError
from domain.limits import MEGABYTE
from domain.sql.findings import ScriptError, ScriptFile
from domain.text import run_order, storable

_SUFFIX = re.compile(r"(?i)\.(?:sql|hql|ddl|dml|psql|pgsql|tsql|bteq|pks|pkb|prc|fnc|trg)")
# In a repository, a larger file is a dump of rows, and would take minutes.
_LARGEST = 5 * MEGABYTE
_DEFINITION = re.compile(rb"(?i)\b(?:create|replace|alter)\s+(?:definer\S*\s+)?(?:proc|function|trigger|task|package)")
# What undoes a migration has not run. These are the marks of goose, sql-migrate, dbmate, MyBatis and Play.
_DOWN_SECTION = re.compile(r"(?im)^(?:--|#)[ \t-]*(?:\+(?:goose|migrate) down|migrate:down|//@undo|!downs)\b")
_UNDOING_FILE = re.compile(r"(?:.*\.)?down\.sql|U\d[\d._]*__.*")


def load(path: Path, encoding: str, name: str | None = None) -> ScriptFile:
    """A byte order mark outranks the encoding."""
    name = storable(name or ("standard input" if str(path) == "-" else str(path)))
    try:
        content = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
        marked = json.detect_encoding(content)
        text = io.TextIOWrapper(io.BytesIO(content), encoding if marked == "utf-8" else marked).read()
        return ScriptFile(name, _DOWN_SECTION.split(text, 1)[0])
    except OSError as error:
        raise InvalidInputError(f"{name}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ScriptError(
            line, f"This is not {encoding.upper()} or UTF-16 text. Save the file as UTF-8, or give --encoding", name
        ) from None


def load_from(folder: Path, name: str, encoding: str) -> ScriptFile:
    path = folder / name
    if path.is_file() and path.stat().st_size > _LARGEST:
        raise InvalidInputError(f"{name}: A file in a folder may have at most {_LARGEST // MEGABYTE} MiB")
    return load(path, encoding, name)


def may_define_routines(path: Path) -> bool:
    """Of a file that cannot be read as SQL."""
    try:
        return _DEFINITION.search(path.read_bytes().replace(b"\0", b"")) is not None
    except OSError:
        return path.exists()


def files_in(folder: Path) -> tuple[list[str], list[OSError]]:
    """Their paths within it, and why some subfolders could not be listed. Hidden and undo scripts are left out."""
    names: list[str] = []
    errors: list[OSError] = []
    for parent, folders, files in os.walk(folder, onerror=errors.append):
        folders[:] = [each for each in folders if not each.startswith(".")]
        if "deploy" in folders:
            # These are Sqitch's.
            folders[:] = [each for each in folders if each not in ("revert", "verify")]
        paths = (Path(parent, each) for each in files if not (each.startswith(".") or _UNDOING_FILE.fullmatch(each)))
        names += (path.relative_to(folder).as_posix() for path in paths if _SUFFIX.fullmatch(path.suffix))
    return sorted(names, key=run_order), errors


def name_of(folder: Path) -> str:
    """The same in every clone of its repository, and unlike that of another repository's folder."""
    folder = folder.resolve()
    root = next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)
    return (folder.relative_to(root.parent) if root else folder).as_posix()

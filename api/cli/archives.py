"""An export is gzipped JSON Lines: a header, then the parts. gzip's checksum tells a whole one from any other."""

import gzip
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import msgspec

from domain.errors import InvalidInputError
from persistence.database import Database
from persistence.tables.migrating import formats
from persistence.upkeep.copying import Part, all_parts

_STREAM = Path("-")
_DAMAGE = (gzip.BadGzipFile, EOFError, zlib.error, msgspec.DecodeError)
_END = b'"end"\n'


class _Header(msgspec.Struct):
    catchment_format: str


async def write_archive(database: Database, path: Path) -> int:
    count = 0
    with _named(path), _replacing(path) as file, gzip.GzipFile("", "wb", 1, file) as archive:
        archive.write(msgspec.json.encode(_Header(formats()[0])) + b"\n")
        async with database.reading() as snapshot:
            async for part in all_parts(snapshot):
                archive.write(msgspec.json.encode(part) + b"\n")
                count += len(part.rows)
        # gzip also closes a failed export cleanly, so only this line shows that it is complete.
        archive.write(_END)
    return count


@contextmanager
def read_archive(path: Path) -> Iterator[tuple[Iterator[Part], bool]]:
    """Its parts, and whether they are of an older format. The header is checked at once."""
    with _named(path), _all_input() if path == _STREAM else path.open("rb") as file:
        archive = gzip.GzipFile(fileobj=file)
        if (stored := _format_of(archive)) is None:
            raise InvalidInputError(f"{path} is no export of Catchment")
        if stored not in formats():
            raise InvalidInputError(f"{path} is of format {stored}: a newer Catchment made it")
        yield _parts(archive, path), stored != formats()[0]


@contextmanager
def _all_input() -> Iterator[IO[bytes]]:
    """A write that waited for a slow pipe would be taken for a frozen one, and ended."""
    with tempfile.TemporaryFile() as file:
        shutil.copyfileobj(sys.stdin.buffer, file)
        file.seek(0)
        yield file


def _parts(archive: gzip.GzipFile, path: Path) -> Iterator[Part]:
    try:
        for line in iter(archive.readline, _END):
            yield msgspec.json.decode(line, type=Part)
        archive.read()
    except _DAMAGE:
        raise InvalidInputError(f"{path} is damaged or cut short. Nothing was restored") from None


def _format_of(archive: gzip.GzipFile) -> str | None:
    try:
        return msgspec.json.decode(archive.readline(1_000), type=_Header).catchment_format
    except _DAMAGE:
        return None


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """The last export stays until the new one is whole. Only its owner may read it."""
    if path == _STREAM:
        yield sys.stdout.buffer
        return
    if path.exists() and path.stat().st_size:
        with gzip.GzipFile(path) as held:
            if _format_of(held) is None:
                raise InvalidInputError(f"{path} exists, and is no export that could be replaced")
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.", delete=False) as draft:
        try:
            yield draft
            draft.flush()
            os.fsync(draft.fileno())
            draft.close()
            Path(draft.name).replace(path)
        finally:
            Path(draft.name).unlink(missing_ok=True)


@contextmanager
def _named(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InvalidInputError(f"{path}: {error.strerror or error}") from None

"""Finds the events in a file: JSON in any of its layouts, plain, gzipped or zipped."""

import gzip
import io
import json
import lzma
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import PurePath, PurePosixPath
from typing import Any, NamedTuple

from api.intake.json_stream import Item, JsonStream, UnreadableError
from domain.access import Sender
from domain.errors import InvalidInputError, RefusalError
from domain.events.admission import admit
from domain.events.decoder import Decoder
from domain.events.event import Event
from domain.events.lazy_json import parse_array_lazily
from domain.limits import MEGABYTE

_ZIP_MAGIC = b"PK"
_GZIP_MAGIC = b"\x1f\x8b"
_TAR_MAGIC_AT = 257
_EVENT_SUFFIXES = {".json", ".jsonl", ".ndjson", ".gz", ".zip"}
_DEEPEST_PACKING = 3
_LARGEST_READ_WHOLE = 4 * MEGABYTE
# zipfile unpacks these without a bound, whatever size the member declares.
_UNBOUNDED_METHODS = (zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
# zipfile raises RuntimeError for an encrypted member or an unknown compression method, ValueError for a bad offset.
_READ_ERRORS = (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


class Entry(NamedTuple):
    """An event, or the reason why there is none at this place."""

    file: str
    line: int | None
    content: Event | RefusalError
    size: int = 0

    @property
    def place(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"


class Metered(io.RawIOBase):
    """A binary stream that reports how much is read from it."""

    def __init__(self, stream: Any, count: Callable[[int], None]) -> None:
        self._stream, self._count = stream, count

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        # read1 returns what is there, so that a truncated archive still gives all events before the cut.
        content = self._stream.read1(len(buffer))
        buffer[: len(content)] = content
        self._count(len(content))
        return len(content)


@dataclass
class EventReader:
    decoder: Decoder
    sender: Sender
    # Whether all that is unpacked counts as one request body.
    limit_total: bool = False
    # Files in folders and archives that hold no events.
    skipped: list[str] = field(default_factory=list)
    _unpacked: int = 0

    def accepts(self, container: str, path: PurePath) -> bool:
        if any(part.startswith(".") or part == "__MACOSX" for part in path.parts):
            return False
        if path.suffix.lower() not in _EVENT_SUFFIXES:
            self.skipped.append(f"{container}/{path}")
        return path.suffix.lower() in _EVENT_SUFFIXES

    def entries_in_memory(self, file: str, content: bytes) -> Iterator[Entry]:
        is_small = len(content) <= min(_LARGEST_READ_WHOLE, self.decoder.limits.max_event_bytes)
        if is_small and (events := parse_array_lazily(content)):
            yield from self._decoded(file, (Item(1, *each) for each in events))
        else:
            yield from self.entries(file, io.BytesIO(content))

    def entries(self, file: str, stream: Any, packing: int = 0) -> Iterator[Entry]:
        try:
            buffered = io.BufferedReader(Metered(stream, self._count) if packing else stream)
            head = buffered.peek(_TAR_MAGIC_AT)
            if head.startswith(b"ustar", _TAR_MAGIC_AT):
                yield Entry(file, None, UnreadableError("A tar archive cannot be read: unpack it, or use a zip"))
            elif not head.startswith((_GZIP_MAGIC, _ZIP_MAGIC)):
                yield from self._text(file, io.TextIOWrapper(buffered, json.detect_encoding(head), "surrogateescape"))
            elif packing == _DEEPEST_PACKING:
                yield Entry(file, None, InvalidInputError(f"Archives are nested more than {packing} deep"))
            elif head.startswith(_GZIP_MAGIC):
                yield from self.entries(file, gzip.GzipFile(fileobj=buffered), packing + 1)
            else:
                yield from self._zip(file, buffered, packing + 1)
        except _READ_ERRORS as error:
            yield Entry(file, None, UnreadableError(f"Cannot be read to its end: {error}"))

    def _count(self, size: int) -> None:
        self._unpacked += size
        if self.limit_total:
            self.decoder.limits.check("max_body_bytes", self._unpacked, "The size of the unpacked body")

    def _text(self, file: str, text: io.TextIOWrapper) -> Iterator[Entry]:
        return self._decoded(file, JsonStream(text, self.decoder.limits))

    def _decoded(self, file: str, items: Iterable[Item]) -> Iterator[Entry]:
        for item in items:
            try:
                content = item.error or admit(item.value, self.sender, self.decoder)
            except RefusalError as error:
                content = error
            yield Entry(file, item.line, content, item.size)

    def _zip(self, file: str, stream: io.BufferedReader, packing: int) -> Iterator[Entry]:
        # A zip is read from its end, which a pipe or another archive cannot offer.
        with tempfile.SpooledTemporaryFile(16 * MEGABYTE) as copy:
            shutil.copyfileobj(stream, copy)
            with zipfile.ZipFile(copy) as archive:
                members = [(PurePosixPath(each.filename.replace("\\", "/")), each) for each in archive.infolist()]
                wanted = [(path, each) for path, each in members if each.file_size and self.accepts(file, path)]
                if self.limit_total:
                    declared = sum(member.file_size for _, member in wanted)
                    self.decoder.limits.check("max_body_bytes", declared, "The size of the unpacked body")
                if not wanted:
                    yield Entry(file, None, UnreadableError("The zip holds no .json, .jsonl or .gz file"))
                for path, member in wanted:
                    if self.limit_total and member.compress_type in _UNBOUNDED_METHODS:
                        yield Entry(f"{file}/{path}", None, UnreadableError("Cannot be read: zip it with Deflate"))
                        continue
                    try:
                        with archive.open(member) as content:
                            yield from self.entries(f"{file}/{path}", content, packing)
                    except _READ_ERRORS as error:
                        yield Entry(f"{file}/{path}", None, UnreadableError(f"Cannot be read: {error}"))

"""Reads JSON documents, arrays, JSON Lines and Marquez's pages one event at a time, and goes on after a broken one."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple, TextIO

from api.http.bodies import CrowdedError, check_containers
from domain.errors import InvalidInputError, RefusalError
from domain.events.lazy_json import parse_event_lazily, parse_json
from domain.limits import Limits

_CHUNK = 2**18
_PIECE = 2**13
_MOST_SHORT_LINES = 1_000
# More than the longest token that can be cut in two, and than any indentation.
_LOOKAHEAD = 256

_CONTENT = re.compile(r"[^\s,\ufeff]")
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")
# Most producers start an event with one of these fields. After broken JSON, reading resumes there.
_EVENT_START = re.compile(r'\{\s*"event(?:Time|Type)"\s*:')
_LANDMARK = re.compile(r'\\[^\n]|["{}\[\],]|\n[ \t]*(?=[^\s}\]])')
_NESTING = {"{": 1, "[": 1, ",": 0, "}": -1, "]": -1}
# A line of a log, such as "[INFO] Sending", opens no array.
_ARRAY_START = re.compile(r'\[\s*(?:[{\["\]]|\Z|(?:null|true|false|-?[\d.]+)\s*,)')
# Marquez lists its events in pages of `events` and `totalCount`.
_PAGE_START = re.compile(r'\{\s*(?:"totalCount"\s*:[^,{}\[\]]{1,99},\s*)?"events"\s*:\s*\[')
_PAGE_END = re.compile(r'(?:"totalCount"[^,{}\[\]]{1,99})?\}')
_decode = json.JSONDecoder().raw_decode


class Item(NamedTuple):
    line: int
    value: object = None
    size: int = 0
    error: RefusalError | None = None


class UnreadableError(InvalidInputError):
    """Input that is not even JSON."""


def parse_alone(text: bytes, what: str) -> object:
    """Of a body or a message that should hold one event."""
    check_containers(text)
    return parse_event_lazily(text) or parse_json(text, f"{what} is not valid JSON")


class JsonStream:
    """The text must be decoded with surrogateescape, so that a bad byte costs one value only."""

    def __init__(self, text: TextIO, limits: Limits) -> None:
        self._text, self._limits = text, limits
        self._buffer, self._at = "", 0
        self._line, self._column = 1, 0
        self._short_lines = 0
        self._in_array = False
        # Within a page: whether that stands in an array.
        self._page_in_array: bool | None = None
        self._failure: Exception | None = None

    def __iter__(self) -> Iterator[Item]:
        while first := self._next_content():
            if self._passes_edge_of_page():
                continue
            if first == "]" if self._in_array else _ARRAY_START.match(self._buffer, self._at):
                self._in_array = not self._in_array
                self._advance(self._at + 1)
                continue
            line = self._line
            try:
                if first != "{" and not self._in_array:
                    raise UnreadableError("Not valid JSON: expected an event or an array of events")
                yield Item(line, *self._value())
            except CrowdedError as refusal:
                # Finding its end would take minutes.
                yield Item(line, error=CrowdedError(f"{refusal}. The rest of the file was not read"))
                return
            except RefusalError as refusal:
                error = refusal
                if not self._skip_value(first) and (self._in_array or self._line > line + 1):
                    error = type(error)(f"{error}. All up to line {self._line}, column {self._column + 1} was skipped")
                yield Item(line, error=error)
        if self._in_array:
            yield Item(self._line, error=UnreadableError("The array is never closed: was it cut short?"))

    def _passes_edge_of_page(self) -> bool:
        """A page's events are read as an array's are, so that no page is too large."""
        if len(self._buffer) - self._at < _LOOKAHEAD and not self._failure:
            self._read_ahead()
        if self._page_in_array is None and (edge := _PAGE_START.match(self._buffer, self._at)):
            self._page_in_array, self._in_array = self._in_array, True
        elif (
            self._page_in_array is not None and not self._in_array and (edge := _PAGE_END.match(self._buffer, self._at))
        ):
            self._in_array = self._page_in_array
            self._page_in_array = None
        else:
            return False
        self._advance(edge.end())
        return True

    def _next_content(self) -> str | None:
        while not (content := _CONTENT.search(self._buffer, self._at)):
            self._advance(len(self._buffer))
            if not self._read_more():
                return None
        self._advance(content.start())
        return content[0]

    def _value(self) -> tuple[object, int]:
        line_end = -1 if self._in_array else self._buffer.find("\n", self._at)
        if line_end > 0 and (event := parse_event_lazily(source := self._buffer[self._at : line_end].rstrip())):
            check_containers(source)
            self._check_size(len(source.encode()))
            self._advance(self._at + len(source))
            return event, len(source)
        while True:
            try:
                value, end = _decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                cut = error.pos > len(self._buffer) - _LOOKAHEAD or error.msg.startswith("Unterminated")
                if cut:
                    check_containers(self._buffer, self._at)
                    self._check_size(len(self._buffer) - self._at - _LOOKAHEAD)
                if cut and self._read_more():
                    continue
                line = self._line + self._buffer.count("\n", self._at, error.pos)
                raise UnreadableError(f"Not valid JSON: {error.msg.removesuffix(' at')} (line {line})") from None
            except (RecursionError, ValueError):
                raise InvalidInputError("The JSON is nested too deeply, or holds too long a number") from None
            source = self._buffer[self._at : end]
            check_containers(source)
            if not source.isascii() and _UNDECODED_BYTE.search(source):
                raise InvalidInputError("The text is not valid UTF-8: save it as UTF-8")
            self._check_size(len(source) if source.isascii() else len(source.encode()))
            self._advance(end)
            return value, len(source)

    def _check_size(self, size: int) -> None:
        self._limits.check("max_event_bytes", size, "The size of the event")

    def _skip_value(self, first: str) -> bool:
        """Go to where its brackets close, and return whether they did. Else stop where the next value may begin."""
        indentation, depth, quoted = self._column, 0, False
        structured = first == "{" or self._in_array
        for number, (at, mark) in enumerate(self._landmarks()):
            if _EVENT_START.match(self._buffer, at) and (number or first != "{"):
                self._advance(at)
                return False
            self._advance(at + len(mark))
            if mark.startswith("\n"):
                quoted = False
                if len(mark) - 1 <= indentation and (not self._in_array or self._buffer[self._at] == "{"):
                    return False
            elif mark == '"':
                quoted = not quoted
            elif structured and not quoted and mark in _NESTING:
                depth += _NESTING[mark]
                if depth <= 0:
                    self._in_array &= depth == 0 or mark != "]"
                    return True
        return False

    def _landmarks(self) -> Iterator[tuple[int, str]]:
        more = True
        while more:
            more = len(self._buffer) - self._at > 2 * _LOOKAHEAD or self._read_more()
            end = len(self._buffer) - (_LOOKAHEAD if more else 0)
            for mark in _LANDMARK.finditer(self._buffer, self._at):
                if mark.start() >= end:
                    break
                yield mark.start(), mark[0]
            self._advance(max(self._at, end))

    def _advance(self, to: int) -> None:
        newline = self._buffer.rfind("\n", self._at, to)
        self._line += self._buffer.count("\n", self._at, to)
        self._column = self._column + to - self._at if newline < 0 else to - newline - 1
        self._at = to

    def _read_piece(self) -> str:
        """Reads by line, so that a read error loses no earlier event. After many short lines it reads blocks."""
        if self._short_lines > _MOST_SHORT_LINES:
            self._short_lines = 0
            return self._text.read(16 * _PIECE)
        line = self._text.readline(_PIECE)
        self._short_lines = self._short_lines + 1 if len(line) < 8 else 0
        return line

    def _read_more(self) -> bool:
        """A read error is raised only once everything before it has been used."""
        has_more = not self._failure and self._read_ahead()
        if self._failure and not has_more:
            raise self._failure
        return has_more

    def _read_ahead(self) -> bool:
        """Doubles the buffer."""
        pieces, missing = [], max(_CHUNK, len(self._buffer) - self._at)
        try:
            while missing > 0 and (piece := self._read_piece()):
                pieces.append(piece)
                missing -= len(piece)
        except Exception as error:
            self._failure = error
        more = "".join(pieces)
        if more:
            self._buffer, self._at = self._buffer[self._at :] + more, 0
        return bool(more)

"""JSON lines on standard error, each with the id of the request that it belongs to."""

import logging
import re
import sys
from contextlib import suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from enum import StrEnum

import msgspec

from domain.secrets.edits import BLANK
from domain.secrets.text import blank_text
from domain.text import storable

# Our own tokens, JWTs, and the query string of a URL.
_UNLOGGED = re.compile(r"catchment_[0-9a-f]{48}|\beyJ[\w-]++\.[\w.-]++|(?<=\w\?)[\w.%-]++=[^\s'\"]*+")
_LONGEST_TEXT = 20_000

# What the request's own line will say. Its threads and tasks share this one dictionary.
request_fields: ContextVar[dict[str, object] | None] = ContextVar("request_fields", default=None)


class LogLevel(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


def log_as_json(level: LogLevel) -> None:
    # Libraries stay at warnings: below that they log URLs, headers and statements.
    number = logging.getLevelNamesMapping()[level.name]
    logging.basicConfig(handlers=[_JsonHandler()], level=max(number, logging.WARNING), force=True)
    logging.getLogger("catchment").setLevel(number)
    logging.captureWarnings(True)


def note(**fields: object) -> None:
    """Add to the line that is logged when the current request ends."""
    if (noted := request_fields.get()) is not None:
        noted.update(fields)


def loggable(text: str) -> str:
    blanked = blank_text(_UNLOGGED.sub(BLANK, storable(text)))
    half = _LONGEST_TEXT // 2
    return blanked if len(blanked) <= _LONGEST_TEXT else f"{blanked[:half]}…{blanked[-half:]}"


def write_line(level: str, message: str, fields: dict[str, object]) -> None:
    line = {"time": datetime.now(UTC), "level": level, "message": message, **fields}
    # One write, so that workers' lines do not mix. A log that cannot be written must not fail a request.
    with suppress(OSError, ValueError):
        sys.stderr.buffer.write(msgspec.json.encode(line) + b"\n")
        sys.stderr.buffer.flush()


class _JsonHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        fields: dict[str, object] = {"logger": record.name}
        if request := request_fields.get():
            fields["request_id"] = request["request_id"]
        if record.exc_info:
            fields["exception"] = loggable(logging.Formatter().formatException(record.exc_info))
        write_line(record.levelname.lower(), loggable(record.getMessage().strip()), fields)

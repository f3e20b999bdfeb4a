"""Reads a file's columns, where it is a CSV."""

import json
from pathlib import Path

from api.collectors.delivery import warn
from domain.collecting.headers import header_of
from domain.sql.findings import Field

_DELIMITED = (".csv", ".tsv")
_SAMPLE_BYTES = 128_000


def columns_of(path: Path, encoding: str) -> list[Field]:
    """The encoding is that of a file which does not show its own."""
    if path.suffix.lower() not in _DELIMITED:
        return []
    try:
        with path.open("rb") as file:
            start = file.read(_SAMPLE_BYTES)
    except OSError as error:
        warn(f"{path} has no columns: {error.strerror}")
        return []
    shown = json.detect_encoding(start)
    columns = header_of(start.decode(encoding if shown == "utf-8" else shown, "replace"))
    if any("\ufffd" in column.name for column in columns):
        warn(f"{path} has no columns: its header is not {encoding} text. Give its --encoding, such as cp1252")
        return []
    return columns

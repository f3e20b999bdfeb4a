"""The columns of a delimited file."""

import csv
import io
from collections import Counter
from itertools import islice
from statistics import median_high

from domain.sql.findings import Field
from domain.text import storable

_DELIMITERS = [",", ";", "\t", "|"]
_SAMPLE_LINES = 30
# The sniffer's patterns are slow on long text.
_SNIFFED_CHARACTERS = 2_000


def header_of(start: str) -> list[Field]:
    """From the start of its text. Blank and repeated names are numbered as Spark numbers them."""
    sample = "".join(islice(filter(str.strip, io.StringIO(storable(start), newline=None)), _SAMPLE_LINES))
    cells = csv.reader(io.StringIO(sample), delimiter=_delimiter(sample), skipinitialspace=True)
    rows = [row for row in map(_trimmed, cells) if row]
    if not rows:
        return []
    # A title above the header reaches across few of the columns.
    width = median_high(map(len, rows))
    names = next(row for row in rows if len(row) > width / 2)
    uses = Counter(name.lower() for name in names)
    # A schema with no types would be partial, and never lose a column.
    return [
        Field(f"{name or '_c'}{position}" if not name or uses[name.lower()] > 1 else name, "string")
        for position, name in enumerate(names)
    ]


def _delimiter(sample: str) -> str:
    # Values may hold any of them, so those in the first line go first. A title may have none.
    candidates = [each for each in _DELIMITERS if each in sample.partition("\n")[0]] or _DELIMITERS
    try:
        return csv.Sniffer().sniff(sample[:_SNIFFED_CHARACTERS], "".join(candidates)).delimiter
    except csv.Error:
        return candidates[0]


def _trimmed(row: list[str]) -> list[str]:
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells

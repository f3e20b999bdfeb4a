"""The columns of a delimited file."""

import csv
import io
import re
from collections import Counter
from itertools import dropwhile, islice, zip_longest
from statistics import median_high

from domain.sql.findings import Field
from domain.text import storable

_DELIMITERS = [",", ";", "\t", "|"]
_SAMPLE_LINES = 30
# The sniffer's patterns are slow on long text.
_SNIFFED_CHARACTERS = 2_000
# A number, a price or a date.
_FIGURE = re.compile(r"\W*\d")


def header_of(start: str) -> list[Field]:
    """From the start of its text. Blank and repeated names are numbered as Spark numbers them."""
    sample = "".join(islice(filter(str.strip, io.StringIO(storable(start), newline=None)), _SAMPLE_LINES))
    cells = csv.reader(io.StringIO(sample), delimiter=_delimiter(sample), skipinitialspace=True)
    rows = [row for row in map(_trimmed, cells) if row]
    if not rows:
        return []
    # A title above the header reaches across few of the columns.
    width = median_high(map(len, rows))
    names, *below = dropwhile(lambda row: len(row) <= width / 2, rows)
    while below and _labels_groups(names, below, width):
        # A cell that is merged downwards has its name in the upper row.
        names = [name or label for label, name in zip_longest(names, below.pop(0), fillvalue="")]
    uses = Counter(name.lower() for name in names)
    # A schema with no types would be partial, and never lose a column.
    return [
        Field(f"{name or '_c'}{position}" if not name or uses[name.lower()] > 1 else name, "string")
        for position, name in enumerate(names)
    ]


def _labels_groups(row: list[str], below: list[list[str]], width: int) -> bool:
    """Whether its cells are merged across columns that the next row names. A header may have a blank cell too."""
    labels, names, *data = (each + [""] * (width - len(each)) for each in (row, *below))
    spanned = [at for at in range(1, width) if any(labels[:at]) and labels[at] in ("", labels[at - 1])]
    if not any(names[at] for at in spanned) or any(map(_FIGURE.match, names)):
        return False
    has_figures = any(
        (name or label) and sum(bool(_FIGURE.match(value)) for value in values) > len(values) / 2
        for label, name, *values in zip(labels, names, *data, strict=False)
    )
    # Where the data is all words, only the number of blanks tells labels from names.
    return has_figures or sum(map(bool, labels)) <= width / 2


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

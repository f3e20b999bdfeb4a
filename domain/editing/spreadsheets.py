"""Writes CSV in which no cell is a formula, and reads column relations from CSV as spreadsheets save it."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from domain.catalog.entities import ColumnRelation
from domain.editing.problems import ErrorCode, UserError, check_limit, quoted, with_plain_line_breaks
from domain.editing.relations import EnteredRelation
from domain.limits import Limits
from domain.text import storable

HEADER = ("Source", "Target", "Type", "Description")
_NAMES = [name.lower() for name in HEADER]
_REQUIRED = set(_NAMES[:3])
_DELIMITERS = ",;\t|"
_HEADER_WITHIN_LINES = 1_000

# Where a spreadsheet expects semicolons or tabs, a cell also begins after one of those, or after a line break.
_CELL_START = r"(^\s*+|[;\t\n])"
_FORMULA = "(?=['\"]*+[-+=@\uff0d\uff0b\uff1d\uff20])"
_NEEDS_APOSTROPHE = re.compile(_CELL_START + _FORMULA)
_HAS_APOSTROPHE = re.compile(f"{_CELL_START}'{_FORMULA}")


class _Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]


def write_csv(relations: Iterable[ColumnRelation]) -> str:
    rows = (
        (each.source_column, each.target_column, each.type and each.type.name, each.description) for each in relations
    )
    return as_csv(HEADER, rows)


def as_csv(header: Iterable[str], rows: Iterable[Iterable[str | None]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header)
    writer.writerows(
        [_NEEDS_APOSTROPHE.sub(r"\1'", with_plain_line_breaks(cell or "")) for cell in row] for row in rows
    )
    return text.getvalue()


def read_csv(text: str, limits: Limits) -> list[EnteredRelation | UserError]:
    """Each row below the header, or why it cannot be read."""
    lines = io.StringIO(with_plain_line_breaks(storable(text).lstrip("\ufeff")))
    header = _find_header(lines)
    if isinstance(header, UserError):
        return [header]
    rows = list(islice(_rows(lines.read(), header), limits.max_csv_rows + 1))
    check_limit(limits, "max_csv_rows", len(rows), "The number of rows", "csv")
    return rows


def _find_header(lines: Iterable[str]) -> _Header | UserError:
    """Lines above the header are taken for a title, and skipped."""
    for number, line in enumerate(islice(lines, _HEADER_WITHIN_LINES), 1):
        for delimiter in _DELIMITERS:
            cells = [cell.strip().strip('"').strip() for cell in line.split(delimiter, 1_000)]
            names = [cell.lower() for cell in cells]
            if _REQUIRED.issubset(names):
                odd = (cell for cell, name in zip(cells, names, strict=True) if name not in ("", *_NAMES))
                # Without Description, another column may be that one misspelt, and its text would be lost.
                if "description" not in names and (stranger := next(odd, None)):
                    message = f"The header has a column {quoted(stranger)} and no Description"
                    return _bad(number, message)
                if twice := next((name for name in HEADER if names.count(name.lower()) > 1), None):
                    return _bad(number, f"The header has the column {twice} twice")
                return _Header(number, delimiter, names)
    return _bad(1, f"The header is missing: a row must name the columns {','.join(HEADER)}")


def _rows(body: str, header: _Header) -> Iterator[EnteredRelation | UserError]:
    # Only a strict reader notices an unclosed quote. It also refuses spaces after a closing quote, so they go first.
    delimiter = re.escape(header.delimiter)
    body = re.sub(rf'(?m)(?<=[^"\s{delimiter}])((?:"")*") ++(?={delimiter}|$)', r"\1", body)
    reader = csv.reader(io.StringIO(body), delimiter=header.delimiter, skipinitialspace=True, strict=True)
    while True:
        line = header.line + reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            too_long = "field limit" in str(error)
            cause = "A cell is too long" if too_long else 'A quote is not closed where its cell ends. Write " as ""'
            yield _bad(line, cause)
        else:
            if any(map(str.strip, cells)):
                yield from _row(line, cells, header)


def _row(line: int, cells: list[str], header: _Header) -> Iterator[EnteredRelation | UserError]:
    named = {name: _HAS_APOSTROPHE.sub(r"\1", cell) for name, cell in zip(header.names, cells, strict=False)}
    if all(named.get(name, "").strip().lower() == name for name in _REQUIRED):
        # Files that were joined repeat their header.
        return
    # An unnamed column before the first named one numbers the rows.
    first = next(index for index, name in enumerate(header.names) if name)
    unnamed = (cell for index, cell in enumerate(cells[first:], first) if not any(header.names[index : index + 1]))
    if stray := next(filter(str.strip, unnamed), None):
        yield _bad(line, f"{quoted(stray)} is under no column. Put text that holds the separator in quotes")
    else:
        source, target, kind, description = (named.get(name, "") for name in _NAMES)
        yield EnteredRelation(source, target, kind, description, line)


def _bad(line: int, message: str) -> UserError:
    return UserError(ErrorCode.INVALID, message, ("csv",), line)

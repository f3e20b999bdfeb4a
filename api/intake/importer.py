"""`catchment import`: events from files, straight into the database."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn

from api.intake.files import Entry, EventReader, Metered
from api.intake.storing import EventStore
from api.workers.backlog import work_off
from domain.access import Sender
from domain.errors import InvalidInputError
from domain.events.decoder import Decoder, OtherDocumentError
from domain.events.event import Event
from domain.limits import Limits
from persistence.database import Database

STANDARD_INPUT = Path("-")


@dataclass
class Tally:
    imported: int = 0
    failed: int = 0


async def import_files(paths: Sequence[Path], database: Database, limits: Limits, console: Console) -> Tally:
    reader, tally = EventReader(Decoder(limits), Sender("catchment-import")), Tally()
    files = [file for path in paths for file in _files_at(path, reader)]
    total = None if STANDARD_INPUT in files else sum(file.stat().st_size for file in files if file.is_file())
    columns = (TextColumn("{task.description}"), BarColumn(), DownloadColumn(), TimeRemainingColumn())
    with Progress(*columns, console=console) as progress:
        task = progress.add_task("0 events", total=total)
        named = set(paths)

        def entries() -> Iterator[Entry]:
            for file in files:
                found = _read(file, reader, partial(progress.advance, task))
                yield from found if file in named else _unless_other_document(found, reader)

        warned: set[str] = set()
        async for entry, error in EventStore(database, limits).store_entries(entries()):
            if error:
                tally.failed += 1
                console.print(f"{entry.place}: {error}")
            elif isinstance(entry.content, Event):
                tally.imported += 1
                for warning in sorted(entry.content.report.warnings - warned):
                    warned.add(warning)
                    console.print(f"{entry.place}: warning: {warning}")
            progress.update(task, description=f"{tally.imported:,} events")
        progress.update(task, description=f"{tally.imported:,} events; reading their SQL")
        await work_off(database, limits)
        progress.update(task, description=f"{tally.imported:,} events")
    for file in reader.skipped:
        console.print(f"{file}: skipped, since it is not a file of events")
    return tally


def _files_at(path: Path, reader: EventReader) -> list[Path]:
    inside = sorted(path.rglob("*")) if path.is_dir() else []
    # A folder with nothing to import is returned itself, so that reading it gives the error.
    return [each for each in inside if each.is_file() and reader.accepts(str(path), each.relative_to(path))] or [path]


def _read(file: Path, reader: EventReader, advance: Callable[[int], None]) -> Iterator[Entry]:
    try:
        with nullcontext(sys.stdin.buffer) if file == STANDARD_INPUT else file.open("rb") as stream:
            yield from reader.entries(str(file), Metered(stream, advance))
    except OSError as error:
        cause = "The folder holds no .json, .jsonl, .gz or .zip file" if file.is_dir() else error.strerror
        yield Entry(str(file), None, InvalidInputError(cause))


def _unless_other_document(entries: Iterator[Entry], reader: EventReader) -> Iterator[Entry]:
    """A folder of events may also hold a manifest or the like."""
    first = list(islice(entries, 2))
    if len(first) == 1 and isinstance(first[0].content, OtherDocumentError):
        reader.skipped.append(first[0].file)
    else:
        yield from chain(first, entries)

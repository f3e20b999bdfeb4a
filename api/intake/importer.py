"""`catchment import`: events from files, straight into the database."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn

from api.intake.files import Entry, EventReader, Metered
from api.intake.writer import Writer
from domain.errors import InvalidInputError
from domain.events.decode import Event
from domain.limits import Limits
from persistence.database import Database

STANDARD_INPUT = Path("-")


@dataclass
class Tally:
    imported: int = 0
    failed: int = 0


def find_files(paths: Sequence[Path], reader: EventReader) -> list[Path]:
    files = []
    for path in paths:
        if not path.is_dir():
            files.append(path)
            continue
        found = [
            each
            for each in sorted(path.rglob("*"))
            if each.is_file() and reader.accepts(str(path), each.relative_to(path))
        ]
        # A folder with nothing to import is reported as a failure when its turn comes.
        files += found or [path]
    return files


async def import_files(paths: Sequence[Path], database: Database, limits: Limits, console: Console) -> Tally:
    reader, tally = EventReader(limits), Tally()
    files = find_files(paths, reader)
    total = None if STANDARD_INPUT in files else sum(file.stat().st_size for file in files if file.is_file())
    columns = (TextColumn("{task.description}"), BarColumn(), DownloadColumn(), TimeRemainingColumn())
    with Progress(*columns, console=console) as progress:
        task = progress.add_task("0 events", total=total)

        def entries() -> Iterator[Entry]:
            for file in files:
                try:
                    with sys.stdin.buffer if file == STANDARD_INPUT else file.open("rb") as stream:
                        yield from reader.entries(str(file), Metered(stream, lambda size: progress.advance(task, size)))
                except OSError as error:
                    cause = "The folder holds no .json, .jsonl, .gz or .zip file" if file.is_dir() else error.strerror
                    yield Entry(str(file), None, InvalidInputError(cause))

        warned: set[str] = set()
        async for entry, error in Writer(database, limits, patient=True).store_entries(entries()):
            if error:
                tally.failed += 1
                console.print(f"{entry.place}: {error}")
            elif isinstance(entry.content, Event):
                tally.imported += 1
                for warning in sorted(entry.content.report.warnings - warned):
                    warned.add(warning)
                    console.print(f"{entry.place}: warning: {warning}")
            progress.update(task, description=f"{tally.imported:,} events")
    for file in reader.skipped:
        console.print(f"{file}: skipped, since its name does not end in .json, .jsonl, .ndjson, .gz or .zip")
    return tally

"""The processor time that SQL takes: to start a process, to analyse a run's SQL, and to decode an event."""

import gc
import json
import os
import resource
import subprocess
import sys
import time
from itertools import chain
from pathlib import Path

from benchmarks import recorded
from benchmarks.harness import report
from domain.analysis import AnalysisTask, analyse
from domain.events.decoder import Decoder
from domain.events.lazy_json import parse_event_lazily
from domain.history.analyses import AnalysisInput, SqlText
from domain.history.names import NameRecord, Sighting
from domain.json_values import text_at
from domain.limits import Limits
from domain.sql.masking import mask_literals

_STARTS = 5


def processor_times(_postgres, teams):
    """Needs no database."""
    days = [list(chain(*day)) for day in recorded.days(Path(os.environ.get("RECORDING", recorded.BIKES)), teams, 3)]
    limits, tasks = Limits(), list(dict(_tasks(days[0])).values())
    # As in the processes that analyse SQL.
    gc.freeze()
    gc.set_threshold(100_000)
    analyse(tasks[0], limits)
    report("Importing the analysis, ms", f"{min(_import_seconds() for _ in range(_STARTS)) * 1000:.0f}")
    report(f"One of {len(tasks)} analyses, ms", _milliseconds(lambda task: analyse(task, limits), tasks))
    decoder = Decoder(limits)
    for number, day in enumerate(days, 1):
        taken = _milliseconds(lambda line: decoder.decode(parse_event_lazily(line)), day)
        report(f"Decoding an event of day {number}, ms", taken)


def _tasks(lines):
    """Each job's SQL as it is first analysed, before any schema is known."""
    for event in map(json.loads, lines):
        if query := text_at(event, "job", "facets", "sql", "query"):
            inputs, outputs = (
                [NameRecord(each["namespace"], each["name"], Sighting(0, False)) for each in event.get(side) or ()]
                for side in ("inputs", "outputs")
            )
            keys = AnalysisInput("", *(tuple(name.key for name in side) for side in (inputs, outputs)))
            sql = SqlText(mask_literals(query), text_at(event, "job", "facets", "sql", "dialect"))
            names = {name.key: name for name in inputs + outputs}
            yield (keys, sql), AnalysisTask(keys, (sql,), names, {}, {}, known=None, round=0, failures=0)


def _import_seconds():
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([sys.executable, "-c", "import domain.analysis"], check=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def _milliseconds(action, items):
    started = time.process_time()
    for item in items:
        action(item)
    return f"{(time.process_time() - started) * 1000 / len(items):.2f}"

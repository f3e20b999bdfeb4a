"""Analyses one run's SQL. Only plain values go in and out, so that a process which can be killed does the work."""

from collections.abc import Mapping
from typing import NamedTuple

from domain.access import Scope
from domain.flink.reading import read_flink
from domain.history.analyses import FLINK, FORGOTTEN_TABLE, Analysis, AnalysisInput, SqlText, set_aside
from domain.history.names import Certainty, NameRecord, Sighting
from domain.instants import FOREVER, Instant
from domain.keys import Key
from domain.limits import Limits
from domain.naming.names import address_of
from domain.relations import Directness
from domain.sql.reading import Dataset, SqlReading, SqlRequest, SqlWrite, read_sql

# How often an analysis is tried while its process fails, and how many of those tries a command waits for.
MOST_TRIES = 7
PROMPT_TRIES = 3


class AnalysisTask(NamedTuple):
    input: AnalysisInput
    sql: SqlText
    # The names in the input, and those whose schemas the last analysis consulted.
    names: Mapping[Key, NameRecord]
    schemas: Mapping[Key, tuple[str, ...]]
    # How many analyses in a row, each changing a schema, have led to this one.
    round: int
    # How many tries in a row have ended with no result.
    failures: int


class AnalysisResult(NamedTuple):
    analysis: Analysis
    names: tuple[NameRecord, ...] = ()


def analyse(task: AnalysisTask, limits: Limits) -> AnalysisResult:
    datasets = {key: (name.namespace, name.name) for key, name in task.names.items()}
    inputs, outputs = (tuple(sorted(datasets[key] for key in side)) for side in (task.input.inputs, task.input.outputs))
    read = read_flink if task.sql.dialect == FLINK else read_sql
    request = SqlRequest(task.sql.query, task.sql.dialect, inputs, outputs)
    reading = _without_forgotten(read(request, {datasets[key]: each for key, each in task.schemas.items()}))
    for namespace, name in (write.target for write in reading.writes) if task.sql.writable else ():
        if not Scope(datasets=task.sql.writable).has_dataset(namespace):
            return refusal(f"it writes {name[:200]}, which its sender's token may not")
    found = _keyed(reading, {datasets[key]: name.scope for key, name in task.names.items()}, inputs + outputs)
    if any(len(name.name) > limits.max_name_length for name in found.names):
        return refusal(str(limits.exceeded("max_name_length", "the length of a table's name")))
    return found


def refusal(cause: str) -> AnalysisResult:
    return AnalysisResult(Analysis(warning=set_aside(cause)))


def next_try(failures: int, failed_at: Instant) -> Instant:
    """The pause is a second, then four times as long each time, and an hour after MOST_TRIES."""
    seconds: int = 4 ** (failures - 1) if failures < MOST_TRIES else 3600
    return failed_at + seconds * 1_000_000


def interruption(*, will_retry: bool) -> str:
    when = "" if will_retry else " after its next run"
    return f"The process that analysed the job's SQL stalled or died. The SQL will be tried again{when}."


def _without_forgotten(reading: SqlReading) -> SqlReading:
    def stays(dataset: Dataset) -> bool:
        return FORGOTTEN_TABLE not in dataset[1].lower()

    reading.writes = [write for write in reading.writes if stays(write.target)]
    for write in reading.writes:
        write.sources = [source for source in write.sources if stays(source.dataset)]
    reading.consulted = list(filter(stays, reading.consulted))
    return reading


def _keyed(reading: SqlReading, scopes: Mapping[Dataset, Key], reported: tuple[Dataset, ...]) -> AnalysisResult:
    names: dict[Dataset, NameRecord] = {}

    def key(dataset: Dataset) -> Key:
        namespace, name = dataset
        # Any event's spelling is shown in preference to the SQL's.
        seen = Sighting(FOREVER, indirect=True)
        whole = address_of(namespace).without_partition(name)
        record = NameRecord(namespace, whole, seen, scopes.get(dataset, ""), certainty=Certainty.UNCONFIRMED)
        return names.setdefault(dataset, record).key

    writes = reading.writes
    found = Analysis(
        writes={key(each.target): {key(one.dataset): set(one.relations) for one in each.sources} for each in writes},
        unresolved={(key(one.dataset), key(each.target)) for each in writes for one in each.sources if one.unresolved},
        named=set(map(key, reading.named)),
        temporary=set(map(key, reading.temporary)),
        loaded=set(map(key, reading.loaded)),
        selected={key(each.target): each.columns for each in writes if each.columns and not _copies_itself(each)},
        respelled={key(old): key(new) for old, new in reading.respelled},
        consulted=set(map(key, reading.consulted)),
        warning=reading.warning,
    )
    for dataset in reported:
        key(dataset)
    return AnalysisResult(found, tuple(names.values()))


def _copies_itself(write: SqlWrite) -> bool:
    """Whether the table is its own source. Its select list may then come from the very schema that it would replace."""
    own = (source for source in write.sources if source.dataset == write.target)
    return any(each.directness is Directness.DIRECT for source in own for each in source.relations)

"""A run's SQL and datasets are the input of an analysis, which is done once for all the runs that share them."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from domain.history.reports import Mode, Report, Sources, unite
from domain.instants import Instant
from domain.keys import Key, key_of

FLINK = "flink"
# What stored SQL says in place of a table that was forgotten, followed by a number.
FORGOTTEN_TABLE = "catchment_forgotten_"


class SqlText(NamedTuple):
    query: str
    dialect: str | None
    # The globs of the namespaces that it may write. Empty for any.
    writable: tuple[str, ...] = ()

    @property
    def is_long(self) -> bool:
        """Whether it may take seconds to analyse."""
        return len(self.query) > 50_000


class AnalysisInput(NamedTuple):
    sql: Key
    inputs: tuple[Key, ...]
    outputs: tuple[Key, ...]

    @property
    def key(self) -> Key:
        return key_of(self)


class Analysis(msgspec.Struct, omit_defaults=True):
    """What the SQL says under today's schemas. If it has no writes, the producer's report is used as it is."""

    writes: dict[Key, Sources] = {}
    # The (source, target) of each link that may have more relations than the SQL shows.
    unresolved: set[tuple[Key, Key]] = set()
    # The event's datasets that the SQL names, and those of them that exist only while it runs.
    named: set[Key] = set()
    temporary: set[Key] = msgspec.field(default=set(), name="passing")
    # The outputs that it fills from files, which only the event names.
    loaded: set[Key] = set()
    # The columns of each target that takes them from a select list.
    selected: dict[Key, list[str]] = {}
    # The database's spelling of each name that the event spells differently.
    respelled: dict[Key, Key] = {}
    # The names whose schemas it asked for. No other schema can change the analysis.
    consulted: set[Key] = set()
    warning: str | None = None

    def read(self) -> set[Key]:
        return {source for sources in self.writes.values() for source in sources}

    def names(self) -> set[Key]:
        return self.read().union(
            self.writes,
            self.named,
            self.temporary,
            self.loaded,
            self.respelled,
            self.respelled.values(),
            self.consulted,
        )


class AnalysisUse(NamedTuple):
    """The analysis that a run or a declaration needs now, and the one that it needed before this event."""

    before: AnalysisInput | None
    now: AnalysisInput | None
    job_id: int
    step_key: Key
    # BEGINNING until the run has completed, since only then is its select list the table's schema.
    at: Instant
    last_at: Instant


def analysis_input_of(reports: Sequence[Report]) -> AnalysisInput | None:
    """`reports` are those of one run. A storage path is replaced by its table, since the SQL names the table."""
    if not any(report.sql for report in reports):
        return None
    run = unite(reports)
    inputs = {run.input_tables.get(name, name) for name in run.inputs}
    outputs = {output.table or name for name, output in run.written().items()}
    if not run.sql or run.mode is Mode.TEST or not (inputs or outputs):
        return None
    return AnalysisInput(run.sql, tuple(sorted(inputs)), tuple(sorted(outputs)))


def set_aside(cause: str) -> str:
    return f"The job's SQL was set aside: {cause}."

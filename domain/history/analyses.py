"""A run's SQL and datasets make a question, which is analysed once for all the runs that share it."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from domain.history.reports import Mode, Report, Sources, unite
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
        """It may take seconds to analyse."""
        return len(self.query) > 50_000


class AnalysisInput(NamedTuple):
    sql: Key
    inputs: tuple[Key, ...]
    outputs: tuple[Key, ...]

    @property
    def key(self) -> Key:
        return key_of(self)


class Analysis(msgspec.Struct, omit_defaults=True):
    """What the SQL says under today's schemas. Without writes, the producer's report stands."""

    writes: dict[Key, Sources] = {}
    # The (source, target) of each link that may have more relations than the SQL shows.
    unresolved: set[tuple[Key, Key]] = set()
    # The event's datasets that the SQL names, and those of them that exist only while it runs.
    named: set[Key] = set()
    passing: set[Key] = set()
    # The outputs that it fills from files, which only the event names.
    loaded: set[Key] = set()
    # The columns of each target that takes them from a select list.
    selected: dict[Key, list[str]] = {}
    # For an event's spelling of a name, the database's.
    respelled: dict[Key, Key] = {}
    # No schemas but these can change the answer.
    consulted: set[Key] = set()
    warning: str | None = None

    def read(self) -> set[Key]:
        return {source for sources in self.writes.values() for source in sources}

    def names(self) -> set[Key]:
        return self.read().union(
            self.writes, self.named, self.passing, self.loaded, self.respelled, self.respelled.values(), self.consulted
        )


def analysis_input_of(reports: Sequence[Report]) -> AnalysisInput | None:
    """`reports` are those of one run. SQL names a table where an event may name its storage."""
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

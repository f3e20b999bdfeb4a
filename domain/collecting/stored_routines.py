"""The lineage of a database's procedures, functions and triggers. Each is a job."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from domain.collecting.events import CRAWL, Job, Reading
from domain.collecting.plain import Surroundings
from domain.collecting.scripts import PlainScript
from domain.collecting.survey import Survey, TableName
from domain.history.analyses import Home, SqlText
from domain.naming.names import address_of, normalise
from domain.secrets.sql import blank_sql
from domain.sql.dialects import dialect_named, dialect_of, habits_of
from domain.sql.errors import NotUnderstoodError
from domain.sql.findings import ScriptError, ScriptFile
from domain.sql.scripting.library import routine_of


def read_routines(
    survey: Survey, schemas: Sequence[str], warn: Callable[[str], None]
) -> Iterator[tuple[str, Job, Reading | None]]:
    """Each with its schema. One that cannot be read has no reading, and keeps the lineage that it had."""
    if not survey.routines:
        return
    texts = _texts(survey)
    known = Surroundings(dialect_named(survey.dialect) or "", Home(survey.namespace))
    known.schemas = {
        normalise(*survey.dataset(name)): [each.name for each in table.columns] for name, table in survey.tables.items()
    }
    for text in texts.values():
        with suppress(NotUnderstoodError):
            routine = routine_of(text, dialect_of(known.dialect))
            if routine and all(each.is_idle for each in (routine, *routine.overloads)):
                known.idle.add(text.routine.lower())
            elif routine:
                known.learn(text)
    for name, text in texts.items():
        if schemas and name.schema not in schemas:
            continue
        job = Job(CRAWL, f"{address_of(survey.namespace).namespace}/{text.routine}")
        try:
            reading = _read(text, known)
        except ScriptError as error:
            warn(f"The routine {text.routine} has no lineage: {error.cause}")
            yield name.schema, job, None
            continue
        if reading:
            for remark in reading.findings.remarks:
                warn(remark)
            yield name.schema, job, reading


def _texts(survey: Survey) -> dict[TableName, SqlText]:
    overloads = defaultdict(list)
    for schema, name, definition in sorted(survey.routines):
        overloads[TableName(schema, name)].append(blank_sql(definition))
    dialect = dialect_named(survey.dialect) or ""
    separator = habits_of(dialect_of(dialect)).separator

    def home(name: TableName) -> Home:
        """Where a name has no schema above it, as in MySQL, a routine's tables are in its own database."""
        return Home(survey.namespace, f"{survey.database}.{survey.default_schema}" if survey.database else name.schema)

    return {
        name: SqlText(
            separator.join(filter(None, each)),
            dialect,
            home=home(name),
            routine=".".join(filter(None, [survey.database, *name])),
        )
        for name, each in overloads.items()
    }


def _read(text: SqlText, known: Surroundings) -> Reading | None:
    """None for a function or a trigger that moves no data."""
    if not text.query:
        raise ScriptError(1, "The database does not show its definition")
    known.home = text.home or known.home
    reading = PlainScript([ScriptFile(text.routine, text.query)], known).reading()
    if not reading.routine:
        return None
    # The crawl says better than a routine's own statements which columns its tables have.
    reading.routine, reading.findings.details = text.routine, {}
    return reading

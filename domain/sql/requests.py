"""One run's SQL, and the statements that it comes to in the dialect that fits it best."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlglot import Dialect, exp

from domain.history.analyses import Home, PastTable, PastView, SqlText
from domain.history.reports import SqlRole
from domain.naming.names import address_of
from domain.naming.technologies import TechnologyKind
from domain.sql import statements as kinds
from domain.sql.dialects import dialects_to_try
from domain.sql.errors import NotUnderstoodError
from domain.sql.marks import mistakes_in
from domain.sql.naming import Dataset
from domain.sql.scripting.library import Library, defaults_of, routine_of
from domain.sql.scripting.runner import Runner


class SqlRequest(NamedTuple):
    query: str
    dialect: str | None
    # As the run's events spell them, sorted.
    inputs: tuple[Dataset, ...]
    outputs: tuple[Dataset, ...]
    role: SqlRole = SqlRole.SCRIPT
    certain_inputs: tuple[Dataset, ...] = ()
    home: Home | None = None
    # The routine that the job is, among those that the SQL defines.
    routine: str = ""
    idle: tuple[str, ...] = ()
    past: tuple[PastTable, ...] = ()
    views: tuple[PastView, ...] = ()
    # The definitions of the routines that it may call.
    known: tuple[SqlText, ...] = ()


class Followed(NamedTuple):
    dialect: Dialect
    statements: list[exp.Expr]
    # The script's, or else that of a routine which it calls.
    home: Home | None
    # Its statements are those of routines that nothing here calls, so they have replaced and dropped nothing.
    only_defines: bool

    @property
    def faults(self) -> int:
        return len(mistakes_in(self.statements))


def follow(request: SqlRequest, asked: set[str]) -> Followed:
    """Adds the routines that it asks for to `asked`, even if it then fails."""
    results: list[Followed] = []
    errors: list[NotUnderstoodError] = []
    for dialect in _dialects(request):
        try:
            results.append(_follow(request, dialect, asked))
        except NotUnderstoodError as error:
            errors.append(error)
        if results and not results[-1].faults:
            break
    if not results:
        raise errors[0]
    return min(results, key=lambda each: each.faults)


def _dialects(request: SqlRequest) -> list[Dialect]:
    namespaces = [namespace for namespace, _ in request.outputs + request.inputs]
    # A call that says nothing else is in the dialect of what it calls.
    of_routines = {each.dialect for each in request.known}
    stated = request.dialect or (of_routines.pop() if len(of_routines) == 1 and not namespaces else None)
    return dialects_to_try(stated, namespaces)


def _databases(request: SqlRequest) -> Iterator[str]:
    if request.home:
        yield request.home.namespace
    named = (namespace for namespace, _ in request.outputs + request.inputs)
    yield from (each for each in named if address_of(each).kind is not TechnologyKind.STORAGE)


def _follow(request: SqlRequest, dialect: Dialect, asked: set[str]) -> Followed:
    def definitions(label: str) -> list[SqlText]:
        asked.add(label)
        return [each for each in request.known if each.label == label]

    library = Library(dialect, definitions, set(_databases(request)), request.idle)
    runner = Runner(dialect, library.find, defaults=defaults_of(request.home))
    own = SqlText(request.query, request.dialect, home=request.home, routine=request.routine)
    if request.routine and (routine := routine_of(own, dialect)):
        routines = [routine]
    else:
        runner.run(request.query)
        # A collector, which gives a home, makes each of them a job of its own.
        may_stand_for_them = runner.routines and request.outputs and not request.home
        only_defines = may_stand_for_them and not any(map(kinds.uses_rows, runner.statements))
        routines = [each for each in runner.routines if only_defines and each.is_job]
    for each in routines:
        runner.run_routine(each)
    home = request.home or next((each.home for each in library.used), None)
    return Followed(dialect, runner.statements, home, only_defines=bool(routines))

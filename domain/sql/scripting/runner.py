"""Goes through a script as the database would, and lists the plain statements that it comes to."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import count

from sqlglot import Dialect, exp

from domain.sql import statements as kinds
from domain.sql.dialects import habits_of
from domain.sql.errors import NotUnderstoodError, cause_of
from domain.sql.externals import locations_of
from domain.sql.marks import CONDITIONAL, DEFAULTS, LOCATIONS, SPOT, UNSET, Defaults, Spot, Unread, hidden_table, unset
from domain.sql.parsing import mended, parse_statement, parse_value, unread
from domain.sql.phrases import Phrase
from domain.sql.places import Stages, mark_places, place
from domain.sql.rewriting import select_of
from domain.sql.scripting import functions, session, steps
from domain.sql.scripting.routines import Routine, anonymous, arguments_by_key, routines_in
from domain.sql.scripting.splitting import Piece, Role, split
from domain.sql.scripting.texts import texts_of
from domain.sql.scripting.variables import Held, Variables, key_of_variable, rows_of
from domain.sql.templates import rendered
from domain.sql.transfers import restate_transfer

# Finds a routine that the script does not define.
FindRoutine = Callable[[exp.Table], Routine | None]

# Calls can multiply a short script without end.
MOST_CALLED_STATEMENTS = 10_000
_GIVES_ROWS = ("SELECT", "WITH", "CALL", "EXEC", "EXECUTE", "INSERT", "UPDATE", "DELETE", "MERGE", "CREATE")


@dataclass
class _Rows:
    """What bare queries gave, where that goes to a variable or a table and not to the client."""

    tables: list[str] = field(default_factory=list)
    # For each column of a query that reads no table.
    texts: list[list[str]] = field(default_factory=list)

    def query(self) -> exp.Query:
        queries = [rows_of(Held(table)) for table in self.tables] or [select_of([exp.Null()])]
        return exp.union(*queries, distinct=False, copy=False) if queries[1:] else queries[0]


@dataclass
class _Frame:
    variables: Variables
    defaults: Defaults
    spot: Spot
    # Its lines are those of another text, so the spot stays that of the statement which led here.
    keeps_spot: bool = False
    is_conditional: bool = False
    rows: _Rows | None = None
    callers: tuple[Routine, ...] = ()


class Runner:
    def __init__(
        self,
        dialect: Dialect,
        find_routine: FindRoutine = lambda _: None,
        stages: Stages | None = None,
        defaults: Defaults | None = None,
    ) -> None:
        self._dialect, self._habits, self._find_routine = dialect, habits_of(dialect), find_routine
        self._frame = _Frame(Variables(), defaults or Defaults(), Spot())
        self._settings: dict[str, str] = {}
        self._names = (f"catchment_rows_{number}" for number in count())
        self._room = MOST_CALLED_STATEMENTS
        self.statements: list[exp.Expr] = []
        self.routines: list[Routine] = []
        self.stages = dict(stages or {})

    def run(self, sql: str, file: str = "") -> None:
        """A later script goes on where this one ends. Only a fault of the whole text, an open quote, is raised."""
        self._frame.spot = Spot(file)
        self._run(split(Phrase.of(rendered(sql, self._dialect, self._settings), self._dialect)))

    def run_routine(self, routine: Routine) -> None:
        """As a call would, whose arguments are not known."""
        self._frame.spot = Spot(routine.file, routine.whole.line)
        with self._costing_only(routine.header[:0]):
            for each in (routine, *routine.overloads):
                self._enter(each, None)

    def _run(self, pieces: Iterable[Piece]) -> None:
        frame = self._frame
        was_conditional = frame.is_conditional
        for piece in pieces:
            if not piece.phrase:
                continue
            if not frame.keeps_spot:
                frame.spot = frame.spot._replace(line=piece.phrase.line)
            frame.is_conditional = was_conditional or piece.is_conditional
            if piece.role is Role.STATEMENT:
                self._statement(piece.phrase)
                continue
            with self._costing_only(piece.phrase[:0]):
                if piece.role is Role.ROUTINE:
                    self.routines += routines_in(piece, frame.spot.file, frame.defaults)
                else:
                    self._follow(
                        steps.looped(piece.phrase) if piece.role is Role.LOOP else steps.declared(piece.phrase)
                    )
        frame.is_conditional = was_conditional

    @contextmanager
    def _costing_only(self, statement: Phrase) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            cause, frame = cause_of(error), self._frame
            is_value = frame.rows and statement.word(0) == "SELECT" and "FROM" not in statement.words
            if is_value and not frame.variables.may_feed(statement):
                # Nothing from a table goes into it.
                return
            line = error.line if isinstance(error, NotUnderstoodError) and not self._frame.keeps_spot else None
            self._give_up(unread(statement, cause), line)

    @contextmanager
    def _within(self, frame: _Frame) -> Iterator[None]:
        outer, self._frame = self._frame, frame
        try:
            yield
        finally:
            self._frame = outer

    def _give_up(self, statement: Unread, line: int | None = None) -> None:
        self._emit(statement)
        if line:
            statement.meta[SPOT] = self._frame.spot._replace(line=line)
        if self._frame.rows:
            self._emit(select_of([exp.Star()], hidden_table(statement.text("cause"))))

    def _statement(self, statement: Phrase) -> None:
        with self._costing_only(statement):
            statement = mended(statement)
            if (text := restate_transfer(statement) or self._habits.restate(statement)) is not None:
                self._run(split(statement.restated(text)))
            elif statement.word(0) == "DO" and statement.strings():
                self._enter(anonymous(statement), None)
            elif statement.words == ["INCLUDE"]:
                self._emit(Unread(cause="it runs another file", is_call=True))
            elif (found := steps.steps_of(statement, self._habits, self._frame.variables)) is not None:
                self._follow(found)
            elif (defaults := session.defaults_after(statement, self._frame.defaults)) is not None:
                self._frame.defaults = defaults
            elif (stages := session.stages_of(statement)) is not None:
                self.stages |= stages
            else:
                for each in self._with_names(statement):
                    self._plain(each)

    def _follow(self, found: Iterable[steps.Step]) -> None:
        for step in found:
            match step:
                case steps.Assignment():
                    self._assign(step, self._frame.variables)
                case steps.Call(name, arguments):
                    self._call(name.table(), arguments)
                case steps.Execution():
                    self._execute(step)
                case steps.Filling(insert, source):
                    query = self._rows(source).query().sql(self._dialect)
                    self._statement(insert.restated(f"{insert} {query}"))
                case Phrase():
                    self._statement(step)

    def _with_names(self, statement: Phrase) -> Iterator[Phrase]:
        """The statement with each name that IDENTIFIER(…) may give."""
        at = next((at for at in statement.positions("IDENTIFIER") if statement.word(at + 1) == "("), None)
        if at is None or statement.word(at - 1) == "AS":
            yield statement
            return
        inside, variables = statement.inside(at + 1), self._frame.variables
        value = parse_value(inside)
        variable = variables.mentioned(value)
        is_result = (
            variable is not None and variable.is_result and not isinstance(value, exp.Placeholder | exp.Parameter)
        )
        for name in [each.table for each in variable.held] if variable and is_result else texts_of(value, variables):
            self._spend(1)
            yield from self._with_names(statement.edited([(at, at + len(inside) + 3, f" {name} ")]))

    def _plain(self, phrase: Phrase) -> None:
        frame = self._frame
        for statement in parse_statement(self._without_constants(phrase)):
            if frame.rows and isinstance(statement, exp.Select) and not statement.args.get("from_"):
                frame.rows.texts = [texts_of(each, frame.variables) for each in statement.selects]
            if self._is_call(statement):
                continue
            mark_places(statement, self._dialect, self._habits.file_functions, self.stages)
            if kinds.creates_table(statement) and (paths := locations_of(phrase)):
                statement.meta[LOCATIONS] = [place(path, self._dialect, self.stages) for path in paths]
            for function in functions.table_functions(statement):
                self._read_through(function)
            reads_tables = statement.find(exp.Table) is not None
            frame.variables.fill(statement, bare_names=not (self._habits.variables_need_colon and reads_tables))
            if UNSET.search(phrase.sql, phrase.tokens[0].start, phrase.tokens[-1].end + 1) and functions.blank_unset(
                statement
            ):
                self._emit(Unread(cause="a part of it is only known when the SQL runs"))
            self._emit(statement)

    def _without_constants(self, insert: Phrase) -> Phrase:
        """A seed's or a dump's rows say nothing, and would take most of the time."""
        at = insert.find("VALUES") if insert.word(0) == "INSERT" else None
        if at is None or insert.word(at + 1) != "(" or insert.positions("SELECT", "CONFLICT", "DUPLICATE", "INTO")[1:]:
            return insert
        is_constant = "SELECT" not in insert.words and not self._frame.variables.may_feed(insert[at:])
        return insert.restated(f"{insert[:at]} VALUES (NULL)") if is_constant else insert

    def _emit(self, statement: exp.Expr) -> None:
        frame = self._frame
        if frame.rows and kinds.is_bare_query(statement):
            if not statement.find(exp.Table):
                return
            frame.rows.tables.append(self._keep(statement))
            return
        if frame.defaults != Defaults():
            for table in statement.find_all(exp.Table):
                table.meta[DEFAULTS] = frame.defaults
        statement.meta.update({SPOT: frame.spot, CONDITIONAL: frame.is_conditional})
        self.statements.append(statement)

    def _keep(self, query: exp.Expr, columns: Sequence[exp.Expr] = ()) -> str:
        """Puts the rows into a new temporary table, and returns its name."""
        name = next(self._names)
        target = exp.Schema(this=exp.table_(name), expressions=[each.copy() for each in columns])
        temporary = exp.Properties(expressions=[exp.TemporaryProperty()])
        self._emit(exp.Create(this=target, kind="VIEW", expression=query, properties=temporary))
        return name

    def _rows(self, value: Phrase) -> _Rows:
        """Runs a statement or an expression for its result."""
        value, rows, variables = value.unwrapped(), _Rows(), self._frame.variables
        end = value.name_end(0)
        is_name = end == len(value) or (value.word(end) == "(" and "." not in value.words[:end])
        variable = variables[key] if value and (key := key_of_variable(value)) in variables else None
        if variable and variable.is_result and is_name and end <= 1 + (value.word(0) in ("@", ":")):
            return _Rows([each.table for each in variable.held], [variable.texts])
        if len(value) == 1 and (value.strings() or value.word(0).isdigit()):
            rows.texts = [[value.tokens[0].text]]
        elif value:
            with self._within(replace(self._frame, rows=rows)):
                self._statement(value if value.word(0) in _GIVES_ROWS else value.restated(f"SELECT {value}"))
        return rows

    def _assign(self, step: steps.Assignment, variables: Variables) -> None:
        keys, value, is_declaration, is_part = step
        rows = self._rows(value) if value else _Rows()
        # `DECLARE a, b DEFAULT 0` gives each the same.
        names = [f"c{position}" for position in range(len(keys))] if keys[1:] and not is_declaration else []
        tables = (
            [self._keep(rows.query(), list(map(exp.to_identifier, names)))] if names and rows.tables else rows.tables
        )
        for position, key in enumerate(keys):
            if is_declaration:
                variables.declare(key)
            held = [Held(table, names[position] if names else None) for table in tables]
            texts = next(iter(rows.texts[position if names else 0 :]), [unset(key)]) if value else []
            # One that is computed from its own old value has that among its origins already.
            is_changed = value is not None and key.lstrip("@") in (token.text.lower() for token in value.tokens)
            variables.assign(key, held, texts, keeps_old=is_part or (self._frame.is_conditional and not is_changed))
            variables[key].is_result = bool(held) and not names and not rows.texts

    def _execute(self, step: steps.Execution) -> None:
        frame = self._frame
        value = parse_value(step.text)
        texts = texts_of(value, frame.variables)
        if variable := frame.variables.mentioned(value.unnest()):
            variable.is_spent = True
        inner = Variables(frame.variables, sees_all=True)
        for key, argument in steps.bound(step.arguments):
            self._assign(steps.Assignment([key], argument, is_declaration=True), inner)
        if any(map(frame.variables.may_feed, step.arguments)):
            texts = list(map(steps.with_named_placeholders, texts))
        for text in texts:
            with self._costing_only(step.text[:0]), self._within(replace(frame, variables=inner, keeps_spot=True)):
                if UNSET.match(text.strip()):
                    raise NotUnderstoodError("the SQL that it executes is only known when it runs")
                pieces = split(Phrase.of(rendered(text, self._dialect, {}), self._dialect))
                self._spend(len(pieces))
                self._run(pieces)

    def _is_call(self, statement: exp.Expr) -> bool:
        """Follows `SELECT load_orders()`, which is there for what the function does."""
        function = functions.lone_function(statement) if self._habits.functions_write else None
        if function is None:
            return False
        name, arguments = functions.name_of(function), functions.arguments_of(function, self._dialect)
        # Where its value is used, it is most likely a built-in function.
        is_used = self._frame.rows is not None or isinstance(statement.expressions[0], exp.Alias)
        return self._call(name, arguments, is_certain=not is_used)

    def _call(self, name: exp.Table, arguments: Sequence[Phrase], *, is_certain: bool = True) -> bool:
        """Returns whether the routine is known."""
        shown = ".".join(part.name for part in name.parts)[:200]
        if re.fullmatch(self._habits.harmless_calls, shown.lower()):
            return False
        name.meta[DEFAULTS] = self._frame.defaults
        own = [each for each in self.routines if kinds.may_be_same(kinds.name_of(each.name), kinds.name_of(name))]
        if routine := own[-1] if own else self._find_routine(name):
            for each in (routine, *routine.overloads):
                with self._costing_only(each.header[:0]):
                    self._enter(each, arguments, keeps_spot=not own)
        elif is_certain:
            self._give_up(Unread(cause=f"it calls {shown}, whose definition is not known", is_call=True))
        return routine is not None

    def _enter(self, routine: Routine, arguments: Sequence[Phrase] | None, *, keeps_spot: bool = False) -> None:
        outer = self._frame
        if any(each.header is routine.header for each in outer.callers):
            return
        pieces, variables = list(routine.pieces()), Variables(outer.variables)
        self._spend(len(pieces) if outer.callers else 0)
        given = list(arguments_by_key(routine, arguments or ()))
        for parameter, argument in given:
            value = argument or (None if arguments is None else parameter.default)
            self._assign(steps.Assignment([parameter.key], value, is_declaration=True), variables)
        frame = replace(outer, variables=variables, callers=(*outer.callers, routine))
        frame.keeps_spot = keeps_spot or outer.keeps_spot
        if routine.kind:
            frame.defaults = session.defaults_within(routine, outer.defaults)
            frame.spot = frame.spot if frame.keeps_spot else Spot(routine.file)
        rows = frame.rows = _Rows() if outer.rows and routine.result_columns else outer.rows
        with self._within(frame):
            self._run(pieces)
        if outer.rows and rows and rows is not outer.rows and rows.tables:
            outer.rows.tables.append(self._keep(rows.query(), routine.result_columns))
        for parameter, argument in given:
            if parameter.is_output and argument:
                result = variables[parameter.key]
                outer.variables.assign(key_of_variable(argument), result.held, result.texts, keeps_old=True)

    def _read_through(self, function: exp.Anonymous) -> None:
        """Gives a table function the rows of its definition."""
        rows = _Rows()
        name, arguments = functions.name_of(function), functions.arguments_of(function, self._dialect)
        with self._within(replace(self._frame, rows=rows)):
            is_known = self._call(name, arguments, is_certain=False)
        if not is_known:
            functions.add_hidden_source(function)
        elif rows.tables:
            functions.put_rows(function, rows.query(), self._frame.variables)

    def _spend(self, statements: int) -> None:
        self._room -= statements
        if self._room < 0:
            raise NotUnderstoodError(f"its calls come to more than {MOST_CALLED_STATEMENTS:,} statements")

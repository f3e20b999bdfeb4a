"""Procedures, functions, triggers and tasks: what their definitions say, and which one a call means."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from sqlglot import Dialect, exp

from domain.sql.dialects import habits_of
from domain.sql.errors import NotUnderstoodError
from domain.sql.marks import UNSET, Defaults
from domain.sql.phrases import CHANGES, STRING, Phrase
from domain.sql.scripting.splitting import Piece, Role, split
from domain.sql.scripting.variables import key_of_variable
from domain.sql.templates import rendered

_SQL = ("sql", "plpgsql")
_MODES = {"IN", "OUT", "INOUT", "VARIADIC", "OUTPUT"}
_ACTS = {*CHANGES, "CREATE", "EXECUTE", "PERFORM", "CALL", "COPY", "TRUNCATE"}


class Parameter(NamedTuple):
    key: str
    is_output: bool
    default: Phrase | None


class Routine(NamedTuple):
    name: exp.Table
    # Empty for an anonymous block.
    kind: str
    header: Phrase
    whole: Phrase
    body: tuple[Piece, ...]
    file: str = ""
    # Those of the script where it was defined.
    defaults: Defaults = Defaults()
    # The one that its name gives.
    schema: exp.Expr | None = None
    # Later definitions under the same name. A call runs them all, since its types are not known.
    overloads: tuple["Routine", ...] = ()

    @property
    def parameters(self) -> list[Parameter]:
        header = self.header
        start = header.name_end(_name_position(header))
        listed = header.inside(start) if header.word(start) == "(" else header[start:-1]
        is_listed = header.word(start) in ("(", "@")
        return [_parameter(each) for each in listed.items()] if is_listed else []

    @property
    def signature(self) -> str:
        """What tells it from others of its name."""
        start = self.header.name_end(_name_position(self.header))
        if not habits_of(self.header.dialect).has_overloads or self.header.word(start) != "(":
            return ""
        return ",".join(each[: each.before("=", "DEFAULT")].flat.lower() for each in self.header.inside(start).items())

    @property
    def result_columns(self) -> list[exp.Expr]:
        """Those of RETURNS TABLE (…)."""
        at = self.header.find("TABLE", start=self.header.before("RETURNS"))
        columns = self.header.inside(at + 1).items() if at and self.header.word(at + 1) == "(" else []
        return [each.table().this for each in columns if each.word(0) not in ("PRIMARY KEY", "UNIQUE", "INDEX")]

    @property
    def is_job(self) -> bool:
        """A function that only computes a value is none."""
        if self.kind != "FUNCTION":
            return self.kind != "PACKAGE"
        if self.language not in _SQL:
            return False
        result = self.header[self.header.before("RETURNS") :]
        has_rows = result.word(1) == "SETOF" or "TABLE" in (*result.words[:4], *self.whole.words[:4])
        with suppress(NotUnderstoodError):
            return has_rows or any(piece.phrase.positions(*_ACTS) for piece in self.pieces())
        return True

    @property
    def serves_triggers(self) -> bool:
        return self.header.word(self.header.before("RETURNS") + 1) == "TRIGGER"

    @property
    def is_idle(self) -> bool:
        return self.kind == "FUNCTION" and self.language in _SQL and not self.is_job

    @property
    def language(self) -> str:
        at = self.header.before("LANGUAGE", start=2 if self.kind else 0) + 1
        name = self.header.tokens[at].text.lower() if at < len(self.header) and self.kind != "TRIGGER" else ""
        return name if name.isidentifier() else "sql"

    def pieces(self) -> Iterator[Piece]:
        """What a call of it runs."""
        header = self.header
        if self.language not in _SQL:
            raise NotUnderstoodError(f"the body of {self.name.name[:200] or 'a block'} is in {self.language[:30]}")
        yield from split(header.restated(self._preamble()), is_body=True)
        for at, word in header.outermost(1) if not self.body else ():
            if word == STRING and (header.word(at - 1) == "AS" or not self.kind):
                body = rendered(header.tokens[at].text, header.dialect, {})
                yield from split(header[at:].restated(body), is_body=True)
        yield from self.body
        if self.kind == "FUNCTION" and (outputs := [each.key for each in self.parameters if each.is_output]):
            yield Piece(header.restated(f"RETURN {', '.join(outputs)}"))
        if (result := header[header.before("RETURNS") + 1 :]).word(0) == "@":
            yield Piece(header.restated(f"SELECT * FROM {result[:2]}"))

    def _preamble(self) -> str:
        """What the header does before the body runs."""
        header = self.header
        if self.kind == "TRIGGER" and (at := header.find("ON")) and header.word(at + 1) not in ("DATABASE", "ALL"):
            rows = f"SELECT * FROM {header.name_at(at + 1)}"
            if header.words[-1] == "AS":
                return f"CREATE TEMPORARY VIEW inserted AS {rows}; CREATE TEMPORARY VIEW deleted AS {rows}"
            return f"new := ({rows}); old := ({rows})"
        if (at := header.find("RETURNS")) and header.word(at + 1) == "@":
            return f"DECLARE {header[at + 1 : header.before(')', start=at) + 1]}"
        if (at := header.find("SEARCH_PATH")) and header.word(at - 1) == "SET":
            return str(header[at - 1 : header.before("AS", "LANGUAGE", "SET", "SECURITY", "BEGIN", start=at)])
        return ""


def routines_in(definition: Piece, file: str, defaults: Defaults) -> Iterator[Routine]:
    """The routine, and those that it declares: a package's are named after it."""
    header, whole = definition.phrase, definition.whole or definition.phrase
    kind = {"PROC": "PROCEDURE", "BODY": "PACKAGE"}.get(header.word(0), header.word(0))
    # Teradata's macros are run, and DuckDB's are functions.
    kind = "FUNCTION" if kind == "MACRO" and not habits_of(header.dialect).executes_routines else kind
    at = _name_position(header)
    if header.has(at, "IDENTIFIER", "(", STRING, ")"):
        header = header.edited([(at, at + 4, header.tokens[at + 2].text)])
    name = header.table(at)
    if UNSET.search(name.name):
        raise NotUnderstoodError(f"the name {name.name[:200]} is only known when the SQL runs")
    if kind != "PACKAGE":
        yield Routine(name, kind, header, whole, definition.body, file, defaults, name.args.get("db"))
        return
    shared = tuple(piece for piece in definition.body if piece.role is Role.DECLARATION)
    for member in (piece for piece in definition.body if piece.role is Role.ROUTINE and piece.body):
        for each in routines_in(member, file, defaults):
            full = exp.Table(this=each.name.this, db=name.this.copy(), catalog=name.args.get("db"))
            yield each._replace(name=full, schema=name.args.get("db"), whole=whole, body=(*shared, *each.body))


def anonymous(block: Phrase) -> Routine:
    """PostgreSQL's DO."""
    return Routine(exp.table_(""), "", block, block, ())


def idle(name: exp.Table, dialect: Dialect) -> Routine:
    """Stands for a function that is known to move no data."""
    nothing = Phrase.of("BEGIN END", dialect)
    return Routine(name, "FUNCTION", nothing, nothing, ())


def arguments_by_key(routine: Routine, arguments: Sequence[Phrase]) -> Iterator[tuple[Parameter, Phrase | None]]:
    named, positional = {}, []
    for argument in arguments:
        value = argument[:-1] if argument.words[-1] in ("OUTPUT", "OUT") else argument
        end = value.name_end(0)
        if value.word(end) in ("=>", ":=") or (value.word(end) == "=" and value.word(0) == "@"):
            named[key_of_variable(value)] = value[end + 1 :]
        else:
            positional.append(value)
    for position, parameter in enumerate(routine.parameters):
        given = named.get(parameter.key, next(iter(positional[position:]), None))
        yield parameter, given


def _name_position(header: Phrase) -> int:
    return 4 if header.word(1) == "IF" else 1


def _parameter(item: Phrase) -> Parameter:
    start = next((at for at, word in enumerate(item.words) if word not in _MODES), 0)
    default = item.find("=", ":=", "DEFAULT")
    is_output = not {"OUT", "INOUT", "OUTPUT"}.isdisjoint(item.words)
    return Parameter(key_of_variable(item[start:]), is_output, item[default + 1 :] if default else None)

"""Tells the statements of procedural SQL apart, by their words. None of them is a statement that sqlglot reads."""

import re
from collections.abc import Container, Iterator, Sequence
from itertools import count
from typing import NamedTuple

from domain.sql.dialects import Habits
from domain.sql.phrases import STRING, Phrase
from domain.sql.scripting.variables import key_of_variable

_WITHOUT_DATA = {
    "RAISE",
    "SIGNAL",
    "RESIGNAL",
    "THROW",
    "LEAVE",
    "ITERATE",
    "BREAK",
    "CONTINUE",
    "EXIT",
    "GOTO",
    "NULL",
}
_WITHOUT_DATA |= {
    "GET",
    "MOVE",
    "WAITFOR",
    "DBCC",
    "SAVE",
    "DENY",
    "RECONFIGURE",
    "REVERT",
    "ENABLE",
    "DISABLE",
    "AWAIT",
}
_WITHOUT_DATA |= {"PRINT", "RAISERROR", "CLOSE", "DEALLOCATE", "ASSERT", "BACKUP", "RESTORE", "BEGIN TRANSACTION"}
_ARGUMENT = "catchment_argument_"
_PLACEHOLDER = re.compile(r"('[^']*')|\?|(?<![\w:]):\w+")
_NOT_VARIABLES = ("PRAGMA", "TYPE", "SUBTYPE")
_ASSIGNS = (":=", "=", "DEFAULT")


class Assignment(NamedTuple):
    keys: list[str]
    # An expression, or a statement that gives rows.
    value: Phrase | None
    is_declaration: bool = False
    # It sets one field or item, and leaves the others.
    is_part: bool = False


class Call(NamedTuple):
    name: Phrase
    arguments: list[Phrase]


class Execution(NamedTuple):
    """Dynamic SQL."""

    text: Phrase
    # What it is given, as `@name = value`, or by position.
    arguments: list[Phrase]


class Filling(NamedTuple):
    """T-SQL's INSERT … EXEC."""

    insert: Phrase
    source: Phrase


# A phrase is another statement to run in its place.
Step = Assignment | Call | Execution | Filling | Phrase


def declared(item: Phrase) -> Iterator[Step]:
    """A variable or a cursor."""
    while item.word(0) in ("OR", "REPLACE", "VARIABLE", "VAR"):
        item = item[1:]
    if not item or item.word(0) in _NOT_VARIABLES:
        return
    if item.word(0) == "@" and (at := item[:4].find("TABLE")):
        yield item.restated(f"CREATE TABLE {item[:2]} {item[at + 1 :]}")
        return
    if item.find("CURSOR") is not None:
        value = item.find("FOR", "IS")
        yield Assignment(
            [key_of_variable(item[item.word(0) == "CURSOR" :])], item[value + 1 :] if value else None, True
        )
        return
    value = item.find(*_ASSIGNS)
    # All but the last of a list of names are single words.
    names = item[:value].items()
    keys = [key_of_variable(each) for at, each in enumerate(names) if not at or len(names[at - 1]) == 1]
    yield Assignment(keys, item[value + 1 :] if value else None, is_declaration=True)


def looped(head: Phrase) -> Iterator[Step]:
    at = head.find("IN", "AS")
    if not at:
        return
    rows = head[at + 1 :]
    rows = rows[rows.before("FOR") + 1 :] if rows.find("CURSOR") is not None else rows[rows.word(0) == "ARRAY" :]
    is_range = rows.find("TO") is not None or ".." in rows.flat.replace(" ", "")[:200].partition("'")[0]
    is_range &= rows.word(0) not in ("SELECT", "WITH")
    yield Assignment(_keys(head[:at]), None if is_range else rows, is_declaration=head.word(at - 1) != head.word(0))


def steps_of(statement: Phrase, habits: Habits, variables: Container[str]) -> list[Step] | None:
    """None for a statement of plain SQL."""
    first = statement.word(0)
    after_name = statement.name_end(0)
    while statement.word(after_name) in ("(", "[", "."):
        closing = statement.before(")", "]", start=after_name)
        after_name = after_name + 2 if statement.word(after_name) == "." else closing + 1
    if statement.word(after_name) in (":=", "=") and first not in ("SET", "SELECT", "RETURN", "LET"):
        return [Assignment([key_of_variable(statement)], statement[after_name + 1 :], is_part=after_name > 1)]
    if first in _WITHOUT_DATA:
        return []
    if first == "LET":
        return list(declared(statement[1:]))
    if first == "SET":
        return _set(statement[1 + (statement.word(1) in ("VAR", "VARIABLE")) :], habits, variables)
    if first in ("RETURN", "PERFORM", "OPEN", "FETCH", "PREPARE"):
        return _with_rows(statement)
    if first in ("CALL", "EXEC", "EXECUTE"):
        return _executed(statement, habits, variables)
    if first in ("SELECT", "WITH", "INSERT", "UPDATE", "DELETE", "MERGE"):
        return _into_variables(statement, habits, variables)
    is_call = habits.calls_by_name and after_name >= len(statement) and first not in ("(", "COMMIT", "ROLLBACK", "END")
    return [_call(statement)] if is_call else None


def bound(arguments: Sequence[Phrase]) -> Iterator[tuple[str, Phrase]]:
    """Each argument of dynamic SQL, under every key by which the SQL may ask for it."""
    for position, argument in enumerate(arguments, 1):
        if argument.word(2) == "=":
            yield key_of_variable(argument), argument[3:]
        elif argument.word(len(argument) - 2) == "AS":
            yield f"@{key_of_variable(argument[-1:])}", argument[:-2]
        else:
            yield from ((f"{sign}{position}", argument[argument.word(0) == "IN" :]) for sign in ("@", _ARGUMENT))


def with_named_placeholders(sql: str) -> str:
    """Makes variables of those that go by position, which would otherwise be taken for a driver's."""
    positions = count(1)
    return _PLACEHOLDER.sub(lambda found: found[1] or f":{_ARGUMENT}{next(positions)}", sql)


def _keys(names: Phrase) -> list[str]:
    return [key_of_variable(each) for each in names.unwrapped().items()]


def _set(settings: Phrase, habits: Habits, variables: Container[str]) -> list[Step] | None:
    steps: list[Step] = []
    for item in settings.items() if settings.find("SELECT") is None else [settings]:
        at = item.find("=", ":=")
        if not at or (item.word(0) != "(" and at > 1 + (item.word(0) == "@")):
            continue
        keys = _keys(item[:at])
        # Snowflake sets `day`, and reads `$day`.
        keys = [key if key in variables or not habits.variables_need_colon else f"@{key}" for key in keys]
        value = item[item.before("FOR") + 1 :] if item.word(at + 1) == "CURSOR" else item[at + 1 :]
        steps += [Assignment(keys, value)] * all(key in variables or key.startswith("@") for key in keys)
    return steps or None


def _with_rows(statement: Phrase) -> list[Step]:
    """The statements that return a query, or name one."""
    first, rest = statement.word(0), statement[1:]
    if first == "PERFORM":
        return [Assignment([], statement.restated(f"SELECT {rest}"))]
    if first == "RETURN":
        rest = rest[rest.word(0) in ("QUERY", "TABLE") :].unwrapped()
        is_variable = statement.word(1) == "TABLE" and len(rest) == 1
        if is_variable:
            return [statement.restated(f"SELECT * FROM IDENTIFIER({rest})")]
        return [rest] * (rest.word(0) in ("SELECT", "WITH", "EXECUTE"))
    if first == "FETCH":
        into = statement.find("INTO")
        cursor = statement[into - 1 - (statement.word(into - 2) == "@") : into] if into else None
        return [Assignment(_keys(statement[into + 1 : statement.before("LIMIT")]), cursor)] if into else []
    at = rest.find("FOR", "FROM", "AS")
    if not at:
        return []
    value = rest[at + 1 :]
    if first == "PREPARE":
        is_text = value.word(0) in ("@", STRING) or len(value) == 1
        return [Assignment([key_of_variable(rest)], value if is_text else rest.restated(rest.literal(str(value))))]
    is_query = value.unwrapped().word(0) in ("SELECT", "WITH", "EXECUTE")
    return [Assignment([key_of_variable(rest)], value if is_query else rest.restated(f"EXECUTE IMMEDIATE {value}"))]


def _executed(statement: Phrase, habits: Habits, variables: Container[str]) -> list[Step]:
    rest = statement[1:]
    if rest.word(0) == "AS" or not rest:
        return []
    if rest.word(0) == "@" and rest.word(2) == "=":
        rest = rest[3:]
    if (into := rest.find("INTO")) and statement.word(0) != "CALL":
        end = rest.before("USING", start=into)
        names = rest[into + 1 + (rest.word(into + 1) == "STRICT") : end]
        return [Assignment(_keys(names), statement.edited([(into + 1, end + 1, "")]))]
    end = rest.name_end(0)
    if rest.tokens[end - 1].text.lower() == "sp_executesql":
        text, *arguments = (
            each[3:] if each.word(2) == "=" and not at else each for at, each in enumerate(rest[end:].items())
        )
        return [Execution(text, arguments[1:])]
    is_name = rest.word(0) not in ("IMMEDIATE", "(", "@", STRING) and key_of_variable(rest) not in variables
    if statement.word(0) == "CALL" or (is_name and habits.executes_routines):
        return [_call(rest[rest.word(0) in ("FUNCTION", "PROCEDURE") and len(rest) > 1 :])]
    if rest.word(0) in ("FUNCTION", "PROCEDURE"):
        return [_call(rest[1:])]
    rest = rest[rest.word(0) == "IMMEDIATE" :]
    using = rest.before("USING")
    if rest.find("AT") is not None and rest.word(0) == "(":
        return [Execution(rest.restated("remote"), [])]
    is_prepared = key_of_variable(rest) in variables and rest.word(1) == "("
    return [Execution(rest[: 1 if is_prepared else using], rest[using + 1 :].unwrapped().items())]


def _call(call: Phrase) -> Call:
    end = call.name_end(0)
    arguments = call.inside(end) if call.word(end) == "(" else call[end : call.before("WITH", start=end)]
    return Call(call[:end], arguments.items())


def _into_variables(statement: Phrase, habits: Habits, variables: Container[str]) -> list[Step] | None:
    if statement.word(0) == "INSERT" and (at := statement.find("EXEC", "EXECUTE")):
        return [Filling(statement[:at], statement[at:])]
    for at in statement.positions("INTO"):
        start = at + 1 + (statement.word(at + 1) == "STRICT")
        is_clause = statement.find("SELECT", "RETURNING") in range(at) and statement.word(at - 1) not in (
            "INSERT",
            "MERGE",
        )
        if (
            not is_clause
            or start >= len(statement)
            or (statement[:at].find("INSERT") and not statement.find("RETURNING"))
        ):
            continue
        if habits.selects_into_variables or key_of_variable(statement[start:]) in variables:
            end = statement.name_end(start)
            while statement.word(end) == ",":
                end = statement.name_end(end + 1)
            keys = _keys(statement[start:end])
            if returning := statement.find("RETURNING"):
                return [statement[:returning], Assignment(keys, None)]
            return [Assignment(keys, statement.edited([(at, end, " ")]))]
    return _assigned_by_select(statement, habits)


def _assigned_by_select(statement: Phrase, habits: Habits) -> list[Step] | None:
    """T-SQL's `SELECT @latest = max(day) FROM …`, which returns no rows."""
    start = statement.find("SELECT") if "@" in statement.words else None
    if start is None or statement[:start].find("INSERT") is not None:
        return None
    sign, end = "=" if habits.semicolons_are_optional else ":=", statement.before("FROM", "WHERE", start=start)
    signs = [at for at, word in statement[:end].outermost(start) if word == sign and statement.word(at - 2) == "@"]
    keys = [key_of_variable(statement[at - 2 :]) for at in signs]
    if signs and end == len(statement):
        ends = [*(at - 3 for at in signs[1:]), end]
        return [Assignment([key], statement[at + 1 : last]) for key, at, last in zip(keys, signs, ends, strict=True)]
    return [Assignment(keys, statement.edited((at - 2, at + 1, "") for at in signs))] if signs else None

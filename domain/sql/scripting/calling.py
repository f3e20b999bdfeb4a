"""The statements that call a routine, or run SQL that is in a string."""

import re
from collections.abc import Container, Iterator, Sequence
from itertools import count

from domain.sql.dialects import Habits
from domain.sql.phrases import STRING, Phrase
from domain.sql.scripting.assigning import keys_of
from domain.sql.scripting.steps import Assignment, Call, Execution, Step
from domain.sql.scripting.variables import key_of_variable

_ARGUMENT = "catchment_argument_"
_PLACEHOLDER = re.compile(r"('[^']*')|\?|(?<![\w:]):\w+")


def called(call: Phrase) -> Call:
    """A name, with its arguments in parentheses or after it."""
    end = call.name_end(0)
    arguments = call.inside(end) if call.word(end) == "(" else call[end : call.before("WITH", start=end)]
    return Call(call[:end], arguments.items())


def executed(statement: Phrase, habits: Habits, variables: Container[str]) -> list[Step]:
    """EXEC or EXECUTE."""
    rest = statement[1:]
    # T-SQL's `EXEC @status = load`.
    rest = rest[3:] if rest.word(0) == "@" and rest.word(2) == "=" else rest
    if not rest or rest.word(0) == "AS":
        return []
    if into := statement.find("INTO"):
        end = statement.before("USING", start=into)
        return [Assignment(keys_of(statement[into + 1 : end].after("STRICT")), statement.edited([(into, end, "")]))]
    end = rest.name_end(0)
    if rest.tokens[end - 1].text.lower() == "sp_executesql":
        text, *others = rest[end:].items()
        database = rest[:1] if rest.words[:end].count(".") > 1 else None
        return [Execution(text[3:] if text.word(2) == "=" else text, list(_bound(others[1:])), database)]
    is_name = rest.word(0) not in ("IMMEDIATE", "(", "@", STRING) and key_of_variable(rest) not in variables
    if rest.word(0) in ("FUNCTION", "PROCEDURE") or (is_name and habits.executes_routines):
        return [called(rest.after("FUNCTION", "PROCEDURE"))]
    if rest.word(0) == "(" and rest.find("AT"):
        # It runs on another server.
        return [Execution(rest.restated("remote"), [])]
    rest = rest.after("IMMEDIATE")
    is_prepared = key_of_variable(rest) in variables and rest.word(1) == "("
    text, arguments = (
        (rest[:1], rest[1:]) if is_prepared else (rest[: rest.before("USING")], rest[rest.before("USING") + 1 :])
    )
    return [Execution(text, list(_bound(arguments.unwrapped().items())))]


def with_named_placeholders(sql: str) -> str:
    """Makes variables of those that go by position, which would otherwise be taken for a driver's."""
    positions = count(1)
    return _PLACEHOLDER.sub(lambda found: found[1] or f":{_ARGUMENT}{next(positions)}", sql)


def _bound(arguments: Sequence[Phrase]) -> Iterator[tuple[str, Phrase]]:
    for position, argument in enumerate(arguments, 1):
        if argument.word(2) == "=":
            yield key_of_variable(argument), argument[3:]
        elif argument.word(len(argument) - 2) == "AS":
            yield f"@{key_of_variable(argument[-1:])}", argument[:-2]
        else:
            yield from ((f"{sign}{position}", argument.after("IN")) for sign in ("@", _ARGUMENT))

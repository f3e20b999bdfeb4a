"""One statement of plain SQL, as a tree. One that moves no data may have syntax that sqlglot does not know."""

import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

from sqlglot import exp

from domain.sql.dialects import habits_of
from domain.sql.dialects.habits import NAME
from domain.sql.errors import NotUnderstoodError
from domain.sql.marks import UNSET, Unread
from domain.sql.phrases import CHANGES, Edit, Phrase, words_in
from domain.sql.repairs import correct_tree, plain_create
from domain.sql.statements import moves_no_data

# It would quote the SQL of every statement that it does not know.
logging.getLogger("sqlglot").disabled = True
# It compiles the regular expressions in a query, and Python has its own opinion of them.
warnings.filterwarnings("ignore", category=FutureWarning, module="sqlglot")

_RENAMING = re.compile(rf"(?i){NAME} to {NAME}")
# Each round mends all that it finds, so only a chain of methods needs several.
_MOST_MENDINGS = 20
_ACTIONS = words_in("ADD ALTER CHANGE DISABLE DROP ENABLE MODIFY OWNER RENAME RESET SET VALIDATE")
_BEFORE_A_TARGET = {"INTO", "FROM", "OVERWRITE", "TABLE", "VIEW", "IGNORE", "ONLY", "IF", "NOT", "EXISTS"}


def mended(statement: Phrase) -> Phrase:
    for _ in range(_MOST_MENDINGS):
        if not (edits := sorted([*habits_of(statement.dialect).mend(statement), *_chained_calls(statement)])):
            break
        statement = statement.edited(edits)
    return statement


def _chained_calls(statement: Phrase) -> Iterator[Edit]:
    """In `(…).value(…)` sqlglot takes all that stands before the dot for a schema, and loses its columns."""
    for at in statement.positions("."):
        if statement.word(at - 1) == ")" and statement.word(at + 2) == "(":
            yield at, at + 2, " + method"


def parse_value(value: Phrase) -> exp.Expr:
    query = mended(value.restated(f"SELECT {value}")).tree() if value else None
    if not isinstance(query, exp.Select) or not query.selects:
        raise value.syntax_error()
    return query.selects[0]


def parse_statement(phrase: Phrase) -> Iterator[exp.Expr]:
    if phrase.word(0) in ("REPLACE", "UPSERT"):
        phrase = phrase.edited([(0, 1, "INSERT")])
    if phrase.word(0) == "RENAME":
        for old, new in _RENAMING.findall(phrase.flat):
            yield from parse_statement(phrase.restated(f"ALTER TABLE {old} RENAME TO {new}"))
        return
    first = phrase.tokens[0]
    if UNSET.search(first.text):
        raise NotUnderstoodError("a statement is only known when the SQL runs")
    command = exp.Command(this=first.text, expression=phrase.sql[first.end + 1 : phrase.tokens[-1].end + 1])
    is_opaque = first.token_type in phrase.dialect.tokenizer_class.COMMANDS
    statement = command if is_opaque else _parse_or_skip(phrase, command)
    if isinstance(statement, exp.Command) and not moves_no_data(statement):
        if phrase.word(0) == "CREATE" and phrase.find("TABLE", "VIEW"):
            raise phrase.syntax_error()
        raise NotUnderstoodError(f"the effect of its {first.text.upper()[:30]} statement is not known")
    if phrase.has(0, "ALTER", "TABLE") and statement.find(exp.Command) and (actions := _each_action(phrase)):
        yield from chain.from_iterable(map(parse_statement, actions))
        return
    if isinstance(statement, exp.Command) and phrase.has(0, "ALTER", "TABLE"):
        statement = _unparsed_alter(phrase) or statement
    if statement.args.get("properties") and statement.args["properties"].find(exp.ExecuteAsProperty):
        raise NotUnderstoodError("a table is filled from something that is not a query")
    correct_tree(statement, habits_of(phrase.dialect))
    yield statement


def _each_action(alter: Phrase) -> list[Phrase]:
    """An ALTER for each of its actions, if it has several, so that one which is not known spares the others."""
    start = alter.name_end(_target_after(alter, 1))
    actions = alter[start:].items()
    is_plain = len(actions) > 1 and all(each.word(0) in _ACTIONS for each in actions)
    return [alter.restated(f"{alter[:start]} {each}") for each in actions if is_plain]


def _unparsed_alter(phrase: Phrase) -> exp.Alter | None:
    """Only its table is known, and the name of a column that it adds. Anything else that it does stays text."""
    with suppress(NotUnderstoodError):
        at = _target_after(phrase, 1)
        rest = phrase[phrase.name_end(at) :]
        action: exp.Expr = exp.Command(this=str(rest))
        if rest.has(0, "ADD", "COLUMN") and rest[2:] and rest.find(",", "FIRST", "AFTER") is None:
            action = exp.ColumnDef(this=rest[5 if rest.word(2) == "IF" else 2 :][:1].table().this)
        return exp.Alter(this=phrase.table(at), kind="TABLE", actions=[action])
    return None


def _target_after(statement: Phrase, verb: int) -> int:
    return next((at for at in range(verb + 1, len(statement)) if statement.word(at) not in _BEFORE_A_TARGET), verb)


def unread(statement: Phrase, cause: str) -> Unread:
    """With the table that its first words say it writes."""
    verbs = ("TABLE", "VIEW") if statement.word(0) == "CREATE" else (*CHANGES, "INTO")
    verb = statement.find(*verbs)
    if verb is None:
        return Unread(cause=cause)
    name = _target_after(statement, verb)
    if statement.word(verb) in ("UPDATE", "DELETE"):
        name = statement.table_with_alias(name)
    # A SELECT may fill a variable.
    elif (
        statement.word(verb) == "INTO"
        and statement.word(verb + 1) != "#"
        and statement[:verb].find("SELECT") is not None
    ):
        return Unread(cause=cause)
    is_temporary = not {"TEMP", "TEMPORARY", "VOLATILE"}.isdisjoint(statement.words[:verb])
    with suppress(NotUnderstoodError):
        return Unread(this=statement.table(name), cause=cause, creates_temporary=is_temporary)
    return Unread(cause=cause)


def _parse_or_skip(phrase: Phrase, command: exp.Command) -> exp.Expr:
    try:
        statement = phrase.tree()
    except NotUnderstoodError:
        if simpler := _parse_plain_create(phrase):
            return simpler
        if moves_no_data(command):
            return command
        raise
    if isinstance(statement, exp.Command | exp.Alter):
        return _parse_plain_create(phrase) or statement
    # A statement that the parser does not know, such as SAVEPOINT s, may come out as an expression.
    is_known = statement and (isinstance(statement, exp.Query | exp.DML | exp.DDL) or moves_no_data(statement))
    return statement if statement and (is_known or statement.find(exp.Select)) else command


def _parse_plain_create(phrase: Phrase) -> exp.Expr | None:
    with suppress(NotUnderstoodError):
        statement = phrase.restated(plain).tree() if (plain := plain_create(phrase)) else None
        return statement if isinstance(statement, exp.Create) else None
    return None

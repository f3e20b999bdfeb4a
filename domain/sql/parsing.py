"""Text to statements. One that moves no data may have syntax that sqlglot does not know."""

import logging
import re
from collections.abc import Iterator
from functools import cache

from sqlglot import Dialect, Tokenizer, exp
from sqlglot.errors import ParseError, TokenError
from sqlglot.tokenizer_core import Token, TokenType

from domain.sql.errors import NotUnderstoodError
from domain.sql.repairs import correct_names, plain_create, without_table_hints
from domain.sql.spelling import is_dialect
from domain.sql.splitting import split, word
from domain.sql.statements import moves_no_data

# It would quote the SQL of every statement that it does not know.
logging.getLogger("sqlglot").disabled = True

_SEARCH_PATH = re.compile(r"""(?i)set\s+(?:local\s+|session\s+)?search_path\s*(?:to\b|=)\s*'?("[^"]+"|\w+)'?\s*""")
_RENAMING = re.compile(r"(?i)([^\s,]+)\s+to\s+([^\s,]+)")
_ROUTINES = {"PROCEDURE", "PROC", "FUNCTION", "TRIGGER"}


def parse(sql: str, dialect: Dialect) -> list[exp.Expr]:
    try:
        tokens = _plain_tokenizer(dialect.tokenizer_class)(dialect).tokenize(sql)
    except TokenError as error:
        raise NotUnderstoodError("a quote or comment is not closed, or a literal is malformed") from error
    is_tsql = is_dialect(dialect, "tsql")
    statements: list[exp.Expr] = []
    for statement in split(tokens, semicolons_are_optional=is_tsql):
        opening = [word(token) for token in statement[:4]]
        is_routine = opening[0] in ("CREATE", "ALTER") and _ROUTINES.intersection(opening)
        if is_routine and (is_tsql or "BEGIN" in map(word, statement)):
            raise NotUnderstoodError(f"line {statement[0].line} defines a routine, whose statements do not run here")
        statements += _parse_statement(without_table_hints(statement) if is_tsql else statement, sql, dialect)
    return statements


@cache
def _plain_tokenizer(tokenizer: type[Tokenizer]) -> type[Tokenizer]:
    """sqlglot's own makes one token of all that follows a word such as BEGIN or REPLACE."""
    return type(tokenizer.__name__, (tokenizer,), {"COMMANDS": set()})


def _parse_statement(tokens: list[Token], sql: str, dialect: Dialect) -> Iterator[exp.Expr]:
    first = tokens[0]
    text = sql[first.start : tokens[-1].end + 1]
    if word(first) in ("REPLACE", "UPSERT"):
        first.token_type = TokenType.INSERT
    if path := _SEARCH_PATH.fullmatch(text):
        yield exp.Use(this=exp.to_table(path[1], dialect=dialect), kind=exp.var("SCHEMA"))
    elif word(first) == "RENAME":
        for old, new in _RENAMING.findall(text):
            yield from parse(f"ALTER TABLE {old} RENAME TO {new}", dialect)
    else:
        command = exp.Command(this=first.text, expression=sql[first.end + 1 : tokens[-1].end + 1])
        is_opaque = first.token_type in dialect.tokenizer_class.COMMANDS
        statement = command if is_opaque else _parse_or_skip(tokens, sql, dialect, command)
        correct_names(statement, dialect)
        yield statement


def _parse_or_skip(tokens: list[Token], sql: str, dialect: Dialect, command: exp.Command) -> exp.Expr:
    try:
        statement = dialect.parser().parse(tokens, sql)[0]
    except ParseError as error:
        if isinstance(error.__cause__, RecursionError):
            raise NotUnderstoodError("it is nested too deeply") from error
        if simpler := _parse_plain_create(tokens, sql, dialect):
            return simpler
        if moves_no_data(command):
            return command
        line = (error.errors and error.errors[0].get("line")) or tokens[0].line
        raise NotUnderstoodError(f"line {line} has a syntax error, or syntax that is not supported") from error
    if isinstance(statement, exp.Command | exp.Alter):
        return _parse_plain_create(tokens, sql, dialect) or statement
    # A statement that the parser does not know, such as SAVEPOINT s, may come out as an expression.
    is_known = statement and (isinstance(statement, exp.Query | exp.DML | exp.DDL) or moves_no_data(statement))
    return statement if statement and (is_known or statement.find(exp.Select)) else command


def _parse_plain_create(tokens: list[Token], sql: str, dialect: Dialect) -> exp.Expr | None:
    plain = plain_create(tokens, sql)
    try:
        statement = dialect.parse(plain)[0] if plain else None
    except (ParseError, TokenError):
        return None
    return statement if isinstance(statement, exp.Create) else None

"""A script's tokens and statements, with errors that give the line and quote nothing."""

import re
from itertools import groupby

from sqlglot import Dialect
from sqlglot.errors import ParseError, TokenError
from sqlglot.tokenizer_core import Token, TokenType

from domain.sql.findings import ScriptError

_GAP = re.compile(r"(?:\s|--[^\n]*+|/\*.*?\*/)*+", re.DOTALL)
_PLAIN_CAUSES = {
    "Required keyword": "An expression is missing or incomplete",
    "Invalid expression": "Expected a semicolon, or the rest of the statement",
    "Maximum recursion": "The statement is nested too deeply",
    "The number of provided arguments": "A function has too many arguments",
}


def tokenize(script: str, dialect: Dialect) -> list[Token]:
    tokenizer = dialect.tokenizer()
    try:
        return tokenizer.tokenize(script)
    except TokenError:
        read = tokenizer.tokens
        # After a missing quote every string is inside out, and the first to span lines shows where that began.
        stray = next((each for each in read if each.token_type is TokenType.STRING and "\n" in each.text), None)
        gap = _GAP.match(script, read[-1].end + 1 if read else 0)
        assert gap is not None
        if script.startswith("/*", gap.end()):
            raise ScriptError(line_at(script, gap.end()), "A comment is not closed") from None
        raise ScriptError(line_at(script, stray.start if stray else gap.end()), "A quote is not closed") from None


def split_statements(tokens: list[Token]) -> list[list[Token]]:
    runs = groupby(tokens, lambda token: token.token_type is TokenType.SEMICOLON)
    return [list(run) for is_semicolon, run in runs if not is_semicolon]


def line_at(script: str, position: int) -> int:
    return script.count("\n", 0, position) + 1


def syntax_fault(error: ParseError) -> str:
    said = error.errors[0]["description"] if error.errors else "This is not valid SQL"
    plain = next((cause for start, cause in _PLAIN_CAUSES.items() if said.startswith(start)), None)
    return plain or re.split(r",? (?:but )?got\b|:? ?<Token|: | ['\"]", said)[0].replace("Expecting", "Expected")

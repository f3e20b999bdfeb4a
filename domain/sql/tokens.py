"""Tokenizes a script, with errors that give the line of an open quote or comment, and show none of its text."""

import re

from sqlglot import Dialect
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token, TokenType

from domain.sql.findings import ScriptError

_GAP = re.compile(r"(?:\s|--[^\n]*+|/\*.*?\*/)*+", re.DOTALL)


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
            raise ScriptError(_line_at(script, gap.end()), "A comment is not closed") from None
        raise ScriptError(_line_at(script, stray.start if stray else gap.end()), "A quote is not closed") from None


def _line_at(script: str, position: int) -> int:
    return script.count("\n", 0, position) + 1

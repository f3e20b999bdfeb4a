"""Cuts a script's tokens into statements, and leaves out the control flow around them."""

from collections.abc import Iterator, Sequence

from sqlglot.tokenizer_core import Token, TokenType

_NOT_WORDS = (TokenType.STRING, TokenType.IDENTIFIER, TokenType.NATIONAL_STRING, TokenType.RAW_STRING)
_VERBS = {"SELECT", "INSERT", "UPDATE", "DELETE", "MERGE"}
_TSQL_CONTROL = {"IF", "ELSE", "WHILE", "BEGIN", "END", "GO", "RETURN", "THROW"}
_TSQL_STARTERS = _TSQL_CONTROL | {"CREATE", "ALTER", "DROP", "TRUNCATE", "DECLARE", "EXEC", "EXECUTE", "PRINT", "USE"}
_TSQL_STARTERS |= {"COMMIT", "ROLLBACK", "GRANT", "RAISERROR"}
_BEFORE_A_CONTINUATION = {"THEN", "UNION", "ALL", "EXCEPT", "INTERSECT", "AS", "FOR", "ON", "OR", "GRANT", ",", "."}
_BEFORE_A_CONTINUATION |= {"INNER", "LEFT", "RIGHT", "FULL", "OUTER"}
_BLOCK_BODIES = _VERBS | {"WITH", "CREATE", "ALTER", "DROP", "TRUNCATE", "DECLARE", "SET", "IF", "BEGIN", "CALL"}


def word(token: Token) -> str:
    return "" if token.token_type in _NOT_WORDS else token.text.upper()


def split(tokens: Sequence[Token], semicolons_are_optional: bool) -> Iterator[list[Token]]:
    """Every branch and loop body counts as run."""
    start = 0
    ends = [position for position, token in enumerate(tokens) if token.token_type is TokenType.SEMICOLON]
    for end in (*ends, len(tokens)):
        chunk, start = list(tokens[start:end]), end + 1
        for statement in _tsql_statements(chunk) if semicolons_are_optional else [_without_block_openers(chunk)]:
            if statement and not (semicolons_are_optional and word(statement[0]) in _TSQL_CONTROL):
                yield statement


def outermost(tokens: Sequence[Token]) -> Iterator[tuple[int, str]]:
    """The words outside all parentheses and CASE expressions, with their positions."""
    depth = cases = 0
    for position, text in enumerate(map(word, tokens)):
        if text in ("(", ")"):
            depth += 1 if text == "(" else -1
        elif text == "CASE" or (cases and text == "END"):
            cases += 1 if text == "CASE" else -1
        elif not depth and not cases:
            yield position, text


def _without_block_openers(tokens: list[Token]) -> list[Token]:
    while tokens:
        first = word(tokens[0])
        if first in ("IF", "ELSEIF", "EXCEPTION", "WHILE"):
            body = next((at + 1 for at, text in outermost(tokens) if text in ("THEN", "DO")), None)
        elif first in ("ELSE", "LOOP") or (first == "BEGIN" and tokens[1:] and word(tokens[1]) in _BLOCK_BODIES):
            body = 1
        else:
            body = None
        if body is None:
            break
        tokens = tokens[body:]
    return tokens


def _tsql_statements(tokens: list[Token]) -> Iterator[list[Token]]:
    start = 0
    seen: set[str] = set()
    for position, text in outermost(tokens):
        if position > start and _starts_anew(text, word(tokens[start]), word(tokens[position - 1]), seen):
            yield tokens[start:position]
            start, seen = position, set()
        seen.add(text)
    yield tokens[start:]


def _starts_anew(text: str, first: str, previous: str, seen: set[str]) -> bool:
    if previous in _BEFORE_A_CONTINUATION and not (first == "SET" and previous == "ON"):
        return False
    if text == "WITH":
        return first in _TSQL_CONTROL
    if text == "SET":
        return previous != "UPDATE" and ("SET" in seen or not seen & {"UPDATE", "ALTER"})
    awaits_rows = "INSERT" in seen and not seen & {"SELECT", "VALUES", "EXEC", "EXECUTE"}
    if text in ("SELECT", "EXEC", "EXECUTE") and awaits_rows:
        return False
    if text in _VERBS:
        return bool(seen & _VERBS) or "WITH" not in seen or first not in ("WITH", "CREATE")
    if text == "IF":
        return previous not in ("TABLE", "VIEW", "INDEX", "COLUMN", "CONSTRAINT", "SCHEMA")
    is_first_action = first == "ALTER" and text in ("ALTER", "DROP") and not seen & {"ADD", "DROP", "COLUMN"}
    return text in _TSQL_STARTERS and not is_first_action

"""Where batches and statements end in T-SQL, which needs no semicolons."""

from collections.abc import Iterator

from domain.sql.phrases import Phrase

_VERBS = {"SELECT", "INSERT", "UPDATE", "DELETE", "MERGE"}
_STARTERS = {"IF", "ELSE", "WHILE", "BEGIN", "END", "RETURN", "THROW", "BREAK", "CONTINUE", "GOTO", "WAITFOR", "PRINT"}
_STARTERS |= {"CREATE", "ALTER", "DROP", "TRUNCATE", "DECLARE", "EXEC", "EXECUTE", "USE", "BULK", "DBCC", "RAISERROR"}
_STARTERS |= {"COMMIT", "ROLLBACK", "SAVE", "GRANT", "REVOKE", "DENY", "UPDATE STATISTICS", "CHECKPOINT"}
_STARTERS |= {"OPEN", "FETCH", "CLOSE", "DEALLOCATE"}
_BEFORE_A_CONTINUATION = {"THEN", "UNION", "ALL", "EXCEPT", "INTERSECT", "AS", "FOR", "ON", "OR", "GRANT", ",", "."}
_BEFORE_A_CONTINUATION |= {
    "INNER",
    "LEFT",
    "RIGHT",
    "FULL",
    "OUTER",
    "BULK",
    "ROWS",
    "ROW",
    "REVOKE",
    "DENY",
    "AFTER",
    "BEFORE",
}
_DROPPED = {"TABLE", "VIEW", "INDEX", "COLUMN", "CONSTRAINT", "SCHEMA", "PROCEDURE", "PROC", "FUNCTION", "TRIGGER"}
_DROPPED |= {"TYPE", "SEQUENCE", "SYNONYM", "DATABASE", "USER", "ROLE", "POLICY"}


def batches(script: Phrase) -> Iterator[Phrase]:
    """GO stands on a line of its own, perhaps with a count."""
    start, tokens = 0, script.tokens
    for at in script.positions("GO"):
        end = at + 1 + (script.word(at + 1).isdigit() and tokens[at + 1].line == tokens[at].line)
        is_first = not at or tokens[at - 1].line < tokens[at].line or script.word(at - 1) == ";"
        if is_first and (end == len(tokens) or tokens[end].line > tokens[at].line or script.word(end) == ";"):
            yield script[start:at]
            start = end
    yield script[start:]


def end_without_semicolon(script: Phrase, start: int) -> int:
    first, seen = script.word(start), set[str]()
    for at, word in script.outermost(start):
        is_label = script.word(at + 1) == ":" and script.word(at - 1) != "."
        if at > start and (is_label or _starts_anew(script, at, first, seen)):
            return at
        seen.add(word)
    return script.before(start=start)


def _starts_anew(script: Phrase, at: int, first: str, seen: set[str]) -> bool:
    word, previous = script.word(at), script.word(at - 1)
    if previous in _BEFORE_A_CONTINUATION and not (first == "SET" and previous == "ON"):
        return first == "IF" and previous == "OR" and word in _STARTERS
    if word == "WITH":
        is_cte = script.word(at + 1) != "(" and script.word(at + 2) in ("AS", "(")
        return is_cte and first in ("IF", "WHILE", "SET", "PRINT")
    if word == "SET":
        is_action = previous == "UPDATE" or (previous == "DELETE" and first == "ALTER")
        return not is_action and ("SET" in seen or not seen & {"UPDATE", "ALTER"})
    awaits_rows = "INSERT" in seen and not seen & {"SELECT", "VALUES", "EXEC", "EXECUTE", "BULK", "MERGE"}
    if (word in ("SELECT", "EXEC", "EXECUTE") and awaits_rows) or (
        first == "RETURN" and word == "SELECT" and len(seen) == 1
    ):
        return False
    if word in _VERBS:
        # UPDATE(column) is a trigger's test.
        is_test = first == "IF" and word == "UPDATE" and script.word(at + 1) == "("
        return not is_test and (
            bool(seen & _VERBS) or "WITH" not in seen or first not in ("WITH", "CREATE", "ALTER", "DECLARE", "RETURN")
        )
    if word == "IF":
        return previous not in _DROPPED
    is_first_action = first == "ALTER" and word in ("ALTER", "DROP") and not seen & {"ADD", "DROP", "COLUMN"}
    return word in _STARTERS and not is_first_action

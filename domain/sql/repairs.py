"""Second tries for SQL that sqlglot refuses or misreads."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from sqlglot import Dialect, exp
from sqlglot.tokenizer_core import Token

from domain.sql.expressions import function_name
from domain.sql.shapes import UNKNOWN
from domain.sql.spelling import is_dialect
from domain.sql.splitting import outermost, word

_QUERY_OPENERS = ("SELECT", "WITH", "(", "FROM", "TABLE", "VALUES")
_AFTER_A_QUERY = {("WITH", each) for each in ("NO", "DATA", "CHECK", "LOCAL", "CASCADED", "READ")}
_AFTER_A_QUERY |= {("DISTRIBUTED", "BY"), ("DISTRIBUTED", "RANDOMLY"), ("ON", "COMMIT")}
_NOT_COLUMNS = {"CONSTRAINT", "PRIMARY KEY", "FOREIGN KEY", "UNIQUE", "CHECK", "INDEX", "KEY", "EXCLUDE"}
_INSERT_HINTS = ("TABLOCK", "TABLOCKX", "ROWLOCK", "PAGLOCK", "HOLDLOCK", "UPDLOCK")
_TIME_UNITS = {"year", "quarter", "month", "week", "day", "hour", "minute", "second", "millisecond", "dow", "epoch"}
_TAKE_A_UNIT_FIRST = ("dateadd", "datediff", "date_part", "datepart", "datename", "timestampadd", "timestampdiff")
_KEYWORDS = {"default", "sysdate", "systimestamp", "current_role", "current_schema", "session_user", "system_user"}


def plain_create(tokens: Sequence[Token], sql: str) -> str | None:
    """CREATE TABLE, or CREATE or ALTER VIEW, without the storage options, of which every database has its own."""
    words = [word(token) for token in tokens]
    kind = next((at for at, text in enumerate(words[:16]) if text in ("TABLE", "VIEW")), None)
    if words[0] not in ("CREATE", "ALTER") or kind is None or {"ON", "(", "FUNCTION", "AS"}.intersection(words[:kind]):
        return None

    def text(start: int, end: int) -> str:
        return sql[tokens[start].start : tokens[end - 1].end + 1] if start < end else ""

    name = end = kind + (4 if words[kind + 1 : kind + 2] == ["IF"] else 1)
    while end < len(tokens) and words[end] != "(" and (end == name or tokens[end].start == tokens[end - 1].end + 1):
        end += 1
    outer = [at for at, _ in outermost(tokens) if at >= end]
    query = next((at + 1 for at in outer if words[at] == "AS" and _opens_query(words, at + 1)), None)
    if query is None and {"ALTER", "SELECT", "CLONE", "LIKE"}.intersection(words[at] for at in (0, *outer)):
        return None
    if words[0] == "ALTER" and words[kind] != "VIEW":
        return None
    is_temporary = {"TEMP", "TEMPORARY", "VOLATILE"}.intersection(words[:kind])
    parts = ["CREATE TEMPORARY" if is_temporary else "CREATE", text(kind, end)]
    if words[end : end + 1] == ["("]:
        starts = [at for at in _list_items(words, end) if words[at] not in _NOT_COLUMNS]
        items = (text(at, at + 1) if words[at] != "LIKE" else text(at, _name_end(words, at + 1)) for at in starts)
        parts.append(f"({', '.join(items)})")
    if query:
        endings = (at for at in outer if at > query and tuple(words[at : at + 2]) in _AFTER_A_QUERY)
        parts += ("AS", text(query, next(endings, len(tokens))))
    return " ".join(parts)


def _opens_query(words: Sequence[str], position: int) -> bool:
    return position < len(words) and words[position] in _QUERY_OPENERS


def _name_end(words: Sequence[str], start: int) -> int:
    while words[start + 1 : start + 2] == ["."]:
        start += 2
    return start + 1


def _list_items(words: Sequence[str], opening: int) -> Iterator[int]:
    depth = 0
    for position, (text, _) in enumerate(pairwise(words[opening:]), opening):
        depth += (text in ("(", "<")) - (text in (")", ">"))
        if depth <= 0:
            return
        if depth == 1 and text in ("(", ","):
            yield position + 1


def without_table_hints(tokens: Sequence[Token]) -> list[Token]:
    """sqlglot takes T-SQL's `INSERT INTO t WITH (TABLOCK) (a, b)` for the start of a CTE."""
    words = [word(token) for token in tokens]
    kept, end = [], 0
    for at, text in enumerate(words[:-2]):
        if text == "WITH" and words[at + 1] == "(" and words[at + 2] in _INSERT_HINTS and ")" in words[at : at + 20]:
            end = words.index(")", at) + 1
        if at >= end:
            kept.append(tokens[at])
    return [*kept, *tokens[max(end, len(tokens) - 2) :]]


def correct_names(statement: exp.Expr, dialect: Dialect) -> None:
    """Words that the parser took for columns and are none, and table names that are given as text."""
    for node in list(statement.find_all(exp.Func, exp.Column, exp.Parameter, exp.DynamicIdentifier)):
        if isinstance(node, exp.DynamicIdentifier):
            if isinstance(node.parent, exp.Table) and node.this.is_string:
                node.parent.args.update(exp.to_table(node.name, dialect=dialect).args)
        elif isinstance(node, exp.Parameter):
            if node.name.isdigit() and is_dialect(dialect, "snowflake"):
                # $1 is a column by position.
                unknown = exp.to_identifier(UNKNOWN, quoted=True)
                node.replace(unknown if isinstance(node.parent, exp.Column) else exp.Column(this=unknown))
        elif isinstance(node, exp.Column):
            if _bare_word(node) in _KEYWORDS or _is_hierarchy_keyword(node):
                node.replace(exp.var(node.name))
        elif isinstance(node, exp.Anonymous):
            if function_name(node) in _TAKE_A_UNIT_FIRST and node.expressions and _bare_word(node.expressions[0]):
                node.expressions[0].pop()
        elif _bare_word(node.this) in _TIME_UNITS and _is_misplaced_column(unit := node.args.get("unit")):
            # DATEDIFF(day, a, b), in a dialect that has the unit last.
            node.set("this", unit if isinstance(unit, exp.Column) else exp.column(node.text("unit").lower()))
            node.set("unit", None)


def _bare_word(node: object) -> str:
    is_bare = isinstance(node, exp.Column) and not node.table and not node.this.args.get("quoted")
    return node.name.lower() if is_bare and isinstance(node, exp.Column) else ""


def _is_hierarchy_keyword(column: exp.Column) -> bool:
    select = column.parent_select if _bare_word(column) in ("level", "connect_by_isleaf") else None
    return bool(select and select.args.get("connect"))


def _is_misplaced_column(unit: exp.Expr | None) -> bool:
    return isinstance(unit, exp.Var | exp.Column) and unit.name.lower().removesuffix("s") not in _TIME_UNITS

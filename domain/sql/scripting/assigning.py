"""The statements that give a variable or a cursor its value."""

from collections.abc import Container

from domain.sql.dialects import Habits
from domain.sql.phrases import CHANGES, STRING, Phrase
from domain.sql.scripting.steps import Assignment, Result, Step
from domain.sql.scripting.variables import key_of_variable

_QUERIES = ("SELECT", "WITH", "EXECUTE", *CHANGES)


def keys_of(names: Phrase) -> list[str]:
    """A record's field is a variable of its own."""
    return [
        key_of_variable(each) + (f".{each.tokens[2].text.lower()}" if each.word(1) == "." and each[2:] else "")
        for each in names.unwrapped().items()
    ]


def declared(item: Phrase) -> list[Step]:
    """What follows DECLARE or LET."""
    while item.word(0) in ("OR", "REPLACE", "VARIABLE", "VAR"):
        item = item[1:]
    if not item or item.word(0) in ("PRAGMA", "TYPE", "SUBTYPE"):
        return []
    if item.word(0) == "@" and (at := item[:4].find("TABLE")):
        return [item.restated(f"CREATE TABLE {item[:2]} {item[at + 1 :]}")]
    if item.find("CURSOR") is not None:
        keys, at = [key_of_variable(item.after("CURSOR"))], item.find("FOR", "IS")
    else:
        at = item.find(":=", "=", "DEFAULT")
        # In `a, b NUMERIC`, each name but the last stands alone.
        names = item[:at].items()
        keys = [
            key_of_variable(each) for before, each in zip([item[:1], *names], names, strict=False) if len(before) == 1
        ]
    return [Assignment([key], item[at + 1 :] if at else None, is_declaration=True) for key in keys]


def looped(head: Phrase) -> list[Step]:
    """What stands between FOR and the loop's body."""
    at = head.find("IN", "AS")
    if not at:
        return []
    rows = head[at + 1 :].after("ARRAY")
    if rows.find("CURSOR") is not None:
        rows = rows[rows.before("FOR") + 1 :]
    is_range = rows.unwrapped().word(0) not in _QUERIES and (rows.find("TO") is not None or ".." in rows.flat)
    is_cursor = (
        not is_range and head.word(at + 1) != "ARRAY" and rows.unwrapped().word(0) not in (*_QUERIES, "VALUES", "TABLE")
    )
    return [Assignment(keys_of(head[:at]), None if is_range else rows, is_declaration=True, is_cursor=is_cursor)]


def assigned(statement: Phrase) -> list[Step] | None:
    """`total := …`, or `row.total := …`."""
    at = statement.name_end(0)
    while statement.word(at) in ("(", "[", "."):
        at = at + 2 if statement.word(at) == "." else statement.before(")", "]", start=at) + 1
    if statement.word(at) not in (":=", "="):
        return None
    return [Assignment(keys_of(statement[:at]), statement[at + 1 :], is_part=statement.word(1) in ("(", "["))]


def set_to(statement: Phrase, habits: Habits, variables: Container[str]) -> list[Step] | None:
    """None for a SET of an option."""
    settings = statement[1:].after("VAR", "VARIABLE")
    steps: list[Step] = []
    for item in settings.items() if settings.find("SELECT") is None else [settings]:
        at = item.find("=", ":=")
        if at and (item.word(0) == "(" or len(item[:at].after("@")) == 1):
            # Snowflake sets `day`, and reads `$day`.
            keys = [
                f"@{key}" if habits.variables_need_colon and key not in variables else key for key in keys_of(item[:at])
            ]
            value = item[item.before("FOR") + 1 :] if item.word(at + 1) == "CURSOR" else item[at + 1 :]
            if all(key in variables or key.startswith("@") for key in keys):
                steps.append(Assignment(keys, value))
    return steps or None


def returned(statement: Phrase) -> list[Step]:
    value = statement[1:].after("QUERY", "TABLE", "NEXT")
    has_rows = len(value) < len(statement) - 1 or value.unwrapped().word(0) in _QUERIES
    return [Result(value, has_rows)] if value or has_rows else []


def fetched(statement: Phrase) -> list[Step]:
    into = statement.find("INTO")
    if not into:
        return []
    cursor = statement[into - (2 if statement.word(into - 2) == "@" else 1) : into]
    return [Assignment(keys_of(statement[into + 1 : statement.before("LIMIT")]), cursor, is_cursor=True)]


def opened(statement: Phrase) -> list[Step]:
    """OPEN may give a cursor its query, or the text of one."""
    at = statement.find("FOR")
    if not at:
        return []
    query = statement[at + 1 :]
    query = query if query.unwrapped().word(0) in _QUERIES else query.restated(f"EXECUTE IMMEDIATE {query}")
    return [Assignment([key_of_variable(statement[1:])], query)]


def prepared(statement: Phrase) -> list[Step]:
    """A prepared statement is a variable that holds its text."""
    text = statement[statement.before("FROM", "AS") + 1 :]
    if len(text) > 1 and text.word(0) not in ("@", STRING):
        text = text.restated(text.literal(str(text)))
    return [Assignment([key_of_variable(statement[1:])], text)]


def selected_into(statement: Phrase, variables: Container[str], *, fills_variables: bool) -> list[Step] | None:
    """SELECT … INTO or RETURNING … INTO. None if it fills a table. With `fills_variables`, any name is a variable."""
    for at in statement.positions("INTO"):
        names = statement[at + 1 :].after("STRICT")
        verbs = [word for _, word in statement[:at].outermost() if word in ("SELECT", "RETURNING", "INSERT", "MERGE")]
        is_clause = verbs[-1:] == ["RETURNING"] or (verbs and {"INSERT", "MERGE"}.isdisjoint(verbs))
        if not is_clause or not names or statement.word(at - 1) in ("INSERT", "MERGE"):
            continue
        is_table = names.word(0) in ("TEMP", "TEMPORARY", "TABLE", "#")
        if (fills_variables and not is_table) or key_of_variable(names) in variables:
            end = names.name_end(0)
            while names.word(end) == ",":
                end = names.name_end(end + 1)
            rest = statement.edited([(at, len(statement) - len(names) + end, " ")])
            return [Assignment(keys_of(names[:end]), rest)]
    return None


def selected_to(statement: Phrase, habits: Habits) -> list[Step] | None:
    """T-SQL's `SELECT @latest = max(day) FROM …`, which returns no rows, and MySQL's with :=, which does."""
    start = statement.find("SELECT") if "@" in statement.words else None
    if start is None or statement[:start].find("INSERT") is not None:
        return None
    sign, end = habits.assigns_with, statement.before("FROM", "WHERE", start=start)
    signs = [at for at, word in statement[:end].outermost(start) if word == sign and statement.word(at - 2) == "@"]
    keys = [key_of_variable(statement[at - 2 :]) for at in signs]
    if not signs:
        return None
    values = [statement[at + 1 : min(end, statement.before(",", start=at))] for at in signs]
    if end == len(statement):
        # With no table, each value may be a text of its own.
        return [Assignment([key], value) for key, value in zip(keys, values, strict=True)]
    query = statement.edited((at - 2, at + 1, "") for at in signs)
    if sign == "=":
        return [Assignment(keys, query)]
    assigning = statement.edited([(start + 1, end, f" {', '.join(map(str, values))} ")])
    return [query, Assignment(keys, assigning)]

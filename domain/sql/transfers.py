"""Restates COPY, UNLOAD and LOAD DATA as queries: files are read by `files_at(…)`, and written as a DIRECTORY."""

from collections.abc import Sequence

from domain.sql.marks import UNSET, computed
from domain.sql.phrases import STRING, Phrase

FILES_AT = "files_at"

_STREAMS = ("STDIN", "STDOUT", "PSTDIN", "PSTDOUT")


def restate_transfer(statement: Phrase) -> str | None:
    first = statement.word(0)
    if first == "COPY":
        return _copy(statement[1 + next(iter(statement[:3].positions("INTO")), 0) :])
    if first == "UNLOAD" and statement.word(1) == "(" and (to := statement.find("TO")):
        query = statement.inside(1)
        query = statement.restated(query.strings()[0]) if query.words == [STRING] else query
        return unload(query, _paths(statement, to + 1))
    if first == "LOAD" and statement.word(1) in ("DATA", "XML") and (into := statement.find("INTO")):
        start = into + 1 + (statement.word(into + 1) == "TABLE")
        overwrites = statement.word(into - 1) == "OVERWRITE" and statement.find("PARTITION") is None
        return load(statement.name_at(start), statement[:into].strings()[:1], overwrites=overwrites)
    return None


def files(statement: Phrase, paths: Sequence[str]) -> str:
    """With no paths, the SQL does not name them."""
    return f" {FILES_AT}({', '.join(map(statement.literal, paths))}) "


def load(table: Phrase, paths: Sequence[str], *, overwrites: bool = False) -> str:
    return f"INSERT {'OVERWRITE TABLE' if overwrites else 'INTO'} {table} SELECT * FROM {files(table, paths)}"


def unload(query: Phrase, paths: Sequence[str]) -> str:
    """With no path, the rows go to the client."""
    return f"INSERT DIRECTORY {query.literal(paths[0])} {query}" if paths else str(query)


def option(statement: Phrase, *names: str) -> list[str]:
    """The paths or other text that the first of these options is given, at any depth."""
    named = (at for at, token in enumerate(statement.tokens) if token.text.upper() in names)
    found = (_paths(statement, at + 1 + (statement.word(at + 1) in ("=", "("))) for at in named)
    return next(filter(None, found), [])


def within_data_source(statement: Phrase, paths: Sequence[str]) -> list[str]:
    """SQL Server's DATA_SOURCE is a named location, as a stage is."""
    sources = (statement.tokens[at + 2].text for at in statement.positions("DATA_SOURCE") if at + 2 < len(statement))
    source = next(sources, None)
    return [f"@{source}/{path.lstrip('/')}" if source else path for path in paths]


def _copy(statement: Phrase) -> str | None:
    at = statement.find("FROM", "TO")
    if not at:
        return None
    left, right = statement[:at], statement[at + 1 :]
    if left.word(0) != "(" and left.word(end := left.name_end(0)) == "(":
        # A column may have its number in the file, or a default, after its name.
        left = left.restated(f"{left[:end]} ({', '.join(str(each[:1]) for each in left.inside(end).items())})")
    if statement.word(at) == "TO":
        return unload(_rows(left), _paths(right, 0))
    if paths := _paths(left, 0):
        return unload(_rows(right[: right.before(")") + 1 if right.word(0) == "(" else right.name_end(0)]), paths)
    if right.word(0) == "(":
        # Databricks has the path as a string in the query.
        query = right.inside(0)
        named = [at + 1 for at in query.positions("FROM") if query.word(at + 1) == STRING]
        query = query.edited((at, at + 1, files(query, _paths(query, at))) for at in named)
        return f"INSERT INTO {left} {'BY NAME' * bool(named and left.words[-1] != ')')} {query}"
    return load(left, _paths(right, 0))


def _rows(source: Phrase) -> Phrase:
    """Of a query in parentheses, or of a table that may have a column list."""
    if source.word(0) == "(":
        return source.inside(0)
    end = source.name_end(0)
    return source.restated(f"SELECT {source.inside(end) if source.word(end) == '(' else '*'} FROM {source[:end]}")


def _paths(statement: Phrase, at: int) -> list[str]:
    word = statement.word(at)
    if at >= len(statement) or word in _STREAMS:
        return []
    if word == "[":
        return statement[at : statement.before("]", start=at)].strings()
    if word == "PROGRAM":
        return [computed("program")]
    text = statement.tokens[at].text
    if word.startswith("@") or UNSET.match(word):
        return [statement.name_at(at).flat]
    if word != STRING and not (not word and "://" in text):
        return []
    more = _paths(statement, at + 2) if statement.has(at + 1, ",", STRING) and "://" in text else []
    return [text, *(each for each in more if "://" in each)]

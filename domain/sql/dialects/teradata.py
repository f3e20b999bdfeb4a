"""Teradata, with BTEQ."""

from collections.abc import Iterator

from sqlglot import exp

from domain.sql.dialects.habits import INCLUDE, NAME, Habits
from domain.sql.phrases import Edit, Phrase
from domain.sql.trees import find_all

# These are reserved words.
_SHORT_FORMS = {"SEL": "SELECT", "INS": "INSERT", "UPD": "UPDATE", "DEL": "DELETE", "MINUS": "EXCEPT"}


class Teradata(Habits):
    pseudocolumns = "date|time|user|session"
    sees_aliases_in = ("expressions", "where")
    restatements = (
        (rf"database {NAME}", r"USE SCHEMA \1"),
        # sqlglot takes SET for the alias of the last table, if that has none.
        (r"(update \S+ from (?:(?! set ).)+?)(?<! AS last_one) (set .*)", r"\1, (SELECT 1) AS last_one \2"),
        (r"replace (view .*)", r"CREATE \1"),
        (r"lock(?:ing)? .*? for (?:access|read|write) (?:mode )?(.*)", r"\1"),
        (r"(?:collect stat|bt|et)\w*\b.*", ""),
    )
    selects_into_variables = True
    executes_routines = True
    client_commands = ((r"^[ \t]*\.run\s.*", INCLUDE), (r"^[ \t]*\.[a-z].*", ""))

    def mend(self, statement: Phrase) -> Iterator[Edit]:
        for at in statement.positions(*_SHORT_FORMS):
            yield at, at + 1, _SHORT_FORMS[statement.word(at)]

    def correct(self, statement: exp.Expr) -> None:
        """A title or a format changes only how a column is shown."""
        for node in find_all(statement, exp.TeradataTitle, exp.FormatPhrase):
            node.replace(node.this)

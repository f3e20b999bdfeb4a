"""Oracle, with SQL*Plus."""

import re
from collections.abc import Iterator

from domain.sql.dialects.habits import EXCHANGE, INCLUDE, NAME, Habits
from domain.sql.phrases import Edit, Phrase

_COMMAND = re.compile(
    r"""(?ix) \s* (?: (?: prompt | rem | remark ) (?! \S )
    | (?: spool | whenever | connect | column | col | show | undefine | variable | accept | ttitle | clear | host )
      \b (?! \s* (?: [,=(.] | := ) )
    | set \s+ \w+ \s+ (?: on | off | \d+ ) \b [^=]* $ )"""
)
# Other lines that need no semicolon: commands, and those of a comment.
_ONE_LINE = re.compile(r"(?i)def(?:ine)?\s|exec|@|/?\*")


class Oracle(Habits):
    pseudocolumns = "user|uid|ora_rowscn|sessiontimezone|dbtimezone|rownum|rowid"
    looks_in_own_schema = True
    recurses_unasked = True
    changes_through_ctes = True
    restatements = (
        EXCHANGE,
        (r"update \((select .*?)\) (?!set )(\w+) (set .*)", r"WITH \2 AS (\1) UPDATE \2 \3"),
        (r"update \((select .*?)\) (set .*)", r"WITH updated AS (\1) UPDATE updated \2"),
        (rf"alter session set current_schema ?= ?{NAME}", r"USE SCHEMA \1"),
        (r"(?:purge|quit)\b.*", ""),
    )
    declares_in_sections = True
    declares_unasked = True
    selects_into_variables = True
    calls_by_name = True
    executes_routines = True
    harmless_calls = r"(sys\.)?dbms_(output|stats|lock|application_info|session|mview)\..*|raise_application_error"
    harmless_calls += r"|.*\.(delete|extend|trim)"
    client_commands = (
        (r"^[ \t]*/[ \t]*$", ";"),
        (r"^[ \t]*@.*", INCLUDE),
        (r"^[ \t]*exec(?:ute)?[ \t]+(?!immediate)(.*?)(?:\s--\s.*)?$", r";EXEC \1;"),
    )
    client_setting = r"""^[ \t]*def(?:ine)?[ \t]+(\w+)[ \t]*=[ \t]*(?:'(.*)'|"(.*)"|([^\s;]*)).*"""
    client_variable = r"&&?(\w+)\.?"

    def prepare(self, sql: str) -> str:
        """Leaves out the commands of SQL*Plus that are words. Inside a statement, those are names."""
        lines, is_between = sql.split("\n"), True
        for number, line in enumerate(lines):
            if is_between and _COMMAND.match(line):
                lines[number] = ""
            elif code := line.partition("--")[0].strip():
                is_between = code.endswith((";", "/")) or (is_between and _ONE_LINE.match(code) is not None)
        return "\n".join(lines)

    def mend(self, statement: Phrase) -> Iterator[Edit]:
        word = statement.word
        for at in statement.positions("%"):
            # A cursor's attribute, such as SQL%ROWCOUNT.
            if word(at + 1) in ("ROWCOUNT", "FOUND", "NOTFOUND", "ISOPEN"):
                yield at - 1, at + 2, "NULL"
        for at in statement.positions("NEW", "OLD"):
            if word(at - 1) == ":":
                yield at - 1, at, " "
        for at in statement.positions("LOG", "SAVE"):
            if word(at + 1) in ("ERRORS", "EXCEPTIONS") and at:
                yield at, len(statement), ""
        for at in statement.positions("BULK COLLECT INTO"):
            yield at, at + 1, "INTO"

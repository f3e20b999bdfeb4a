"""MySQL and MariaDB, and Doris and StarRocks after them."""

import re
from collections.abc import Iterator

from domain.sql.dialects.habits import EXCHANGE, INCLUDE, Habits
from domain.sql.phrases import Edit, Phrase
from domain.sql.transfers import unload

_DELIMITER = re.compile(r"(?im)^[ \t]*delimiter[ \t]+(\S*[^\w\s,]\S*)[ \t]*(?:--.*)?$")
# A dump puts views, routines and triggers into comments that the server runs.
_VERSIONED = re.compile(r"(?s)/\*M?!\d{5,6}(.*?)\*/")


class MySql(Habits):
    pseudocolumns = "utc_date|utc_time|utc_timestamp"
    adds_select_list = True
    restatements = (
        EXCHANGE,
        (r"source \S+", INCLUDE),
    )
    selects_into_variables = True
    variables_hide_columns = True

    def prepare(self, sql: str) -> str:
        first, *rest = _DELIMITER.split(_VERSIONED.sub(r"\1", sql))
        parts = zip(rest[::2], rest[1::2], strict=True)
        return first + "".join(re.sub(rf"(?m){re.escape(end)}(?=\s*(?:$|--|#))", " ;", text) for end, text in parts)

    def mend(self, statement: Phrase) -> Iterator[Edit]:
        for at in statement.positions("LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "QUICK", "IGNORE"):
            if statement.word(at - 1) in ("INSERT", "REPLACE", "UPDATE", "DELETE"):
                yield at, at + 1, ""

    def restate(self, statement: Phrase) -> str | None:
        for at in statement.positions("OUTFILE", "DUMPFILE"):
            if statement.word(at - 1) == "INTO":
                query = statement.edited([(at - 1, statement.before("FROM", start=at), "")])
                return unload(query, statement[at : at + 2].strings())
        return super().restate(statement)

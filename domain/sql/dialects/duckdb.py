"""The embedded databases, DuckDB and SQLite, whose shells are alike."""

import re

from sqlglot import exp

from domain.sql.dialects.habits import INCLUDE, Habits
from domain.sql.shapes import UNKNOWN
from domain.sql.transfers import FILES_AT
from domain.sql.trees import find_all

_FILE = re.compile(r"(?i).*/.*|.*\.(?:parquet|[ct]sv|(?:nd)?jsonl?|xlsx)(?:\.\w+)?")
_SHELL = ((r"^\.read\s.*", INCLUDE), (r"^\.[a-z].*", ""))


class DuckDb(Habits):
    default_schema = "main"
    pseudocolumns = "rowid"
    sees_aliases_in = ("expressions", "where")
    file_functions = r"read_(?:csv|parquet|(?:nd)?json|xlsx|text)(?:_auto)?|(?:parquet|delta|iceberg)_scan"
    restatements = ((r"(?:install|load) \S+", ""),)
    client_commands = _SHELL

    def correct(self, statement: exp.Expr) -> None:
        for pivot in [each for each in find_all(statement, exp.Pivot) if each.this and each.arg_key != "pivots"]:
            # The statement's columns depend on the data.
            pivot.replace(exp.select(exp.column(UNKNOWN, quoted=True)).from_(pivot.this))
        for node in find_all(statement, exp.Table, exp.Dot):
            name = node.this
            if not isinstance(name, exp.Identifier):
                continue
            if isinstance(node, exp.Table) and name.quoted and not node.db and _FILE.fullmatch(name.name):
                node.set("this", exp.Anonymous(this=FILES_AT, expressions=[exp.Literal.string(name.name)]))
            elif isinstance(node, exp.Dot) and isinstance(node.expression, exp.Func) and name.name != "main":
                # In `name.upper()`, the column is the function's first argument.
                node.set("this", exp.Column(this=name))


class Sqlite(Habits):
    pseudocolumns = "rowid|_rowid_"
    recurses_unasked = True
    client_commands = _SHELL

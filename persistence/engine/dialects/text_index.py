"""Each database's own text index, over a table's `terms` column. Neither is left to split or stem anything."""

from collections.abc import Callable
from typing import Any

from sqlalchemy import Index, Select, Table, func, literal, literal_column, select, text
from sqlalchemy.dialects.postgresql import TSQUERY
from sqlalchemy.sql.expression import cast

from domain.search.terms import AllOf, AnyOf, Condition, Term, Without

_VECTOR = "array_to_tsvector(string_to_array(terms, ' '::text))"
# Every search reads all the new entries that GIN has not filed yet, so they must stay few.
_PENDING_KB = 256
FTS_SUFFIX = "_terms"


def indexed_terms(name: str) -> Index:
    return Index(name, text(_VECTOR), postgresql_using="gin", postgresql_with={"gin_pending_list_limit": _PENDING_KB})


def fts_definition(table_name: str) -> str:
    """SQLite's index is a table of its own. It keeps neither the text nor the positions of terms."""
    options = "content='', columnsize=0, detail=none, tokenize=ascii"
    return f"CREATE VIRTUAL TABLE {table_name}{FTS_SUFFIX} USING fts5(terms, {options})"


def fts_change(table_name: str) -> str:
    """For rows of (null or 'delete', id, terms). To delete a row, it must be told the terms that the row had."""
    name = table_name + FTS_SUFFIX
    return f"INSERT INTO {name} ({name}, rowid, terms) VALUES (?, ?, ?)"


def fts_rows(table: Table, condition: Condition) -> Select[Any]:
    spelled = _spelled(condition, lambda term: f'"{term.text}"{"*" * term.is_prefix}', " AND ", " OR ", " NOT ")
    found = getattr(func, table.name + FTS_SUFFIX)(spelled).table_valued("rowid")
    # Adding zero keeps SQLite from asking the index about one row after another.
    return select(table.c.id).join_from(found, table, table.c.id == found.c.rowid + literal_column("0"))


def gin_rows(table: Table, condition: Condition) -> Select[Any]:
    spelled = _spelled(condition, lambda term: f"'{term.text}'{':*' * term.is_prefix}", " & ", " | ", " & !")
    return select(table.c.id).where(literal_column(_VECTOR).bool_op("@@")(cast(literal(spelled), TSQUERY)))


def _spelled(whole: Condition, term: Callable[[Term], str], both: str, either: str, but_not: str) -> str:
    def spell(condition: Condition) -> str:
        match condition:
            case Term():
                return term(condition)
            case AllOf(parts) | AnyOf(parts):
                return f"({(both if isinstance(condition, AllOf) else either).join(map(spell, parts))})"
            case Without(wanted, unwanted):
                return f"({spell(wanted)}{but_not}{spell(unwanted)})"

    return spell(whole)

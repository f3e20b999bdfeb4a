"""What DDL does to the columns of a table that exists already."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from sqlglot import Dialect, exp

from domain.sql import statements as kinds

# What the parser left as text, and yet may take a column or a table away.
_MAY_REMOVE = re.compile(
    r"""(?isx) \b (?: drop | modify | change | rename | replace | alter | transfer | set \s+ (?: unused | schema ) )
    (?! \s+ (?: constraint | index | key | primary | foreign | partition | subpartition | default | not | tag ) \b )
    [\s(]"""
)
_COLUMN_OPTION = re.compile(
    r"""(?isx) \b (?: alter | modify ) \s+ (?: column \s+ )? \S+ \s+
    (?: set (?! \s+ data \s+ type ) | unset | reset | restart | add | drop | comment ) \b [^,]*"""
)


class Alteration(NamedTuple):
    column: str
    # None if the column goes, and empty if it comes with a type that is not known.
    type: str | None
    # The column that it was, whose type it keeps.
    old_name: str = ""
    # It gives a column that is there already a new type.
    retypes: bool = False


def alterations_of(alter: exp.Alter, dialect: Dialect) -> Iterator[Alteration]:
    for action in alter.args.get("actions") or ():
        if isinstance(action, exp.Drop) and action.text("kind").upper().startswith("COLUMN"):
            for each in action.args.get("tables") or ():
                columns = each.expressions if isinstance(each, exp.Schema) else [each]
                yield from (Alteration(_path(column), None) for column in columns)
        elif isinstance(action, exp.RenameColumn):
            yield Alteration(_path(action.args["to"]), "", _path(action.this))
            yield Alteration(_path(action.this), None)
        elif isinstance(action, exp.AlterColumn):
            if new := action.args.get("rename_to"):
                yield Alteration(action.name, None)
            if new or action.args.get("dtype"):
                yield Alteration((new or action).name, type_text(action.args.get("dtype"), dialect), retypes=True)
        else:
            if old := action.args.get("rename_from"):
                yield Alteration(old.name, None)
            for each in action.find_all(exp.ColumnDef):
                yield Alteration(each.name, type_text(each.kind, dialect), retypes=isinstance(action, exp.ModifyColumn))


def defined_columns(statement: exp.Expr, dialect: Dialect) -> dict[str, str]:
    """The columns and types of a CREATE TABLE that lists them all and has no query."""
    if not kinds.creates_table(statement) or statement.expression or kinds.is_temporary(statement):
        return {}
    if statement.find(exp.LikeProperty, exp.InheritsProperty):
        return {}
    columns = (each for each in statement.find_all(exp.ColumnDef) if not each.find_ancestor(exp.DataType))
    return {each.name: type_text(each.kind, dialect) for each in columns}


def dropped_routines(statement: exp.Expr) -> list[str]:
    """Their last names, in lower case."""
    is_so = isinstance(statement, exp.Drop) and statement.text("kind").upper() in ("PROCEDURE", "PROC", "FUNCTION")
    return [each.name.lower() for each in statement.find_all(exp.Table)] if is_so else []


def may_remove_unseen(statement: exp.Expr) -> bool:
    """Whether it may take away more than `alterations_of` and the effects of the script tell."""
    if isinstance(statement, exp.Drop):
        return statement.text("kind").upper() in ("SCHEMA", "DATABASE")
    if isinstance(statement, exp.Command):
        words = kinds.text_of(statement)
        of_table = re.match(r"(?i)\s*(?:alter|drop)\s+(?:\w+\s+)?(?:table|view|schema|database)\b", words)
        return bool(
            of_table and (words[0] in "dD" or _MAY_REMOVE.search(_COLUMN_OPTION.sub("", words[of_table.end() :])))
        )
    return isinstance(statement, exp.Alter) and any(
        isinstance(each, exp.ReplaceColumns)
        or (isinstance(each, exp.Command) and _MAY_REMOVE.match(_COLUMN_OPTION.sub("", kinds.text_of(each))))
        for each in statement.args.get("actions") or ()
    )


def type_text(data_type: exp.Expr | None, dialect: Dialect) -> str:
    return data_type.sql(dialect, comments=False) if data_type else ""


def _path(column: exp.Expr) -> str:
    return ".".join(part.name for part in column.parts) if isinstance(column, exp.Column) else column.name

"""What DDL does to the columns of a table that exists already."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sqlglot import Dialect, exp

from domain.sql import statements as kinds
from domain.sql.dialects import habits_of
from domain.sql.findings import Details, Field
from domain.sql.marks import CONDITIONAL
from domain.sql.spelling import spell

# What the parser left as text, and yet may take a column or a table away.
_MAY_REMOVE = re.compile(
    r"""(?isx) \b (?: drop | modify | change | rename | replace | alter | transfer | set \s+ (?: unused | schema ) )
    (?! \s+ (?: constraint | index | key | primary | foreign | partition | subpartition | default | not | tag ) \b )
    [\s(]"""
)
_MAY_ADD = re.compile(
    r"""(?isx) \b column \b | \b add \b (?! \s+ (?: if \s+ not \s+ exists \s+ )?
    (?: constraint | index | key | primary | foreign | unique | check | exclude | fulltext | spatial
      | partition ) \b )"""
)
# From then on, some of the parent's alterations do not reach the table.
_LEAVES_PARENT = re.compile(r"(?i)\s*no\s+inherit\b")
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
    description: str = ""
    # The column that it is moved behind, or empty for the first place.
    after: str | None = None
    # It is no mistake if the table lacks the column.
    if_exists: bool = False
    # The ALTER says ONLY.
    spares_children: bool = False
    # It drops the column with CASCADE.
    cascades: bool = False

    @property
    def only_adds(self) -> bool:
        """Whether every column that there was keeps its name and its place."""
        return self.type is not None and not self.old_name and self.after is None


def alterations_of(alter: exp.Alter, dialect: Dialect) -> Iterator[Alteration]:
    for action in alter.args.get("actions") or ():
        for each in _alterations(action, dialect):
            if_exists = bool(action.args.get("exists") or alter.meta_get(CONDITIONAL))
            yield each._replace(if_exists=if_exists, spares_children=bool(alter.args.get("only")))
            if each.old_name.casefold() not in ("", each.column.casefold()):
                yield Alteration(each.old_name, None, if_exists=True)


def all_alterations_of(alter: exp.Alter, dialect: Dialect) -> list[Alteration] | None:
    """None if a part that was not parsed may change the columns."""
    unparsed = (_COLUMN_OPTION.sub("", kinds.text_of(each)) for each in alter.find_all(exp.Command))
    is_unknown = may_remove_unseen(alter) or any(
        _MAY_ADD.search(each) or _LEAVES_PARENT.match(each) for each in unparsed
    )
    return None if is_unknown else list(alterations_of(alter, dialect))


def _alterations(action: exp.Expr, dialect: Dialect) -> Iterator[Alteration]:
    if isinstance(action, exp.Drop) and action.text("kind").upper().startswith("COLUMN"):
        for each in action.args.get("tables") or ():
            columns = each.expressions if isinstance(each, exp.Schema) else [each]
            cascades = bool(action.args.get("cascade"))
            yield from (Alteration(_path(column, dialect), None, cascades=cascades) for column in columns)
    elif isinstance(action, exp.RenameColumn):
        yield Alteration(_path(action.args["to"], dialect), "", _path(action.this, dialect))
    elif isinstance(action, exp.AlterColumn):
        name, new = _path(action.this, dialect), _path(action.args.get("rename_to"), dialect)
        if (kind := type_text(action.args.get("dtype"), dialect)) or new:
            yield Alteration(new or name, kind, name if new else "", retypes=True)
    else:
        old, retypes = _path(action.args.get("rename_from"), dialect), isinstance(action, exp.ModifyColumn)
        for column in _columns(action):
            (name, kind, description), position = field_of(column, dialect), column.args.get("position")
            yield Alteration(name, kind, old, retypes, description, position and _path(position.this, dialect))


def inherited(alterations: Sequence[Alteration] | None) -> list[Alteration] | None:
    """What a parent's alterations do to a child, which may have been read with their effect already."""
    if alterations is None:
        return None
    return [each._replace(if_exists=True) for each in alterations if not each.spares_children]


def altered_names(names: Sequence[str] | None, alterations: Sequence[Alteration] | None) -> list[str] | None:
    """None if either is not known."""
    fields = altered_fields(map(Field, names), alterations) if names and alterations is not None else None
    return None if fields is None else [each.name for each in fields]


def redefine(table: Details, names: Iterable[str] | None, alterations: Iterable[Alteration]) -> None:
    """Leaves it with just these columns, each with the type and description that the alterations give it."""
    fields = altered_fields(table.fields.values(), alterations) or table.fields.values()
    known = {each.name.casefold(): each for each in fields}
    table.fields = {name: known.get(name.casefold(), Field(name)) for name in names or ()}


def altered_fields(fields: Iterable[Field], alterations: Iterable[Alteration]) -> list[Field] | None:
    """A table's columns in their new order. None if the alterations do not fit them, and so are out of order."""
    columns = list(fields)
    for each in alterations:
        names = [column.name.casefold() for column in columns]
        old, new = (each.old_name or each.column).casefold(), each.column.casefold()
        is_new = each.type is not None and not each.old_name and not each.retypes
        is_nested = old not in names and old.partition(".")[0] in names
        if is_nested or (old in names if is_new else old not in names and each.if_exists):
            continue
        if not is_new and (old not in names or names.count(new) > (new == old)):
            return None
        at = len(columns) if is_new else names.index(old)
        held = Field(each.column) if is_new else columns.pop(at)
        if each.type is not None:
            places = ["", *(column.name.casefold() for column in columns)]
            if each.after is not None and each.after.casefold() not in places:
                return None
            name = each.column if each.old_name else held.name
            field = Field(name, each.type or held.type, each.description or held.description)
            columns.insert(at if each.after is None else places.index(each.after.casefold()), field)
    return columns


def field_of(column: exp.ColumnDef, dialect: Dialect) -> Field:
    comment = column.find(exp.CommentColumnConstraint)
    return Field(_path(column.this, dialect), type_text(column.kind, dialect), comment.name if comment else "")


def defined_fields(statement: exp.Expr, dialect: Dialect) -> list[Field]:
    """Those of a CREATE TABLE that lists them all and has no query."""
    if not kinds.creates_table(statement) or statement.expression or kinds.is_temporary(statement):
        return []
    if statement.find(exp.LikeProperty) or kinds.parent_tables(statement):
        return []
    return [field_of(each, dialect) for each in _columns(statement)]


def defined_columns(statement: exp.Expr, dialect: Dialect) -> dict[str, str]:
    return {each.name: each.type for each in defined_fields(statement, dialect)}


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
        or (isinstance(each, exp.Command) and _MAY_REMOVE.search(_COLUMN_OPTION.sub("", kinds.text_of(each))))
        for each in statement.args.get("actions") or ()
    )


def type_text(data_type: exp.Expr | None, dialect: Dialect) -> str:
    return habits_of(dialect).type_text(data_type, dialect) if data_type else ""


def _columns(node: exp.Expr) -> Iterator[exp.ColumnDef]:
    """Without the fields of their structs."""
    return (each for each in node.find_all(exp.ColumnDef) if not each.find_ancestor(exp.DataType))


def _path(column: exp.Expr | None, dialect: Dialect) -> str:
    if isinstance(column, exp.Dot):
        return ".".join(_path(each, dialect) for each in (column.this, column.expression))
    parts = column.parts if isinstance(column, exp.Column) else filter(None, [column])
    return ".".join(spell(part, dialect) for part in parts)

"""A script's variables. What a query assigns is kept in a temporary table, so that a value keeps its origin."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlglot import exp

from domain.sql.marks import OR_COLUMN, UNSET, computed
from domain.sql.phrases import Phrase
from domain.sql.rewriting import OneOf, select_of

# How many texts one variable is followed through, where branches give it different ones.
MOST_TEXTS = 16

# The key, in the `meta` of a value that is put into dynamic SQL, of whether it is a list.
_LIST = "list"

_BUILT_IN = (
    *("sqlerrm", "sqlstate", "sqlcode", "sqlrowcount", "sqlid", "found"),
    *(f"tg_{name}" for name in ("op", "name", "when", "level", "table_name", "table_schema", "relid", "nargs", "argv")),
)


class Held(NamedTuple):
    """A temporary table, and the one column of it that a variable has. With none, it has all."""

    table: str
    column: str | None = None


@dataclass
class Variable:
    # All that it may hold, since a branch may not have run.
    held: list[Held] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    # Its texts have been run, so a branch that sets it again need not keep them.
    is_spent: bool = False
    # It holds the rows of a query, as a cursor or a record does.
    is_result: bool = False
    is_list: bool = False


def joins_list(sql: str) -> bool:
    """Whether it makes one text of many, as a list of columns is made."""
    return re.search(r"(?i)\b(?:string_agg|group_concat|listagg|array_to_string|xml\s+path)\b", sql) is not None


def key_of_variable(name: Phrase) -> str:
    """Of the name that the phrase begins with. `:x` is `x`, and `@x` another variable."""
    is_marked = name.word(0) in ("@", ":") and len(name) > 1
    return "@" * (name.word(0) == "@") + name.tokens[is_marked].text.lower()


def keys_in(phrase: Phrase) -> set[str]:
    """The keys of the variables that it may mention."""
    signs = ("@" if word in ("@", "$") else "" for word in ("", *phrase.words))
    return {sign + token.text.lower() for sign, token in zip(signs, phrase.tokens, strict=False)}


class Variables:
    def __init__(self, caller: "Variables | None" = None, *, sees_all: bool = False) -> None:
        """A routine sees its session's variables and its trigger's rows, and no others of its caller's."""
        inherited = caller._known.items() if caller else ()
        self._known: dict[str, Variable] = {
            key: each
            for key, each in inherited
            if sees_all or key.startswith("@") or key.partition(".")[0] in ("new", "old")
        }
        self._known |= {key: Variable() for key in _BUILT_IN if caller}
        # What was put into the text of dynamic SQL, by the names that stand for it there.
        self._inserted: dict[str, exp.Expr] = caller._inserted if caller else {}

    def __contains__(self, key: object) -> bool:
        return key in self._known

    def __getitem__(self, key: str) -> Variable:
        return self._known.setdefault(key, Variable())

    @property
    def is_empty(self) -> bool:
        return not self._known

    def all_held(self) -> dict[str, list[Held]]:
        return {key: each.held for key, each in self._known.items() if each.held}

    def declare(self, key: str) -> None:
        self._known[key] = Variable()

    def assign(self, key: str, held: Sequence[Held], texts: Sequence[str], *, keeps_old: bool) -> None:
        variable = self[key]
        # An empty text is only a start.
        old_texts = filter(None, variable.texts if keeps_old and not variable.is_spent else ())
        variable.held = [*(variable.held if keeps_old else ()), *held]
        variable.texts, variable.is_spent = list(dict.fromkeys([*old_texts, *texts])), False
        if len(variable.texts) > MOST_TEXTS:
            variable.texts[MOST_TEXTS:] = [computed(key)]

    def mentioned(self, node: exp.Expr) -> Variable | None:
        return self._known.get(_key(node))

    def unknown_text(self, value: exp.Expr) -> str:
        """Stands for a value in the text of dynamic SQL. If it comes from a table, `fill` gives it back there."""
        name = value.name if isinstance(value, exp.Column | exp.Parameter | exp.Placeholder) else "value"
        filled = exp.Paren(this=value.copy())
        self.fill(filled, bare_names=True)
        if not filled.find(exp.Table):
            return computed(name)
        text = computed(f"{name[:40]}_{len(self._inserted)}").lower()
        self._inserted[text], variable = filled, self.mentioned(value)
        filled.meta[_LIST] = variable.is_list if variable else joins_list(value.sql())
        return text

    def may_feed(self, phrase: Phrase) -> bool:
        """Whether it may mention a variable that holds something from a table."""
        feeding = {key.partition(".")[0] for key, each in self._known.items() if each.held}
        return bool(feeding and not feeding.isdisjoint(keys_in(phrase))) or bool(
            self._inserted and UNSET.search(str(phrase))
        )

    def fill(self, statement: exp.Expr, *, bare_names: bool, hides_columns: bool = True) -> None:
        """Puts what each variable holds in place of its mentions. Without `bare_names`, those are columns."""
        for node, key, member in list(self._mentions(statement)) if self._known else ():
            is_bare = isinstance(node, exp.Column) and not member
            if bare_names or not is_bare:
                value = self._value(key, member)
                value.meta[OR_COLUMN] = node.this.copy() if is_bare and not hides_columns else None
                is_selected = isinstance(node.parent, exp.Select) and isinstance(node, exp.Column) and not node.is_star
                node.replace(exp.Alias(this=value, alias=node.this.copy()) if is_selected else value)
        for node in list(statement.find_all(exp.Column, exp.Literal)) if self._inserted else ():
            texts = UNSET.findall(node.name.lower()) if node.is_string else [node.name.lower()]
            values = list(filter(None, map(self._inserted.get, texts)))
            if values and not (_is_assigned(node) or _is_list(node, is_joined=values[0].meta[_LIST])):
                node.replace(OneOf(expressions=[each.copy() for each in values]))

    def _value(self, key: str, member: exp.Expr | None) -> exp.Expr:
        """With the record's fields that were set one by one."""
        fields = (
            [f"{key}.{member.name.lower()}"]
            if isinstance(member, exp.Identifier)
            else [each for each in self._known if each.startswith(f"{key}.")]
        )
        rows = [rows_of(each, member) for each in self._known.get(key, Variable()).held]
        rows += [rows_of(each) for name in fields for each in self._known.get(name, Variable()).held]
        return OneOf(expressions=[exp.Subquery(this=each) for each in rows])

    def _mentions(self, statement: exp.Expr) -> Iterator[tuple[exp.Expr, str, exp.Expr | None]]:
        """Each with its key, and the field of a record that it takes."""
        sources = {each.alias_or_name.lower() for each in statement.find_all(exp.Table, exp.Subquery, exp.Lateral)}
        for node in statement.find_all(exp.Column, exp.Parameter, exp.Placeholder, exp.Anonymous):
            parent = node.parent
            if _is_assigned(node) or isinstance(parent, exp.Table | exp.Parameter):
                continue
            if isinstance(node, exp.Column) and node.table:
                record, member = node.parts[0].name.lower(), node.parts[1]
                if record not in sources and (
                    record in self._known or f"{record}.{member.name.lower()}" in self._known
                ):
                    yield node, record, member
            elif (key := _key(node)) not in self._known:
                continue
            elif isinstance(parent, exp.Dot) and node is parent.this:
                yield parent, key, parent.expression
            # Such a call picks an item from a collection.
            elif not isinstance(node, exp.Anonymous) or self._known[key].held:
                yield node, key, None


def rows_of(held: Held, member: exp.Expr | None = None) -> exp.Select:
    name = exp.to_identifier(held.column) if held.column else member
    column = exp.Column(this=name.copy()) if isinstance(name, exp.Identifier) else exp.Star()
    return select_of([column], exp.table_(held.table))


def _key(node: exp.Expr) -> str:
    if isinstance(node, exp.Parameter):
        return f"@{node.name.lower()}"
    is_name = isinstance(node, exp.Placeholder | exp.Anonymous) or (isinstance(node, exp.Column) and not node.table)
    return node.name.lower() if is_name else ""


def _is_list(node: exp.Expr, *, is_joined: bool) -> bool:
    """Whether it stands for some of a select list, or for assignments. Text that is put there is SQL, and no value."""
    parent = node.parent
    if not isinstance(node, exp.Column) or node.arg_key != "expressions" or parent is None:
        return False
    is_columns = (is_joined or len(parent.expressions) == 1) and parent.args.get("from_") is not None
    return isinstance(parent, exp.Update) or (isinstance(parent, exp.Select) and is_columns)


def _is_assigned(node: exp.Expr) -> bool:
    """Whether it names a column that a statement fills."""
    parent = node.parent
    if isinstance(parent, exp.Tuple) and parent.arg_key == "this" and isinstance(parent.parent, exp.Insert):
        return True
    if isinstance(parent, exp.Tuple):
        node, parent = parent, parent.parent
    is_left_side = isinstance(parent, exp.EQ) and node is parent.this
    return is_left_side and isinstance(parent and parent.parent, exp.Update | exp.OnConflict)

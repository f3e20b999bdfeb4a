"""Which columns two versions of a query compute differently.

It goes by names alone, so it may say too much where one name means two things.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import inf

from sqlglot import exp

# In place of a column's name: what decides the rows, or a value whose column cannot be told.
ROWS = ""


class Formulas:
    """The select lists of some statements by name, and all else that they say. It takes the statements apart."""

    def __init__(self, statements: Sequence[exp.Expr]) -> None:
        self._by_name: dict[str, list[exp.Expr]] = defaultdict(list)
        selects = [each for statement in statements for each in sorted(statement.find_all(exp.Select), key=_stage)]
        lists = [(each, _names_of(each)) for each in selects if not _is_within_value(each)]
        for select, names in lists:
            for position, projection in enumerate(select.expressions):
                name = (names[position:] or [ROWS])[0] if names is not None else projection.alias_or_name.lower()
                value = projection.unalias()
                if value.is_star and value.find(exp.Alias):
                    self._by_name[ROWS].append(value)
                elif name == ROWS or not (
                    value.is_star or (isinstance(value, exp.Column) and value.name.lower() == name)
                ):
                    self._by_name[name].append(value)
        for select, _ in lists:
            select.set("expressions", [])
        for listed in (each.this for each in statements if isinstance(each, exp.Insert | exp.Create)):
            if isinstance(listed, exp.Schema):
                listed.set("expressions", [])
        self._by_name[ROWS] += statements

    def differences(self, old: "Formulas") -> set[str]:
        """The names whose formulas differ, and those that are computed from them."""
        names = self._by_name.keys() | old._by_name.keys()
        changed = {name for name in names if set(self._by_name.get(name, ())) != set(old._by_name.get(name, ()))}
        uses = {name: _columns_in(values) for name, values in self._by_name.items()}
        while more := {name for name, used in uses.items() if name not in changed and used & changed}:
            changed |= more
        return changed

    def cast_of(self, name: str) -> exp.DataType | None:
        """The type that the SQL gives a column in so many words."""
        for _ in self._by_name:
            if not (values := self._by_name.get(name)):
                break
            if not isinstance(last := values[-1].unnest(), exp.Column):
                stated = (each for each in last.iter_expressions() if isinstance(each, exp.DataType))
                return next(stated, None) if isinstance(last, exp.Cast | exp.Convert) else None
            name = last.name.lower()
        return None


def _stage(select: exp.Select) -> tuple[float, int]:
    """Sorts each select after those that it reads."""
    cte = select.find_ancestor(exp.CTE)
    while cte and (outer := cte.find_ancestor(exp.CTE)):
        cte = outer
    return cte.index or 0 if cte else inf, -select.depth


def _is_within_value(select: exp.Select) -> bool:
    """A subquery in a select list or a condition is part of that formula."""
    node: exp.Expr = select
    while isinstance(node.parent, exp.SetOperation | exp.Subquery):
        node = node.parent
    return not isinstance(node.parent, exp.CTE | exp.From | exp.Join | exp.Lateral | exp.DML | exp.DDL | None)


def _names_of(select: exp.Select) -> list[str] | None:
    """The names that its columns get by position. None where each keeps its own."""
    top: exp.Expr = select
    names: list[str] | None = None
    while (owner := top.parent) is not None:
        if isinstance(owner, exp.SetOperation) and top is not owner.this and not owner.args.get("by_name"):
            names = [] if owner.is_star else owner.named_selects
        elif isinstance(owner, exp.Insert | exp.Create):
            listed = owner.this.expressions if isinstance(owner.this, exp.Schema) else []
            names = [each.name for each in listed] if listed or isinstance(owner, exp.Insert) else names
        elif isinstance(owner, exp.CTE | exp.Subquery) and owner.alias_column_names:
            names = owner.alias_column_names
        if not isinstance(top := owner, exp.SetOperation | exp.Subquery):
            break
    return None if names is None else [name.lower() for name in names]


def _columns_in(values: Iterable[exp.Expr]) -> set[str]:
    return {column.name.lower() for value in values for column in value.find_all(exp.Column)}

"""A script's variables. Each mention is replaced by what was assigned, so a watermark keeps its origin."""

from collections.abc import Iterator

from sqlglot import exp


def is_assignment(statement: exp.Expr) -> bool:
    """T-SQL's `SELECT @latest = max(day) FROM …`, which returns no rows."""
    return isinstance(statement, exp.Select) and any(
        isinstance(each, exp.EQ) and isinstance(each.this, exp.Parameter) for each in statement.selects
    )


class Variables:
    def __init__(self) -> None:
        self._values: dict[str, exp.Expr] = {}

    def follow(self, statement: exp.Expr) -> None:
        """Fills in the variables that the statement uses, and notes those that it sets."""
        for node in list(statement.find_all(exp.Column, exp.Parameter)) if self._values else ():
            value = self._values.get(_key(node))
            if value and not _is_assigned(node) and not isinstance(node.parent, exp.Table):
                node.replace(exp.Paren(this=value.copy()))
        for variable, value in _assignments(statement):
            is_declared = isinstance(statement, exp.Declare) or _key(variable) in self._values
            reads_tables = value is not None and value.find(exp.Table) is not None
            # Snowflake sets `day` and reads `$day`.
            key = _key(variable) if is_declared else f"@{variable.name.lower()}"
            self._values[key] = value if value and reads_tables else exp.Null()


def _key(node: exp.Expr) -> str:
    if isinstance(node, exp.Parameter):
        return f"@{node.name.lower()}"
    return "" if node.args.get("table") else node.name.lower()


def _is_assigned(node: exp.Expr) -> bool:
    parent = node.parent
    if isinstance(parent, exp.Tuple) and parent.arg_key == "this":
        return True
    is_left_side = isinstance(parent, exp.EQ) and node is parent.this
    return is_left_side and isinstance(parent and parent.parent, exp.SetItem | exp.Update | exp.Select)


def _assignments(statement: exp.Expr) -> Iterator[tuple[exp.Expr, exp.Expr | None]]:
    if isinstance(statement, exp.Declare):
        for item in statement.expressions:
            yield from ((variable, item.args.get("default") or None) for variable in item.this)
    elif isinstance(statement, exp.Set):
        settings = (item.this for item in statement.expressions if isinstance(item.this, exp.EQ))
        yield from ((setting.this, setting.expression) for setting in settings)
    elif is_assignment(statement):
        for each in statement.expressions:
            if isinstance(each, exp.EQ):
                query = statement.copy()
                query.set("expressions", [each.expression.copy()])
                yield each.this, exp.Subquery(this=query)

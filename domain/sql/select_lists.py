"""A select list that the SQL spells out is the same whatever the schemas, so it may serve runs before its own."""

from collections.abc import Sequence

from sqlglot import Dialect, exp

from domain.sql.spelling import spell

_COPYING = (exp.Star, exp.Clone, exp.LikeProperty, exp.Alter, exp.Pivot, exp.Columns)


def are_literal(statements: Sequence[exp.Expr]) -> bool:
    nodes = (node for statement in statements for node in statement.find_all(*_COPYING))
    return all(isinstance(node.parent, exp.Count) for node in nodes)


def as_written(columns: Sequence[str], statements: Sequence[exp.Expr], dialect: Dialect) -> list[str]:
    """Tracing spells a column as its source's schema does. This goes back to the SQL's own letter case."""
    written = [spell(name, dialect) for statement in statements for name in statement.find_all(exp.Identifier)]
    exact, by_lower = set(written), {name.lower(): name for name in reversed(written)}
    return [name if name in exact else by_lower.get(name.lower(), name) for name in columns]

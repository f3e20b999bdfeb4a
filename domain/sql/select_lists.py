"""A select list that the SQL spells out is the same whatever the schemas, so it may serve runs before its own."""

from collections.abc import Sequence

from sqlglot import Dialect, exp

from domain.sql.spelling import spell
from domain.sql.trees import of_kinds

_COPYING = (exp.Star, exp.Clone, exp.LikeProperty, exp.Alter, exp.Pivot, exp.Columns)


def literal_names(nodes: Sequence[exp.Expr], dialect: Dialect) -> list[str] | None:
    """All the names among a script's nodes, or None unless it spells out its select lists."""
    if any(not isinstance(node.parent, exp.Count) for node in of_kinds(nodes, *_COPYING)):
        return None
    return [spell(node, dialect) for node in of_kinds(nodes, exp.Identifier)]


def as_written(columns: Sequence[str], written: Sequence[str]) -> list[str]:
    """Tracing spells a column as its source's schema does. This goes back to the SQL's own letter case."""
    exact, by_lower = set(written), {name.lower(): name for name in reversed(written)}
    return [name if name in exact else by_lower.get(name.lower(), name) for name in columns]

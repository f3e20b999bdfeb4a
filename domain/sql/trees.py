"""Walks of a syntax tree. sqlglot's own pass each node through four generators, and take three times as long."""

from typing import TypeVar

from sqlglot import exp

E = TypeVar("E", bound=exp.Expr)


def nodes_of(*trees: exp.Expr) -> list[exp.Expr]:
    """Breadth first."""
    nodes = list(trees)
    for node in nodes:
        # Half of all nodes are names, which have no children.
        if type(node) is not exp.Identifier:
            for value in node.args.values():
                if not value:
                    continue
                if isinstance(value, exp.Expr):
                    nodes.append(value)
                elif isinstance(value, list):
                    nodes += [each for each in value if isinstance(each, exp.Expr)]
    return nodes


def find_all(tree: exp.Expr, *kinds: type[E]) -> list[E]:
    return [node for node in nodes_of(tree) if isinstance(node, kinds)]

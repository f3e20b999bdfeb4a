"""Walks of a syntax tree. sqlglot's own pass each node through four generators, and take three times as long."""

from collections.abc import Iterable
from functools import cache
from typing import TypeVar, cast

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
                if type(value) is list:
                    nodes += [each for each in value if isinstance(each, exp.Expr)]
                elif isinstance(value, exp.Expr):
                    nodes.append(value)
    return nodes


def find_all(tree: exp.Expr, *kinds: type[E]) -> list[E]:
    return of_kinds(nodes_of(tree), *kinds)


def of_kinds(nodes: Iterable[exp.Expr], *kinds: type[E]) -> list[E]:
    is_wanted = _subclass_test(cast("tuple[type, ...]", kinds))
    return cast("list[E]", [node for node in nodes if is_wanted[type(node)]])


class _SubclassTest(dict[type, bool]):
    """`isinstance` is slow to say no, and says so for nearly every node."""

    def __init__(self, kinds: tuple[type, ...]) -> None:
        self._kinds = kinds

    def __missing__(self, kind: type) -> bool:
        return self.setdefault(kind, issubclass(kind, self._kinds))


_subclass_test = cache(_SubclassTest)

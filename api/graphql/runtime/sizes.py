"""How large a valid document is with its fragments spread out and its variables filled in."""

from collections.abc import Callable, Mapping
from functools import cache

import graphql

from domain.limits import Limits

_FEW_VALUES = 1_000


def count_fields(document: graphql.DocumentNode) -> int:
    return _largest_sum(document, lambda _: 1)


def check_variables(document: graphql.DocumentNode, variables: Mapping[str, object], limits: Limits) -> None:
    """Refuses huge variables. Each use of a variable is converted again, and nothing can interrupt that."""
    sizes = {name: _count_values(value, limits.max_query_objects) for name, value in variables.items()}

    def size(value: graphql.Node) -> int:
        if isinstance(value, graphql.ListValueNode):
            return sum(map(size, value.values))
        if isinstance(value, graphql.ObjectValueNode):
            return sum(size(each.value) for each in value.fields)
        return sizes.get(value.name.value, 0) if isinstance(value, graphql.VariableNode) else 0

    if (once := sum(sizes.values())) > _FEW_VALUES:
        used = _largest_sum(document, lambda field: sum(size(each.value) for each in field.arguments or ()))
        limits.check("max_query_objects", max(once, used), "The number of values in the variables, for each use,")


def _count_values(value: object, enough: int) -> int:
    count, pending = 1, [value]
    while pending and count <= enough:
        if isinstance(each := pending.pop(), dict | list):
            count += len(each)
            pending += each.values() if isinstance(each, dict) else each
    return count


def _largest_sum(document: graphql.DocumentNode, weight: Callable[[graphql.FieldNode], int]) -> int:
    """The largest sum of the fields' weights in any one operation."""
    fragments = {
        each.name.value: each for each in document.definitions if isinstance(each, graphql.FragmentDefinitionNode)
    }

    @cache
    def of_fragment(name: str) -> int:
        return total(fragments[name])

    def total(node: graphql.Node) -> int:
        if isinstance(node, graphql.FragmentSpreadNode):
            return of_fragment(node.name.value)
        inner = getattr(node, "selection_set", None)
        return (weight(node) if isinstance(node, graphql.FieldNode) else 0) + sum(
            map(total, inner.selections if inner else ())
        )

    return max(
        (total(each) for each in document.definitions if isinstance(each, graphql.OperationDefinitionNode)), default=0
    )

"""What all mutations share: a permission, the reporting of mistakes, and the inputs of an update."""

from collections.abc import Awaitable, Callable
from functools import wraps
from typing import Annotated, Any, Concatenate, ParamSpec, TypeVar

import strawberry
from graphql import GraphQLObjectType
from strawberry import UNSET

from api.graphql.common.declaring import argument, attribute, input_type, resolver
from api.graphql.common.lookups import node_by_id
from api.graphql.editing.outcomes import Outcome
from api.graphql.runtime.context import Info
from api.graphql.runtime.executor import declared
from domain.access import Permission
from domain.identity.assets import AssetKind
from persistence.editing.edit import Edit

P = ParamSpec("P")
R = TypeVar("R")

ExpectedVersion = Annotated[
    int | None, argument("The version that the user saw. Given this, a change made since is not overwritten.")
]


def mutation(permission: Permission, payload_type: type) -> Callable[[Any], Any]:
    """`SavingExecutor` checks the permission, before it runs any of an operation's mutations."""

    def declare(method: Any) -> Any:
        @wraps(method.__func__)
        async def run_or_report(info: Info, **arguments: object) -> object:
            context = info.context
            with context.budget.editing():
                if rejected := context.rejections.get(str(info.path.key)):
                    changed = await node_by_id(context, rejected.changed_id) if rejected.changed_id else None
                    return Outcome(changed, user_errors=rejected.problems)
                return await method(info, **arguments)

        return resolver(payload_type, metadata={Permission: permission})(staticmethod(run_or_report))

    return declare


def guarded(*groups: type) -> type:
    """The Mutation type. A field that names no permission keeps the server from starting."""
    description = "Changes to what people made; none touches what was reported. Each is saved unless it has userErrors."
    merged: Any = strawberry.type(type("Mutation", groups, {}), description=description)
    if unguarded := [each.name for each in merged.__strawberry_definition__.fields if Permission not in each.metadata]:
        raise TypeError(f"Declare these with @mutation: {unguarded}")
    return merged  # type: ignore[no-any-return]


def permission_of(kind: GraphQLObjectType, name: str) -> Permission | None:
    """Only `__typename` has none."""
    return declared(kind.fields[name]).metadata[Permission] if name in kind.fields else None


async def edit(info: Info, work: Callable[Concatenate[Edit, P], Awaitable[R]], *args: P.args, **kwargs: P.kwargs) -> R:
    return await info.context.edit(info.field_name, lambda begun: work(begun, *args, **kwargs))


def given(fields: object) -> dict[str, Any]:
    """The fields of an input that were not omitted."""
    return {name: value for name, value in vars(fields).items() if value is not UNSET}


def optional(description: str) -> Any:
    """A field of an update, in which omitted and null differ."""
    return attribute(description, default=UNSET)


@input_type("VirtualUpdateInput")
class VirtualUpdateInput:
    """An omitted field stays as it is."""

    name: str | None = optional("Its new name.")
    description: str | None = optional("Its new description; null clears it.")
    kind: AssetKind | None = optional("Its new kind, if it is an asset.")

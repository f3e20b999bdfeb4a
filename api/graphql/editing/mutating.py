"""What all mutations share: a permission, a transaction, and a payload that carries the user's mistakes."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import wraps
from typing import Annotated, Any, Concatenate, ParamSpec, TypeVar

import strawberry
from strawberry import ID, UNSET

from api.graphql.common import refs
from api.graphql.common.declaring import argument, attribute, input_type, object_type, resolver
from api.graphql.runtime.context import Info
from domain.access import Permission
from domain.editing.problems import ErrorCode, RejectionError, UserError
from persistence.editing.deletions import Deletion
from persistence.editing.edit import Edit

P = ParamSpec("P")
R = TypeVar("R")

ExpectedVersion = Annotated[
    int | None, argument("The version that the user saw. Given this, a change made since is not overwritten.")
]


@dataclass
class Outcome:
    """The object behind every payload, which shows the attributes that it has fields for."""

    entity: object = None
    # The job that came with a new asset.
    job: object = None
    deletion: Deletion = field(default_factory=Deletion)
    user_errors: list[UserError] = field(default_factory=list)


def mutation(permission: Permission, payload_type: type) -> Callable[[Any], Any]:
    def declare(method: Any) -> Any:
        @wraps(method.__func__)
        async def guarded(info: Info, **arguments: object) -> object:
            info.context.caller.require(permission)
            try:
                return await method(info, **arguments)
            except RejectionError as rejected:
                return Outcome(user_errors=rejected.problems)

        return resolver(payload_type, metadata={Permission: permission})(staticmethod(guarded))

    return declare


def guarded(*groups: type) -> type:
    """The Mutation type. A field that names no permission keeps the server from starting."""
    description = (
        "Changes to what people made. Each is saved whole, or else not at all; none touches what was reported."
    )
    merged: Any = strawberry.type(type("Mutation", groups, {}), description=description)
    if unguarded := [each.name for each in merged.__strawberry_definition__.fields if Permission not in each.metadata]:
        raise TypeError(f"Declare these with @mutation: {unguarded}")
    return merged  # type: ignore[no-any-return]


async def edit(info: Info, work: Callable[Concatenate[Edit, P], Awaitable[R]], *args: P.args, **kwargs: P.kwargs) -> R:
    return await info.context.edit(info.field_name, lambda begun: work(begun, *args, **kwargs))


def given(fields: object) -> dict[str, Any]:
    """The fields of an input that were not omitted."""
    return {name: value for name, value in vars(fields).items() if value is not UNSET}


def optional(description: str) -> Any:
    """A field of an update, in which omitted and null differ."""
    return attribute(description, default=UNSET)


def saved(graphql_type: Any, description: str) -> Any:
    """The field of a payload that holds the entity."""

    def entity(root: Outcome) -> object:
        return root.entity

    return strawberry.field(entity, graphql_type=graphql_type | None, description=f"{description} Null on errors.")


@input_type("VirtualUpdateInput")
class VirtualUpdateInput:
    """An omitted field stays as it is."""

    name: str | None = optional("Its new name.")
    description: str | None = optional("Its new description; null clears it.")


@object_type("UserError")
class UserErrorType:
    """A mistake that the user can mend."""

    code: ErrorCode = attribute("What kind of mistake it is.")
    message: str = attribute("The cause, to show to the user.")
    field: list[str] | None = attribute("The path to the argument at fault.")
    line: int | None = attribute("The line of the CSV text, counted from 1.")


@strawberry.type
class MutationPayload:
    user_errors: list[UserErrorType] = attribute("Empty on success. Otherwise nothing was saved.")


@strawberry.type
class DeletedIds(MutationPayload):
    @resolver(list[ID])
    @staticmethod
    def deleted_ids(root: Outcome) -> list[str]:
        """All that went: the entity first, then its jobs, and the links, system links and columns that ended."""
        return root.deletion.deleted_ids


@object_type("DeletePayload")
class DeletePayload(DeletedIds):
    """All that went and all that changed, for a client's cache."""

    @resolver(list[refs.Asset])
    @staticmethod
    def changed_assets(root: Outcome) -> object:
        """Those that lost a job or their system."""
        return root.deletion.changed_assets

    @resolver(list[refs.Link])
    @staticmethod
    def changed_links(root: Outcome) -> object:
        """Those that lost a job and have others."""
        return root.deletion.changed_links

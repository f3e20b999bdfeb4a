"""What mutations return: the saved entity, what was deleted, or the user's mistakes."""

from dataclasses import dataclass, field
from typing import Any

import strawberry
from strawberry import ID

from api.graphql.common import refs
from api.graphql.common.declaring import attribute, object_type
from domain.editing.problems import ErrorCode, UserError
from persistence.editing.deletions import Deletion


@dataclass
class Outcome(Deletion):
    """The object behind every payload, which shows the attributes that it has fields for."""

    entity: object = None
    # The job that came with a new asset.
    job: object = None
    user_errors: list[UserError] = field(default_factory=list)


def saved(graphql_type: Any, description: str) -> Any:
    """The field of a payload that holds the entity."""

    def entity(root: Outcome) -> object:
        return root.entity

    return strawberry.field(entity, graphql_type=graphql_type | None, description=f"{description} Null on errors.")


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
    deleted_ids: list[ID] = attribute(
        "All that went: the entity first, then its jobs, and the links, system links and columns that ended."
    )


@object_type("DeletePayload")
class DeletePayload(DeletedIds):
    """All that went and all that changed, for a client's cache."""

    changed_assets: list[refs.Asset] = attribute("Those that lost a job or their system.")
    changed_links: list[refs.Link] = attribute("Those that lost a job and have others.")

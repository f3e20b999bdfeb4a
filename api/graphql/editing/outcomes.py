"""What mutations return: the saved entity, what was deleted, or the user's mistakes."""

from dataclasses import dataclass, field
from typing import Any

import strawberry
from strawberry import ID

from api.graphql.common import refs
from api.graphql.common.declaring import attribute, object_type, resolver
from domain.editing.problems import ErrorCode, UserError
from persistence.editing.deletions import Deletion


@dataclass
class Outcome:
    """The object behind every payload, which shows the attributes that it has fields for."""

    entity: object = None
    # The job that came with a new asset.
    job: object = None
    deletion: Deletion = field(default_factory=Deletion)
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

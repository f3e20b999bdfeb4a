"""What mutations return: the saved entity, what was deleted, or the user's mistakes."""

from dataclasses import dataclass, field
from typing import Any

import strawberry
from strawberry import ID

from api.graphql.common import connections, refs
from api.graphql.common.connections import Edge, connect
from api.graphql.common.declaring import attribute, object_type
from api.graphql.common.interfaces import Node
from api.graphql.runtime.context import Info
from domain.catalog.entities import Asset, Job, System
from domain.catalog.ids import pack
from domain.editing.problems import ErrorCode, UserError
from persistence.editing.deletions import Deletion
from persistence.reads.assets import assets_among
from persistence.reads.jobs import jobs_among
from persistence.reads.paging import Lister
from persistence.reads.systems import systems_among

_ON_ERRORS = "On a VERSION_CONFLICT, what was to be changed, as it now is. Null on other errors."


@dataclass
class Outcome(Deletion):
    """The object behind every payload, which shows the attributes that it has fields for."""

    entity: object = None
    # The job that came with a new asset.
    job: object = None
    user_errors: list[UserError] = field(default_factory=list)


def saved(graphql_type: Any, description: str, on_errors: str = _ON_ERRORS) -> Any:
    """The field of a payload that holds the entity."""

    def entity(root: Outcome) -> object:
        return root.entity

    return strawberry.field(entity, graphql_type=graphql_type | None, description=f"{description} {on_errors}")


def _edge(model: type, connection_type: Any, lister: Lister[Any], list_name: str) -> Any:
    async def edge(root: Outcome, info: Info) -> Edge | None:
        entity: Any = next((each for each in (root.entity, root.job) if type(each) is model), None)
        if root.user_errors or entity is None:
            return None
        page = await connect(info, 1, None, lister, (), frozenset([entity.id])).page()
        return Edge(pack(page.entries[0][0]), entity)

    description = f"For Relay's @appendEdge: what was saved, with its cursor in `Query.{list_name}`. Null on errors."
    return strawberry.field(edge, graphql_type=connection_type.edge_type | None, description=description)


@strawberry.type
class AssetEdgeField:
    asset_edge = _edge(Asset, connections.Assets, assets_among, "assets")


@strawberry.type
class JobEdgeField:
    job_edge = _edge(Job, connections.Jobs, jobs_among, "jobs")


@strawberry.type
class SystemEdgeField:
    system_edge = _edge(System, connections.Systems, systems_among, "systems")


@object_type("UserError")
class UserErrorType:
    """A mistake that the user can mend."""

    code: ErrorCode = attribute("What kind of mistake it is.")
    message: str = attribute("The cause, to show to the user.")
    field: list[str] | None = attribute("The path to the argument at fault.")
    line: int | None = attribute("The line of the CSV text, counted from 1.")


@strawberry.type
class MutationPayload:
    user_errors: list[UserErrorType] = attribute(
        "Empty on success. Otherwise this mutation saved nothing, unless the code is UNAVAILABLE."
    )


@strawberry.type
class DeletedIds(MutationPayload):
    deleted_ids: list[ID] = attribute(
        "All that went: the entity first, then its jobs, and the links, system links and columns that ended."
    )


@object_type("DeletePayload")
class DeletePayload(DeletedIds):
    """All that went and all that changed, for a client's cache."""

    entity = saved(Node, "On a VERSION_CONFLICT, the entity as it now is.", "Otherwise null.")
    changed_assets: list[refs.Asset] = attribute("Those that lost a job or their system.")
    changed_links: list[refs.Link] = attribute("Those that lost a job and have others.")

"""What a federation's gateway asks of a subgraph."""

import asyncio
from typing import Annotated, Any

import strawberry
from strawberry.federation.schema import FederationAny

from api.graphql.common.declaring import argument, resolver
from api.graphql.common.lookups import node_by_id
from api.graphql.runtime.context import Info
from api.graphql.types.assets import AssetType
from api.graphql.types.columns import ColumnType
from api.graphql.types.jobs import JobType
from api.graphql.types.systems import SystemType
from domain.catalog.entities import Asset, Column, Job, System
from domain.catalog.ids import TYPE_NAMES
from domain.errors import InvalidInputError

_Keyed = Annotated[
    AssetType | ColumnType | JobType | SystemType,
    strawberry.union("_Entity", description="What another subgraph of a federation can extend."),
]
_KEYED_NAMES = [TYPE_NAMES[model] for model in (Asset, Column, Job, System)]


@strawberry.type
class FederationQueries:
    # Strawberry's own has no limit, and takes a representation's shape on trust.
    @resolver(list[_Keyed | None], name="_entities")
    @staticmethod
    async def entities(
        info: Info, representations: Annotated[list[FederationAny], argument("Each has __typename and id.")]
    ) -> list[object]:
        """For a federation's gateway: the entities that other subgraphs refer to, in that order."""
        info.context.limits.check("max_nodes", len(representations), "The length of representations")
        return await asyncio.gather(*(node_by_id(info.context, each) for each in list(map(_id_in, representations))))


def _id_in(representation: Any) -> str:
    """An id of another type than the one that is named finds nothing."""
    match representation:
        case {"__typename": str(name), "id": str(given)} if name in _KEYED_NAMES:
            return given if given.startswith(f"{name}:") else ""
    raise InvalidInputError(f"A representation needs an id, and one of these as __typename: {', '.join(_KEYED_NAMES)}")

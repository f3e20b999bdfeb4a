from typing import Annotated

import strawberry
from strawberry import ID

from api.graphql.common.declaring import argument, object_type
from api.graphql.common.interfaces import Node
from api.graphql.common.lookups import node_by_id
from api.graphql.editing.mutating import edit, mutation
from api.graphql.editing.outcomes import AssetEdgeField, JobEdgeField, MutationPayload, Outcome, SystemEdgeField, saved
from api.graphql.runtime.context import Info
from domain.access import Permission
from persistence.editing.restoring import restore


@object_type("RestorePayload")
class RestorePayload(MutationPayload, AssetEdgeField, JobEdgeField, SystemEdgeField):
    """The outcome of undoing a deletion."""

    entity = saved(Node, "What was restored.", "Null on errors.")


@strawberry.type
class RestoreMutations:
    @mutation(Permission.EDIT_VIRTUAL, RestorePayload)
    @staticmethod
    async def virtual_restore(
        info: Info, id: Annotated[ID, argument("A virtual table, job or system that was deleted.")]
    ) -> Outcome:
        """Undoes a deletion, with the same ids, and with what the deletion took along."""
        await edit(info, restore, id)
        return Outcome(await node_by_id(info.context, id))

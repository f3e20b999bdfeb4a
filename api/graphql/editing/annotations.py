from typing import Annotated

import strawberry
from strawberry import ID

from api.graphql.common.arguments import TagInput
from api.graphql.common.declaring import argument, input_type, object_type
from api.graphql.common.interfaces import Node
from api.graphql.common.lookups import node_by_id
from api.graphql.editing.mutating import edit, given, mutation, optional
from api.graphql.editing.outcomes import MutationPayload, Outcome, saved
from api.graphql.runtime.context import Info
from domain.access import Permission
from persistence.editing.annotations import annotate


@input_type("AnnotationInput")
class AnnotationInput:
    """An omitted field stays as it is, and null clears it."""

    description: str | None = optional("It is shown in place of the reported one. A virtual entity has its own.")
    owners: list[str] | None = optional("All the owners to add to the reported ones.")
    tags: list[TagInput] | None = optional("All the tags to add to the reported ones.")


@object_type("AnnotationPayload")
class AnnotationPayload(MutationPayload):
    """The outcome of annotating."""

    entity = saved(Node, "What was annotated.")


@strawberry.type
class AnnotationMutations:
    @mutation(Permission.EDIT_VIRTUAL, AnnotationPayload)
    @staticmethod
    async def annotation_set(
        info: Info,
        entity_id: Annotated[ID, argument("An asset, a column, a job or a system.")],
        input: Annotated[AnnotationInput, argument("What to change.")],
        expected_version: Annotated[
            int | None, argument("The annotation's version that the user saw; 0 for none.")
        ] = None,
    ) -> Outcome:
        """Describe an entity, or give it owners and tags. No event changes these."""
        current_id = await edit(info, annotate, entity_id, expected_version, given(input))
        return Outcome(await node_by_id(info.context, current_id))

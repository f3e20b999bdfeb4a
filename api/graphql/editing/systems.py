from typing import Annotated

import strawberry
from strawberry import ID

from api.graphql.common import refs
from api.graphql.common.declaring import argument, attribute, input_type, object_type
from api.graphql.editing.mutating import ExpectedVersion, VirtualUpdateInput, edit, given, mutation
from api.graphql.editing.outcomes import DeletePayload, MutationPayload, Outcome, saved
from api.graphql.runtime.context import Info
from domain.access import Permission
from persistence.editing.systems import create_system, delete_system, update_system
from persistence.reads.systems import systems_by_id

SystemId = Annotated[ID, argument("The virtual system.")]


@input_type("VirtualSystemCreateInput")
class VirtualSystemCreateInput:
    """A system of record that groups virtual tables, such as the target of a migration."""

    name: str = attribute("One that no other system has, ignoring letter case.")
    description: str | None = attribute("What it is for.", default=None)


@object_type("SystemPayload")
class SystemPayload(MutationPayload):
    """The outcome of a change to a virtual system."""

    system = saved(refs.System, "The system as it now is.")


@strawberry.type
class VirtualSystemMutations:
    @mutation(Permission.EDIT_VIRTUAL, SystemPayload)
    @staticmethod
    async def virtual_system_create(
        info: Info, input: Annotated[VirtualSystemCreateInput, argument("The system.")]
    ) -> Outcome:
        """Make an empty virtual system."""
        return Outcome(await info.context.get(systems_by_id, await edit(info, create_system, given(input))))

    @mutation(Permission.EDIT_VIRTUAL, SystemPayload)
    @staticmethod
    async def virtual_system_update(
        info: Info,
        id: SystemId,
        input: Annotated[VirtualUpdateInput, argument("What to change.")],
        expected_version: ExpectedVersion = None,
    ) -> Outcome:
        """Rename or describe a virtual system."""
        system_id = await edit(info, update_system, id, expected_version, given(input))
        return Outcome(await info.context.get(systems_by_id, system_id))

    @mutation(Permission.EDIT_VIRTUAL, DeletePayload)
    @staticmethod
    async def virtual_system_delete(info: Info, id: SystemId, expected_version: ExpectedVersion = None) -> Outcome:
        """Delete a virtual system. Its tables stay, without a system."""
        return Outcome(**vars(await edit(info, delete_system, id, expected_version)))

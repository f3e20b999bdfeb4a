from typing import Annotated

import strawberry
from strawberry import ID

from api.graphql.common import refs
from api.graphql.common.declaring import argument, attribute, input_type, object_type
from api.graphql.editing.mutating import ExpectedVersion, VirtualUpdateInput, edit, given, mutation
from api.graphql.editing.outcomes import DeletePayload, MutationPayload, Outcome, SystemEdgeField, saved
from api.graphql.runtime.context import Info
from domain.access import Identity, IdentityKind, Permission
from persistence.editing.systems import create_system, delete_system, set_editors, update_system
from persistence.reads.systems import systems_by_id

SystemId = Annotated[ID, argument("The virtual system.")]


@input_type("IdentityInput")
class IdentityInput:
    """A person, a token or a group. `Viewer.identities` shows a caller's own."""

    kind: IdentityKind = attribute("What the name is of.")
    name: str = attribute("A person's in any letter case; a token's or a group's exactly.")


@input_type("VirtualSystemCreateInput")
class VirtualSystemCreateInput:
    """A system of record that groups virtual tables, such as the target of a migration."""

    name: str = attribute("One that no other system has, ignoring letter case.")
    description: str | None = attribute("What it is for.", default=None)
    editors: list[IdentityInput] | None = attribute("Who alone may change it. Without any, it is open.", default=None)


@object_type("SystemPayload")
class SystemPayload(MutationPayload, SystemEdgeField):
    """The outcome of a change to a virtual system."""

    system = saved(refs.System, "The system that was saved.")


@strawberry.type
class VirtualSystemMutations:
    @mutation(Permission.EDIT_VIRTUAL, SystemPayload)
    @staticmethod
    async def virtual_system_create(
        info: Info, input: Annotated[VirtualSystemCreateInput, argument("The system.")]
    ) -> Outcome:
        """Make an empty virtual system."""
        return await _system(info, await edit(info, create_system, given(input), _identities(input.editors or [])))

    @mutation(Permission.EDIT_VIRTUAL, SystemPayload)
    @staticmethod
    async def virtual_system_update(
        info: Info,
        id: SystemId,
        input: Annotated[VirtualUpdateInput, argument("What to change.")],
        expected_version: ExpectedVersion = None,
    ) -> Outcome:
        """Rename or describe a virtual system."""
        return await _system(info, await edit(info, update_system, id, expected_version, given(input)))

    @mutation(Permission.EDIT_VIRTUAL, SystemPayload)
    @staticmethod
    async def virtual_system_set_editors(
        info: Info,
        id: SystemId,
        editors: Annotated[list[IdentityInput], argument("All of them. An empty list opens the system again.")],
        expected_version: ExpectedVersion = None,
    ) -> Outcome:
        """Name who alone, beside admins, may change a virtual system, its tables and the jobs into them."""
        return await _system(info, await edit(info, set_editors, id, expected_version, _identities(editors)))

    @mutation(Permission.EDIT_VIRTUAL, DeletePayload)
    @staticmethod
    async def virtual_system_delete(info: Info, id: SystemId, expected_version: ExpectedVersion = None) -> Outcome:
        """Delete a virtual system. Its tables stay, without a system."""
        return Outcome(**vars(await edit(info, delete_system, id, expected_version)))


def _identities(given: list[IdentityInput]) -> list[Identity]:
    return [Identity(each.kind, each.name) for each in given]


async def _system(info: Info, system_id: int) -> Outcome:
    return Outcome(await info.context.get(systems_by_id, system_id))

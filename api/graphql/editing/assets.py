from typing import Annotated

import strawberry
from strawberry import ID

from api.graphql.common import refs
from api.graphql.common.declaring import argument, attribute, input_type, object_type
from api.graphql.editing.mutating import ExpectedVersion, VirtualUpdateInput, edit, given, mutation
from api.graphql.editing.outcomes import (
    AssetEdgeField,
    DeletedIds,
    DeletePayload,
    JobEdgeField,
    MutationPayload,
    Outcome,
    saved,
)
from api.graphql.runtime.context import Info
from domain.access import Permission
from domain.identity.assets import AssetKind
from domain.lineage.walk import Direction
from persistence.editing.assets import LinkTo, create_asset, delete_asset, replace_asset, set_system, update_asset
from persistence.reads.assets import assets_by_name_id
from persistence.reads.jobs import jobs_by_id

AssetId = Annotated[ID, argument("The virtual table.")]


@input_type("LinkToInput")
class LinkToInput:
    """Joins a new table to one that exists, real or virtual."""

    asset_id: ID = attribute("The asset that exists.")
    direction: Direction = attribute("Where the new table stands, seen from that asset.")
    job_name: str | None = attribute("Without one, the job is named after its two ends.", default=None)


@input_type("VirtualAssetCreateInput")
class VirtualAssetCreateInput:
    """A table that is planned, or that no producer reports."""

    name: str = attribute("Any text. Within a system it must be the only one, ignoring letter case.")
    description: str | None = attribute("What it is for.", default=None)
    kind: AssetKind = attribute("What sort of thing it is, such as a dashboard.", default=AssetKind.TABLE)
    system_name: str | None = attribute("A virtual system to put it in, made on the spot if it is new.", default=None)
    link_to: LinkToInput | None = attribute("Also makes the virtual job that joins it to this asset.", default=None)


@object_type("AssetPayload")
class AssetPayload(MutationPayload, AssetEdgeField):
    """The outcome of a change to a virtual table."""

    asset = saved(refs.Asset, "The table that was saved.")


@object_type("VirtualAssetCreatePayload")
class VirtualAssetCreatePayload(AssetPayload, JobEdgeField):
    """A new virtual table, with its job."""

    job: refs.Job | None = attribute("The job that joins it to linkTo's asset, if that was given.")


@object_type("VirtualAssetReplacePayload")
class VirtualAssetReplacePayload(DeletedIds):
    """The outcome of putting a real table in the place of a planned one."""

    asset = saved(refs.Asset, "The real table, which now has the jobs and the annotations.")


@strawberry.type
class VirtualAssetMutations:
    @mutation(Permission.EDIT_VIRTUAL, VirtualAssetCreatePayload)
    @staticmethod
    async def virtual_asset_create(
        info: Info, input: Annotated[VirtualAssetCreateInput, argument("The table, and what to link it to.")]
    ) -> Outcome:
        """Make a virtual table, alone or linked to any asset."""
        link_to = LinkTo(**vars(input.link_to)) if input.link_to else None
        asset_id, job_id = await edit(info, create_asset, given(input), input.system_name, link_to)
        return Outcome(await info.context.get(assets_by_name_id, asset_id), await info.context.load(jobs_by_id, job_id))

    @mutation(Permission.EDIT_VIRTUAL, AssetPayload)
    @staticmethod
    async def virtual_asset_update(
        info: Info,
        id: AssetId,
        input: Annotated[VirtualUpdateInput, argument("What to change.")],
        expected_version: ExpectedVersion = None,
    ) -> Outcome:
        """Rename or describe a virtual table, or make it another kind of asset."""
        asset_id = await edit(info, update_asset, id, expected_version, given(input))
        return Outcome(await info.context.get(assets_by_name_id, asset_id))

    @mutation(Permission.EDIT_VIRTUAL, DeletePayload)
    @staticmethod
    async def virtual_asset_delete(info: Info, id: AssetId, expected_version: ExpectedVersion = None) -> Outcome:
        """Delete a virtual table and its jobs. Its system stays, and views of the past still show it."""
        return Outcome(**vars(await edit(info, delete_asset, id, expected_version)))

    @mutation(Permission.EDIT_VIRTUAL, AssetPayload)
    @staticmethod
    async def virtual_asset_set_system(
        info: Info,
        id: AssetId,
        system_id: Annotated[ID | None, argument("A virtual system.")] = None,
        system_name: Annotated[str | None, argument("Or its name, in any case. A new name makes a system.")] = None,
        expected_version: ExpectedVersion = None,
    ) -> Outcome:
        """Put a virtual table in a virtual system. With neither id nor name, take it out of its system."""
        asset_id = await edit(info, set_system, id, expected_version, system_id, system_name)
        return Outcome(await info.context.get(assets_by_name_id, asset_id))

    @mutation(Permission.EDIT_VIRTUAL, VirtualAssetReplacePayload)
    @staticmethod
    async def virtual_asset_replace(
        info: Info,
        id: AssetId,
        real_asset_id: Annotated[ID, argument("The real table, which must have each column that the jobs name.")],
        expected_version: ExpectedVersion = None,
    ) -> Outcome:
        """The planned table now exists: move its jobs to the real one, and delete it.

        Its description, owners and tags, and those of its columns, are added to the real table's annotations.
        """
        asset_id, deletion = await edit(info, replace_asset, id, expected_version, real_asset_id)
        return Outcome(await info.context.get(assets_by_name_id, asset_id), **vars(deletion))

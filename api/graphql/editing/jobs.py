from typing import Annotated

import strawberry
from strawberry import ID

from api.graphql.common import refs
from api.graphql.common.declaring import argument, attribute, input_type, object_type
from api.graphql.editing.mutating import ExpectedVersion, VirtualUpdateInput, edit, given, mutation
from api.graphql.editing.outcomes import DeletePayload, JobEdgeField, MutationPayload, Outcome, saved
from api.graphql.runtime.context import Info
from domain.access import Permission
from domain.editing.problems import check_limit
from domain.editing.relations import EnteredRelation
from domain.editing.spreadsheets import read_csv
from domain.relations import TransformationType
from persistence.editing.jobs import create_job, delete_job, set_relations, update_job
from persistence.reads.jobs import jobs_by_id

JobId = Annotated[ID, argument("The virtual job.")]


@input_type("VirtualJobCreateInput")
class VirtualJobCreateInput:
    """A flow that is planned, or that no producer reports. Its ends may be real or virtual."""

    source_id: ID = attribute("The asset that it reads.")
    target_id: ID = attribute("The asset that it writes.")
    name: str | None = attribute("Without one, it is named after its two ends.", default=None)
    description: str | None = attribute("What it does.", default=None)


@input_type("ColumnRelationInput")
class ColumnRelationInput:
    """A real table's column must exist; a virtual table's is free text."""

    source_column: str = attribute("A column of the job's source.")
    target_column: str | None = attribute(
        "A column of the job's target. A FILTER, JOIN, GROUP_BY or SORT of the whole table needs none.", default=None
    )
    type: TransformationType = attribute("How the one bears on the other.")
    description: str | None = attribute("More on the transformation.", default=None)


@object_type("JobPayload")
class JobPayload(MutationPayload, JobEdgeField):
    """The outcome of a change to a virtual job."""

    job = saved(refs.Job, "The job that was saved.")


@strawberry.type
class VirtualJobMutations:
    @mutation(Permission.EDIT_VIRTUAL, JobPayload)
    @staticmethod
    async def virtual_job_create(info: Info, input: Annotated[VirtualJobCreateInput, argument("The job.")]) -> Outcome:
        """Link two assets, or add one more job to their link."""
        return await _job(info, await edit(info, create_job, **vars(input)))

    @mutation(Permission.EDIT_VIRTUAL, JobPayload)
    @staticmethod
    async def virtual_job_update(
        info: Info,
        id: JobId,
        input: Annotated[VirtualUpdateInput, argument("What to change.")],
        expected_version: ExpectedVersion = None,
    ) -> Outcome:
        """Rename or describe a virtual job."""
        return await _job(info, await edit(info, update_job, id, expected_version, given(input)))

    @mutation(Permission.EDIT_VIRTUAL, DeletePayload)
    @staticmethod
    async def virtual_job_delete(info: Info, id: JobId, expected_version: ExpectedVersion = None) -> Outcome:
        """Delete a virtual job. Its link goes too if it has no other job; both assets stay."""
        return Outcome(**vars(await edit(info, delete_job, id, expected_version)))

    @mutation(Permission.EDIT_VIRTUAL, JobPayload)
    @staticmethod
    async def virtual_job_set_column_relations(
        info: Info,
        id: JobId,
        relations: Annotated[list[ColumnRelationInput], argument("All of them, in the order to keep.")],
        expected_version: ExpectedVersion = None,
    ) -> Outcome:
        """Replace all the column relations of a virtual job."""
        check_limit(info.context.limits, "max_csv_rows", len(relations), "The number of relations", "relations")
        entered = [
            EnteredRelation(
                each.source_column, each.target_column or "", each.type.name, each.description or "", position=position
            )
            for position, each in enumerate(relations)
        ]
        return await _job(info, await edit(info, set_relations, id, expected_version, entered, overwrite=True))

    @mutation(Permission.EDIT_VIRTUAL, JobPayload)
    @staticmethod
    async def virtual_job_import_column_relations(
        info: Info,
        id: JobId,
        csv: Annotated[str, argument("The text of a file with the header Source,Target,Type,Description.")],
        overwrite: Annotated[bool, argument("Must be true where the job has relations.")] = False,
        expected_version: ExpectedVersion = None,
    ) -> Outcome:
        """Replace all the column relations of a virtual job from a CSV, or else report each bad row."""
        entered = read_csv(csv, info.context.limits)
        return await _job(info, await edit(info, set_relations, id, expected_version, entered, overwrite))


async def _job(info: Info, job_id: int) -> Outcome:
    return Outcome(await info.context.get(jobs_by_id, job_id))

"""What a change would break, before it ships."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Annotated, TypeVar

import strawberry
from strawberry import Parent
from strawberry.scalars import JSON

from api.graphql.common import refs
from api.graphql.common.declaring import argument, attribute, object_type, resolver
from api.graphql.runtime.context import Context, Info
from api.http.bodies import check_containers
from api.workers.processes import OverrunError
from domain.catalog.entities import Asset, Job
from domain.catalog.graphs import ColumnId
from domain.errors import UnavailableError
from domain.events.decoder import Decoder
from domain.investigation.impact import Dependent
from domain.lineage.view import TODAY
from domain.previewing.forecast import Forecast
from domain.previewing.proposal import Proposed, read_proposed
from domain.previewing.tables import ChangeKind, Verdict
from domain.previewing.uses import Preview, preview
from persistence.previewing import StoredBaseline
from persistence.reads.assets import assets_by_id
from persistence.reads.details import details_by_asset, details_by_job, details_by_system
from persistence.reads.investigation.impact import archived_among, column_of, dependents
from persistence.reads.jobs import jobs_by_id

T = TypeVar("T")

_EVENTS_AT_ONCE = 100


@dataclass
class _Use:
    asset: Asset
    column: str | None
    job: Job | None
    job_name: str
    target: Asset | None
    verdict: Verdict


@strawberry.type
class _UseFields:
    asset: refs.Asset = attribute("The table that is used.")
    column: str | None = attribute("Its column; null for the whole table.")
    target: refs.Asset | None = attribute(
        "What the job makes of it; null if it only reads or writes it, or that is new."
    )

    @resolver()
    @staticmethod
    async def owners(use: Parent[_Use], info: Info) -> list[str]:
        """Whom to tell: the owners of the job, of its target and of that target's system."""
        context, job, target = info.context, use.job, use.target
        of_jobs = await context.load_all(details_by_job, [(job.id, job.facet_keys)] if job else [], False)
        described = (
            of_jobs[job.id] if job else None,
            await context.load(details_by_asset, target.id if target else None, False),
            await context.load(details_by_system, target.system.id if target and target.system else None),
        )
        return sorted({owner for each in described if each for owner in each.owners})


@object_type("Breakage")
class BreakageType(_UseFields):
    """Something that uses what a change takes away."""

    job: refs.Job = attribute("The job that will fail, or go without data.")


@object_type("Use")
class UseType(_UseFields):
    """A job that a change bears on."""

    job: refs.Job | None = attribute("Null for a job that the change adds.")
    job_name: str = attribute("That job's name.")
    verdict: Verdict = attribute("What becomes of it. If that is SAFE, it only gets other values.")


@object_type("Change")
class ChangeType:
    """A table or a column that will not be as it is today."""

    asset: Asset = attribute("The table.", graphql_type=refs.Asset)
    column: str | None = attribute("Null for the whole table.")
    kind: ChangeKind = attribute("What happens to it.")
    old_type: str | None = attribute("Of a column that goes or is retyped, where it is known.")
    new_type: str | None = attribute("Of a column that is retyped.")
    uses: list[_Use] = attribute(
        "The worst first. Those that the same change mends are left out.", graphql_type=list[UseType]
    )


@object_type("ChangePreview")
class ChangePreviewType:
    """What declarations would change, and what that would break."""

    verdict: Verdict = attribute("The worst of all uses, and at best UNKNOWN if there are warnings.")
    changes: list[ChangeType] = attribute("By their tables' names. What is only added is not among them.")
    breakages: list[_Use] = attribute(
        "The uses that break. If there are none, `verdict` tells whether it is safe.", graphql_type=list[BreakageType]
    )
    affected_assets: list[Asset] = attribute(
        "Downstream of what is computed differently or may break, by name.", graphql_type=list[refs.Asset]
    )
    warnings: list[str] = attribute("Why not all could be told, apart from columns that are not known.")


@strawberry.type
class PreviewQueries:
    @resolver(ChangePreviewType)
    @staticmethod
    async def change_preview(
        info: Info,
        events: Annotated[list[JSON], argument("Events without a run. Each may also be a string of JSON.")],
    ) -> ChangePreviewType:
        """What these OpenLineage declarations would change. Stores nothing."""
        context = info.context

        async def apart(function: Callable[..., T], /, *arguments: object) -> T | None:
            context.budget.visit(1)
            try:
                return await context.sql_reader.call(function, *arguments)
            except OverrunError:
                return None
            except OSError as error:
                raise UnavailableError("The process that analyses SQL failed. Try again") from error

        async def load(frontier: Collection[ColumnId]) -> dict[ColumnId, list[Dependent]]:
            keys = {column: column_of(*column) for column in frontier}
            context.budget.visit(1)
            await context.pause_if_heavy()
            loaded = await context.load_all(dependents, set(keys.values()), TODAY) if keys else {}
            return {column: loaded[key] for column, key in keys.items()}

        proposal = await _proposal(context, events)
        forecast = Forecast(
            proposal, StoredBaseline(await context.session.snapshot()), apart, context.limits.without_settings()
        )
        try:
            await forecast.work_out()
            found = await preview(forecast, load, context.limits.max_walk_depth)
        except TimeoutError:
            context.budget.out_of_time()
        return await _shown(context, found)


async def _proposal(context: Context, events: Sequence[object]) -> list[Proposed]:
    decoder, proposal = Decoder(context.limits), list[Proposed]()
    for first in range(0, len(events), _EVENTS_AT_ONCE):
        some = events[first : first + _EVENTS_AT_ONCE]
        context.budget.visit(len(some))
        for text in (each for each in some if isinstance(each, str)):
            check_containers(text)
        proposal += await asyncio.to_thread(read_proposed, some, first, decoder)
    return proposal


async def _shown(context: Context, found: Preview) -> ChangePreviewType:
    uses = [use for each in found.changes.values() for use in each]
    affected = found.affected - await context.once(archived_among, frozenset(found.affected), TODAY)
    asset_ids = affected.union(
        (each.asset_id for each in found.changes), *((use.asset_id, use.target_id) for use in uses)
    )
    assets = await context.load_all(assets_by_id, asset_ids)
    jobs = await context.load_all(jobs_by_id, {use.job for use in uses if isinstance(use.job, int)})

    def shown(asset_id: int, column: str, job_id: int | str, target_id: int, verdict: Verdict) -> _Use:
        job = jobs[job_id] if isinstance(job_id, int) else None
        name = job.name if job else str(job_id)
        return _Use(assets[asset_id], column or None, job, name, assets.get(target_id), verdict)

    changes = [
        ChangeType(
            asset=assets[each.asset_id],
            column=each.column or None,
            kind=each.kind,
            old_type=each.old_type,
            new_type=each.new_type,
            uses=[shown(*use) for use in own],
        )
        for each, own in sorted(found.changes.items(), key=lambda pair: assets[pair[0].asset_id].name)
    ]
    return ChangePreviewType(
        verdict=found.verdict,
        changes=changes,
        breakages=[use for each in changes for use in each.uses if use.job and use.verdict is Verdict.BREAKS],
        affected_assets=sorted((assets[each] for each in affected), key=lambda asset: (asset.name, asset.id)),
        warnings=found.warnings,
    )

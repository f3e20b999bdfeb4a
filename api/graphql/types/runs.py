from collections.abc import Awaitable

from strawberry import Parent
from strawberry.scalars import JSON

from api.graphql.common import connections, refs
from api.graphql.common.arguments import After, FacetNames, First
from api.graphql.common.checking import name_of
from api.graphql.common.connections import Connection, connect
from api.graphql.common.declaring import attribute, input_type, object_type, resolver
from api.graphql.common.interfaces import Node
from api.graphql.common.scalars import BigInt, DateTime
from api.graphql.runtime.context import Info
from domain.catalog.entities import Job, Run, RunAsset
from domain.history.runs import RunState
from persistence.reads.details import details_of
from persistence.reads.jobs import jobs_by_id
from persistence.reads.runs import RunFilter, assets_by_run, child_runs, runs_by_key


@input_type("RunFilter")
class RunFilterInput:
    """Narrows a list of runs. A run must pass every part that is given."""

    state: RunState | None = attribute("Only runs in this state.", default=None)
    since: DateTime | None = attribute("Only runs whose first event was then or later.", default=None)
    until: DateTime | None = attribute("Only runs whose first event was before then.", default=None)
    namespace: str | None = attribute("Only the runs of this namespace's jobs.", default=None)

    def read(self, info: Info) -> RunFilter:
        namespace = self.namespace and name_of(info, "namespace", self.namespace)
        return RunFilter(self.state, self.since, self.until, namespace)


@object_type("RunAsset")
class RunAssetType:
    """An asset as one run used it."""

    asset: refs.Asset = attribute("The asset that was read or written.")
    row_count: BigInt | None = attribute("The rows read or written, if the producer counted them.")
    byte_count: BigInt | None = attribute("The bytes written, if the producer counted them.")

    @resolver(JSON)
    @staticmethod
    async def facets(used: Parent[RunAsset], info: Info, names: FacetNames = None) -> object:
        """The latest of each name among its inputFacets or outputFacets in this run, with secrets blanked."""
        return (await info.context.get(details_of, used.facet_keys)).select(names)


@object_type("Run")
class RunType(Node):
    """One execution of a job: all the events that carry one run id."""

    run_id: str = attribute("The producer's run id, in lower case.")
    state: RunState = attribute("Its latest reported end, or else RUNNING.")
    started_at: DateTime | None = attribute("The time of its first START or RUNNING event; null if it sent none.")
    ended_at: DateTime | None = attribute("The time of the event that ended it.")
    duration_seconds: float | None = attribute("Null unless both its start and its end are known.")
    senders: list[str] = attribute(
        "Who sent its events: tokens or people, `catchment-import` or `catchment-consume`. Empty if not known."
    )

    @resolver(refs.Job)
    @staticmethod
    def job(run: Parent[Run], info: Info) -> Awaitable[Job]:
        """The job that ran."""
        return info.context.get(jobs_by_id, run.job_id)

    @resolver()
    @staticmethod
    async def error(run: Parent[Run], info: Info) -> str | None:
        """The message of its errorMessage facet."""
        return (await info.context.get(details_of, run.facet_keys)).error

    @resolver(refs.Run | None)
    @staticmethod
    def parent(run: Parent[Run], info: Info) -> Awaitable[Run | None]:
        """The run that started it, even if that one sent no event of its own."""
        return info.context.load(runs_by_key, run.parent_key)

    @resolver(connections.Runs)
    @staticmethod
    def children(run: Parent[Run], info: Info, first: First = 50, after: After = None) -> Connection[Run]:
        """The runs that it started, newest first."""
        return connect(info, first, after, child_runs, (run.key,))

    @resolver(list[RunAssetType])
    @staticmethod
    async def inputs(run: Parent[Run], info: Info) -> list[RunAsset]:
        """What its events named as inputs."""
        return (await info.context.get(assets_by_run, run.key)).inputs

    @resolver(list[RunAssetType])
    @staticmethod
    async def outputs(run: Parent[Run], info: Info) -> list[RunAsset]:
        """What its events named as outputs, with those that it dropped or altered."""
        return (await info.context.get(assets_by_run, run.key)).outputs

    @resolver(JSON)
    @staticmethod
    async def facets(run: Parent[Run], info: Info, names: FacetNames = None) -> object:
        """The latest OpenLineage run facet of each name, with secrets blanked."""
        return (await info.context.get(details_of, run.facet_keys)).select(names)

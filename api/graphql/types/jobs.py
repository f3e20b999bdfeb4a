from collections.abc import Awaitable

from strawberry import ID, Parent
from strawberry.scalars import JSON

from api.graphql.common import connections, refs, walks
from api.graphql.common.arguments import After, FacetNames, First, RelationSearch, TagInput, ViewArgument
from api.graphql.common.checking import labels_of, name_of, path_of, search_of, view_of
from api.graphql.common.connections import Connection, connect
from api.graphql.common.declaring import attribute, input_type, object_type, resolver
from api.graphql.common.interfaces import KEYED_BY_ID, Described, PathSegmentType
from api.graphql.common.lookups import details, mappings_of
from api.graphql.common.walks import DownstreamDepth, MaxNodes, UpstreamDepth
from api.graphql.runtime.context import Info
from api.graphql.types.mappings import DataSourceType, TechnologyType
from domain.catalog.entities import Asset, Code, ColumnRelation, Job, Link, ProcessingType, QualifiedName, Run
from domain.catalog.graphs import LineageGraph
from domain.catalog.ids import optional_number_of
from domain.editing.plans import PlanCheck
from domain.editing.spreadsheets import write_csv
from domain.history.runs import RunState
from domain.instants import now
from domain.lineage.view import Origin
from domain.lineage.walk import Direction
from domain.naming.mappings import DataSource
from domain.naming.technologies import Technology
from persistence.reads.assets import job_assets
from persistence.reads.columns import job_relations, relations_by_job
from persistence.reads.jobs import JobFilter, child_jobs, jobs_by_id, jobs_by_name, warnings_by_job
from persistence.reads.links import assets_by_job, ends_by_job, job_links
from persistence.reads.runs import job_runs, runs_by_key
from persistence.reads.virtual import plan_checks


@input_type("JobFilter")
class JobFilterInput:
    """Narrows a list of jobs. A job must pass every part that is given."""

    search: str | None = attribute("Any part of its name, in any letter case; best match first.", default=None)
    origin: Origin | None = attribute("Only real, or only virtual, jobs.", default=None)
    namespace: str | None = attribute("Only the jobs of exactly this namespace.", default=None)
    data_source_id: ID | None = attribute("Only the jobs of this data source.", default=None)
    path_prefix: list[str] | None = attribute("Only jobs at or below this path.", default=None)
    processing_type: ProcessingType | None = attribute("Only jobs that run in this way.", default=None)
    last_run_state: RunState | None = attribute("Only jobs whose last run is in this state.", default=None)
    overdue: bool | None = attribute("Only the jobs that are overdue, or only those that are not.", default=None)
    tag: TagInput | None = attribute("Only jobs with this tag.", default=None)
    owner: str | None = attribute("Only jobs with this owner, in any letter case.", default=None)

    def read(self, info: Info) -> JobFilter:
        namespace = self.namespace and name_of(info, "namespace", self.namespace)
        return JobFilter(
            search_of(info, self.search),
            self.origin,
            namespace,
            self.processing_type,
            self.last_run_state,
            optional_number_of(self.data_source_id, DataSource),
            path_of(info, self.path_prefix),
            self.overdue,
            labels_of(info, self.tag, self.owner),
        )


@object_type("Code")
class CodeType:
    """What a job runs, with secrets blanked."""

    language: str = attribute("sql, or the language that the producer named.")
    text: str = attribute("The code itself.")


@object_type("PlanCheck")
class PlanCheckType:
    """A plan beside reality. Two relations agree when their columns do, and their types where both are known. A
    join, filter, grouping or sort agrees whatever its target column."""

    implemented_by: list[refs.Job] = attribute("The real jobs on its link.")
    missing: list[refs.ColumnRelation] = attribute("Its relations that none of those jobs has.")
    unplanned: list[refs.ColumnRelation] = attribute("Their relations on the link that it does not have.")


@object_type("Job", KEYED_BY_ID)
class JobType(Described):
    """A process that reads and writes assets: a task, a model, a query or a stream."""

    origin: Origin = attribute("Whether a pipeline reported it or a person made it.")
    namespace: str | None = attribute("Its OpenLineage namespace. Null for a virtual job.")
    name: str = attribute("Its name as reported, or as a person gave it.")
    label: str = attribute("The last part of its path, for a canvas.")
    path: list[PathSegmentType] = attribute("Its name by the levels of its technology.")
    producer: str = attribute("The `producer` of its latest event, or else its namespace; or who made it.")
    processing_type: ProcessingType | None = attribute("Null when the producer did not say.")

    @resolver(TechnologyType | None)
    @staticmethod
    async def technology(job: Parent[Job], info: Info) -> Technology | None:
        """The tool that runs it, from a mapping rule or its jobType facet."""
        return (await mappings_of(info.context)).technologies.get(job.technology_id or "")

    @resolver(DataSourceType | None)
    @staticmethod
    async def data_source(job: Parent[Job], info: Info) -> DataSource | None:
        """The installation that runs it; null unless one is defined for its namespace."""
        return (await mappings_of(info.context)).data_sources.get(job.data_source_id or 0)

    @resolver(CodeType | None)
    @staticmethod
    async def code(job: Parent[Job], info: Info) -> Code | None:
        """Its latest SQL, or else its source code."""
        return (await details(info.context, job, all_facets=True)).code

    @resolver(JSON)
    @staticmethod
    async def facets(job: Parent[Job], info: Info, names: FacetNames = None) -> object:
        """The latest OpenLineage facet of each name, with secrets blanked."""
        return (await details(info.context, job, all_facets=True)).select(names)

    @resolver()
    @staticmethod
    async def warnings(job: Parent[Job], info: Info) -> list[str]:
        """What is missing from its latest report and why, such as a malformed facet or an unknown schema."""
        return await info.context.load(warnings_by_job, job.id) or []

    @resolver()
    @staticmethod
    def overdue(job: Parent[Job]) -> bool:
        """Whether it has been silent for far longer than its own rhythm. Its links are then stale."""
        return job.overdue_at is not None and job.overdue_at <= now()

    @resolver(list[refs.Job])
    @staticmethod
    async def depends_on(job: Parent[Job], info: Info) -> list[Job]:
        """The known jobs that its latest jobDependencies facet says it waits for. That is not data flow."""
        names = [QualifiedName(*each) for each in job.depends_on]
        found = await info.context.load_all(jobs_by_name, names)
        return list({found[name].id: found[name] for name in names if name in found}.values())

    @resolver(refs.Job | None)
    @staticmethod
    def parent(job: Parent[Job], info: Info) -> Awaitable[Job | None]:
        """The job that contains it, such as a task's DAG. Containment is not data flow."""
        return info.context.load(jobs_by_id, job.parent_id)

    @resolver(connections.Jobs)
    @staticmethod
    def children(job: Parent[Job], info: Info, first: First = 50, after: After = None) -> Connection[Job]:
        """The jobs that it contains, by name."""
        return connect(info, first, after, child_jobs, (job.id,))

    @resolver(connections.Assets)
    @staticmethod
    def inputs(job: Parent[Job], info: Info, first: First = 50, after: After = None) -> Connection[Asset]:
        """The assets that it currently reads, archived ones included."""
        return connect(info, first, after, job_assets, (job.id,), Direction.UPSTREAM)

    @resolver(connections.Assets)
    @staticmethod
    def outputs(job: Parent[Job], info: Info, first: First = 50, after: After = None) -> Connection[Asset]:
        """The assets that it currently writes, archived ones included."""
        return connect(info, first, after, job_assets, (job.id,), Direction.DOWNSTREAM)

    @resolver(connections.Links)
    @staticmethod
    def links(
        job: Parent[Job], info: Info, view: ViewArgument = None, first: First = 50, after: After = None
    ) -> Connection[Link]:
        """The links that it moves data along."""
        return connect(info, first, after, job_links, (job.id,), view_of(view))

    @resolver(refs.LineageGraph)
    @staticmethod
    async def lineage(
        job: Parent[Job],
        info: Info,
        upstream_depth: UpstreamDepth = 0,
        downstream_depth: DownstreamDepth = 0,
        max_nodes: MaxNodes = 1000,
        view: ViewArgument = None,
    ) -> LineageGraph:
        """The graph around this job. Its inputs and outputs are the base, with those of all the jobs within it."""
        extent = walks.both_ways(info, upstream_depth, downstream_depth, max_nodes)
        bases = await info.context.load(assets_by_job, job.id, view_of(view))
        return await walks.walk_assets(info.context, bases or (), extent, view_of(view))

    @resolver(connections.ColumnRelations)
    @staticmethod
    def column_relations(
        job: Parent[Job],
        info: Info,
        search: RelationSearch = None,
        view: ViewArgument = None,
        first: First = 50,
        after: After = None,
    ) -> Connection[ColumnRelation]:
        """The column relations on all its links."""
        return connect(info, first, after, job_relations, (job.id,), search_of(info, search), view_of(view))

    @resolver()
    @staticmethod
    async def column_relations_csv(job: Parent[Job], info: Info) -> str | None:
        """Its relations as Source,Target,Type,Description, safe to open in a spreadsheet. Null unless it has
        exactly one link."""
        has_one_link = await info.context.load(ends_by_job, job.id)
        relations = await info.context.load(relations_by_job, job.id if has_one_link else None) or []
        info.context.budget.visit(len(relations))
        return write_csv(relations) if has_one_link else None

    @resolver(PlanCheckType | None)
    @staticmethod
    def plan_check(job: Parent[Job], info: Info) -> Awaitable[PlanCheck | None]:
        """For a virtual job: how far the real jobs between the same assets carry it out."""
        return info.context.load(plan_checks, job.id if job.origin is Origin.VIRTUAL else None)

    @resolver(refs.Run | None)
    @staticmethod
    def last_run(job: Parent[Job], info: Info) -> Awaitable[Run | None]:
        """The run that began last."""
        return info.context.load(runs_by_key, job.last_run_key)

    @resolver(connections.Runs)
    @staticmethod
    def runs(job: Parent[Job], info: Info, first: First = 50, after: After = None) -> Connection[Run]:
        """Its runs, newest first."""
        return connect(info, first, after, job_runs, (job.id,))

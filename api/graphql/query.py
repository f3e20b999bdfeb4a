import asyncio
from typing import Annotated

from strawberry import ID

from api.graphql.common import connections, walks
from api.graphql.common.arguments import After, First, Name, Namespace, SourceId, TagInput, TargetId, ViewArgument
from api.graphql.common.checking import labels_of, name_of, qualified_name, search_of, view_of
from api.graphql.common.connections import Connection, connect
from api.graphql.common.declaring import argument, attribute, object_type, resolver
from api.graphql.common.interfaces import IdentityType, Node
from api.graphql.common.lookups import entity_by_id, link_between, node_by_id, system_link_between
from api.graphql.common.walks import MaxNodes
from api.graphql.federation import FederationQueries
from api.graphql.finding.lists import ListQueries
from api.graphql.finding.search import SearchQueries
from api.graphql.investigation.impact import impact_by_id
from api.graphql.investigation.preview import PreviewQueries
from api.graphql.investigation.routes import RouteQueries
from api.graphql.mappings.queries import MappingQueries
from api.graphql.runtime.context import Info
from api.graphql.types.assets import AssetFilterInput, AssetType
from api.graphql.types.jobs import JobFilterInput, JobType
from api.graphql.types.links import LinkType
from api.graphql.types.runs import RunFilterInput, RunType
from api.graphql.types.systems import SystemGraphType, SystemLinkType, SystemType
from domain.access import Caller, Permission, Role
from domain.catalog.entities import Asset, AuditEntry, Job, Link, Run, System, SystemLink
from domain.catalog.graphs import SystemGraph
from domain.catalog.ids import number_of
from domain.history.runs import run_key
from domain.lineage.view import Origin
from persistence.reads.assets import all_assets, assets_by_name
from persistence.reads.audit import audit_entries, audit_keys
from persistence.reads.jobs import all_jobs, jobs_by_name
from persistence.reads.links import require_all_links
from persistence.reads.runs import all_runs, runs_by_key
from persistence.reads.systems import all_systems

Id = Annotated[ID, argument("An id from an earlier answer.")]


@object_type("Viewer")
class ViewerType:
    """Who is asking."""

    name: str = attribute("The name of the person, or of the token.")
    role: Role = attribute("Its role; of several, the widest.")
    permissions: list[Permission] = attribute("What its roles allow.")
    identities: list[IdentityType] = attribute("The ways in which a system's editors can name it: itself, then groups.")


@object_type("Query")
class Query(SearchQueries, ListQueries, RouteQueries, PreviewQueries, MappingQueries, FederationQueries):
    """Start from a search, an asset, a job or a system, and follow its lineage. What is not found is null."""

    @resolver(ViewerType)
    @staticmethod
    def viewer(info: Info) -> Caller:
        """The caller and its permissions, to decide which buttons to show."""
        return info.context.caller

    @resolver(Node | None)
    @staticmethod
    async def node(info: Info, id: Id) -> object:
        """Anything that has an id."""
        return await _node(info, id)

    @resolver(list[Node | None])
    @staticmethod
    async def nodes(info: Info, ids: Annotated[list[ID], argument("Ids from earlier answers.")]) -> list[object]:
        """Several things by their ids, in that order."""
        info.context.limits.check("max_page_size", len(ids), "The length of ids")
        return await asyncio.gather(*(_node(info, each) for each in ids))

    @resolver(AssetType | None)
    @staticmethod
    async def asset(info: Info, id: Id) -> Asset | None:
        """An asset by id. Ids keep resolving, but after a merge the answer may carry another."""
        return await entity_by_id(info.context, Asset, id)

    @resolver(AssetType | None)
    @staticmethod
    async def asset_by_name(info: Info, namespace: Namespace, name: Name) -> Asset | None:
        """An asset by any of its names, in any equivalent spelling."""
        return await info.context.load(assets_by_name, qualified_name(info, namespace, name))

    @resolver(connections.Assets)
    @staticmethod
    async def assets(
        info: Info,
        filter: Annotated[AssetFilterInput | None, argument("Without one: all that are not archived.")] = None,
        first: First = 50,
        after: After = None,
    ) -> Connection[Asset]:
        """List assets by name, or search them."""
        wanted = (filter or AssetFilterInput()).read(info)
        if wanted.unread_since is not None:
            await info.context.once(require_all_links)
        return connect(info, first, after, all_assets, (), wanted, scans=wanted.scans)

    @resolver(JobType | None)
    @staticmethod
    async def job(info: Info, id: Id) -> Job | None:
        """A job by id."""
        return await entity_by_id(info.context, Job, id)

    @resolver(JobType | None)
    @staticmethod
    async def job_by_name(info: Info, namespace: Namespace, name: Name) -> Job | None:
        """A job by its exact name."""
        return await info.context.load(jobs_by_name, qualified_name(info, namespace, name))

    @resolver(connections.Jobs)
    @staticmethod
    def jobs(
        info: Info,
        filter: Annotated[JobFilterInput | None, argument("Without one: all jobs.")] = None,
        first: First = 50,
        after: After = None,
    ) -> Connection[Job]:
        """List jobs by name, or search them."""
        wanted = (filter or JobFilterInput()).read(info)
        return connect(info, first, after, all_jobs, (), wanted, scans=wanted.scans)

    @resolver(RunType | None)
    @staticmethod
    async def run(
        info: Info, run_id: Annotated[str, argument("The producer's run id, in any letter case.")]
    ) -> Run | None:
        """A run by the id that its producer gave it."""
        return await info.context.load(runs_by_key, run_key(name_of(info, "runId", run_id)))

    @resolver(connections.Runs)
    @staticmethod
    def runs(
        info: Info,
        filter: Annotated[RunFilterInput | None, argument("Without one: all runs.")] = None,
        first: First = 50,
        after: After = None,
    ) -> Connection[Run]:
        """The runs of all jobs, newest first."""
        return connect(info, first, after, all_runs, (), (filter or RunFilterInput()).read(info))

    @resolver(SystemType | None)
    @staticmethod
    async def system(info: Info, id: Id) -> System | None:
        """A system of record by id."""
        return await entity_by_id(info.context, System, id)

    @resolver(connections.Systems)
    @staticmethod
    def systems(
        info: Info,
        search: Annotated[str | None, argument("Any part of its name, in any letter case.")] = None,
        origin: Annotated[Origin | None, argument("Only real, or only virtual, systems.")] = None,
        tag: Annotated[TagInput | None, argument("Only systems with this tag.")] = None,
        owner: Annotated[str | None, argument("Only systems with this owner, in any letter case.")] = None,
        first: First = 50,
        after: After = None,
    ) -> Connection[System]:
        """The systems of record, by name. A real one is listed while it holds an asset."""
        return connect(
            info, first, after, all_systems, (), search_of(info, search), origin, labels_of(info, tag, owner)
        )

    @resolver(LinkType | None)
    @staticmethod
    async def link(info: Info, source_id: SourceId, target_id: TargetId, view: ViewArgument = None) -> Link | None:
        """The direct link from one asset to another."""
        return await link_between(info.context, number_of(source_id, Asset), number_of(target_id, Asset), view_of(view))

    @resolver(SystemLinkType | None)
    @staticmethod
    async def system_link(
        info: Info, source_id: SourceId, target_id: TargetId, view: ViewArgument = None
    ) -> SystemLink | None:
        """The link from one system to another. With one system on both sides: its internal jobs."""
        source, target = number_of(source_id, System), number_of(target_id, System)
        return await system_link_between(info.context, source, target, view_of(view))

    @resolver(SystemGraphType)
    @staticmethod
    async def system_map(info: Info, max_nodes: MaxNodes = 1000, view: ViewArgument = None) -> SystemGraph:
        """Every system, and the links between them."""
        return await walks.walk_systems(info.context, None, walks.both_ways(info, 0, 0, max_nodes), view_of(view))

    @resolver(connections.AuditEntries)
    @staticmethod
    async def audit_log(
        info: Info,
        entity_id: Annotated[ID | None, argument("Only the changes to this entity, even if it is deleted.")] = None,
        first: First = 50,
        after: After = None,
    ) -> Connection[AuditEntry]:
        """What people have changed, newest first."""
        return connect(info, first, after, audit_entries, (), await info.context.load(audit_keys, entity_id))


async def _node(info: Info, given: str) -> object | None:
    impact = await impact_by_id(info, given)
    return await node_by_id(info.context, given) if impact is None else impact

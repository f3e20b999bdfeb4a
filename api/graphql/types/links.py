from collections.abc import Awaitable
from typing import Annotated

from strawberry import ID, Parent

from api.graphql.common import connections, refs
from api.graphql.common.arguments import After, First
from api.graphql.common.connections import Connection, connect
from api.graphql.common.declaring import argument, attribute, object_type, resolver
from api.graphql.common.interfaces import Node
from api.graphql.common.scalars import DateTime
from api.graphql.runtime.context import Info
from domain.catalog.entities import ColumnRelation, Job, Link
from domain.catalog.ids import optional_number_of
from domain.instants import Instant
from domain.lineage.evidence import Basis, ColumnCoverage
from domain.lineage.view import Origin
from persistence.reads import links
from persistence.reads.columns import link_relations
from persistence.reads.jobs import link_jobs
from persistence.reads.links import last_seen, staleness


@object_type("Link")
class LinkType(Node):
    """One arrow on the canvas: data flows from source to target through one or more jobs."""

    source: refs.Asset = attribute("The asset that is read.")
    target: refs.Asset = attribute("The asset that is written.")
    origin: Origin = attribute("REAL when at least one of its jobs is.")
    basis: Basis = attribute("The strongest evidence that any of its jobs gives for it.")
    job_count: int = attribute("How many jobs move data along it.")

    @resolver(DateTime | None)
    @staticmethod
    def last_seen_at(link: Parent[Link], info: Info) -> Awaitable[Instant | None]:
        """When one of its real jobs last wrote the target: by a run that completed, a live stream or a declaration."""
        return info.context.load(last_seen, link.ends, link.view)

    @resolver()
    @staticmethod
    async def stale(link: Parent[Link], info: Info) -> bool:
        """Whether it has real jobs, and all of them are overdue."""
        return bool(await info.context.load(staleness, link.ends, link.view))

    @resolver()
    @staticmethod
    async def column_coverage(link: Parent[Link], info: Info) -> ColumnCoverage:
        """Whether its column relations are all known. Its jobs' warnings say which schemas would supply the rest."""
        return await info.context.load(links.column_coverage, link.ends, link.view) or ColumnCoverage.NONE

    @resolver(connections.Jobs)
    @staticmethod
    def jobs(link: Parent[Link], info: Info, first: First = 50, after: After = None) -> Connection[Job]:
        """The jobs that move data along it, by name."""
        return connect(info, first, after, link_jobs, link.ends, link.view)

    @resolver(connections.ColumnRelations)
    @staticmethod
    def column_relations(
        link: Parent[Link],
        info: Info,
        job_id: Annotated[ID | None, argument("Only the relations of this job.")] = None,
        first: First = 50,
        after: After = None,
    ) -> Connection[ColumnRelation]:
        """Which columns of the source bear on which columns of the target."""
        return connect(info, first, after, link_relations, link.ends, optional_number_of(job_id, Job), link.view)

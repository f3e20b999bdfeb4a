from collections.abc import Awaitable

from strawberry import ID, Parent

from api.graphql.common import refs
from api.graphql.common.declaring import attribute, object_type, resolver
from api.graphql.runtime.context import Info
from domain.catalog.entities import Asset, Job
from domain.catalog.graphs import JobNode, LineageGraph, job_nodes
from domain.catalog.ids import public_id
from domain.lineage.walk import Side
from persistence.reads.jobs import jobs_by_id
from persistence.reads.links import flows_by_asset


@object_type("LineageNode")
class LineageNodeType:
    """An asset's place in one graph."""

    asset: refs.Asset = attribute("The asset at this node.")
    depth: int = attribute("The fewest links from the base.")
    side: Side = attribute("Where it stands, seen from the base.")
    has_more_upstream: bool = attribute("Whether it has links into it that this answer does not hold.")
    has_more_downstream: bool = attribute("Whether it has links out of it that this answer does not hold.")


@object_type("JobNode")
class JobNodeType:
    """A job drawn as a box between the assets of one graph."""

    @resolver(refs.Job)
    @staticmethod
    def job(node: Parent[JobNode], info: Info) -> Awaitable[Job]:
        """The job in this box."""
        return info.context.get(jobs_by_id, node.job_id)

    @resolver()
    @staticmethod
    def input_ids(node: Parent[JobNode]) -> list[ID]:
        """The assets in this graph that it reads."""
        return [ID(public_id(Asset, asset_id)) for asset_id in node.input_ids]

    @resolver()
    @staticmethod
    def output_ids(node: Parent[JobNode]) -> list[ID]:
        """The assets in this graph that it writes."""
        return [ID(public_id(Asset, asset_id)) for asset_id in node.output_ids]


@object_type("LineageGraph")
class LineageGraphType:
    """The assets that a walk reached, and the links among them."""

    nodes: list[LineageNodeType] = attribute("Nearest first, the base included, each asset once.")
    links: list[refs.Link] = attribute("Every link between two of the nodes.")
    truncated: bool = attribute("True when maxNodes cut the answer short.")

    @resolver(list[JobNodeType])
    @staticmethod
    async def job_nodes(graph: Parent[LineageGraph], info: Info) -> list[JobNode]:
        """For a canvas that draws jobs as boxes: the jobs on the links, and those that only read or only
        write a node."""
        asset_ids = [node.asset.id for node in graph.nodes]
        flows = await info.context.load_all(flows_by_asset, asset_ids, graph.view)
        return job_nodes(asset_ids, (flow for asset_id in asset_ids for flow in flows[asset_id]))

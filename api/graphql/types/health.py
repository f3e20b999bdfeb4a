from collections.abc import Awaitable

import strawberry
from strawberry import Parent

from api.graphql.common import connections, refs
from api.graphql.common.arguments import After, First
from api.graphql.common.connections import Connection, Listed, connect, connection_type, page_request
from api.graphql.common.declaring import attribute, object_type, resolver
from api.graphql.common.scalars import BigInt, DateTime
from api.graphql.runtime.context import Info
from domain.catalog.entities import Asset, Run
from domain.instants import Instant
from domain.investigation.failures import Check
from domain.investigation.schema_changes import SchemaChange
from persistence.reads.health import (
    assertions_by_asset,
    last_writes,
    overdue_assets,
    schema_changes_by_asset,
)
from persistence.reads.runs import asset_runs, runs_by_key


@object_type("Assertion")
class AssertionType:
    """The latest result of one check of an asset's data."""

    name: str = attribute("The check's name, or else what it asserts.")
    type: str | None = attribute("What it asserts, such as not_null.")
    column: str | None = attribute("Null for a check of the whole asset.")
    success: bool = attribute("Whether the data passed.")
    severity: str | None = attribute("As the producer wrote it. A `warn` that fails is not among `upstreamFailures`.")
    at: DateTime = attribute("When it was reported.")

    @resolver(refs.Run | None)
    @staticmethod
    def run(assertion: Parent[Check], info: Info) -> Awaitable[Run | None]:
        """The run that reported it; null if there was none."""
        return info.context.load(runs_by_key, assertion.run_key)


@object_type("Health")
class HealthType:
    """Whether an asset is fresh, and passes its checks."""

    @resolver(DateTime | None)
    @staticmethod
    async def last_written_at(asset: Parent[Asset], info: Info) -> Instant | None:
        """The end of the latest completed run that wrote it."""
        return (write := await info.context.load(last_writes, asset.id)) and write.at

    @resolver(refs.Run | None)
    @staticmethod
    async def last_write(asset: Parent[Asset], info: Info) -> Run | None:
        """That run."""
        write = await info.context.load(last_writes, asset.id)
        return await info.context.load(runs_by_key, write and write.run_key)

    @resolver(BigInt | None)
    @staticmethod
    async def rows_written(asset: Parent[Asset], info: Info) -> int | None:
        """As that run reported them."""
        return (write := await info.context.load(last_writes, asset.id)) and write.rows

    @resolver(BigInt | None)
    @staticmethod
    async def bytes_written(asset: Parent[Asset], info: Info) -> int | None:
        """As that run reported them."""
        return (write := await info.context.load(last_writes, asset.id)) and write.bytes

    @resolver()
    @staticmethod
    async def overdue(asset: Parent[Asset], info: Info) -> bool:
        """Whether real jobs write it, and all of them are overdue."""
        return bool(await info.context.load(overdue_assets, asset.id))

    @resolver(list[AssertionType])
    @staticmethod
    def assertions(asset: Parent[Asset], info: Info) -> Awaitable[list[Check]]:
        """The latest result of each check, the failed ones first."""
        return info.context.get(assertions_by_asset, asset.id)


@object_type("SchemaChange")
class SchemaChangeType:
    """How an asset's columns differed from those before."""

    at: DateTime = attribute("When the new schema was first reported.")
    added: list[str] = attribute("A renamed column is both added and removed.")
    removed: list[str] = attribute("The columns that went.")
    retyped: list[str] = attribute("Those with another type. Another spelling of the same type does not count.")


@strawberry.type
class HealthFields:
    @resolver(HealthType)
    @staticmethod
    def health(asset: Parent[Asset]) -> Asset:
        """Its last good write, and the results of its checks."""
        return asset

    @resolver(connections.Runs)
    @staticmethod
    def runs(asset: Parent[Asset], info: Info, first: First = 50, after: After = None) -> Connection[Run]:
        """The runs that wrote or tested it, or failed to, newest first."""
        return connect(info, first, after, asset_runs, (asset.id,))

    @resolver(connection_type("SchemaChange", SchemaChangeType, "changes of a schema"))
    @staticmethod
    async def schema_changes(
        asset: Parent[Asset], info: Info, first: First = 50, after: After = None
    ) -> Listed[SchemaChange]:
        """How its columns have changed, newest first. Its first schema is no change."""
        request, changes = page_request(info, first, after), await info.context.get(schema_changes_by_asset, asset.id)
        return Listed(info.context, request, changes, lambda change: (-change.at,))

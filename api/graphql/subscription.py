from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated

import strawberry
from strawberry import ID

from api.graphql.common.declaring import argument, attribute, object_type
from api.graphql.common.scalars import DateTime
from api.graphql.runtime.budget import Budget
from api.graphql.runtime.context import Info
from domain.catalog.entities import Asset
from domain.catalog.ids import number_of
from domain.instants import Instant, now


@object_type("LineageChange")
class LineageChange:
    """News that a canvas is out of date. Commits in quick succession may come as one."""

    at: Instant = attribute("When the commit was made.", graphql_type=DateTime)
    asset_ids: list[ID] = attribute("Those of the given ids whose assets it changed.")


@object_type("Subscription")
class Subscription:
    """Over a websocket at this address, with the protocol graphql-transport-ws."""

    @strawberry.subscription(  # type: ignore[untyped-decorator]
        description="Fires after a commit that changes these assets, their links or their column relations."
    )
    @staticmethod
    async def lineage_changed(
        info: Info,
        asset_ids: Annotated[list[ID], argument("The assets on the canvas.")],
        fire_at_start: Annotated[
            bool, argument("Also fire once on starting, with all the ids and the time now. No later change is missed.")
        ] = False,
    ) -> AsyncGenerator[LineageChange]:
        context = info.context
        context.limits.check("max_nodes", len(asset_ids), "The length of assetIds")
        asked = {number_of(given, Asset): given for given in asset_ids}
        assert context.listener is not None
        if fire_at_start:
            # The listener has its position in the log already, so it also hears commits that are made meanwhile.
            yield LineageChange(at=now(), asset_ids=list(asked.values()))
        async with aclosing(context.listener.changes(asked)) as changes:
            async for at, changed in changes:
                context.budget = Budget(context.limits)
                yield LineageChange(at=at, asset_ids=[given for number, given in asked.items() if number in changed])

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated

import strawberry
from cachetools import LRUCache
from strawberry import ID

from api.graphql.common import refs
from api.graphql.common.declaring import argument, attribute, object_type
from api.graphql.common.scalars import DateTime
from api.graphql.runtime.context import Context, Info
from api.workers.subjects import Subject
from domain.catalog.entities import Asset, Run, System
from domain.catalog.ids import TYPE_NAMES, number_of, parts_of
from domain.editing.problems import quoted
from domain.errors import InvalidInputError
from domain.history.runs import RunState
from domain.instants import Instant, now
from domain.keys import Key
from persistence.reads.runs import runs_by_key

# A quick run has ended before its start is heard of, and is then not sent twice.
_RUNS_REMEMBERED = 1_000


@object_type("LineageChange")
class LineageChange:
    """News that a canvas is out of date. Commits in quick succession may come as one."""

    at: Instant = attribute("When the commit was made.", graphql_type=DateTime)
    asset_ids: list[ID] = attribute("Those of the given ids whose assets or systems it changed.")


@object_type("Subscription")
class Subscription:
    """Over a websocket at this address, with the protocol graphql-transport-ws."""

    @strawberry.subscription(  # type: ignore[untyped-decorator]
        description="Fires after a commit that changes these assets, their links or their column relations. "
        "A system counts as changed with any of its assets."
    )
    @staticmethod
    async def lineage_changed(
        info: Info,
        asset_ids: Annotated[list[ID], argument("The assets or systems on the canvas.")],
        fire_at_start: Annotated[
            bool, argument("Also fire once on starting, with all the ids and the time now. No later change is missed.")
        ] = False,
    ) -> AsyncGenerator[LineageChange]:
        context = info.context
        asked = _asked(context, asset_ids, Asset, System)
        assert context.listener is not None
        if fire_at_start:
            # The listener has its position in the log already, so it also hears commits that are made meanwhile.
            yield LineageChange(at=now(), asset_ids=list(asked.values()))
        async with aclosing(context.listener.changes(asked)) as changes:
            async for at, changed, _ in changes:
                context.budget.renew()
                yield LineageChange(at=at, asset_ids=[given for subject, given in asked.items() if subject in changed])

    @strawberry.subscription(  # type: ignore[untyped-decorator]
        description="A run that writes or tests one of these assets began or ended. It comes as it is by then.",
        graphql_type=AsyncGenerator[refs.Run, None],
    )
    @staticmethod
    async def run_changed(
        info: Info, asset_ids: Annotated[list[ID], argument("The assets whose runs to hear of.")]
    ) -> AsyncGenerator[Run]:
        context, told = info.context, LRUCache[Key, RunState](_RUNS_REMEMBERED)
        assert context.listener is not None
        context.listener.hears_runs = True
        async with aclosing(context.listener.changes(_asked(context, asset_ids, Asset))) as changes:
            async for _, _, keys in changes:
                for key in keys:
                    context.budget.renew()
                    run = await context.load(runs_by_key, key)
                    if run and told.get(key) is not run.state:
                        told[key] = run.state
                        yield run
                    await context.release()


def _asked(context: Context, asset_ids: list[ID], *models: type[Asset | System]) -> dict[Subject, ID]:
    """An id of any other type is refused, since it would never fire."""
    context.limits.check("max_nodes", len(asset_ids), "The length of assetIds")
    asked = {}
    for given in asset_ids:
        if not (model := next((each for each in models if parts_of(given, each)), None)):
            kinds = " or ".join(TYPE_NAMES[each] for each in models)
            raise InvalidInputError(f"assetIds: {quoted(given)} is not the id of an {kinds}")
        asked[model, number_of(given, model)] = given
    return asked

from collections.abc import Collection, Mapping
from typing import Any

import strawberry
from strawberry import Parent

from api.graphql.common import refs
from api.graphql.common.declaring import attribute, object_type, resolver
from api.graphql.common.interfaces import TagType
from api.graphql.runtime.context import Context, Info
from domain.catalog.entities import Column, ColumnRelation, Link
from domain.catalog.graphs import ColumnId
from domain.investigation.tags import InheritedTag, Trail, follow_values, inherited_tags
from domain.lineage.walk import Direction
from persistence.reads.investigation.impact import column_of
from persistence.reads.investigation.tags import carriers, open_links, relations_of_carriers, tags_by_column
from persistence.reads.links import require_all_links

# The trails of a page of columns share most of what they load.
_STEPS_PER_OBJECT = 10


@object_type("InheritedTag")
class InheritedTagType:
    """A tag of a column upstream."""

    tag: TagType = attribute("The tag.")
    source: refs.Column = attribute("The column that has it.", name="from")

    @resolver(list[refs.ColumnRelation])
    @staticmethod
    async def path(inherited: Parent[InheritedTag], info: Info) -> list[ColumnRelation]:
        """One of the shortest ways from there to here, in that order."""
        found: Mapping[Any, ColumnRelation] = await info.context.load_all(relations_of_carriers, inherited.path)
        return [found[each] for each in inherited.path]


@strawberry.type
class InheritanceFields:
    @resolver(list[InheritedTagType])
    @staticmethod
    async def inherited_tags(column: Parent[Column], info: Info) -> list[InheritedTag]:
        """Tags of the columns upstream whose values reach this one unmasked, nearest first."""
        trail = await _upstream(info.context, column)
        tags = await info.context.load_all(tags_by_column, trail.steps, keys_per_object=_STEPS_PER_OBJECT)
        return list(inherited_tags(trail, lambda reached: tags.get(reached, ())))

    @resolver(list[refs.Link])
    @staticmethod
    async def open_links(column: Parent[Column], info: Info) -> list[Link]:
        """The links upstream along which other values, and so other tags, may reach it, since their column relations
        are not all known. A producer that gives some of a link's relations is taken to give them all."""
        asset_ids = (await _upstream(info.context, column)).asset_ids
        found = await info.context.load_all(
            open_links, asset_ids, Direction.UPSTREAM, keys_per_object=_STEPS_PER_OBJECT
        )
        return [link for each in sorted(asset_ids) for link in found.get(each, ())]


async def follow(context: Context, bases: Collection[ColumnId], direction: Direction) -> Trail:
    await context.once(require_all_links)
    return await follow_values(
        bases,
        direction,
        lambda frontier: context.load_all(carriers, frontier, direction, keys_per_object=_STEPS_PER_OBJECT),
    )


async def _upstream(context: Context, column: Column) -> Trail:
    return await follow(context, {column_of(column.asset.id, column.name)}, Direction.UPSTREAM)

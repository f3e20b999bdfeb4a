from dataclasses import dataclass
from typing import Annotated

import strawberry
from strawberry import ID, Parent

from api.graphql.common import connections, refs
from api.graphql.common.arguments import After, First, TagInput
from api.graphql.common.checking import labels_of, search_of
from api.graphql.common.connections import Connection, Listed, connect, connection_type, page_request
from api.graphql.common.declaring import argument, attribute, input_type, object_type, resolver
from api.graphql.investigation.tags import follow
from api.graphql.runtime.context import Info
from domain.catalog.entities import Column, LabelUse, Link, System
from domain.catalog.ids import optional_number_of
from domain.investigation.tags import holders
from domain.lineage.walk import Direction
from domain.search.documents import LabelKind
from persistence.reads.column_lists import ColumnFilter, all_columns, columns_among, tagged_columns
from persistence.reads.columns import nested_columns
from persistence.reads.investigation.impact import column_of
from persistence.reads.investigation.tags import open_links
from persistence.reads.labels import labels_in_use

LabelSearch = Annotated[str | None, argument("Any part of it, in any letter case.")]


@input_type("ColumnFilter")
class ColumnFilterInput:
    """Narrows a list of columns. A column must pass every part that is given."""

    search: str | None = attribute("Any part of its name, in any letter case.", default=None)
    system_id: ID | None = attribute("Only the columns of this system's assets.", default=None)
    tag: TagInput | None = attribute("Only the columns with this tag.", default=None)
    inherited: bool = attribute("Also the columns that inherit the tag.", default=False)
    owner: str | None = attribute("Only the columns with this owner of their own.", default=None)


@dataclass
class _Holders(Connection[Column]):
    """The columns that hold a tag's values."""

    asset_ids: frozenset[int]


@strawberry.type
class _OpenLinks:
    @resolver(connections.Links)
    @staticmethod
    async def open_links(columns: Parent[object], info: Info, first: First = 50, after: After = None) -> Listed[Link]:
        """With `inherited`: the links along which the tag's values may go further, since their column relations are
        not all known. No other part of the filter narrows them."""
        asset_ids = columns.asset_ids if isinstance(columns, _Holders) else frozenset()
        found = await info.context.load_all(open_links, asset_ids, Direction.DOWNSTREAM)
        links = sorted((link for each in asset_ids for link in found.get(each, ())), key=lambda link: link.ends)
        return Listed(info.context, page_request(info, first, after), links, lambda link: link.ends)


@object_type("TagUse")
class TagUseType:
    """A tag that is in use."""

    name: str = attribute("The tag's name.", name="key")
    value: str | None = attribute("Its value, if it has one.")
    total: int = attribute("The assets, columns, jobs and systems that have it.", name="count")


@object_type("OwnerUse")
class OwnerUseType:
    """An owner that is in use."""

    name: str = attribute("The owner, as a filter takes it.")
    total: int = attribute("The assets, columns, jobs and systems that it owns.", name="count")


@strawberry.type
class ListQueries:
    @resolver(connection_type("Column", refs.Column, "columns", _OpenLinks))
    @staticmethod
    async def columns(
        info: Info,
        filter: Annotated[ColumnFilterInput | None, argument("Without one: all that are not archived.")] = None,
        first: First = 50,
        after: After = None,
    ) -> Connection[Column]:
        """List columns by name."""
        given = filter or ColumnFilterInput()
        tags, owners = labels_of(info, given.tag, None), labels_of(info, None, given.owner)
        wanted = ColumnFilter(search_of(info, given.search), optional_number_of(given.system_id, System), owners)
        if not (tags and given.inherited):
            return connect(info, first, after, all_columns, (), wanted._replace(labels=tags + owners))
        tagged = await info.context.once(tagged_columns, tags[0])
        trail = await follow(info.context, {column_of(*each) for each in tagged}, Direction.DOWNSTREAM)
        nested = await info.context.once(nested_columns, trail.asset_ids)
        listed = connect(info, first, after, columns_among, (), frozenset(holders(trail, nested).union(tagged)), wanted)
        return _Holders(**vars(listed), asset_ids=trail.asset_ids)

    @resolver(connection_type("TagUse", TagUseType, "tags"))
    @staticmethod
    def tags(info: Info, search: LabelSearch = None, first: First = 50, after: After = None) -> Connection[LabelUse]:
        """The tags in use, by name. Those that differ only in letter case are one."""
        return connect(info, first, after, labels_in_use, (), LabelKind.TAG, search_of(info, search), scans=True)

    @resolver(connection_type("OwnerUse", OwnerUseType, "owners"))
    @staticmethod
    def owners(info: Info, search: LabelSearch = None, first: First = 50, after: After = None) -> Connection[LabelUse]:
        """The owners in use, by name. Those that differ only in letter case are one."""
        return connect(info, first, after, labels_in_use, (), LabelKind.OWNER, search_of(info, search), scans=True)

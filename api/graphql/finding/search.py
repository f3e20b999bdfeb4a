from collections import Counter
from dataclasses import dataclass
from typing import Annotated, Any

import strawberry
from strawberry import ID, Parent

from api.graphql.common import refs
from api.graphql.common.arguments import After, First, TagInput
from api.graphql.common.checking import labels_of, search_of
from api.graphql.common.connections import connection_type, page_request
from api.graphql.common.declaring import argument, attribute, input_type, object_type, resolver
from api.graphql.common.interfaces import Entity, TagType
from api.graphql.runtime.context import Context, Info
from domain.catalog.entities import EntityType, FacetCount, SearchHit, System
from domain.catalog.ids import optional_number_of
from domain.search.documents import LabelKind
from domain.search.queries import SearchFilter
from persistence.reads.paging import Page, PageRequest
from persistence.reads.search import Search, label_counts, most_frequent, prepared_search, search_counts, search_page
from persistence.reads.systems import systems_by_id


@input_type("SearchFilter")
class SearchFilterInput:
    """Narrows a search. A hit must pass every part that is given."""

    types: list[EntityType] | None = attribute("Only entities of these types.", default=None)
    system_id: ID | None = attribute("Only this system of record, its assets and their columns.", default=None)
    tag: TagInput | None = attribute("Only what has this tag itself.", default=None)
    owner: str | None = attribute("Only what has this owner, in any letter case.", default=None)
    include_archived: bool = attribute("Also assets that no longer exist, and their columns.", default=False)

    def read(self, info: Info) -> SearchFilter:
        types = None if self.types is None else frozenset(self.types)
        labels = labels_of(info, self.tag, self.owner)
        return SearchFilter(types, optional_number_of(self.system_id, System), labels, self.include_archived)


@dataclass
class Hits:
    context: Context
    request: PageRequest
    search: Search

    async def page(self) -> Page[SearchHit]:
        page: Page[SearchHit] = await self.context.once(search_page, self.search, self.request)
        self.context.budget.visit(len(page.entries))
        return page

    async def counts(self) -> Counter[tuple[EntityType, int | None]]:
        return await self.context.once(search_counts, self.search)

    async def count(self) -> int:
        return (await self.counts()).total()


@object_type("SearchHit")
class SearchHitType:
    """Something that a search has found."""

    entity: Any = attribute("What was found.", graphql_type=Entity)
    matched_field: str = attribute("The last of name, aliases, tags, owners and description that it took to find it.")


@object_type("FacetCount")
class FacetCountType:
    """How many of a search's hits have one value."""

    value: str = attribute("A type, a system's name, an owner, or a tag as `key=value`. A true tag is its key alone.")
    total: int = attribute("The hits on all pages that have it.", name="count")
    system: refs.System | None = attribute("For a system: that system, to filter by.")
    tag: TagType | None = attribute("For a tag: that tag, to filter by.")


@object_type("SearchFacets")
class SearchFacetsType:
    """What all the hits have in common. Each list has the 100 most frequent values, the most frequent first."""

    @resolver(list[FacetCountType])
    @staticmethod
    async def types(hits: Parent[Hits]) -> list[FacetCount]:
        """By the names of `EntityType`."""
        totals = Counter[EntityType]()
        for (kind, _), count in (await hits.counts()).items():
            totals[kind] += count
        return most_frequent([FacetCount(kind.name, count) for kind, count in totals.items()])

    @resolver(list[FacetCountType])
    @staticmethod
    async def systems(hits: Parent[Hits]) -> list[FacetCount]:
        """A job is in no system."""
        totals = Counter[int]()
        for (_, system_id), count in (await hits.counts()).items():
            totals.update({system_id: count} if system_id else {})
        found = await hits.context.load_all(systems_by_id, totals)
        return most_frequent(
            [FacetCount(found[each].name, totals[each], found[each]) for each in totals if each in found]
        )

    @resolver(list[FacetCountType])
    @staticmethod
    async def tags(hits: Parent[Hits]) -> list[FacetCount]:
        """Their own, not those that columns inherit."""
        return (await hits.context.once(label_counts, hits.search))[LabelKind.TAG]

    @resolver(list[FacetCountType])
    @staticmethod
    async def owners(hits: Parent[Hits]) -> list[FacetCount]:
        """Their own, not those of a column's asset."""
        return (await hits.context.once(label_counts, hits.search))[LabelKind.OWNER]


@strawberry.type
class _Facets:
    @resolver(SearchFacetsType)
    @staticmethod
    def facets(hits: Parent[Hits]) -> Hits:
        """Counts by type, system, tag and owner. They take longer, the more hits there are."""
        return hits


@strawberry.type
class SearchQueries:
    @resolver(connection_type("Search", SearchHitType, "hits", _Facets))
    @staticmethod
    async def search(
        info: Info,
        text: Annotated[str, argument("Words or their beginnings, in any order. Empty text finds everything.")],
        filter: Annotated[SearchFilterInput | None, argument("Without one: all that is not archived.")] = None,
        first: First = 20,
        after: After = None,
    ) -> Hits:
        """Assets, columns, jobs and systems, by name, alias, tag, owner or description. An exact name comes first."""
        request, wanted = page_request(info, first, after), (filter or SearchFilterInput()).read(info)
        return Hits(
            info.context, request, await info.context.once(prepared_search, search_of(info, text) or "", wanted)
        )

"""The arguments that many fields share."""

from typing import Annotated

from strawberry import ID

from api.graphql.common.declaring import argument, attribute, input_type
from api.graphql.common.scalars import DateTime
from api.graphql.runtime.context import Info
from domain.catalog.entities import QualifiedName
from domain.errors import InvalidInputError
from domain.events.cleaning import clean_name
from domain.limits import Limit
from domain.lineage.view import TODAY, Origin, View
from domain.lineage.walk import Direction
from domain.text import storable


@input_type("View")
class ViewInput:
    """Which lineage to look at; without one, today's. A Link or SystemLink keeps the view that it was found
    under, and its id encodes it."""

    as_of: DateTime | None = attribute(
        "Links and column relations as they stood then. Names, systems and schemas are today's.", default=None
    )
    since: DateTime | None = attribute("Also links that have ended, if they held at this time or later.", default=None)
    seen_since: DateTime | None = attribute("Leave out real links that no event has reported since then.", default=None)
    origin: Origin | None = attribute("Only the links of real, or of virtual, jobs.", default=None)
    include_archived: bool | None = attribute(
        "False leaves out the links of archived assets. Omitted, walks list such assets and impact does not.",
        default=None,
    )


@input_type("Expansion")
class ExpansionInput:
    """A node on the canvas that was opened by one more level."""

    id: ID = attribute("The asset or system that was opened.")
    direction: Direction = attribute("The side on which it was opened.")


First = Annotated[int, argument("The most items to return: up to 1,000 by default.")]
After = Annotated[str | None, argument("The endCursor of the page before.")]
ViewArgument = Annotated[ViewInput | None, argument("Which lineage to look at; without one, today's.")]
Depth = Annotated[int, argument("How many links to follow: up to 50 by default.")]
UpstreamDepth = Annotated[int, argument("How many links to follow toward the sources: up to 50 by default.")]
DownstreamDepth = Annotated[int, argument("How many links to follow toward the uses: up to 50 by default.")]
MaxNodes = Annotated[int, argument("The most nodes to return, up to 50,000 by default. The farthest are cut first.")]
Expand = Annotated[
    list[ExpansionInput], argument("Nodes to open by one more level. One that the graph does not reach is ignored.")
]
AssetSearch = Annotated[str | None, argument("Any part of an asset's name or alias, in any letter case.")]
RelationSearch = Annotated[
    str | None, argument("Any part of a column's name, the job's name or the relation's description, in any case.")
]
SourceId = Annotated[ID, argument("The id of the end that is read.")]
TargetId = Annotated[ID, argument("The id of the end that is written.")]
Namespace = Annotated[str, argument("Its OpenLineage namespace.")]
Name = Annotated[str, argument("Its OpenLineage name.")]
PathArgument = Annotated[list[str], argument("The names of the levels to go down, outermost first.")]
FacetNames = Annotated[list[str] | None, argument("Only the facets of these names; without it, all.")]


def view_of(given: ViewInput | None) -> View:
    if given is None:
        return TODAY
    return View(given.as_of, given.since, given.seen_since, given.origin, given.include_archived is not False)


def search_of(info: Info, search: str | None) -> str | None:
    info.context.limits.check("max_name_length", len(search or ""), "The length of search")
    return storable(search or "").strip() or None


def qualified_name(info: Info, namespace: str, name: str) -> QualifiedName:
    return QualifiedName(name_of(info, "namespace", namespace), name_of(info, "name", name))


def path_of(info: Info, names: list[str] | None) -> tuple[str, ...]:
    info.context.limits.check("max_page_size", len(names or ()), "The length of a path")
    return tuple(name_of(info, "a level's name", name) for name in names or ())


def name_of(info: Info, argument_name: str, text: str) -> str:
    """Cleans a name as intake does, so that whatever was accepted can be found again."""
    info.context.limits.check("max_name_length", len(text), f"The length of {argument_name}")
    return clean_name(text)


def bounded(info: Info, name: str, value: int, least: int, limit: Limit) -> int:
    if value < least:
        raise InvalidInputError(f"{name} must be at least {least}")
    info.context.limits.check(limit, value, name)
    return value

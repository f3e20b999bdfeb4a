"""The arguments that many fields share."""

from typing import Annotated

from strawberry import ID

from api.graphql.common.declaring import argument, attribute, input_type
from api.graphql.common.scalars import DateTime
from domain.lineage.view import Origin


@input_type("View")
class ViewInput:
    """Which lineage to look at; without one, today's. A Link or SystemLink keeps the view that it was found
    under, and its id encodes it."""

    as_of: DateTime | None = attribute(
        "Links and column relations as they stood then. Names, systems and schemas are today's.", default=None
    )
    since: DateTime | None = attribute("Also links that have ended, if they held at this time or later.", default=None)
    seen_since: DateTime | None = attribute(
        "Leave out real links that no completed run has reported since then.", default=None
    )
    origin: Origin | None = attribute("Only the links of real, or of virtual, jobs.", default=None)
    include_archived: bool | None = attribute(
        "False leaves out the links of archived assets. Omitted, walks list such assets and impact does not.",
        default=None,
    )
    include_stale: bool | None = attribute("False leaves out the links of overdue jobs.", default=None)


@input_type("TagInput")
class TagInput:
    """A label, such as pii: true. As a filter it ignores letter case, and without a value takes any but false."""

    key: str = attribute("The tag's name.")
    value: str | None = attribute("Its value, if it has one.", default=None)


First = Annotated[int, argument("The most items to return. At most 1,000, unless the server allows more.")]
After = Annotated[str | None, argument("The endCursor of the page before.")]
ViewArgument = Annotated[ViewInput | None, argument("Which lineage to look at; without one, today's.")]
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

from api.graphql.common.declaring import attribute, object_type
from api.graphql.common.interfaces import Node
from domain.naming.name_rules import MappingScope, NameAction


@object_type("NameRule")
class NameRuleType(Node):
    """Ignores the datasets or jobs that match, or groups them into one. A user's rule beats a built-in one, and then
    the rule that spells out more of the name."""

    scope: MappingScope = attribute("Whether it is for datasets or for jobs.")
    namespace: str = attribute("A glob. Equivalent spellings match too.")
    name: str = attribute("A glob.")
    action: NameAction = attribute("What it does to them.")
    to: str | None = attribute("For GROUP: the name that they become.")
    description: str | None = attribute("What it is for.")
    built_in: bool = attribute("Whether it comes with Catchment, and so cannot be deleted.")


@object_type("NameMatch")
class NameMatchType:
    """A stored name that a rule would decide."""

    namespace: str = attribute("As a producer spelled it.")
    name: str = attribute("As a producer spelled it, less any partition.")
    to: str | None = attribute("The name of its group. Null if it would be ignored.")


@object_type("NameRulePreview")
class NameRulePreviewType:
    """What a rule would do to the names that are stored."""

    total: int = attribute("How many names it would decide.", name="count")
    is_complete: bool = attribute("False if there were too many names to try them all, so that the count is too low.")
    matches: list[NameMatchType] = attribute("The first of them, by namespace and name.")

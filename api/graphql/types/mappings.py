from typing import NamedTuple

from strawberry import Parent

from api.graphql.common import connections, refs
from api.graphql.common.arguments import After, First, PathArgument
from api.graphql.common.checking import path_of
from api.graphql.common.connections import Connection, connect
from api.graphql.common.declaring import attribute, object_type, resolver
from api.graphql.common.interfaces import Node, PathSegmentType
from api.graphql.common.lookups import mappings_of
from api.graphql.runtime.context import Info
from api.graphql.types.name_rules import NameRuleType
from domain.catalog.entities import HierarchyEntry
from domain.naming.mappings import DataSource, MappingRule, NamespaceMatch
from domain.naming.name_rules import MappingScope, NameRule
from domain.naming.technologies import PathSegment, Technology, TechnologyKind
from persistence.reads.hierarchy import job_level


@object_type("Technology")
class TechnologyType(Node):
    """A kind of database, store, broker or tool, and the hierarchy that its names follow."""

    name: str = attribute("Such as PostgreSQL or Airflow.")
    branch: str = attribute("The variant of the technology, where it has several hierarchies.")
    kind: TechnologyKind = attribute("The family that it belongs to.")
    levels: list[str] = attribute("The levels of a path, outermost first.")
    recursive_level: str | None = attribute("The level that may repeat, or be absent.")
    separator: str | None = attribute("What parts the levels. Null: a slash where the name has one, else a dot.")
    case_sensitive: bool = attribute("Whether names that differ in letter case are different assets.")
    built_in: bool = attribute("Whether it comes with Catchment, and so cannot be changed.")


@object_type("Address")
class AddressType:
    """A place where producers reach a data source."""

    host: str = attribute("A host name or IP address, with its scheme if it was typed with one.")
    port: int | None = attribute("Null for any port.")


@object_type("DataSource")
class DataSourceType(Node):
    """One installation, under all the addresses that producers use for it. It is one system of record."""

    name: str = attribute("What people call it.")
    addresses: list[AddressType] = attribute("The addresses that mean this installation.")

    @resolver(TechnologyType | None)
    @staticmethod
    async def technology(source: Parent[DataSource], info: Info) -> Technology | None:
        """Null for any technology."""
        return (await mappings_of(info.context)).technologies.get(source.technology_id or "")

    @resolver(connections.HierarchyEntries)
    @staticmethod
    def browse_jobs(
        source: Parent[DataSource], info: Info, path: PathArgument = [], first: First = 50, after: After = None
    ) -> Connection[HierarchyEntry]:
        """The next level of the hierarchy of its jobs, by name."""
        return connect(info, first, after, job_level, (source.id,), path_of(info, path))


@object_type("MappingRule")
class MappingRuleType(Node):
    """Gives namespaces a technology. An exact rule beats a prefix, a longer prefix a shorter one, and a user's
    rule a built-in one."""

    scope: MappingScope = attribute("Whether it is for the namespaces of datasets or of jobs.")
    match: NamespaceMatch = attribute("How a namespace is compared with it.")
    namespace: str = attribute("The namespace, or its beginning. Equivalent spellings match too.")
    built_in: bool = attribute("Whether it comes with Catchment, and so cannot be changed.")

    @resolver(TechnologyType)
    @staticmethod
    async def technology(rule: Parent[MappingRule], info: Info) -> Technology:
        """The technology that it gives."""
        return (await mappings_of(info.context)).technologies[rule.technology_id]

    @resolver(DataSourceType | None)
    @staticmethod
    async def data_source(rule: Parent[MappingRule], info: Info) -> DataSource | None:
        """Null: it is assigned from the namespace's host and port."""
        return (await mappings_of(info.context)).data_sources.get(rule.data_source_id or 0)


class MappingResult(NamedTuple):
    rule: MappingRule | None
    data_source: DataSource | None
    path: list[PathSegment]
    name_rule: NameRule | None


@object_type("MappingResult")
class MappingResultType:
    """How a name resolves."""

    rule: MappingRuleType | None = attribute("The rule that wins; null if none matches.")
    data_source: DataSourceType | None = attribute("Null if none is chosen or has the address.")
    path: list[PathSegmentType] = attribute("The name, or its group's, by levels; whole if it does not fit them.")
    name_rule: NameRuleType | None = attribute("The name rule that ignores or groups it; null if none matches.")


@object_type("UnmappedNamespace")
class UnmappedNamespaceType:
    """A namespace that events use and no rule matches."""

    scope: MappingScope = attribute("Whether it holds datasets or jobs.")
    namespace: str = attribute("As a producer spelled it.")
    example_name: str = attribute("One of the names in it, to try a rule on.")
    total: int = attribute("How many assets, or jobs, it holds.", name="count")


@object_type("MappingSuggestion")
class MappingSuggestionType:
    """Two systems that look like one, since they hold the same names. A data source would join them."""

    systems: list[refs.System] = attribute("By name.")
    shared_names: int = attribute("How many names both hold, less those that a job copies from one to the other.")
    examples: list[str] = attribute("A few of those names.")

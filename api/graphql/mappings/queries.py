from typing import Annotated

import strawberry

from api.graphql.common.arguments import First, Name, Namespace
from api.graphql.common.checking import bounded, qualified_name
from api.graphql.common.declaring import argument, resolver
from api.graphql.common.lookups import mappings_of
from api.graphql.editing.mutating import given
from api.graphql.mappings.inputs import MappingRuleInput
from api.graphql.runtime.context import Info
from api.graphql.types import mappings as types
from domain.editing.mappings import draft_rule
from domain.editing.problems import RejectionError
from domain.errors import InvalidInputError
from domain.naming.mappings import DataSource, MappingRule, Mappings, MappingScope
from domain.naming.technologies import Technology
from persistence.backlog import is_catching_up
from persistence.reads.mappings import UnmappedNamespace, unmapped_namespaces


@strawberry.type
class MappingQueries:
    @resolver(list[types.TechnologyType])
    @staticmethod
    async def technologies(info: Info) -> list[Technology]:
        """The built-in technologies and your own, by name."""
        found = (await mappings_of(info.context)).technologies.values()
        return sorted(found, key=lambda each: (each.name.casefold(), each.branch))

    @resolver(list[types.DataSourceType])
    @staticmethod
    async def data_sources(info: Info) -> list[DataSource]:
        """The data sources, by name."""
        return sorted((await mappings_of(info.context)).data_sources.values(), key=lambda each: each.name.casefold())

    @resolver(list[types.MappingRuleType])
    @staticmethod
    async def mapping_rules(info: Info) -> list[MappingRule]:
        """Your own rules, then the built-in ones, each by namespace."""
        return sorted((await mappings_of(info.context)).rules.values(), key=lambda each: (each.built_in, each.pattern))

    @resolver(list[types.UnmappedNamespaceType])
    @staticmethod
    async def unmapped_namespaces(info: Info, first: First = 50) -> list[UnmappedNamespace]:
        """What to map next: the namespaces that no rule matches, the fullest first."""
        return await info.context.once(unmapped_namespaces, bounded(info, "first", first, 0, "max_page_size"))

    @resolver(types.MappingResultType)
    @staticmethod
    async def mapping_preview(
        info: Info,
        scope: Annotated[MappingScope, argument("Whether the name is a dataset's or a job's.")],
        namespace: Namespace,
        name: Name,
        draft: Annotated[MappingRuleInput | None, argument("A rule to try, in place of any like it.")] = None,
    ) -> types.MappingResult:
        """How a name resolves under today's rules, and a draft rule that is not saved."""
        namespace, name = qualified_name(info, namespace, name)
        mappings = await mappings_of(info.context)
        if draft:
            try:
                mappings = Mappings(
                    [*mappings.custom, draft_rule(mappings, "draft", given(draft), info.context.limits)]
                )
            except RejectionError as rejected:
                raise InvalidInputError(f"draft.{rejected.problems[0].field[-1]}: {rejected}") from None
        rule, address = mappings.resolve(scope, namespace)
        source = mappings.data_sources.get(address.data_source_id or 0)
        return types.MappingResult(rule, source, mappings.path(scope, namespace, name))

    @resolver()
    @staticmethod
    async def remapping(info: Info) -> bool:
        """True while a change of mappings, some SQL, a late schema, an upgrade, rebuild or forget is under way."""
        return await info.context.once(is_catching_up)

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import strawberry

from api.graphql.common.arguments import First, Name, Namespace
from api.graphql.common.checking import bounded, qualified_name
from api.graphql.common.declaring import argument, resolver
from api.graphql.common.lookups import mappings_of
from api.graphql.editing.mutating import given
from api.graphql.mappings.inputs import MappingRuleInput, NameRuleInput
from api.graphql.runtime.context import Info
from api.graphql.types import mappings as types
from api.graphql.types.name_rules import NameRulePreviewType, NameRuleType
from domain.editing import mappings as checks
from domain.editing.problems import RejectionError
from domain.errors import InvalidInputError
from domain.naming.mappings import DataSource, MappingRule
from domain.naming.name_rules import MappingScope, NameRule
from domain.naming.technologies import Technology
from domain.producers.job_names import without_run_ids
from persistence.backlog import is_catching_up
from persistence.reads.mappings import UnmappedNamespace, unmapped_namespaces
from persistence.reads.name_rules import RulePreview, preview_of
from persistence.reads.suggestions import Suggestion, mapping_suggestions


@contextmanager
def _as_argument(name: str) -> Iterator[None]:
    """A query has no userErrors."""
    try:
        yield
    except RejectionError as rejected:
        raise InvalidInputError(f"{name}.{rejected.problems[0].field[-1]}: {rejected}") from None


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
        draft_name_rule: Annotated[NameRuleInput | None, argument("The same for a name rule.")] = None,
    ) -> types.MappingResult:
        """How a name resolves under today's rules, and a draft rule that is not saved."""
        namespace, name = qualified_name(info, namespace, name)
        mappings, limits = await mappings_of(info.context), info.context.limits
        if draft:
            with _as_argument("draft"):
                mappings = mappings.with_item(checks.draft_rule(mappings, "draft", given(draft), limits))
        if draft_name_rule:
            with _as_argument("draftNameRule"):
                mappings = mappings.with_item(checks.draft_name_rule("draft", given(draft_name_rule), limits))
        rule, address = mappings.resolve(scope, namespace)
        source = mappings.data_sources.get(address.data_source_id or 0)
        if scope is MappingScope.JOB:
            ruling = mappings.job_ruling(namespace, [without_run_ids(name)])
        else:
            ruling = mappings.dataset_ruling(address.normalise(name), address.whole(name))
        shown = (ruling and ruling.group) or name
        return types.MappingResult(rule, source, mappings.path(scope, namespace, shown), ruling and ruling.rule)

    @resolver(list[NameRuleType])
    @staticmethod
    async def name_rules(info: Info) -> list[NameRule]:
        """Your own name rules, then the built-in ones. Of those that match a name, the first wins."""
        return sorted((await mappings_of(info.context)).name_rules.values(), key=lambda each: each.precedence)

    @resolver(NameRulePreviewType)
    @staticmethod
    async def name_rule_preview(
        info: Info,
        input: Annotated[NameRuleInput, argument("A rule to try, in place of any like it.")],
        first: First = 50,
    ) -> RulePreview:
        """The stored names that a rule would ignore or group. It saves nothing."""
        with _as_argument("input"):
            rule = checks.draft_name_rule("draft", given(input), info.context.limits)
        return await info.context.once(preview_of, rule, bounded(info, "first", first, 0, "max_page_size"))

    @resolver(list[types.MappingSuggestionType])
    @staticmethod
    async def mapping_suggestions(info: Info, first: First = 50) -> list[Suggestion]:
        """Systems that may be one under two addresses, those that share the most names first. It joins nothing."""
        return await info.context.once(mapping_suggestions, bounded(info, "first", first, 0, "max_page_size"))

    @resolver()
    @staticmethod
    async def remapping(info: Info) -> bool:
        """True while a change of mappings, some SQL, a late event or schema, a large merge, an upgrade, rebuild or
        forget is under way, or the search index is behind."""
        return await info.context.once(is_catching_up)

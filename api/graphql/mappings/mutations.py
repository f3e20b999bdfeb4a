from typing import Annotated

import strawberry
from strawberry import ID

from api.graphql.common.declaring import argument, object_type
from api.graphql.editing.mutating import edit, given, mutation
from api.graphql.editing.outcomes import DeletePayload, MutationPayload, Outcome, saved
from api.graphql.mappings.inputs import (
    DataSourceInput,
    MappingRuleInput,
    NameRuleInput,
    TechnologyInput,
    TechnologyUpdateInput,
)
from api.graphql.runtime.context import Info
from api.graphql.types.mappings import DataSourceType, MappingRuleType, TechnologyType
from api.graphql.types.name_rules import NameRuleType
from domain.access import Permission
from domain.naming.mappings import DataSource, MappingRule
from domain.naming.name_rules import NameRule
from domain.naming.technologies import Technology
from persistence.editing.mappings import delete_mapped, save_mapped

Id = Annotated[ID, argument("One that is not built in.")]
DataSourceArgument = Annotated[DataSourceInput, argument("The data source.")]
RuleArgument = Annotated[MappingRuleInput, argument("The rule.")]


@object_type("TechnologyPayload")
class TechnologyPayload(MutationPayload):
    """The outcome of saving a technology."""

    technology = saved(TechnologyType, "The technology as it now is.", "Null on errors.")


@object_type("DataSourcePayload")
class DataSourcePayload(MutationPayload):
    """The outcome of saving a data source."""

    data_source = saved(DataSourceType, "The data source as it now is.", "Null on errors.")


@object_type("MappingRulePayload")
class MappingRulePayload(MutationPayload):
    """The outcome of saving a rule."""

    mapping_rule = saved(MappingRuleType, "The rule as it now is.", "Null on errors.")


@object_type("NameRulePayload")
class NameRulePayload(MutationPayload):
    """The outcome of saving a name rule."""

    name_rule = saved(NameRuleType, "The rule as it now is.", "Null on errors.")


@strawberry.type
class MappingMutations:
    @mutation(Permission.MANAGE, TechnologyPayload)
    @staticmethod
    async def technology_create(info: Info, input: Annotated[TechnologyInput, argument("The technology.")]) -> Outcome:
        """Define a technology, for rules to give."""
        return Outcome(await edit(info, save_mapped, Technology, None, given(input)))

    @mutation(Permission.MANAGE, TechnologyPayload)
    @staticmethod
    async def technology_update(
        info: Info, id: Id, input: Annotated[TechnologyUpdateInput, argument("What to change.")]
    ) -> Outcome:
        """Change a technology. All that is stored follows: see `remapping`."""
        return Outcome(await edit(info, save_mapped, Technology, id, given(input)))

    @mutation(Permission.MANAGE, DeletePayload)
    @staticmethod
    async def technology_delete(info: Info, id: Id) -> Outcome:
        """Delete a technology that no rule or data source uses."""
        return Outcome(**vars(await edit(info, delete_mapped, Technology, id)))

    @mutation(Permission.MANAGE, DataSourcePayload)
    @staticmethod
    async def data_source_create(info: Info, input: DataSourceArgument) -> Outcome:
        """Define a data source, which joins the lineage under its addresses. All that is stored follows."""
        return Outcome(await edit(info, save_mapped, DataSource, None, given(input)))

    @mutation(Permission.MANAGE, DataSourcePayload)
    @staticmethod
    async def data_source_update(info: Info, id: Id, input: DataSourceArgument) -> Outcome:
        """Change a data source. An address that is taken out has its own lineage again."""
        return Outcome(await edit(info, save_mapped, DataSource, id, given(input)))

    @mutation(Permission.MANAGE, DeletePayload)
    @staticmethod
    async def data_source_delete(info: Info, id: Id) -> Outcome:
        """Delete a data source that no rule chooses. Its addresses are separate systems again."""
        return Outcome(**vars(await edit(info, delete_mapped, DataSource, id)))

    @mutation(Permission.MANAGE, MappingRulePayload)
    @staticmethod
    async def mapping_rule_create(info: Info, input: RuleArgument) -> Outcome:
        """Add a rule. All that is stored follows, with no second import."""
        return Outcome(await edit(info, save_mapped, MappingRule, None, given(input)))

    @mutation(Permission.MANAGE, MappingRulePayload)
    @staticmethod
    async def mapping_rule_update(info: Info, id: Id, input: RuleArgument) -> Outcome:
        """Change a rule. All that is stored follows."""
        return Outcome(await edit(info, save_mapped, MappingRule, id, given(input)))

    @mutation(Permission.MANAGE, DeletePayload)
    @staticmethod
    async def mapping_rule_delete(info: Info, id: Id) -> Outcome:
        """Delete a rule. Its namespaces fall to the next that matches."""
        return Outcome(**vars(await edit(info, delete_mapped, MappingRule, id)))

    @mutation(Permission.MANAGE, NameRulePayload)
    @staticmethod
    async def name_rule_create(info: Info, input: Annotated[NameRuleInput, argument("The rule.")]) -> Outcome:
        """Ignore or group datasets or jobs. All that is stored follows: see `remapping`."""
        return Outcome(await edit(info, save_mapped, NameRule, None, given(input)))

    @mutation(Permission.MANAGE, DeletePayload)
    @staticmethod
    async def name_rule_delete(info: Info, id: Id) -> Outcome:
        """Take a name rule back. What it ignored or grouped is there again, with its ids and all its history."""
        return Outcome(**vars(await edit(info, delete_mapped, NameRule, id)))

from collections.abc import Iterator

import strawberry
from graphql import GraphQLObjectType, GraphQLSchema, print_schema
from strawberry.extensions import SchemaExtension
from strawberry.extensions.directives import DirectivesExtension
from strawberry.schema.config import StrawberryConfig

from api.graphql.common.scalars import SCALARS
from api.graphql.editing.annotations import AnnotationMutations
from api.graphql.editing.assets import VirtualAssetMutations
from api.graphql.editing.jobs import VirtualJobMutations
from api.graphql.editing.mutating import guarded
from api.graphql.editing.restoring import RestoreMutations
from api.graphql.editing.saving import SavingExecutor, atomic
from api.graphql.editing.systems import VirtualSystemMutations
from api.graphql.mappings.mutations import MappingMutations
from api.graphql.query import Query
from api.graphql.subscription import Subscription


class CheckedDocument(SchemaExtension):
    """Runs the document that the endpoint has already parsed and validated."""

    def on_operation(self) -> Iterator[None]:
        self.execution_context.graphql_document = self.execution_context.context.document.tree
        self.execution_context.validation_rules = ()
        yield


class Schema(strawberry.federation.Schema):
    def get_extensions(self, sync: bool = False) -> list[SchemaExtension]:
        """Strawberry adds one for directives, which wraps every resolver and so rules out the fast path."""
        return [each for each in super().get_extensions(sync) if not isinstance(each, DirectivesExtension)]

    def process_errors(self, *_: object) -> None:
        """Errors are logged as they are formatted, and only the unexpected ones."""


schema = Schema(
    Query,
    guarded(
        VirtualAssetMutations,
        VirtualJobMutations,
        VirtualSystemMutations,
        RestoreMutations,
        AnnotationMutations,
        MappingMutations,
    ),
    Subscription,
    extensions=[CheckedDocument],
    directives=[atomic],  # type: ignore[list-item]
    # The oldest that will do, since a gateway must know it.
    federation_version="2.0",
    execution_context_class=SavingExecutor,
    config=StrawberryConfig(scalar_map=SCALARS),
)


def export_schema() -> str:
    """For clients, whose tools may refuse federation's directives and scalars. A gateway asks for `_service`."""
    served = schema._schema
    assert served.query_type
    fields = {name: each for name, each in served.query_type.fields.items() if not name.startswith("_")}
    query = GraphQLObjectType("Query", fields, description=served.query_type.description)
    roots, directives = (query, served.mutation_type, served.subscription_type), [served.get_directive("atomic")]
    types = sorted(GraphQLSchema(*roots).type_map.values(), key=lambda each: each.name)
    return f"{print_schema(GraphQLSchema(*roots, types, list(filter(None, directives))))}\n"

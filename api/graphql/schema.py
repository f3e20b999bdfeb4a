from collections.abc import Iterator
from typing import Any

import strawberry
from strawberry.extensions import SchemaExtension
from strawberry.schema.config import StrawberryConfig
from strawberry.schema.schema import StrawberryGraphQLCoreExecutionContext

from api.graphql.editing.annotations import AnnotationMutations
from api.graphql.editing.assets import VirtualAssetMutations
from api.graphql.editing.jobs import VirtualJobMutations
from api.graphql.editing.systems import VirtualSystemMutations
from api.graphql.mappings.mutations import MappingMutations
from api.graphql.mutating import guarded
from api.graphql.query import Query
from api.graphql.scalars import SCALARS

# A field that waits for a loader holds several tasks and coroutines meanwhile.
_OBJECTS_PER_WAITING_FIELD = 3


class BudgetedExecutor(StrawberryGraphQLCoreExecutionContext):
    """A timeout cannot fire while the executor runs without awaiting, so it checks the budget itself."""

    def complete_object_value(self, *arguments: Any) -> Any:
        self.context_value.budget.answer()
        return super().complete_object_value(*arguments)

    def complete_awaitable_value(self, *arguments: Any) -> Any:
        self.context_value.budget.visit(_OBJECTS_PER_WAITING_FIELD)
        return super().complete_awaitable_value(*arguments)


class CheckedDocument(SchemaExtension):
    """Runs the document that the endpoint has already parsed and validated."""

    def on_operation(self) -> Iterator[None]:
        self.execution_context.graphql_document = self.execution_context.context.document
        self.execution_context.validation_rules = ()
        yield


class Schema(strawberry.Schema):
    def process_errors(self, *_: object) -> None:
        """Errors are logged as they are formatted, and only the unexpected ones."""


schema = Schema(
    Query,
    guarded(VirtualAssetMutations, VirtualJobMutations, VirtualSystemMutations, AnnotationMutations, MappingMutations),
    extensions=[CheckedDocument],
    execution_context_class=BudgetedExecutor,
    config=StrawberryConfig(scalar_map=SCALARS),
)


def export_schema() -> str:
    return f"{schema}\n"

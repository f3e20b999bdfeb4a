from collections.abc import Iterator

import strawberry
from strawberry.extensions import SchemaExtension
from strawberry.schema.config import StrawberryConfig

from api.graphql.common.scalars import SCALARS
from api.graphql.editing.annotations import AnnotationMutations
from api.graphql.editing.assets import VirtualAssetMutations
from api.graphql.editing.jobs import VirtualJobMutations
from api.graphql.editing.mutating import guarded
from api.graphql.editing.systems import VirtualSystemMutations
from api.graphql.mappings.mutations import MappingMutations
from api.graphql.query import Query
from api.graphql.runtime.executor import Executor
from api.graphql.subscription import Subscription


class CheckedDocument(SchemaExtension):
    """Runs the document that the endpoint has already parsed and validated."""

    def on_operation(self) -> Iterator[None]:
        self.execution_context.graphql_document = self.execution_context.context.document.tree
        self.execution_context.validation_rules = ()
        yield


class Schema(strawberry.Schema):
    def process_errors(self, *_: object) -> None:
        """Errors are logged as they are formatted, and only the unexpected ones."""


schema = Schema(
    Query,
    guarded(VirtualAssetMutations, VirtualJobMutations, VirtualSystemMutations, AnnotationMutations, MappingMutations),
    Subscription,
    extensions=[CheckedDocument],
    execution_context_class=Executor,
    config=StrawberryConfig(scalar_map=SCALARS),
)


def export_schema() -> str:
    return f"{schema}\n"

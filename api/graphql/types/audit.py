from strawberry import ID, Parent
from strawberry.scalars import JSON

from api.graphql.common.declaring import attribute, object_type, resolver
from api.graphql.common.scalars import DateTime
from api.graphql.runtime.context import Info
from domain.catalog.entities import AuditEntry
from persistence.database.blobs import load_blobs


@object_type("AuditEntry")
class AuditEntryType:
    """One change to one entity. A mutation that changes several leaves an entry for each, all at one time."""

    at: DateTime = attribute("When it was saved.")
    actor: str = attribute("The name of the viewer who made it.")
    action: str = attribute("The name of the mutation.")
    entity_id: ID = attribute("What was changed.")

    @resolver(JSON | None)
    @staticmethod
    async def before(entry: Parent[AuditEntry], info: Info) -> object:
        """The entity, or its annotation, as it was; null if this made or restored it."""
        return await info.context.load(load_blobs, entry.before_key, object)

    @resolver(JSON | None)
    @staticmethod
    async def after(entry: Parent[AuditEntry], info: Info) -> object:
        """The entity, or its annotation, as it became; null if this deleted it."""
        return await info.context.load(load_blobs, entry.after_key, object)

"""Types and fields that assets, columns, jobs and systems have in common."""

from collections.abc import Awaitable
from typing import Any

import strawberry
from strawberry import ID, Parent

from api.graphql.common.declaring import attribute, object_type, resolver
from api.graphql.common.lookups import details
from api.graphql.runtime.context import Info
from domain.access import Permission
from domain.catalog.entities import Annotation, Asset, Job, System, Tag
from domain.catalog.ids import TYPE_NAMES, id_of
from domain.editing.read_only import is_editable
from domain.lineage.view import Origin


@strawberry.interface(description="Anything that `Query.node` can fetch again by its id.")
class Node:
    @resolver()
    @staticmethod
    def id(entity: Parent[Any]) -> ID:
        """Opaque after a prefix that names its type, so that a client can evict by id alone."""
        return ID(id_of(entity))

    @classmethod
    def resolve_type(cls, entity: object, *_: object) -> str:
        return TYPE_NAMES[type(entity)]

    @classmethod
    def is_type_of(cls, *_: object) -> bool:
        return True


@object_type("QualifiedName")
class QualifiedNameType:
    """A dataset's name as OpenLineage spells it."""

    namespace: str = attribute("Where it lives, such as postgres://db:5432.")
    name: str = attribute("Its name there, such as shop.public.orders.")


@object_type("PathSegment")
class PathSegmentType:
    """One level of a hierarchy, such as Schema: public."""

    level: str = attribute("What the level is called in this technology.")
    name: str = attribute("The name at this level.")


@object_type("Tag")
class TagType:
    """A label, such as pii: true."""

    key: str = attribute("The tag's name.")
    value: str | None = attribute("Its value, if it has one.")


@object_type("Annotation")
class AnnotationType:
    """What people wrote about an entity. It is kept apart from what producers report."""

    description: str | None = attribute("It wins over the reported description.")
    owners: list[str] = attribute("They are added to the reported owners.")
    tags: list[TagType] = attribute("They are added to the reported tags.")
    version: int = attribute("It rises with each edit.")


_Whole = Asset | Job | System


@strawberry.interface(description="What assets, columns, jobs and systems share, so that one fragment draws a header.")
class Entity(Node):
    name: str = attribute("Its name.")

    @resolver()
    @staticmethod
    async def description(entity: Parent[_Whole], info: Info) -> str | None:
        """What people wrote, or else what its documentation facet says."""
        return (await details(info.context, entity)).description

    @resolver()
    @staticmethod
    async def owners(entity: Parent[_Whole], info: Info) -> list[str]:
        """Those of its ownership facet, then those of its annotation."""
        return (await details(info.context, entity)).owners

    @resolver(list[TagType])
    @staticmethod
    async def tags(entity: Parent[_Whole], info: Info) -> list[Tag]:
        """Those of its tags facet or its dbt model, then those of its annotation. A column's are on that Column."""
        return (await details(info.context, entity)).tags()

    @resolver(AnnotationType | None)
    @staticmethod
    async def annotation(entity: Parent[_Whole], info: Info) -> Annotation | None:
        """What people wrote about it; null while nobody has."""
        return (await details(info.context, entity)).annotation


@strawberry.type
class Described(Entity):
    """Assets, jobs and systems, which may be virtual."""

    @resolver()
    @staticmethod
    def editable(entity: Parent[_Whole], info: Info) -> bool:
        """Whether this viewer may change it. What producers report is read-only for everyone."""
        return is_editable(entity) and Permission.EDIT_VIRTUAL in info.context.caller.permissions

    @resolver(int | None)
    @staticmethod
    def version(entity: Parent[_Whole], info: Info) -> Awaitable[int | None] | None:
        """Rises with each edit of a virtual entity: pass it as expectedVersion. Null for a real one."""
        # A canvas selects this for every node. Returning None directly spares real entities a coroutine.
        return _version(info, entity) if entity.origin is Origin.VIRTUAL else None


async def _version(info: Info, entity: _Whole) -> int | None:
    return (await details(info.context, entity)).version

"""Types and fields that assets, columns, jobs and systems have in common."""

from collections.abc import Awaitable, Collection
from typing import Any

import strawberry
from strawberry import ID, Parent
from strawberry.federation.schema_directives import Key
from strawberry.federation.types import FieldSet
from strawberry.types import get_object_definition

from api.graphql.common.declaring import attribute, object_type, resolver
from api.graphql.common.lookups import details
from api.graphql.runtime.context import Info
from domain.access import IdentityKind
from domain.catalog.entities import Annotation, Asset, Column, Job, System, Tag
from domain.catalog.ids import TYPE_NAMES, id_of
from domain.editing.editors import Action, allowed_actions
from domain.investigation.impact import Impact
from domain.lineage.view import Origin
from persistence.reads.editors import fed_systems, guards

_TYPE_NAMES = TYPE_NAMES | {Impact: "Impact"}
# By this, another subgraph of a federation refers to an entity.
KEYED_BY_ID = Key(fields=FieldSet("id"))


@strawberry.interface(description="Anything that `Query.node` can fetch again by its id.")
class Node:
    @resolver()
    @staticmethod
    def id(entity: Parent[Any]) -> ID:
        """Opaque after a prefix that names its type, so that a client can evict by id alone."""
        return ID(id_of(entity))

    @classmethod
    def resolve_type(cls, entity: object, *_: object) -> str:
        return _TYPE_NAMES[type(entity)]

    @classmethod
    def is_type_of(cls, entity: object, *_: object) -> bool:
        return _TYPE_NAMES[type(entity)] == get_object_definition(cls, strict=True).name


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


@object_type("Identity")
class IdentityType:
    """A person, a token or a group."""

    kind: IdentityKind = attribute("What the name is of.")
    name: str = attribute("As `Viewer.identities` shows it to them.")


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

    @resolver(list[Action])
    @staticmethod
    def viewer_can(entity: Parent[_Whole | Column], info: Info) -> Awaitable[Collection[Action]] | Collection[Action]:
        """What this viewer may do with it, by their role and its system's editors."""
        owner = entity.asset if isinstance(entity, Column) else entity
        if owner.origin is Origin.VIRTUAL:
            return _actions(info, entity, owner)
        return allowed_actions(info.context.caller, entity, None, ())


@strawberry.type
class Described(Entity):
    """Assets, jobs and systems, which may be virtual."""

    @resolver(bool)
    @staticmethod
    def editable(entity: Parent[_Whole], info: Info) -> Awaitable[bool] | bool:
        """Whether this viewer may change it. What producers report is read-only for everyone."""
        return entity.origin is Origin.VIRTUAL and _editable(info, entity)

    @resolver(int | None)
    @staticmethod
    def version(entity: Parent[_Whole], info: Info) -> Awaitable[int | None] | None:
        """Rises with each edit of a virtual entity: pass it as expectedVersion. Null for a real one."""
        # A canvas selects this for every node. Returning None directly spares real entities a coroutine.
        return _version(info, entity) if entity.origin is Origin.VIRTUAL else None


async def _version(info: Info, entity: _Whole) -> int | None:
    return (await details(info.context, entity)).version


async def _editable(info: Info, entity: _Whole) -> bool:
    return Action.EDIT in await _actions(info, entity, entity)


async def _actions(info: Info, entity: _Whole | Column, owner: _Whole) -> Collection[Action]:
    guard = await info.context.load(guards, owner.id, type(owner))
    fed = await info.context.load(fed_systems, entity.id) if isinstance(entity, Asset) else None
    return allowed_actions(info.context.caller, entity, guard, fed or ())

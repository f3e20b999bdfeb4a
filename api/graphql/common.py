"""Types and fields that assets, columns, jobs and systems have in common."""

from typing import Any

import strawberry
from strawberry import ID, Parent

from api.graphql.declaring import attribute, object_type, resolver
from api.graphql.ids import TYPE_NAMES, id_of
from domain.identity.technologies import TechnologyKind


@strawberry.interface(description="Anything that `Query.node` can fetch again by its id.")
class Node:
    @resolver()
    @staticmethod
    def id(entity: Parent[Any]) -> ID:
        """Opaque after a prefix that names its type, so that a client can evict by id alone."""
        return id_of(entity)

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
    """What people wrote about a real entity. It is kept apart from what producers report."""

    description: str | None = attribute("It wins over the reported description.")
    owners: list[str] = attribute("They are added to the reported owners.")
    tags: list[TagType] = attribute("They are added to the reported tags.")
    version: int = attribute("It rises with each edit.")


@object_type("Technology")
class TechnologyType(Node):
    """A kind of database, store, broker or tool, and the hierarchy that its names follow."""

    name: str = attribute("Such as PostgreSQL or Airflow.")
    branch: str = attribute("The variant of the technology, where it has several hierarchies.")
    kind: TechnologyKind = attribute("The family that it belongs to.")
    levels: list[str] = attribute("The levels of a name, outermost first.")
    recursive_level: str | None = attribute("The level that may repeat, or be absent.")
    separator: str | None = attribute("What parts the levels in a name; null where names are not split.")
    case_sensitive: bool = attribute("Whether names that differ in letter case are different assets.")
    built_in: bool = attribute("Whether it comes with Catchment.")


@object_type("Address")
class AddressType:
    """A place where producers reach a data source."""

    host: str = attribute("A host name or IP address.")
    port: int | None = attribute("Null for any port.")


@object_type("DataSource")
class DataSourceType(Node):
    """One installation, under all the addresses that producers use for it."""

    name: str = attribute("What people call it.")
    technology: TechnologyType | None = attribute("Null for any technology.")
    addresses: list[AddressType] = attribute("The addresses that mean this installation.")


@strawberry.type
class Annotatable:
    @resolver(AnnotationType | None)
    @staticmethod
    def annotation() -> None:
        """What people wrote about it; null while nobody has."""


@strawberry.type
class Editable(Annotatable):
    @resolver()
    @staticmethod
    def editable() -> bool:
        """Whether this viewer may change it. What producers report is read-only for everyone."""
        return False

    @resolver(int | None)
    @staticmethod
    def version() -> None:
        """Rises with each edit of a virtual entity; null for a real one."""

"""What people made."""

from sqlalchemy import Index
from sqlmodel import Field, SQLModel

from persistence.engine.dialects.base import OrderedText
from persistence.tables.columns import bigint, string


class Token(SQLModel, table=True):
    digest: str = string(primary_key=True)
    name: str = string()
    role: str = string()
    created_at: int = bigint()
    revoked_at: int | None = bigint()
    # Null unless it is held to some namespaces.
    scope: str | None = string()


class _Virtual(SQLModel):
    id: int = bigint(primary_key=True)
    name: str = string()
    description: str | None = string()
    version: int = bigint()
    deleted_at: int | None = bigint()


class VirtualSystem(_Virtual, table=True):
    __tablename__ = "virtual_system"

    editors: str = Field(sa_type=OrderedText, sa_column_kwargs={"server_default": "[]"})


class VirtualAsset(_Virtual, table=True):
    __tablename__ = "virtual_asset"

    system_id: int | None = bigint(index=True)
    kind: str = Field(sa_type=OrderedText, sa_column_kwargs={"server_default": "TABLE"})


class VirtualJob(_Virtual, table=True):
    __tablename__ = "virtual_job"

    author: str = string()
    source_id: int = bigint(index=True)
    target_id: int = bigint(index=True)
    relations: str = string()


class Annotation(SQLModel, table=True):
    """On a job, a system, or a name. Where several names of one asset have one, the latest shows."""

    entity_id: int = bigint(primary_key=True)
    type: str = string(primary_key=True)
    column_key: str = string(primary_key=True)
    # Empty unless it is on a column.
    column_name: str = string()
    at: int = bigint()
    record: str = string()


class Mapping(SQLModel, table=True):
    """A technology, a data source, a mapping rule or a name rule."""

    id: int = bigint(primary_key=True)
    type: str = string()
    # Null once it is deleted.
    record: str | None = string()


class Audit(SQLModel, table=True):
    __table_args__ = (Index("ix_audit_entity", "entity_key", "id"),)

    id: int = bigint(primary_key=True)
    at: int = bigint()
    actor: str = string()
    action: str = string()
    entity_id: str = string()
    entity_key: str = string()
    # Keys of blobs, so that one entry's `after` and the next one's `before` are stored once.
    before_key: str | None = string()
    after_key: str | None = string()


class Answer(SQLModel, table=True):
    """What a mutation with an idempotency key answered, for a retry."""

    key: str = string(primary_key=True)
    part_key: str = string(primary_key=True)
    request_key: str = string()
    at: int = bigint(index=True)
    data: str = string()

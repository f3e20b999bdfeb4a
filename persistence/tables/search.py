"""The index by which entities are found. It is derived from the other tables, shortly after they change."""

from sqlalchemy import Index
from sqlmodel import SQLModel

from persistence.engine.dialects.text_index import indexed_terms
from persistence.tables.columns import OFTEN_REWRITTEN, bigint, only_on, sparse_index, string


class Unindexed(SQLModel, table=True):
    """An asset, job or system whose documents may be out of date."""

    entity_id: int = bigint(primary_key=True)
    type: int = bigint(primary_key=True)


class Document(SQLModel, table=True):
    __table_args__ = (
        sparse_index("document", "column_key", "key"),
        only_on("postgresql", indexed_terms("ix_document_terms")),
        OFTEN_REWRITTEN | {"info": {"has_terms": True}},
    )

    id: int = bigint(primary_key=True)
    key: str = string(unique=True, index=True)
    type: int = bigint()
    system_id: int | None = bigint()
    is_archived: bool
    # How many entities it stands for. That is 1, unless it is of a column.
    entry_count: int = bigint()
    name: str = string()
    # Squeezed.
    label: str = string()
    # For a column, its name in folded case.
    column_key: str | None = string()
    # With a space between them.
    terms: str = string()


class DocumentEntry(SQLModel, table=True):
    """An entity has a document. An asset has those of its columns too."""

    __tablename__ = "document_entry"
    __table_args__ = (Index("ix_document_entry_document", "document_id", "entity_id"),)

    # The id comes first. By a type that its statistics lack, PostgreSQL would read all the rows of that type.
    entity_id: int = bigint(primary_key=True)
    type: int = bigint(primary_key=True)
    document_id: int = bigint(primary_key=True)


class DocumentLabel(SQLModel, table=True):
    """A tag or an owner."""

    __tablename__ = "document_label"
    __table_args__ = (
        Index("ix_document_label_term", "term", "document_id"),
        sparse_index("document_label", "bare_term", "document_id"),
    )

    document_id: int = bigint(primary_key=True)
    term: str = string(primary_key=True)
    # Null for an owner, and for a tag that is false.
    bare_term: str | None = string()
    kind: int = bigint()
    name: str = string()
    value: str | None = string()
    # Both in folded case.
    search_text: str = string()


class Word(SQLModel, table=True):
    """Each word that a field has, to complete and to correct what is typed."""

    word: str = string(primary_key=True)
    field: str = string(primary_key=True)
    backwards: str = string(index=True)
    # The documents that have it.
    live_count: int = bigint()
    archived_count: int = bigint()

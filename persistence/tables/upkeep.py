"""What it takes to read the stored events again."""

from sqlalchemy import Index
from sqlmodel import SQLModel

from persistence.tables.columns import bigint, string


class Rereading(SQLModel, table=True):
    """Row 1 is the rereading under way, which any process can continue. Other rows mark cancelled ones."""

    id: int = bigint(primary_key=True)
    record: str = string()


class ReservedId(SQLModel, table=True):
    """The id that a name, job or system gets when it is next reported. Nothing else may have it."""

    __tablename__ = "reserved_id"
    __table_args__ = (Index("ix_reserved_id_series", "series", "id"),)

    # The table that the id is for.
    series: str = string(primary_key=True)
    # Empty in the row that keeps the ids of forgotten things from being given out again.
    key: str = string(primary_key=True)
    id: int = bigint()

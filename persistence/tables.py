"""The tables, in three kinds: what was received, what people made, and what is derived from both.

Times are instants. Anything that may be long is found by its key, since PostgreSQL cannot index 4 kB.
A `record` is the JSON of a `domain.history` record; the columns beside it repeat what queries need.
"""

from typing import Any

from sqlalchemy import BigInteger, Index, Integer, Table, text
from sqlmodel import Field, SQLModel

from persistence.dialects.base import OrderedText

INDEXED_LENGTH = 200

# SQLite stores 64 bits either way, but only INTEGER makes a primary key the row's own id.
_Whole = BigInteger().with_variant(Integer, "sqlite")


def _whole(**options: Any) -> Any:
    return Field(sa_type=_Whole, sa_column_kwargs={"autoincrement": False}, **options)


def _text(**options: Any) -> Any:
    return Field(sa_type=OrderedText, **options)


def _sparse_index(table: str, column: str, *more: str) -> Index:
    """For a column that is mostly null."""
    is_set = text(f"{column} IS NOT NULL")
    return Index(f"ix_{table}_{column}", column, *more, sqlite_where=is_set, postgresql_where=is_set)


def _scan_index(table: str, *columns: str) -> Index:
    """A narrow copy for searches to scan. PostgreSQL cannot index long text, and scans the table in parallel."""
    return Index(f"ix_{table}_scan", "id", *columns, info={"only": "sqlite"}).ddl_if(dialect="sqlite")


# What was received


class Event(SQLModel, table=True):
    """Without its subject. Keyed by time first, so that the index grows at its end."""

    at: int = _whole(primary_key=True)
    key: str = _text(primary_key=True)
    subject_key: str = _text()
    body: bytes


class Subject(SQLModel, table=True):
    """The job and datasets of events, once for each content. While one is here, so are all its blobs."""

    key: str = _text(primary_key=True)
    body: bytes


class Blob(SQLModel, table=True):
    """A facet or a report, once for each content."""

    key: str = _text(primary_key=True)
    body: bytes


class Namespace(SQLModel, table=True):
    """Each normal form that the names of datasets, or of jobs, have used."""

    scope: str = _text(primary_key=True)
    key: str = _text(primary_key=True)
    name: str = _text()
    # While a change of mappings is being applied to it: the last id that is done.
    remap_after: int | None = _whole(index=True)


class Name(SQLModel, table=True):
    """One spelling of a dataset's name. Public asset ids are name ids, so they outlive merges and splits."""

    __table_args__ = (Index("ix_name_namespace", "namespace_key", "id"), _sparse_index("name", "path_prefix"))

    id: int = _whole(primary_key=True)
    key: str = _text(unique=True, index=True)
    asset_id: int = _whole(index=True)
    namespace_key: str | None = _text()
    normal_key: str = _text(index=True)
    declared_folder: bool
    # The start of a storage path, to find what lies beneath a folder.
    path_prefix: str | None = _text()
    # Null for a virtual asset, which is here for its id.
    record: str | None = _text()


class JobRecord(SQLModel, table=True):
    __tablename__ = "job_record"

    id: int = _whole(primary_key=True)
    key: str = _text(unique=True, index=True)
    record: str = _text()


class Job(SQLModel, table=True):
    """Apart from its record, so that a search scans little."""

    __table_args__ = (
        Index("ix_job_order", "sort_key", "id"),
        Index("ix_job_namespace", "namespace_key", "id"),
        _scan_index("job", "search_text", "sort_key", "reported", "last_run_state"),
        *(_sparse_index("job", column) for column in ("data_source_id", "parent_run_key", "parent_id")),
    )

    id: int = _whole(primary_key=True)
    search_text: str = _text()
    sort_key: str = _text()
    origin: str = _text()
    reported: bool
    last_run_state: str | None = _text()
    namespace: str | None = _text()
    namespace_key: str | None = _text()
    technology_id: str | None = _text()
    data_source_id: int | None = _whole()
    processing_type: str | None = _text()
    path_key: str = _text()
    path: str = _text()
    parent_run_key: str | None = _text()
    parent_job_key: str | None = _text()
    parent_id: int | None = _whole()
    last_run_key: str | None = _text()


class Run(SQLModel, table=True):
    __table_args__ = (
        Index("ix_run_job_at", "job_id", "at"),
        _sparse_index("run", "step_key", "job_id"),
        _sparse_index("run", "parent_key"),
        _sparse_index("run", "batch_key"),
    )

    key: str = _text(primary_key=True)
    run_id: str = _text()
    job_id: int = _whole()
    at: int = _whole()
    state: str = _text()
    parent_key: str | None = _text()
    batch_key: str | None = _text()
    # Null unless it is pooled with its siblings.
    step_key: str | None = _text()
    report_keys: str = _text()
    record: str = _text()


class Step(SQLModel, table=True):
    """An entry in a job's history. Each edit of a virtual job is one too."""

    __table_args__ = (Index("ix_step_job_at", "job_id", "at"),)

    job_id: int = _whole(primary_key=True)
    key: str = _text(primary_key=True)
    at: int = _whole()
    tiebreak: str = _text()
    content: str = _text()


class Usage(SQLModel, table=True):
    """When a job last read or wrote a name."""

    name_id: int = _whole(primary_key=True)
    writes: bool = Field(primary_key=True)
    job_id: int = _whole(primary_key=True)
    last_at: int = _whole()


class Mark(SQLModel, table=True):
    name_id: int = _whole(primary_key=True)
    effect: int = _whole(primary_key=True)
    at: int = _whole(primary_key=True)
    origin: str = _text(primary_key=True)
    turn: int = _whole()


class Inventory(SQLModel, table=True):
    job_id: int = _whole(primary_key=True)
    complete: bool = Field(primary_key=True)
    at: int = _whole(primary_key=True)
    key: str = _text(primary_key=True)
    names_key: str = _text()


class UnreadableMessage(SQLModel, table=True):
    """A Kafka message that could not be stored as an event."""

    __tablename__ = "unreadable_message"

    topic: str = _text(primary_key=True)
    partition: int = _whole(primary_key=True)
    offset: int = _whole(primary_key=True)
    # Of the message: a topic that is made anew uses its offsets again.
    key: str = _text(primary_key=True)
    at: int = _whole()
    cause: str = _text()
    message: str = _text()


# What people made


class Token(SQLModel, table=True):
    digest: str = _text(primary_key=True)
    name: str = _text()
    role: str = _text()
    created_at: int = _whole()
    revoked_at: int | None = _whole()


class _Virtual(SQLModel):
    id: int = _whole(primary_key=True)
    name: str = _text()
    description: str | None = _text()
    version: int = _whole()
    deleted_at: int | None = _whole()


class VirtualSystem(_Virtual, table=True):
    __tablename__ = "virtual_system"


class VirtualAsset(_Virtual, table=True):
    __tablename__ = "virtual_asset"

    system_id: int | None = _whole(index=True)


class VirtualJob(_Virtual, table=True):
    __tablename__ = "virtual_job"

    author: str = _text()
    source_id: int = _whole(index=True)
    target_id: int = _whole(index=True)
    relations: str = _text()


class Annotation(SQLModel, table=True):
    """On a job, a system, or a name. Where several names of one asset have one, the latest shows."""

    type: str = _text(primary_key=True)
    entity_id: int = _whole(primary_key=True)
    column_key: str = _text(primary_key=True)
    # Empty unless it is on a column.
    column_name: str = _text()
    at: int = _whole()
    record: str = _text()


class Mapping(SQLModel, table=True):
    """A technology, a data source or a rule."""

    id: int = _whole(primary_key=True)
    type: str = _text()
    # Null once it is deleted.
    record: str | None = _text()


class Audit(SQLModel, table=True):
    __table_args__ = (Index("ix_audit_entity", "entity_key", "id"),)

    id: int = _whole(primary_key=True)
    at: int = _whole()
    actor: str = _text()
    action: str = _text()
    entity_id: str = _text()
    entity_key: str = _text()
    # Blobs, so that one entry's after and the next one's before are stored once.
    before_key: str | None = _text()
    after_key: str | None = _text()


# What is derived


class System(SQLModel, table=True):
    """A row stays when its last asset leaves, so that its id is never another system's."""

    id: int = _whole(primary_key=True)
    key: str = _text(unique=True, index=True)
    origin: str = _text()
    namespace: str | None = _text()
    # The system that it is part of: itself, unless a data source joins it to an older one.
    home_id: int = _whole(index=True)
    name: str = _text()
    search_text: str = _text()
    deleted: bool


class Asset(SQLModel, table=True):
    __table_args__ = (
        # These cover the pages and counts of most filters.
        Index("ix_asset_order", "sort_key", "id", "archived_at", "hidden", "kind", "origin"),
        Index("ix_asset_system", "system_id", "sort_key", "id", "archived_at", "hidden"),
        _scan_index("asset", "search_text", "search_label", "sort_key", "archived_at", "hidden", "path_key"),
    )

    id: int = _whole(primary_key=True)
    # Every name in folded case, each between line breaks.
    search_text: str = _text()
    search_label: str = _text()
    sort_key: str = _text()
    # For a virtual asset, when it was deleted.
    archived_at: int | None = _whole()
    # One that only stood beside SQL is hidden while no flow, past or present, holds it.
    doubted: bool
    hidden: bool
    origin: str = _text()
    kind: str = _text()
    system_id: int | None = _whole()
    name_id: int = _whole()
    path_key: str = _text()
    namespace: str | None = _text()
    name: str = _text()
    label: str = _text()
    path: str = _text()


class AssetSchema(SQLModel, table=True):
    """Apart from its asset, so that walks and searches read little."""

    __tablename__ = "asset_schema"

    id: int = _whole(primary_key=True)
    schema_keys: str = _text()
    schema_columns: str = _text()


class SystemJob(SQLModel, table=True):
    """Today's links of a job, by system."""

    __tablename__ = "system_job"
    __table_args__ = (Index("ix_system_job_link", "source_id", "target_id", "job_id"),)

    job_id: int = _whole(primary_key=True)
    source_id: int = _whole(primary_key=True)
    target_id: int = _whole(primary_key=True)
    is_real: bool


class SystemLink(SQLModel, table=True):
    """The sums of those."""

    __tablename__ = "system_link"

    source_id: int = _whole(primary_key=True)
    target_id: int = _whole(primary_key=True)
    job_count: int = _whole()
    real_job_count: int = _whole()


class Change(SQLModel, table=True):
    """The latest commits that changed the graph, for whoever listens on any machine."""

    id: int = _whole(primary_key=True)
    at: int = _whole()
    # Null where there are too many to list.
    asset_ids: str | None = _text()


class Analysis(SQLModel, table=True):
    """A question about SQL, and the blob of its answer."""

    key: str = _text(primary_key=True)
    question: str = _text()
    answer_key: str | None = _text()
    # Null unless it waits to be answered, or answered anew.
    round: int | None = _whole(index=True)


class AnalysedRun(SQLModel, table=True):
    """A run or declaration that asks a question."""

    __tablename__ = "analysed_run"
    __table_args__ = (Index("ix_analysed_run_at", "analysis_key", "at"),)

    origin: str = _text(primary_key=True)
    analysis_key: str = _text()
    job_id: int = _whole()
    step_key: str = _text()
    at: int = _whole()
    last_at: int = _whole()


class AnalysedName(SQLModel, table=True):
    """A name's part in an answer."""

    __tablename__ = "analysed_name"

    analysis_key: str = _text(primary_key=True)
    name_id: int = _whole(primary_key=True, index=True)
    consulted: bool
    is_read: bool
    is_written: bool
    select_list_key: str | None = _text()
    true_spelling: str | None = _text()


class Flow(SQLModel, table=True):
    """One job's link over the interval in which it held. An end of 0 makes it a lone read or write."""

    __table_args__ = (
        Index("ix_flow_source", "source_id", "valid_until", "target_id"),
        Index("ix_flow_target", "target_id", "valid_until", "source_id"),
        Index("ix_flow_changed", "job_id", "changed_at"),
    )

    job_id: int = _whole(primary_key=True)
    target_id: int = _whole(primary_key=True)
    source_id: int = _whole(primary_key=True)
    valid_from: int = _whole(primary_key=True)
    valid_until: int = _whole()
    # When it ended, or else began.
    changed_at: int = _whole()
    basis: int = _whole()
    set_key: str | None = _text()
    # There are known to be more relations than those of the set.
    partial: bool
    # Some of them name a column that is not in the schema.
    beyond_schema: bool


class Relation(SQLModel, table=True):
    """A member of a set of column relations. Sets name no assets and no times, so flows share them."""

    set_key: str = _text(primary_key=True)
    position: int = _whole(primary_key=True)
    source_column: str = _text()
    target_column: str = _text()
    source_fold: str = _text()
    target_fold: str = _text()
    type: str = _text()
    directness: int = _whole()
    masking: bool
    description: str = _text()
    description_fold: str = _text()


def fold(name: str) -> str:
    """Text in folded case, cut to what an index can hold."""
    return name.casefold()[:INDEXED_LENGTH]


def _table(model: Any) -> Table:
    return SQLModel.metadata.tables[model.__tablename__]


events, subjects, blobs, namespaces, names = map(_table, (Event, Subject, Blob, Namespace, Name))
job_records, jobs, runs, steps, usages, marks = map(_table, (JobRecord, Job, Run, Step, Usage, Mark))
inventories, unreadable_messages = map(_table, (Inventory, UnreadableMessage))
virtual_systems, virtual_assets, virtual_jobs = map(_table, (VirtualSystem, VirtualAsset, VirtualJob))
tokens, annotations, mappings, audits = map(_table, (Token, Annotation, Mapping, Audit))
systems, assets, schemas, flows, relations = map(_table, (System, Asset, AssetSchema, Flow, Relation))
system_jobs, system_links, changes = map(_table, (SystemJob, SystemLink, Change))
analyses, analysed_runs, analysed_names = map(_table, (Analysis, AnalysedRun, AnalysedName))

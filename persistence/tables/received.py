"""What was received."""

from sqlalchemy import Index
from sqlmodel import Field, SQLModel

from persistence.tables.columns import (
    OFTEN_REWRITTEN,
    bigint,
    bigint_or_zero,
    flagged_index,
    narrow_copies,
    partial_index,
    sparse_index,
    string,
)

# A query must spell the condition like this for SQLite to use the index.
UNFINISHED = "state != 'COMPLETED'"


class Event(SQLModel, table=True):
    """An event without its payload, which `subject_key` names. Keyed by time first, so the index grows at its end."""

    __tablename__ = "stored_event"

    at: int = bigint(primary_key=True)
    key: str = string(primary_key=True)
    subject_key: str = string()
    body: bytes
    # Null where it came before senders were kept.
    sender: str | None = string()
    run_key: str | None = string()
    # A `StoredForm`.
    form: int = bigint_or_zero()


class Payload(SQLModel, table=True):
    """The job and datasets of events, once for each content. If a payload is stored, so are all its blobs."""

    __tablename__ = "subject"

    key: str = string(primary_key=True)
    body: bytes
    form: int = bigint_or_zero()
    # When `prune` dropped an event that had it, unless one has come since. It then counts as not stored.
    loose_at: int | None = bigint()


class Blob(SQLModel, table=True):
    """A facet or a report, once for each content."""

    key: str = string(primary_key=True)
    body: bytes
    # As a payload's.
    loose_at: int | None = bigint()


class Namespace(SQLModel, table=True):
    """Each normal form that the names of datasets, or of jobs, have used."""

    __table_args__ = (flagged_index("namespace", "bears_on_others", "key"),)

    scope: str = string(primary_key=True)
    key: str = string(primary_key=True)
    name: str = string()
    # While a change of mappings is being applied to it: the last id that is done.
    remap_after: int | None = bigint(index=True)
    # The name rule, if that is all that the change consists of.
    remap_rule: str | None = string()
    # Set for one that bears on which others are one installation, such as a list of brokers.
    bears_on_others: bool | None


class Name(SQLModel, table=True):
    """One spelling of a dataset's name. Public asset ids are name ids, so they outlive merges and splits."""

    __table_args__ = (
        Index("ix_name_namespace", "namespace_key", "id"),
        Index("ix_name_asset", "asset_id", "id"),
        sparse_index("name", "path_prefix"),
        sparse_index("name", "second_key"),
        OFTEN_REWRITTEN,
    )

    id: int = bigint(primary_key=True)
    key: str = string(unique=True, index=True)
    asset_id: int = bigint()
    namespace_key: str | None = string()
    normal_key: str = string(index=True)
    # Of its `second_form`, such as the name that a rule makes of it.
    second_key: str | None = string()
    declared_folder: bool
    # The start of a storage path, to find what lies beneath a folder.
    path_prefix: str | None = string()
    # Null for a virtual asset, which has a row only to take its id.
    record: str | None = string()


class EarlierSymlink(SQLModel, table=True):
    """One of a name's `symlinks`, for which its record has no room."""

    __tablename__ = "earlier_symlink"

    name_key: str = string(primary_key=True)
    target_key: str = string(primary_key=True)
    at: int = bigint()


class JobRecord(SQLModel, table=True):
    __tablename__ = "job_record"
    __table_args__ = OFTEN_REWRITTEN

    id: int = bigint(primary_key=True)
    key: str = string(unique=True, index=True)
    record: str = string()


class Job(SQLModel, table=True):
    """What lists need of a job. Its record is in another table, so that a search scans less."""

    __table_args__ = (
        Index("ix_job_order", "sort_key", "id"),
        Index("ix_job_namespace", "namespace_key", "id"),
        *narrow_copies("job", ("search_text", "reported", "last_run_state")),
        *(
            sparse_index("job", column)
            for column in ("data_source_id", "parent_run_key", "parent_id", "scope_key", "home_id")
        ),
        OFTEN_REWRITTEN,
    )

    id: int = bigint(primary_key=True)
    search_text: str = string()
    sort_key: str = string()
    origin: str = string()
    reported: bool
    last_run_state: str | None = string()
    namespace: str | None = string()
    namespace_key: str | None = string()
    technology_id: str | None = string()
    data_source_id: int | None = bigint()
    processing_type: str | None = string()
    path_key: str = string()
    path: str = string()
    parent_run_key: str | None = string()
    parent_job_key: str | None = string()
    parent_id: int | None = bigint()
    last_run_key: str | None = string()
    # When its silence will have lasted too long. Null if it has no rhythm.
    overdue_at: int | None = bigint()
    # The blob of the scope that its inventories cover.
    scope_key: str | None = string()
    # The group that has its runs, or 0 if it is ignored. For a group that no rule makes any more, one of its members.
    home_id: int | None = bigint()


class JobAlias(SQLModel, table=True):
    """The key of another name under which a job was reported."""

    __tablename__ = "job_alias"

    key: str = string(primary_key=True)
    job_id: int = bigint(primary_key=True)


class JobRedirect(SQLModel, table=True):
    """The id of a job that newer rules have made one with another."""

    __tablename__ = "job_redirect"

    id: int = bigint(primary_key=True)
    job_id: int = bigint(index=True)


class Run(SQLModel, table=True):
    __table_args__ = (
        Index("ix_run_job_at", "job_id", "at"),
        sparse_index("run", "step_key", "job_id", "at"),
        sparse_index("run", "parent_key", "at"),
        sparse_index("run", "stream_in", "until"),
        sparse_index("run", "batch_key"),
        Index("ix_run_at", "at"),
        partial_index("ix_run_unfinished", UNFINISHED, "state", "at"),
    )

    key: str = string(primary_key=True)
    run_id: str = string()
    job_id: int = bigint()
    at: int = bigint()
    state: str = string()
    parent_key: str | None = string()
    batch_key: str | None = string()
    # Null unless it has a parent, and so is in a pool with its siblings.
    step_key: str | None = string()
    report_keys: str = string()
    record: str = string()
    senders: str | None = string()
    # These four are fields of its `StepRun`.
    writes: bool | None
    until: int | None = bigint()
    read_at: int | None = bigint()
    nominal_at: int | None = bigint()
    # Its parent's key, if it is a stream that only reads.
    stream_in: str | None = string()


class RunName(SQLModel, table=True):
    """A run reported writing or testing a name. `at` is the run's."""

    __tablename__ = "run_name"

    name_id: int = bigint(primary_key=True)
    at: int = bigint(primary_key=True)
    run_key: str = string(primary_key=True)


class Assertion(SQLModel, table=True):
    """The latest result of one check of a name's data."""

    __table_args__ = (sparse_index("assertion", "run_key"), OFTEN_REWRITTEN)

    name_id: int = bigint(primary_key=True)
    key: str = string(primary_key=True)
    # Its time, and then whether it failed. The greatest result is kept.
    rank: str = string()
    # Null where it came in an event without a run.
    run_key: str | None = string()
    # It failed, and is more than a warning.
    is_failure: bool
    record: str = string()


class Step(SQLModel, table=True):
    """An entry in a job's history. Each edit of a virtual job is one too."""

    __table_args__ = (Index("ix_step_job_at", "job_id", "at"), sparse_index("step", "long_pool"))

    job_id: int = bigint(primary_key=True)
    key: str = string(primary_key=True)
    at: int = bigint()
    tiebreak: str = string()
    content: str = string()
    until: int | None = bigint()
    read_at: str | None = string()
    nominal_at: int | None = bigint()
    is_backfill: bool | None
    ends_links: bool | None
    # For a declaration in a group's history, the key of the member that made it.
    member_key: str | None = string()
    # For the first step of a long go, the key of its pool.
    long_pool: str | None = string()


class Usage(SQLModel, table=True):
    """When a job last reported reading a name, or last completed a write of it."""

    __table_args__ = OFTEN_REWRITTEN

    name_id: int = bigint(primary_key=True)
    writes: bool = Field(primary_key=True)
    job_id: int = bigint(primary_key=True)
    last_at: int = bigint()


class LifecycleEntry(SQLModel, table=True):
    """`effect` is its kind, `origin` its `reported_by`, and `turn` its position."""

    __tablename__ = "mark"

    name_id: int = bigint(primary_key=True)
    effect: int = bigint(primary_key=True)
    at: int = bigint(primary_key=True)
    origin: str = string(primary_key=True)
    turn: int = bigint()


class Inventory(SQLModel, table=True):
    __table_args__ = (flagged_index("inventory", "lists_outputs", "at"),)

    job_id: int = bigint(primary_key=True)
    complete: bool = Field(primary_key=True)
    at: int = bigint(primary_key=True)
    key: str = string(primary_key=True)
    names_key: str = string()
    # It is complete, and says which outputs its project's jobs have.
    lists_outputs: bool | None


class Routine(SQLModel, table=True):
    """A definition of a stored procedure or the like. Calls find it by its label, the last part of its name."""

    label_key: str = string(primary_key=True)
    name_key: str = string(primary_key=True)
    at: int = bigint(primary_key=True)
    sql_key: str = string(primary_key=True)


class UnreadableMessage(SQLModel, table=True):
    """A Kafka message that could not be stored as an event."""

    __tablename__ = "unreadable_message"

    topic: str = string(primary_key=True)
    partition: int = bigint(primary_key=True)
    offset: int = bigint(primary_key=True)
    # A hash of the message, since a topic that is created again reuses its offsets.
    key: str = string(primary_key=True)
    at: int = bigint()
    cause: str = string()
    message: str = string()

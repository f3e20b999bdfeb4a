"""The initial tables."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
WHOLE = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def _where(condition: str, on_sqlite: str = "") -> dict[str, Any]:
    return {"sqlite_where": sa.text(on_sqlite or condition), "postgresql_where": sa.text(condition)}


def upgrade() -> None:
    op.create_table(
        "system",
        sa.Column("id", WHOLE, primary_key=True, autoincrement=False),
        sa.Column("key", TEXT, nullable=False),
        sa.Column("origin", TEXT, nullable=False),
        sa.Column("namespace", TEXT),
        sa.Column("home_id", WHOLE, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("search_text", TEXT, nullable=False),
        sa.Column("deleted", sa.Boolean, nullable=False),
    )
    op.create_index("ix_system_home_id", "system", ["home_id"])
    op.create_index("ix_system_key", "system", ["key"], unique=True)
    op.create_table(
        "asset",
        sa.Column("id", WHOLE, primary_key=True, autoincrement=False),
        sa.Column("search_text", TEXT, nullable=False),
        sa.Column("search_label", TEXT, nullable=False),
        sa.Column("sort_key", TEXT, nullable=False),
        sa.Column("archived_at", WHOLE),
        sa.Column("doubted", sa.Boolean, nullable=False),
        sa.Column("hidden", sa.Boolean, nullable=False),
        sa.Column("origin", TEXT, nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("system_id", WHOLE),
        sa.Column("name_id", WHOLE, nullable=False),
        sa.Column("path_key", TEXT, nullable=False),
        sa.Column("namespace", TEXT),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("label", TEXT, nullable=False),
        sa.Column("path", TEXT, nullable=False),
    )
    op.create_index("ix_asset_order", "asset", ["sort_key", "id", "archived_at", "hidden", "kind", "origin"])
    if op.get_bind().dialect.name == "sqlite":
        op.create_index(
            "ix_asset_scan",
            "asset",
            ["id", "sort_key", "search_text", "search_label", "archived_at", "hidden", "path_key"],
        )
    if op.get_bind().dialect.name == "postgresql":
        op.create_index("ix_asset_sort_key", "asset", ["id", "sort_key", "system_id"])
    op.create_index("ix_asset_system", "asset", ["system_id", "sort_key", "id", "archived_at", "hidden"])
    if op.get_bind().dialect.name == "postgresql":
        op.create_index("ix_asset_tally", "asset", ["system_id", "kind", "origin", "archived_at", "hidden"])
    op.create_table(
        "asset_schema",
        sa.Column("id", WHOLE, primary_key=True, autoincrement=False),
        sa.Column("schema_keys", TEXT, nullable=False),
        sa.Column("schema_columns", TEXT, nullable=False),
    )
    op.create_table(
        "system_job",
        sa.Column("job_id", WHOLE, primary_key=True),
        sa.Column("source_id", WHOLE, primary_key=True),
        sa.Column("target_id", WHOLE, primary_key=True),
        sa.Column("is_real", sa.Boolean, nullable=False),
    )
    op.create_index("ix_system_job_link", "system_job", ["source_id", "target_id", "job_id"])
    op.create_table(
        "system_link",
        sa.Column("source_id", WHOLE, primary_key=True),
        sa.Column("target_id", WHOLE, primary_key=True),
        sa.Column("job_count", WHOLE, nullable=False),
        sa.Column("real_job_count", WHOLE, nullable=False),
    )
    op.create_table(
        "change",
        sa.Column("id", WHOLE, primary_key=True, autoincrement=False),
        sa.Column("at", WHOLE, nullable=False),
        sa.Column("asset_ids", TEXT),
    )
    op.create_table(
        "analysis",
        sa.Column("key", TEXT, primary_key=True),
        sa.Column("question", TEXT, nullable=False),
        sa.Column("answer_key", TEXT),
        sa.Column("round", WHOLE),
    )
    op.create_index("ix_analysis_round", "analysis", ["round"])
    op.create_table(
        "analysed_run",
        sa.Column("origin", TEXT, primary_key=True),
        sa.Column("analysis_key", TEXT, nullable=False),
        sa.Column("job_id", WHOLE, nullable=False),
        sa.Column("step_key", TEXT, nullable=False),
        sa.Column("at", WHOLE, nullable=False),
        sa.Column("last_at", WHOLE, nullable=False),
    )
    op.create_index("ix_analysed_run_at", "analysed_run", ["analysis_key", "at"])
    op.create_table(
        "analysed_name",
        sa.Column("analysis_key", TEXT, primary_key=True),
        sa.Column("name_id", WHOLE, primary_key=True),
        sa.Column("consulted", sa.Boolean, nullable=False),
        sa.Column("is_read", sa.Boolean, nullable=False),
        sa.Column("is_written", sa.Boolean, nullable=False),
        sa.Column("select_list_key", TEXT),
        sa.Column("true_spelling", TEXT),
    )
    op.create_index("ix_analysed_name_name_id", "analysed_name", ["name_id"])
    op.create_table(
        "flow",
        sa.Column("job_id", WHOLE, primary_key=True),
        sa.Column("target_id", WHOLE, primary_key=True),
        sa.Column("source_id", WHOLE, primary_key=True),
        sa.Column("valid_from", WHOLE, primary_key=True),
        sa.Column("valid_until", WHOLE, nullable=False),
        sa.Column("changed_at", WHOLE, nullable=False),
        sa.Column("basis", WHOLE, nullable=False),
        sa.Column("set_key", TEXT),
        sa.Column("partial", sa.Boolean, nullable=False),
        sa.Column("beyond_schema", sa.Boolean, nullable=False),
    )
    op.create_index(
        "ix_flow_beyond_schema_source_id",
        "flow",
        ["source_id", "valid_until"],
        **_where("beyond_schema", "beyond_schema = 1"),
    )
    op.create_index(
        "ix_flow_beyond_schema_target_id",
        "flow",
        ["target_id", "valid_until"],
        **_where("beyond_schema", "beyond_schema = 1"),
    )
    op.create_index(
        "ix_flow_changed", "flow", ["job_id", "changed_at"], postgresql_where=sa.text("changed_at IS NOT NULL")
    )
    op.create_index("ix_flow_source", "flow", ["source_id", "valid_until", "target_id", "job_id", "basis"])
    op.create_index("ix_flow_target", "flow", ["target_id", "valid_until", "source_id", "basis"])
    op.create_table(
        "relation",
        sa.Column("set_key", TEXT, primary_key=True),
        sa.Column("position", WHOLE, primary_key=True),
        sa.Column("source_column", TEXT, nullable=False),
        sa.Column("target_column", TEXT, nullable=False),
        sa.Column("source_fold", TEXT, nullable=False),
        sa.Column("target_fold", TEXT, nullable=False),
        sa.Column("type", TEXT, nullable=False),
        sa.Column("directness", WHOLE, nullable=False),
        sa.Column("masking", sa.Boolean, nullable=False),
        sa.Column("description", TEXT, nullable=False),
        sa.Column("description_fold", TEXT, nullable=False),
    )
    op.create_table(
        "token",
        sa.Column("digest", TEXT, primary_key=True),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("role", TEXT, nullable=False),
        sa.Column("created_at", WHOLE, nullable=False),
        sa.Column("revoked_at", WHOLE),
    )
    op.create_table(
        "virtual_system",
        sa.Column("id", WHOLE, primary_key=True, autoincrement=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("description", TEXT),
        sa.Column("version", WHOLE, nullable=False),
        sa.Column("deleted_at", WHOLE),
    )
    op.create_table(
        "virtual_asset",
        sa.Column("id", WHOLE, primary_key=True, autoincrement=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("description", TEXT),
        sa.Column("version", WHOLE, nullable=False),
        sa.Column("deleted_at", WHOLE),
        sa.Column("system_id", WHOLE),
    )
    op.create_index("ix_virtual_asset_system_id", "virtual_asset", ["system_id"])
    op.create_table(
        "virtual_job",
        sa.Column("id", WHOLE, primary_key=True, autoincrement=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("description", TEXT),
        sa.Column("version", WHOLE, nullable=False),
        sa.Column("deleted_at", WHOLE),
        sa.Column("author", TEXT, nullable=False),
        sa.Column("source_id", WHOLE, nullable=False),
        sa.Column("target_id", WHOLE, nullable=False),
        sa.Column("relations", TEXT, nullable=False),
    )
    op.create_index("ix_virtual_job_source_id", "virtual_job", ["source_id"])
    op.create_index("ix_virtual_job_target_id", "virtual_job", ["target_id"])
    op.create_table(
        "annotation",
        sa.Column("entity_id", WHOLE, primary_key=True),
        sa.Column("type", TEXT, primary_key=True),
        sa.Column("column_key", TEXT, primary_key=True),
        sa.Column("column_name", TEXT, nullable=False),
        sa.Column("at", WHOLE, nullable=False),
        sa.Column("record", TEXT, nullable=False),
    )
    op.create_table(
        "mapping",
        sa.Column("id", WHOLE, primary_key=True, autoincrement=False),
        sa.Column("type", TEXT, nullable=False),
        sa.Column("record", TEXT),
    )
    op.create_table(
        "audit",
        sa.Column("id", WHOLE, primary_key=True, autoincrement=False),
        sa.Column("at", WHOLE, nullable=False),
        sa.Column("actor", TEXT, nullable=False),
        sa.Column("action", TEXT, nullable=False),
        sa.Column("entity_id", TEXT, nullable=False),
        sa.Column("entity_key", TEXT, nullable=False),
        sa.Column("before_key", TEXT),
        sa.Column("after_key", TEXT),
    )
    op.create_index("ix_audit_entity", "audit", ["entity_key", "id"])
    op.create_table(
        "event",
        sa.Column("at", WHOLE, primary_key=True),
        sa.Column("key", TEXT, primary_key=True),
        sa.Column("subject_key", TEXT, nullable=False),
        sa.Column("body", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "subject",
        sa.Column("key", TEXT, primary_key=True),
        sa.Column("body", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "blob",
        sa.Column("key", TEXT, primary_key=True),
        sa.Column("body", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "namespace",
        sa.Column("scope", TEXT, primary_key=True),
        sa.Column("key", TEXT, primary_key=True),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("remap_after", WHOLE),
    )
    op.create_index("ix_namespace_remap_after", "namespace", ["remap_after"])
    op.create_table(
        "name",
        sa.Column("id", WHOLE, primary_key=True, autoincrement=False),
        sa.Column("key", TEXT, nullable=False),
        sa.Column("asset_id", WHOLE, nullable=False),
        sa.Column("namespace_key", TEXT),
        sa.Column("normal_key", TEXT, nullable=False),
        sa.Column("declared_folder", sa.Boolean, nullable=False),
        sa.Column("path_prefix", TEXT),
        sa.Column("record", TEXT),
        postgresql_with={"fillfactor": 80},
    )
    op.create_index("ix_name_asset_id", "name", ["asset_id"])
    op.create_index("ix_name_key", "name", ["key"], unique=True)
    op.create_index("ix_name_namespace", "name", ["namespace_key", "id"])
    op.create_index("ix_name_normal_key", "name", ["normal_key"])
    op.create_index("ix_name_path_prefix", "name", ["path_prefix"], **_where("path_prefix IS NOT NULL"))
    op.create_table(
        "job_record",
        sa.Column("id", WHOLE, primary_key=True, autoincrement=False),
        sa.Column("key", TEXT, nullable=False),
        sa.Column("record", TEXT, nullable=False),
        postgresql_with={"fillfactor": 80},
    )
    op.create_index("ix_job_record_key", "job_record", ["key"], unique=True)
    op.create_table(
        "job",
        sa.Column("id", WHOLE, primary_key=True, autoincrement=False),
        sa.Column("search_text", TEXT, nullable=False),
        sa.Column("sort_key", TEXT, nullable=False),
        sa.Column("origin", TEXT, nullable=False),
        sa.Column("reported", sa.Boolean, nullable=False),
        sa.Column("last_run_state", TEXT),
        sa.Column("namespace", TEXT),
        sa.Column("namespace_key", TEXT),
        sa.Column("technology_id", TEXT),
        sa.Column("data_source_id", WHOLE),
        sa.Column("processing_type", TEXT),
        sa.Column("path_key", TEXT, nullable=False),
        sa.Column("path", TEXT, nullable=False),
        sa.Column("parent_run_key", TEXT),
        sa.Column("parent_job_key", TEXT),
        sa.Column("parent_id", WHOLE),
        sa.Column("last_run_key", TEXT),
        postgresql_with={"fillfactor": 80},
    )
    op.create_index("ix_job_data_source_id", "job", ["data_source_id"], **_where("data_source_id IS NOT NULL"))
    op.create_index("ix_job_namespace", "job", ["namespace_key", "id"])
    op.create_index("ix_job_order", "job", ["sort_key", "id"])
    op.create_index("ix_job_parent_id", "job", ["parent_id"], **_where("parent_id IS NOT NULL"))
    op.create_index("ix_job_parent_run_key", "job", ["parent_run_key"], **_where("parent_run_key IS NOT NULL"))
    if op.get_bind().dialect.name == "sqlite":
        op.create_index("ix_job_scan", "job", ["id", "sort_key", "search_text", "reported", "last_run_state"])
    if op.get_bind().dialect.name == "postgresql":
        op.create_index("ix_job_sort_key", "job", ["id", "sort_key"])
    op.create_table(
        "run",
        sa.Column("key", TEXT, primary_key=True),
        sa.Column("run_id", TEXT, nullable=False),
        sa.Column("job_id", WHOLE, nullable=False),
        sa.Column("at", WHOLE, nullable=False),
        sa.Column("state", TEXT, nullable=False),
        sa.Column("parent_key", TEXT),
        sa.Column("batch_key", TEXT),
        sa.Column("step_key", TEXT),
        sa.Column("report_keys", TEXT, nullable=False),
        sa.Column("record", TEXT, nullable=False),
    )
    op.create_index("ix_run_batch_key", "run", ["batch_key"], **_where("batch_key IS NOT NULL"))
    op.create_index("ix_run_job_at", "run", ["job_id", "at"])
    op.create_index("ix_run_parent_key", "run", ["parent_key"], **_where("parent_key IS NOT NULL"))
    op.create_index("ix_run_step_key", "run", ["step_key", "job_id"], **_where("step_key IS NOT NULL"))
    op.create_table(
        "step",
        sa.Column("job_id", WHOLE, primary_key=True),
        sa.Column("key", TEXT, primary_key=True),
        sa.Column("at", WHOLE, nullable=False),
        sa.Column("tiebreak", TEXT, nullable=False),
        sa.Column("content", TEXT, nullable=False),
    )
    op.create_index("ix_step_job_at", "step", ["job_id", "at"])
    op.create_table(
        "usage",
        sa.Column("name_id", WHOLE, primary_key=True),
        sa.Column("writes", sa.Boolean, primary_key=True),
        sa.Column("job_id", WHOLE, primary_key=True),
        sa.Column("last_at", WHOLE, nullable=False),
        postgresql_with={"fillfactor": 80},
    )
    op.create_table(
        "mark",
        sa.Column("name_id", WHOLE, primary_key=True),
        sa.Column("effect", WHOLE, primary_key=True),
        sa.Column("at", WHOLE, primary_key=True),
        sa.Column("origin", TEXT, primary_key=True),
        sa.Column("turn", WHOLE, nullable=False),
    )
    op.create_table(
        "inventory",
        sa.Column("job_id", WHOLE, primary_key=True),
        sa.Column("complete", sa.Boolean, primary_key=True),
        sa.Column("at", WHOLE, primary_key=True),
        sa.Column("key", TEXT, primary_key=True),
        sa.Column("names_key", TEXT, nullable=False),
    )
    op.create_table(
        "unreadable_message",
        sa.Column("topic", TEXT, primary_key=True),
        sa.Column("partition", WHOLE, primary_key=True),
        sa.Column("offset", WHOLE, primary_key=True),
        sa.Column("key", TEXT, primary_key=True),
        sa.Column("at", WHOLE, nullable=False),
        sa.Column("cause", TEXT, nullable=False),
        sa.Column("message", TEXT, nullable=False),
    )

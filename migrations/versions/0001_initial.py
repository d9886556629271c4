"""The first schema, and the default workspace."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

INTEGER = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    op.create_table(
        "workspaces",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("settings", sa.Text, nullable=False),
        sa.Column("default_profile", sa.Text),
        sa.Column("revision", INTEGER, nullable=False),
        sa.Column("jobs_version", INTEGER, nullable=False),
        sa.Column("paused_at", sa.Double),
        sa.Column("replying_until", sa.Double),
        sa.Column("daily_cap", sa.Text),
        sa.PrimaryKeyConstraint("id", name="pk_workspaces"),
    )
    op.create_index("ix_workspaces_name", "workspaces", ["name"], unique=True)

    op.create_table(
        "books",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("workspace_id", INTEGER, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("fields", sa.Text, nullable=False),
        sa.Column("revision", INTEGER, nullable=False),
        sa.Column("read_only", sa.Boolean, nullable=False),
        sa.Column("awaited", sa.Boolean, nullable=False),
        sa.ForeignKeyConstraint(["workspace_id"], ["workspaces.id"], name="fk_books_workspace_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name="pk_books"),
    )
    op.create_index("ix_books_workspace_id_name", "books", ["workspace_id", "name"], unique=True)

    op.create_table(
        "connections",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("workspace_id", INTEGER, nullable=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("requests_per_minute", INTEGER),
        sa.Column("tokens_per_minute", INTEGER),
        sa.Column("resting_until", sa.Double),
        sa.Column("resting_for", sa.Text),
        sa.Column("narrowed_to", INTEGER),
        sa.Column("replies_to_widen", INTEGER, nullable=False),
        sa.Column("strikes", INTEGER, nullable=False),
        sa.Column("down_since", sa.Double),
        sa.Column("has_answered", sa.Boolean, nullable=False),
        sa.ForeignKeyConstraint(
            ["workspace_id"], ["workspaces.id"], name="fk_connections_workspace_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_connections"),
    )
    op.create_index("ix_connections_resting_until", "connections", ["resting_until"])
    op.create_index("ix_connections_workspace_id_key", "connections", ["workspace_id", "key"], unique=True)

    op.create_table(
        "documents",
        sa.Column("workspace_id", INTEGER, nullable=False),
        sa.Column("collection", sa.Text, nullable=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("data", sa.Text, nullable=False),
        sa.ForeignKeyConstraint(
            ["workspace_id"], ["workspaces.id"], name="fk_documents_workspace_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("workspace_id", "collection", "key", name="pk_documents"),
    )

    op.create_table(
        "embedding_choices",
        sa.Column("workspace_id", INTEGER, nullable=False),
        sa.Column("data", sa.Text, nullable=False),
        sa.Column("api_key", sa.Text),
        sa.ForeignKeyConstraint(
            ["workspace_id"], ["workspaces.id"], name="fk_embedding_choices_workspace_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("workspace_id", name="pk_embedding_choices"),
    )

    op.create_table(
        "fact_clocks",
        sa.Column("workspace_id", INTEGER, nullable=False),
        sa.Column("ticks", INTEGER, nullable=False),
        sa.Column("era", sa.Text, nullable=False),
        sa.ForeignKeyConstraint(
            ["workspace_id"], ["workspaces.id"], name="fk_fact_clocks_workspace_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("workspace_id", name="pk_fact_clocks"),
    )

    op.create_table(
        "tallies",
        sa.Column("workspace_id", INTEGER, nullable=False),
        sa.Column("measure", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("label", sa.Text, nullable=False),
        sa.Column("total", sa.Double, nullable=False),
        sa.ForeignKeyConstraint(
            ["workspace_id"], ["workspaces.id"], name="fk_tallies_workspace_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("workspace_id", "measure", "kind", "label", name="pk_tallies"),
    )

    op.create_table(
        "tokens",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("workspace_id", INTEGER, nullable=False),
        sa.Column("hash", sa.Text, nullable=False),
        sa.Column("prefix", sa.Text, nullable=False),
        sa.Column("label", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.ForeignKeyConstraint(["workspace_id"], ["workspaces.id"], name="fk_tokens_workspace_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name="pk_tokens"),
    )
    op.create_index("ix_tokens_hash", "tokens", ["hash"], unique=True)

    op.create_table(
        "chats",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("workspace_id", INTEGER, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("former_names", sa.Text, nullable=False),
        sa.Column("header", sa.Text),
        sa.Column("settings", sa.Text, nullable=False),
        sa.Column("book_id", INTEGER),
        sa.Column("parent_id", INTEGER),
        sa.Column("fork", INTEGER),
        sa.Column("family", sa.Text),
        sa.Column("continues_id", INTEGER),
        sa.Column("boundary", INTEGER),
        sa.Column("message_count", INTEGER, nullable=False),
        sa.Column("next_message_id", INTEGER, nullable=False),
        sa.Column("revision", INTEGER, nullable=False),
        sa.Column("user_name", sa.Text),
        sa.Column("character_name", sa.Text),
        sa.Column("remembered_at", INTEGER, nullable=False),
        sa.Column("read_only_from", INTEGER),
        sa.ForeignKeyConstraint(["book_id"], ["books.id"], name="fk_chats_book_id", ondelete="SET NULL"),
        sa.ForeignKeyConstraint(["continues_id"], ["chats.id"], name="fk_chats_continues_id", ondelete="SET NULL"),
        sa.ForeignKeyConstraint(["parent_id"], ["chats.id"], name="fk_chats_parent_id", ondelete="SET NULL"),
        sa.ForeignKeyConstraint(["workspace_id"], ["workspaces.id"], name="fk_chats_workspace_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name="pk_chats"),
    )
    op.create_index("ix_chats_book_id", "chats", ["book_id"])
    op.create_index("ix_chats_continues_id", "chats", ["continues_id"])
    op.create_index("ix_chats_parent_id", "chats", ["parent_id"])
    op.create_index("ix_chats_workspace_id_name", "chats", ["workspace_id", "name"], unique=True)

    op.create_table(
        "profiles",
        sa.Column("workspace_id", INTEGER, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("data", sa.Text, nullable=False),
        sa.Column("secrets", sa.Text),
        sa.Column("connection_id", INTEGER, nullable=False),
        sa.Column("rejected_fields", sa.Text, nullable=False),
        sa.Column("context_tokens", INTEGER),
        sa.Column("context_asked_at", sa.Double),
        sa.Column("token_scale", sa.Double),
        sa.ForeignKeyConstraint(
            ["connection_id"], ["connections.id"], name="fk_profiles_connection_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["workspace_id"], ["workspaces.id"], name="fk_profiles_workspace_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("workspace_id", "name", name="pk_profiles"),
    )

    op.create_table(
        "entries",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("book_id", INTEGER, nullable=False),
        sa.Column("uid", INTEGER, nullable=False),
        sa.Column("chat_id", INTEGER),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("tier", INTEGER),
        sa.Column("number", INTEGER),
        sa.Column("hash", sa.Text, nullable=False),
        sa.Column("excerpt", sa.Boolean, nullable=False),
        sa.Column("locked", sa.Boolean, nullable=False),
        sa.Column("deleted", sa.Boolean, nullable=False),
        sa.Column("retired", sa.Boolean, nullable=False),
        sa.Column("revision", INTEGER, nullable=False),
        sa.Column("changed", INTEGER, nullable=False),
        sa.Column("data", sa.Text, nullable=False),
        sa.Column("range_start", INTEGER),
        sa.Column("range_end", INTEGER),
        sa.ForeignKeyConstraint(["book_id"], ["books.id"], name="fk_entries_book_id", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["chat_id"], ["chats.id"], name="fk_entries_chat_id", ondelete="SET NULL"),
        sa.PrimaryKeyConstraint("id", name="pk_entries"),
    )
    op.create_index("ix_entries_book_id_changed", "entries", ["book_id", "changed"])
    op.create_index("ix_entries_book_id_tier_number", "entries", ["book_id", "tier", "number"])
    op.create_index("ix_entries_book_id_uid", "entries", ["book_id", "uid"], unique=True)
    op.create_index("ix_entries_chat_id_range_end", "entries", ["chat_id", "range_end"])

    op.create_table(
        "fact_revisions",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("workspace_id", INTEGER, nullable=False),
        sa.Column("fact", sa.Text, nullable=False),
        sa.Column("tier", sa.Text, nullable=False),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("chat_id", INTEGER),
        sa.Column("job_id", sa.Text),
        sa.Column("verb", sa.Text, nullable=False),
        sa.Column("support", sa.Text, nullable=False),
        sa.Column("rank", INTEGER, nullable=False),
        sa.Column("moment", INTEGER, nullable=False),
        sa.Column("earliest", INTEGER),
        sa.Column("changed", INTEGER, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("read", sa.Text, nullable=False),
        sa.Column("patch", sa.Text, nullable=False),
        sa.ForeignKeyConstraint(["chat_id"], ["chats.id"], name="fk_fact_revisions_chat_id", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(
            ["workspace_id"], ["workspaces.id"], name="fk_fact_revisions_workspace_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_fact_revisions"),
    )
    op.create_index("ix_fact_revisions_chat_id_moment", "fact_revisions", ["chat_id", "moment"])
    op.create_index("ix_fact_revisions_job_id", "fact_revisions", ["job_id"])
    op.create_index("ix_fact_revisions_workspace_id_changed", "fact_revisions", ["workspace_id", "changed"])
    op.create_index("ix_fact_revisions_workspace_id_owner", "fact_revisions", ["workspace_id", "owner"])

    op.create_table(
        "jobs",
        sa.Column("seq", INTEGER, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("workspace_id", INTEGER, nullable=False),
        sa.Column("chat_id", INTEGER, nullable=False),
        sa.Column("parent_id", sa.Text),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("params", sa.Text, nullable=False),
        sa.Column("profile", sa.Text),
        sa.Column("profile_named", sa.Boolean, nullable=False),
        sa.Column("fallback", sa.Text),
        sa.Column("token_scale", sa.Double),
        sa.Column("review", sa.Boolean, nullable=False),
        sa.Column("automatic", sa.Boolean, nullable=False),
        sa.Column("follow_ups", sa.Boolean, nullable=False),
        sa.Column("idempotency_key", sa.Text),
        sa.Column("request_hash", sa.Text),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("stage", sa.Text),
        sa.Column("due_at", sa.Double),
        sa.Column("lease", sa.Text),
        sa.Column("worker", sa.Text),
        sa.Column("lane", sa.Text),
        sa.Column("held_lane", sa.Text),
        sa.Column("runs_ahead", sa.Boolean, nullable=False),
        sa.Column("calls_model", sa.Boolean, nullable=False),
        sa.Column("pool", sa.Text, nullable=False),
        sa.Column("turn", INTEGER, nullable=False),
        sa.Column("attempts", INTEGER, nullable=False),
        sa.Column("failures", INTEGER, nullable=False),
        sa.Column("unusable_replies", INTEGER, nullable=False),
        sa.Column("crashes", INTEGER, nullable=False),
        sa.Column("borrowed_slots", INTEGER, nullable=False),
        sa.Column("waiting_since", sa.Double),
        sa.Column("retried", sa.Boolean, nullable=False),
        sa.Column("generation", INTEGER, nullable=False),
        sa.Column("changes", sa.Text),
        sa.Column("kept", sa.Text),
        sa.Column("approved", sa.Boolean, nullable=False),
        sa.Column("result", sa.Text),
        sa.Column("error", sa.Text),
        sa.Column("boundary_before", INTEGER),
        sa.Column("awaits_children", sa.Boolean, nullable=False),
        sa.Column("done", INTEGER, nullable=False),
        sa.Column("total", INTEGER, nullable=False),
        sa.Column("calls", INTEGER, nullable=False),
        sa.Column("prompt_tokens", INTEGER, nullable=False),
        sa.Column("cached_tokens", INTEGER, nullable=False),
        sa.Column("completion_tokens", INTEGER, nullable=False),
        sa.Column("cost", sa.Double),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("started_at", sa.Double),
        sa.Column("finished_at", sa.Double),
        sa.Column("undone_at", sa.Double),
        sa.Column("dismissed", sa.Boolean, nullable=False),
        sa.Column("range_start", INTEGER),
        sa.Column("range_end", INTEGER),
        sa.ForeignKeyConstraint(["chat_id"], ["chats.id"], name="fk_jobs_chat_id", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["workspace_id"], ["workspaces.id"], name="fk_jobs_workspace_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("seq", name="pk_jobs"),
    )
    op.create_index("ix_jobs_chat_id_held_lane_range_start_seq", "jobs", ["chat_id", "held_lane", "range_start", "seq"])
    op.create_index("ix_jobs_chat_id_seq", "jobs", ["chat_id", "seq"])
    op.create_index("ix_jobs_due_at", "jobs", ["due_at"])
    op.create_index("ix_jobs_id", "jobs", ["id"], unique=True)
    op.create_index("ix_jobs_parent_id_state_seq", "jobs", ["parent_id", "state", "seq"])
    op.create_index("ix_jobs_workspace_id_idempotency_key", "jobs", ["workspace_id", "idempotency_key"], unique=True)
    op.create_index("ix_jobs_workspace_id_parent_id_seq", "jobs", ["workspace_id", "parent_id", "seq"])
    op.create_index("ix_jobs_workspace_id_seq", "jobs", ["workspace_id", "seq"])
    op.create_index("ix_jobs_workspace_id_stage_pool_turn", "jobs", ["workspace_id", "stage", "pool", "turn"])
    op.create_index("ix_jobs_workspace_id_state", "jobs", ["workspace_id", "state"])

    op.create_table(
        "last_contexts",
        sa.Column("chat_id", INTEGER, nullable=False),
        sa.Column("data", sa.Text, nullable=False),
        sa.ForeignKeyConstraint(["chat_id"], ["chats.id"], name="fk_last_contexts_chat_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("chat_id", name="pk_last_contexts"),
    )

    op.create_table(
        "messages",
        sa.Column("chat_id", INTEGER, nullable=False),
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("position", INTEGER),
        sa.Column("hash", sa.Text, nullable=False),
        sa.Column("author", sa.Text, nullable=False),
        sa.Column("sent", sa.Text, nullable=False),
        sa.Column("version", sa.Text, nullable=False),
        sa.Column("is_story", sa.Boolean, nullable=False),
        sa.Column("hidden", sa.Boolean, nullable=False),
        sa.Column("hidden_by_us", sa.Boolean, nullable=False),
        sa.Column("discarded", sa.Boolean, nullable=False),
        sa.Column("changed", INTEGER, nullable=False),
        sa.Column("deleted_after", INTEGER),
        sa.Column("deleted_below_boundary", sa.Boolean, nullable=False),
        sa.Column("data", sa.Text),
        sa.ForeignKeyConstraint(["chat_id"], ["chats.id"], name="fk_messages_chat_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("chat_id", "id", name="pk_messages"),
    )
    op.create_index("ix_messages_chat_id_changed", "messages", ["chat_id", "changed"])
    op.create_index("ix_messages_chat_id_position", "messages", ["chat_id", "position"])

    op.create_table(
        "spending",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("workspace_id", INTEGER, nullable=False),
        sa.Column("connection_id", INTEGER, nullable=False),
        sa.Column("chat_id", INTEGER),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("profile", sa.Text, nullable=False),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("answered", sa.Boolean, nullable=False),
        sa.Column("prompt_tokens", INTEGER, nullable=False),
        sa.Column("cached_tokens", INTEGER, nullable=False),
        sa.Column("completion_tokens", INTEGER, nullable=False),
        sa.Column("cost", sa.Double),
        sa.ForeignKeyConstraint(["chat_id"], ["chats.id"], name="fk_spending_chat_id", ondelete="SET NULL"),
        sa.ForeignKeyConstraint(
            ["connection_id"], ["connections.id"], name="fk_spending_connection_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["workspace_id"], ["workspaces.id"], name="fk_spending_workspace_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_spending"),
    )
    op.create_index("ix_spending_chat_id", "spending", ["chat_id"])
    op.create_index("ix_spending_workspace_id_at", "spending", ["workspace_id", "at"])

    op.create_table(
        "vectors",
        sa.Column("chat_id", INTEGER, nullable=False),
        sa.Column("hash", sa.Text, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
        sa.ForeignKeyConstraint(["chat_id"], ["chats.id"], name="fk_vectors_chat_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("chat_id", "hash", name="pk_vectors"),
    )
    op.create_index("ix_vectors_hash", "vectors", ["hash"])

    op.create_table(
        "entry_sources",
        sa.Column("entry_id", INTEGER, nullable=False),
        sa.Column("source_id", INTEGER, nullable=False),
        sa.Column("hash", sa.Text, nullable=False),
        sa.ForeignKeyConstraint(["entry_id"], ["entries.id"], name="fk_entry_sources_entry_id", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["source_id"], ["entries.id"], name="fk_entry_sources_source_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("entry_id", "source_id", name="pk_entry_sources"),
    )
    op.create_index("ix_entry_sources_source_id", "entry_sources", ["source_id"])

    op.create_table(
        "job_calls",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("job_seq", INTEGER, nullable=False),
        sa.Column("step", sa.Text, nullable=False),
        sa.Column("input_hash", sa.Text, nullable=False),
        sa.Column("attempt", INTEGER, nullable=False),
        sa.Column("profile", sa.Text),
        sa.Column("fallback_for", sa.Text),
        sa.Column("model", sa.Text),
        sa.Column("started_at", sa.Double, nullable=False),
        sa.Column("seconds", sa.Double, nullable=False),
        sa.Column("prompt_tokens", INTEGER, nullable=False),
        sa.Column("cached_tokens", INTEGER, nullable=False),
        sa.Column("completion_tokens", INTEGER, nullable=False),
        sa.Column("cost", sa.Double),
        sa.Column("finish", sa.Text),
        sa.Column("pruned", sa.Boolean, nullable=False),
        sa.Column("error", sa.Text),
        sa.Column("reply", sa.Text),
        sa.Column("prompt", sa.Text),
        sa.ForeignKeyConstraint(["job_seq"], ["jobs.seq"], name="fk_job_calls_job_seq", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name="pk_job_calls"),
    )
    op.create_index("ix_job_calls_job_seq_step", "job_calls", ["job_seq", "step"])
    op.create_index("ix_job_calls_pruned_started_at", "job_calls", ["pruned", "started_at"])

    op.create_table(
        "job_events",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("job_seq", INTEGER, nullable=False),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("stage", sa.Text),
        sa.Column("attempt", INTEGER, nullable=False),
        sa.Column("worker", sa.Text),
        sa.Column("error", sa.Text),
        sa.ForeignKeyConstraint(["job_seq"], ["jobs.seq"], name="fk_job_events_job_seq", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name="pk_job_events"),
    )
    op.create_index("ix_job_events_job_seq_id", "job_events", ["job_seq", "id"])

    op.create_table(
        "message_sources",
        sa.Column("entry_id", INTEGER, nullable=False),
        sa.Column("chat_id", INTEGER, nullable=False),
        sa.Column("message_id", INTEGER, nullable=False),
        sa.Column("hash", sa.Text),
        sa.ForeignKeyConstraint(["chat_id"], ["chats.id"], name="fk_message_sources_chat_id", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["entry_id"], ["entries.id"], name="fk_message_sources_entry_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("entry_id", "chat_id", "message_id", name="pk_message_sources"),
    )
    op.create_index("ix_message_sources_chat_id_message_id", "message_sources", ["chat_id", "message_id"])

    op.create_table(
        "revisions",
        sa.Column("entry_id", INTEGER, nullable=False),
        sa.Column("number", INTEGER, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("job_id", sa.Text),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("chat_id", INTEGER),
        sa.Column("sources", sa.Text, nullable=False),
        sa.Column("data", sa.Text),
        sa.ForeignKeyConstraint(["chat_id"], ["chats.id"], name="fk_revisions_chat_id", ondelete="SET NULL"),
        sa.ForeignKeyConstraint(["entry_id"], ["entries.id"], name="fk_revisions_entry_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("entry_id", "number", name="pk_revisions"),
    )
    op.create_index("ix_revisions_chat_id", "revisions", ["chat_id"])
    op.create_index("ix_revisions_job_id", "revisions", ["job_id"])

    op.execute("INSERT INTO workspaces (name, settings, revision, jobs_version) VALUES ('default', '{}', 0, 0)")

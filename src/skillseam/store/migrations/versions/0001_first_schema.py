"""Conversations, their events, grants and disabled skills."""

from alembic import op
from sqlalchemy import Column, Float, ForeignKey, Integer, Text

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "conversations",
        Column("key", Text, primary_key=True),
        Column("owner", Text, nullable=False),
        Column("id", Text, nullable=False),
        Column("title", Text, nullable=False),
        Column("agent", Text),
        Column("workspace", Text),
        Column("last_seq", Integer, nullable=False),
        Column("created_at", Float, nullable=False),
        Column("updated_at", Float, nullable=False),
    )
    op.create_index("conversations_by_owner", "conversations", ["owner", "updated_at"])
    op.create_table(
        "events",
        Column("conversation", Text, ForeignKey("conversations.key", ondelete="CASCADE"), primary_key=True),
        Column("seq", Integer, primary_key=True),
        Column("type", Text, nullable=False),
        Column("body", Text, nullable=False),
        Column("created_at", Float, nullable=False),
    )
    op.create_table(
        "grants",
        *(Column(name, Text, primary_key=True) for name in ("owner", "origin", "kind", "target")),
        Column("fingerprint", Text, nullable=False),
        Column("created_at", Float, nullable=False),
    )
    op.create_table("disabled_skills", *(Column(name, Text, primary_key=True) for name in ("owner", "origin")))

"""Browsers' sessions."""

from alembic import op
from sqlalchemy import Column, Float, Text

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "sessions",
        Column("cookie_hash", Text, primary_key=True),
        *(Column(name, Text, nullable=False) for name in ("key_hash", "owner", "token_seal")),
        Column("expires_at", Float, nullable=False),
    )

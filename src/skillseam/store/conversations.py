"""Conversations and their transcripts."""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Row, bindparam, delete, insert, select, update
from sqlalchemy.exc import IntegrityError

from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.events import Compaction, StoredEvent, User, parse_event
from skillseam.protocol.shape import Shape
from skillseam.protocol.text import one_line
from skillseam.store import tables
from skillseam.store.database import Database

TITLE_LENGTH = 80

_rows = tables.conversations
_ADVANCE = (
    update(_rows)
    .where(_rows.c.key == bindparam("wanted"), _rows.c.last_seq == bindparam("expected"))
    .values(last_seq=bindparam("seq"), updated_at=bindparam("now"))
)
_events = tables.events.c
_INSERT_EVENT = insert(tables.events)
_EVENTS_FROM = (
    select(_events.seq, _events.type, _events.body)
    .where(_events.conversation == bindparam("wanted"), _events.seq >= bindparam("start"))
    .order_by(_events.seq)
)
# Walks back along the primary key, so it never reaches the rows behind the one that it finds.
_LAST_COMPACTION = (
    select(_events.body)
    .where(_events.conversation == bindparam("wanted"), _events.type == "compaction")
    .order_by(_events.seq.desc())
    .limit(1)
)


class ConversationInfo(Shape):
    id: str
    title: str
    agent: str | None
    workspace: str | None
    """The user's own folder, if one is bound."""
    created_at: datetime
    updated_at: datetime


@dataclass(frozen=True)
class ConversationSpec:
    owner: str
    id: str
    agent: str | None = None
    workspace: str | None = None

    @property
    def key(self) -> str:
        """Safe in a path and a scope, whatever the id is."""
        return hashlib.sha256(f"{self.owner}\0{self.id}".encode()).hexdigest()[:20]


class ConversationStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, owner: str, conversation_id: str) -> ConversationInfo | None:
        with self._database.transaction() as connection:
            row = connection.execute(select(_rows).where(_rows.c.key == ConversationSpec(owner, conversation_id).key))
            return next(map(_info, row), None)

    def list(self, owner: str) -> list[ConversationInfo]:
        query = select(_rows).where(_rows.c.owner == owner).order_by(_rows.c.updated_at.desc())
        with self._database.transaction() as connection:
            return [_info(row) for row in connection.execute(query)]

    def save_choices(self, spec: ConversationSpec) -> None:
        change = update(_rows).where(_rows.c.key == spec.key).values(agent=spec.agent, workspace=spec.workspace)
        with self._database.transaction() as connection:
            connection.execute(change)

    def delete(self, spec: ConversationSpec) -> None:
        with self._database.transaction() as connection:
            connection.execute(delete(_rows).where(_rows.c.key == spec.key))

    def transcript(self, spec: ConversationSpec) -> "SqlTranscript":
        return SqlTranscript(self._database, spec)


class SqlTranscript:
    """SQLite answers in well under a millisecond, so it is called on the event loop: a cancel cannot split a write."""

    def __init__(self, database: Database, spec: ConversationSpec) -> None:
        self._database = database
        self._spec = spec
        self._key = spec.key

    async def read(self, *, whole: bool = False) -> tuple[list[StoredEvent], int]:
        with self._database.transaction() as connection:
            compaction = None if whole else connection.scalar(_LAST_COMPACTION, {"wanted": self._key})
            start = Compaction.model_validate_json(compaction).kept_from if compaction else 1
            rows = connection.execute(_EVENTS_FROM, {"wanted": self._key, "start": start}).all()
        events = [event for row in rows if (event := parse_event(row.type, row.body))]
        return events, rows[-1].seq if rows else 0

    async def append(self, events: Sequence[StoredEvent]) -> None:
        now, first = time.time(), events[0]
        rows = [
            {"conversation": self._key, "seq": e.seq, "type": e.type, "body": e.model_dump_json(), "created_at": now}
            for e in events
        ]
        try:
            with self._database.transaction() as connection:
                if first.seq == 1:
                    fields = {"key": self._key, "title": _title(first), "created_at": now, "updated_at": now}
                    connection.execute(insert(_rows), asdict(self._spec) | fields | {"last_seq": 0})
                advance = {"wanted": self._key, "expected": first.seq - 1, "seq": events[-1].seq, "now": now}
                if connection.execute(_ADVANCE, advance).rowcount != 1:
                    raise self._conflict()
                connection.execute(_INSERT_EVENT, rows)
        except IntegrityError:
            raise self._conflict() from None

    def _conflict(self) -> SkillseamError:
        message = f"The conversation {self._spec.id} was changed or deleted elsewhere."
        return SkillseamError("conversation", "conversation_conflict", message, "Send the message again.", True)


def _title(first: StoredEvent) -> str:
    if not isinstance(first, User):
        return ""
    return one_line(first.text or ", ".join(attachment.name for attachment in first.attachments), TITLE_LENGTH)


def _info(row: Row[Any]) -> ConversationInfo:
    created, updated = (datetime.fromtimestamp(moment, UTC) for moment in (row.created_at, row.updated_at))
    return ConversationInfo(
        id=row.id, title=row.title, agent=row.agent, workspace=row.workspace, created_at=created, updated_at=updated
    )

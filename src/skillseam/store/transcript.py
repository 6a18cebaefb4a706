"""One conversation's events in the database."""

import asyncio
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from sqlalchemy import Connection, bindparam, select, update

from skillseam.protocol.attachment import Artifact, Attachment
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.events import (
    Answer,
    Compaction,
    Ending,
    Final,
    ProcessEnded,
    Question,
    Steer,
    StoredEvent,
    Subagent,
    ToolFinished,
    Undone,
    User,
    parse_event,
    unwrapped,
)
from skillseam.protocol.messages import msg
from skillseam.protocol.stored_messages import dump_with_messages
from skillseam.seams.context import Workspace
from skillseam.store import tables
from skillseam.store.conversations import CREATE, ConversationSpec, new_row, title_from
from skillseam.store.database import Database
from skillseam.store.folders import Listing
from skillseam.store.frequent import VIOLATIONS, EitherConnection, Frequent, FrequentChange, insertion
from skillseam.store.inbox import mark_taken
from skillseam.store.shared_files import Mirror
from skillseam.store.versions import files_in, keep_versions
from skillseam.system.tasks import whole

_rows, _events = tables.conversations, tables.events.c
_advancing = (
    update(_rows)
    .where(_rows.c.key == bindparam("wanted"), _rows.c.last_seq == bindparam("expected"))
    .values(last_seq=bindparam("seq"), updated_at=bindparam("now"))
)
_ADVANCE = FrequentChange(_advancing)
_ADVANCE_AS_WRITER = FrequentChange(_advancing.where(_rows.c.writer == bindparam("ours")))
_INSERT_EVENT = insertion(tables.events)
_TITLE = Frequent(select(_rows.c.title).where(_rows.c.key == bindparam("wanted")))
_NAME = FrequentChange(update(_rows).where(_rows.c.key == bindparam("wanted")).values(title=bindparam("name")))
_VERSION = Frequent(select(_rows.c.last_seq, _rows.c.updated_at).where(_rows.c.key == bindparam("wanted")))
_EVENTS_FROM = Frequent(
    select(_events.seq, _events.type, _events.body)
    .where(_events.conversation == bindparam("wanted"), _events.seq >= bindparam("start"))
    .order_by(_events.seq)
)
# Walks back along the primary key, so it never reaches the rows behind the one that it finds.
_LAST_COMPACTION = Frequent(
    select(_events.body)
    .where(_events.conversation == bindparam("wanted"), _events.type == "compaction")
    .order_by(_events.seq.desc())
    .limit(1)
)

_Values = dict[str, object]
Version = tuple[int, float]
"""The last `seq` and when it was stored. The time tells a conversation from a deleted one of the same name."""
File = TypeVar("File", Attachment, Artifact)


class SqlTranscript:
    def __init__(self, database: Database, spec: ConversationSpec, workspace: Workspace | None = None) -> None:
        """`workspace` says where the conversation's files are now."""
        self._database = database
        self._workspace = workspace
        self._spec = spec
        self._key = spec.key
        self._writer: int | None = None
        self.files: Mirror | None = None
        """The conversation's shared files, whose changes are stored with the events that tell of them."""
        self.written: Version | None = None
        """As our own last write left it."""
        self.characters = 0
        """How much JSON has been read and written through this object."""

    async def version(self) -> Version | None:
        rows = await self._database.run(self._database.rows, _VERSION, {"wanted": self._key})
        return (rows[0].last_seq, rows[0].updated_at) if rows else None

    def claim(self, writer: int) -> None:
        """From now on, no writer of a lower number can append, or claim."""
        claim = update(_rows).where(_rows.c.key == self._key, _rows.c.writer <= writer).values(writer=writer)
        if self._database.change(claim) != 1:
            raise self._conflict()
        self._writer = writer

    async def read(self, *, whole: bool = False) -> tuple[list[StoredEvent], int]:
        return await self._database.run(self.after, 0) if whole else await self._database.run(self._since_compaction)

    def _since_compaction(self) -> tuple[list[StoredEvent], int]:
        compaction = self._database.value(_LAST_COMPACTION, {"wanted": self._key})
        return self.after(Compaction.model_validate_json(compaction).kept_from - 1 if compaction else 0)

    def after(self, seq: int) -> tuple[list[StoredEvent], int]:
        """As `read`, for those that follow `seq`."""
        rows = self._database.rows(_EVENTS_FROM, {"wanted": self._key, "start": seq + 1})
        self.characters += sum(len(body) for _, _, body in rows)
        events = [event for _, kind, body in rows if (event := parse_event(kind, body))]
        if self._workspace:
            events = [_relocated(event, self._workspace.private) for event in events]
        return events, rows[-1].seq if rows else seq

    def latest_result(self, tool_name: str, before: int) -> ToolFinished | None:
        """That tool's last that succeeded, without reading the events between."""
        earlier = (_events.conversation == self._key) & (_events.seq < before) & (_events.type == "tool_result")
        query = select(_events.body).where(earlier, _events.body.contains(f'"{tool_name}"', autoescape=True))
        for body in self._database.column(query.order_by(_events.seq.desc())):
            event = parse_event("tool_result", body)
            if isinstance(event, ToolFinished) and event.tool_name == tool_name and event.result.ok:
                return event
        return None

    async def append(self, events: Sequence[StoredEvent]) -> None:
        gives_files = any(file.path for event in events for file in files_in(event))
        if self.files or gives_files:
            await whole(self._write_with_files(events, gives_files))
        else:
            await self._database.run(self._write, events, None)

    async def _write_with_files(self, events: Sequence[StoredEvent], gives_files: bool) -> None:
        if self._workspace and gives_files:
            await asyncio.to_thread(keep_versions, self._workspace, events)
        changes_files = gives_files or any(
            isinstance(unwrapped(event), ToolFinished | Question | ProcessEnded | Undone) for event in events
        )
        # A folder is shared from its first event: only then does a pull drop what an attempt could not store.
        staged = await self.files.stage() if self.files and (changes_files or not self.files.stored) else None
        await self._database.run(self._write, events, staged)
        if self.files and staged is not None:
            await self.files.settle(staged)

    def _write(self, events: Sequence[StoredEvent], staged: Listing | None) -> None:
        now, first = time.time(), events[0]
        bodies = [dump_with_messages(event) for event in events]
        rows: list[_Values] = [
            {"conversation": self._key, "seq": event.seq, "type": event.type, "body": body, "created_at": now}
            for event, body in zip(events, bodies, strict=True)
        ]
        advance: _Values = {"wanted": self._key, "expected": first.seq - 1, "seq": events[-1].seq, "now": now}
        accepted = [e.message_id for e in events if isinstance(e, User | Steer | Answer) and e.message_id]
        add = partial(self._add, advance, rows, first, accepted, staged)
        try:
            self._database.insist(add) if isinstance(events[-1], Ending) else add()
        except VIOLATIONS:
            raise self._conflict() from None
        self.written = events[-1].seq, now
        self.characters += sum(map(len, bodies))

    def _add(
        self, advance: _Values, rows: list[_Values], first: StoredEvent, accepted: list[str], staged: Listing | None
    ) -> None:
        statement, writer = (_ADVANCE, {}) if self._writer is None else (_ADVANCE_AS_WRITER, {"ours": self._writer})
        # Its uploads are deleted next, so the message could not be taken from the inbox a second time.
        durable = isinstance(first, User | Steer) and bool(first.attachments)
        begin = self._database.frequent_transaction if staged is None else self._database.transaction
        with begin(durable=durable) as connection:
            if first.seq == 1:
                self._begin(connection, first)
            if statement.make(connection, advance | writer) != 1:
                raise self._conflict()
            _INSERT_EVENT.make(connection, *rows)
            if not all(mark_taken(connection, self._key, message_id) for message_id in accepted):
                raise self._conflict()
            if self.files and staged is not None:
                assert isinstance(connection, Connection)
                self.files.write(connection, staged)

    def _begin(self, connection: EitherConnection, first: StoredEvent) -> None:
        if not (stored := _TITLE.rows(connection, {"wanted": self._key})):
            CREATE.make(connection, new_row(self._spec) | {"title": _title(first)})
        elif not stored[0].title:
            _NAME.make(connection, {"wanted": self._key, "name": _title(first)})

    def _conflict(self) -> SkillseamError:
        message = msg("The conversation {id} was changed or deleted elsewhere.", self._spec.id)
        return SkillseamError("conversation", "conversation_conflict", message, msg("Send the message again."), True)


def _title(first: StoredEvent) -> str:
    if not isinstance(first, User):
        return ""
    return title_from(first.text or ", ".join(attachment.name for attachment in first.attachments))


def _relocated(event: StoredEvent, folder: Path) -> StoredEvent:
    """Events hold whole paths, and the home may have moved since. `folder` is the conversation's own."""
    match event:
        case User(attachments=[_, *_]) | Steer(attachments=[_, *_]):
            return event.model_copy(update={"attachments": _within(folder, event.attachments)})
        case ToolFinished(result=result) | ProcessEnded(result=result) if result.artifacts:
            result = result.model_copy(update={"artifacts": _within(folder, result.artifacts)})
            return event.model_copy(update={"result": result})
        case Final(artifacts=[_, *_]):
            return event.model_copy(update={"artifacts": _within(folder, event.artifacts)})
        case Subagent():
            return event.model_copy(update={"event": _relocated(event.event, folder)})
        case Compaction():
            files = {"attachments": _within(folder, event.attachments), "artifacts": _within(folder, event.artifacts)}
            return event.model_copy(update=files)
    return event


def _within(folder: Path, files: Sequence[File]) -> Sequence[File]:
    def moved(file: File) -> File:
        _, is_ours, rest = (file.path or "").partition(f"/{folder.parent.name}/{folder.name}/")
        return file.model_copy(update={"path": f"{folder}/{rest}"}) if is_ours else file

    return tuple(map(moved, files)) if isinstance(files, tuple) else list(map(moved, files))

"""A conversation, as programs and front ends hold it."""

import asyncio
import os
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import replace
from pathlib import Path

from skillseam.chat.executor import Asking, approval_in
from skillseam.chat.journal import Journal
from skillseam.chat.loop import close_turn
from skillseam.chat.turn import Turn
from skillseam.conversations.parts import Parts
from skillseam.conversations.stopping import check_turn, open_turn, with_room
from skillseam.conversations.turns import TurnRunner, stop
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.events import Answer, Cancelled, Event, Question, StoredEvent, User
from skillseam.protocol.messages import msg
from skillseam.protocol.text import well_formed
from skillseam.store.attachments import FileName, check_files, copy_into
from skillseam.store.conversations import ConversationSpec
from skillseam.tools.changes.undo import UndoReport, undo_turn

MAX_ID_LENGTH = 200
MAX_MESSAGE_CHARACTERS = 1_000_000


class Conversation:
    """Get one from `Runtime.conversation()`. Nothing is stored until its first message."""

    def __init__(
        self, parts: Parts, user: str, conversation_id: str | None, agent: str | None, workspace: FileName | None
    ) -> None:
        self.id = secrets.token_hex(4) if conversation_id is None else conversation_id
        if not (0 < len(self.id) <= MAX_ID_LENGTH and self.id.isprintable()):
            fix = msg("Use 1 to {length} printable characters.", MAX_ID_LENGTH)
            message = msg("{id!r} cannot be a conversation's id.", self.id[:40])
            raise SkillseamError("conversation", "invalid_input", message, fix)
        bound = None if workspace is None else parts.checked_folder(os.fspath(workspace))
        if agent is not None:
            parts.scope_of(agent)
        model = None
        if stored := parts.conversations.get(user, self.id):
            if bound and bound != stored.workspace:
                message = msg(
                    "The conversation {id} already works in {workspace}.",
                    self.id,
                    stored.workspace or msg("its own folder"),
                )
                raise SkillseamError("conversation", "invalid_input", message, msg("Start a new one for this folder."))
            bound, agent = stored.workspace, agent or stored.agent
            model = None if parts.chosen_model else stored.model
        self._parts = parts
        self._spec = ConversationSpec(user, self.id, agent, bound, model)
        if stored and agent != stored.agent:
            parts.conversations.save_choices(replace(self._spec, model=stored.model))
        self._workspace = parts.workspace_of(self._spec)
        self._turns = TurnRunner(parts, self._spec)

    @property
    def workspace(self) -> Path:
        return self._workspace.root

    @property
    def bound_folder(self) -> Path | None:
        """The workspace, if it is a folder of the user's own."""
        return self._workspace.root if self._workspace.bound else None

    @property
    def agent(self) -> str | None:
        return self._spec.agent

    @property
    def scope(self) -> str:
        """Register a provider here for this conversation alone."""
        return self._turns.scope

    @property
    def model(self) -> str:
        return self._turns.model

    async def send(
        self, text: str, attachments: Sequence[FileName] = (), *, can_ask: bool = True, yes: bool = False
    ) -> AsyncIterator[Event]:
        """Run a turn. The events end with `final`, `error` or `cancelled`, or with a `question` to `answer`.

        While `ask_user` waits, a message without files is its answer. `yes` approves what a skill's capability lists.
        """
        text = checked_text(text, may_be_empty=bool(attachments))
        sources = check_files(attachments)

        async def begin(journal: Journal) -> None:
            question = journal.turn.question if journal.turn else None
            if question and not question.permissions and not sources:
                await journal.record(Answer(tool_call_id=question.tool_call_id, text=text))
                return
            files = await asyncio.to_thread(copy_into, self._workspace, sources) if sources else ()
            await close_turn(journal, Cancelled(reason=msg("A new message took its place.")), after_crash=True)
            await asyncio.sleep(0)  # A Stop for that turn lands here, and not in the new one.
            await journal.record(User(text=text, attachments=tuple(files)))

        async for event in self._run(begin, Asking(can_ask, yes)):
            yield event

    async def answer(self, text: str, *, can_ask: bool = True, yes: bool = False) -> AsyncIterator[Event]:
        """Answer the waiting question, and go on with its turn. An approval takes `once`, `always` or `no`."""
        text = checked_text(text, may_be_empty=False)

        async def begin(journal: Journal) -> None:
            question = journal.turn.question if journal.turn else None
            if question is None:
                message = msg("No question is waiting.")
                raise SkillseamError("conversation", "invalid_input", message, msg("Send a message."))
            reply = approval_in(text) if question.permissions else text
            await journal.record(Answer(tool_call_id=question.tool_call_id, text=reply))

        async for event in self._run(begin, Asking(can_ask, yes)):
            yield event

    async def resume(self, *, can_ask: bool = True, yes: bool = False) -> AsyncIterator[Event]:
        """Take up a turn that a process left open. A call that had started is reported, not run again."""

        async def begin(journal: Journal) -> None:
            pass

        async for event in self._run(begin, Asking(can_ask, yes)):
            yield event

    async def cancel(self, turn: int | None = None) -> None:
        """Stop the turn, be it running in this runtime or waiting for an answer, and its commands with it.

        `turn` is the `seq` of its `user` event; by default, the one that is open now. A later turn is left alone, and
        so is one that another process is running.
        """
        parts, spec = self._parts, self._spec
        if turn is not None:
            check_turn(parts, spec, turn)
        else:
            holder, user = parts.holders.get(spec.key), await open_turn(parts, spec)
            turn = user.seq if user else None
            # With no holder here, a message of ours may be waiting for another process's turn to end.
            await stop([holder.task] if holder else self._tasks())
        if turn is not None:
            await self._turns.cancel(turn)

    async def events(self) -> list[StoredEvent]:
        return (await self._parts.transcript(self._spec).read(whole=True))[0]

    async def question(self) -> Question | None:
        """The question that the open turn waits on."""
        turn = Turn.open_in((await self._parts.transcript(self._spec).read())[0])
        return turn.question if turn else None

    async def undo(self, *, force: bool = False) -> UndoReport:
        """Take back the latest turn's changes to a bound folder. `force` also overwrites edits made since."""
        async with self._turns.alone():
            return await asyncio.to_thread(undo_turn, self._workspace, force=force)

    async def delete(self) -> None:
        """Remove the transcript and our own files. A bound folder is never touched."""
        await stop(self._tasks())
        await with_room(self._parts, self._turns.delete)

    def _tasks(self) -> list[asyncio.Task[None]]:
        return [task for task, key in self._parts.running.items() if key == self._spec.key]

    def _run(self, begin: Callable[[Journal], Awaitable[None]], asking: Asking) -> AsyncIterator[Event]:
        self._parts.seams.get_llm_service(self.scope, self.model)
        if self._spec.workspace:
            self._parts.checked_folder(self._spec.workspace)
        return self._turns.run(begin, asking)


def checked_text(text: str, *, may_be_empty: bool) -> str:
    if not text.strip() and not may_be_empty:
        message = msg("The message is empty.")
        raise SkillseamError("conversation", "invalid_input", message, msg("Say what you want done."))
    if len(text) > MAX_MESSAGE_CHARACTERS:
        message = msg("The message has {n:,} characters; the limit is {n2:,}.", len(text), MAX_MESSAGE_CHARACTERS)
        raise SkillseamError("conversation", "too_large", message, msg("Save the text to a file, and attach that."))
    return well_formed(text)

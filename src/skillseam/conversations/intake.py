"""Moves what a server accepted into the transcript, one turn at a time, and runs each turn."""

import asyncio
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import takewhile

from skillseam.chat.executor import Asking
from skillseam.chat.journal import Journal
from skillseam.chat.loop import close_turn
from skillseam.chat.turn import Turn
from skillseam.conversations.parts import Parts
from skillseam.conversations.stopping import with_room
from skillseam.conversations.turns import STOPPED, Handover, TurnRunner
from skillseam.conversations.uploads import Uploads
from skillseam.protocol.errors import ErrorInfo, SkillseamError, full_disk
from skillseam.protocol.events import (
    Answer,
    Cancelled,
    Failed,
    Notice,
    Queued,
    StoredEvent,
    ToolFinished,
    User,
    Waiting,
)
from skillseam.protocol.messages import msg
from skillseam.store.attachments import copy_into
from skillseam.store.audit import actor
from skillseam.store.conversations import ConversationSpec
from skillseam.store.inbox import Accepted
from skillseam.store.reserve import lacks_room
from skillseam.team.folders import lost_files

TAKEN_UP_WITHIN = timedelta(hours=1)
"""An older open turn is closed: nobody expects it to act any more."""
MOST_ATTEMPTS = 5
"""With no step forward. A turn that kills its process would otherwise kill every one that takes it up."""

_TAKEN_UP = ErrorInfo(
    kind="conversation", code="interrupted", message=msg("This turn was interrupted, and goes on from here.")
)
_GIVEN_UP = ErrorInfo(
    kind="conversation",
    code="interrupted",
    message=msg("This turn was interrupted again and again at the same place, and is given up."),
    fix=msg("Send the message again. If it recurs, report it with the server's log."),
)


async def run_next(parts: Parts, key: str, handover: Handover) -> bool:
    """Take up the open turn, or begin the next. False when there is nothing to do until a person acts."""
    # Read each time, since the model or the agent may be changed between turns.
    if (spec := parts.conversations.spec(key)) is None:
        return False
    actor.set(spec.owner)
    intake, turns = _Intake(parts, spec), TurnRunner(parts, spec)

    async def end_for_lack_of_room(error: ErrorInfo | None) -> None:
        async with turns.without_files(handover) as journal:
            await intake.end_what_cannot_wait(journal, error)

    try:
        await turns.turn(intake.begin, Asking(), handover)
    except (SkillseamError, OSError) as fault:
        # Of several workers, another may have room.
        if lacks_room(fault) and handover.writer is None:
            error = fault.error if isinstance(fault, SkillseamError) else full_disk(fault)
            await with_room(parts, partial(end_for_lack_of_room, error))
        if not isinstance(fault, SkillseamError) or fault.error.code != "file_missing":
            raise
        async with turns.without_files(handover) as journal:
            await intake.refuse(journal, fault.error)
    return intake.acted and bool(parts.conversations.inbox(spec).waiting())


class _Intake:
    def __init__(self, parts: Parts, spec: ConversationSpec) -> None:
        self._parts = parts
        self._spec = spec
        self._inbox = parts.conversations.inbox(spec)
        self._workspace = parts.workspace_of(spec)
        self.acted = True

    async def begin(self, journal: Journal) -> None:
        await self._take_next(journal)
        if (turn := journal.turn) is None:
            return
        if turn.user.message_id and self._inbox.is_stopped(turn.user.message_id):
            await close_turn(journal, STOPPED, after_crash=True)
        elif self._parts.users.is_removed(self._spec.owner):
            await close_turn(journal, Cancelled(reason=msg("Its user was removed.")), after_crash=True)

    async def refuse(self, journal: Journal, error: ErrorInfo) -> None:
        """End the open turn, and all that wait, with this error."""
        await close_turn(journal, Failed(error=error), after_crash=True)
        for accepted in self._inbox.waiting():
            if accepted.answers is None:
                await journal.record(_user_of(accepted.message), Failed(error=error))
            else:
                self._inbox.withdraw(accepted.message.id)
        self._show_queue()

    async def end_what_cannot_wait(self, journal: Journal, error: ErrorInfo | None) -> None:
        """On a full disk: a turn that was running, and messages that were stopped. The rest waits for room."""
        if error and journal.turn and not journal.turn.is_suspended:
            await close_turn(journal, Failed(error=error), after_crash=True)
        for message in takewhile(lambda message: self._inbox.is_stopped(message.id), self._inbox.messages()):
            if journal.turn is None:
                await journal.record(_user_of(message), STOPPED)
        self._show_queue()

    async def _take_next(self, journal: Journal) -> None:
        turn, waiting = journal.turn, self._inbox.waiting()
        if answers := [accepted for accepted in waiting if accepted.answers is not None]:
            await self._answer(journal, turn, answers)
        elif turn is None:
            await self._begin_turn(journal, waiting)
        elif turn.question is None:
            await self._take_up(journal, turn)
        elif not (later := [accepted.message for accepted in waiting if accepted.seen_seq >= turn.question.seq]):
            self.acted = False
        elif not (turn.question.permissions or later[0].attachments or later[0].retry):
            await journal.record(
                Answer(tool_call_id=turn.question.tool_call_id, text=later[0].text, message_id=later[0].id)
            )
            self._show_queue()
        else:
            await close_turn(journal, Cancelled(reason=msg("A new message took its place.")), after_crash=True)
            await asyncio.sleep(0)  # A Stop for that turn lands here, and not in the new one.
            await self._begin_turn(journal, waiting)

    async def _answer(self, journal: Journal, turn: Turn | None, answers: Sequence[Accepted]) -> None:
        asked = {question.seq: question for question in (turn.questions if turn else ())}
        for accepted in answers:
            message = accepted.message
            if question := asked.get(accepted.answers or 0):
                await journal.record(
                    Answer(tool_call_id=question.tool_call_id, text=message.text, message_id=message.id)
                )
            else:
                self._inbox.withdraw(message.id)

    async def _take_up(self, journal: Journal, turn: Turn) -> None:
        """A turn that a command left is closed too: its options, such as `--yes`, went with that process."""
        info = self._parts.conversations.get(self._spec.owner, self._spec.id)
        if not (turn.user.message_id and info and datetime.now(UTC) - info.updated_at < TAKEN_UP_WITHIN):
            await close_turn(journal, Cancelled(reason=msg("The program that ran it has ended.")), after_crash=True)
        elif _fruitless_attempts(journal.events) >= MOST_ATTEMPTS:
            await close_turn(journal, Failed(error=_GIVEN_UP), after_crash=True)
        else:
            if self._parts.files:  # While it is down, the model would go on making calls whose results are lost.
                await self._parts.files.bucket.check()
            await journal.record(Notice(error=_TAKEN_UP, restart=True))

    async def _begin_turn(self, journal: Journal, waiting: Sequence[Accepted]) -> None:
        if not waiting:
            self.acted = False
            return
        try:
            await self._record_message(journal, waiting[0].message)
        except SkillseamError as fault:
            if fault.error.code != "conversation_conflict":  # Or it was withdrawn meanwhile, and the next is due.
                raise
        self._show_queue()

    async def _record_message(self, journal: Journal, message: Waiting) -> None:
        user, uploads = _user_of(message), Uploads(self._workspace, self._parts.files)
        try:
            with lost_files():
                sources = [await uploads.bring(file) for file in message.attachments]
            if self._spec.workspace:
                self._parts.checked_folder(self._spec.workspace)
            files = await asyncio.to_thread(copy_into, self._workspace, sources) if sources else ()
        except SkillseamError as fault:
            if fault.error.code == "store_failed":
                raise
            await journal.record(user, Failed(error=fault.error))
        else:
            await journal.record(user.model_copy(update={"attachments": tuple(files)}))
            for file in message.attachments:
                await uploads.discard(file.id)

    def _show_queue(self) -> None:
        self._parts.live.publish(self._spec.key, Queued(messages=self._inbox.messages()))


def _user_of(message: Waiting) -> User:
    return User(text=message.text, message_id=message.id, retry=message.retry, instructions=message.instructions)


def _fruitless_attempts(events: Sequence[StoredEvent]) -> int:
    since = takewhile(lambda event: not isinstance(event, User | Answer | ToolFinished), reversed(events))
    return 1 + sum(isinstance(event, Notice) and event.error.code == _TAKEN_UP.code for event in since)

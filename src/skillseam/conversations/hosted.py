"""A conversation as a server holds it: a message is accepted at once, and its turn needs no reader."""

import asyncio
import os
import secrets
from collections.abc import AsyncGenerator, AsyncIterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from skillseam.chat.executor import approval_in
from skillseam.chat.journal import Journal
from skillseam.chat.turn import Timeline, Turn
from skillseam.conversations.conversation import checked_text
from skillseam.conversations.dispatch import Dispatcher
from skillseam.conversations.following import follow
from skillseam.conversations.live import topic_of
from skillseam.conversations.parts import Parts
from skillseam.conversations.quotas import Quotas
from skillseam.conversations.stopping import check_turn, with_room
from skillseam.conversations.turns import TurnRunner
from skillseam.conversations.uploads import Uploads, check_size
from skillseam.manage.models.offers import check_model_allowed
from skillseam.protocol.attachment import Artifact, Attachment
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.events import (
    ConversationsChanged,
    Event,
    Final,
    Queued,
    StoredEvent,
    ToolFinished,
    User,
    Waiting,
)
from skillseam.protocol.messages import msg
from skillseam.store.conversations import ConversationInfo, ConversationSpec
from skillseam.store.inbox import Accepted
from skillseam.tools.changes.undo import UndoReport, undo_turn

MOST_WAITING = 50
RETRY_TURN = "turn"


@dataclass(frozen=True)
class Host:
    parts: Parts
    dispatcher: Dispatcher

    @cached_property
    def quotas(self) -> Quotas:
        return Quotas(self.parts)

    def create(
        self, user: str, *, agent: str | None = None, workspace: str | None = None, model: str | None = None
    ) -> "HostedConversation":
        spec = _checked(self.parts, ConversationSpec(user, secrets.token_hex(8), agent, workspace, model))
        self.parts.conversations.create(spec)
        return HostedConversation(self, spec)

    def open(self, user: str, conversation_id: str) -> "HostedConversation":
        """Another user's is as unknown as one that never was."""
        if spec := self.parts.conversations.spec(ConversationSpec(user, conversation_id).key):
            return HostedConversation(self, spec)
        raise _missing(conversation_id)

    async def take_up_open_turns(self) -> None:
        for key in self.parts.conversations.unfinished():
            await self.dispatcher.wake(key)

    async def wake_waiting(self) -> None:
        for key in self.parts.conversations.due():
            await self.dispatcher.revive(key)


class HostedConversation:
    def __init__(self, host: Host, spec: ConversationSpec) -> None:
        self._parts = host.parts
        self._dispatcher = host.dispatcher
        self._quotas = host.quotas
        self._store = host.parts.conversations
        self._inbox = self._store.inbox(spec)
        self.spec = spec
        self.workspace = host.parts.workspace_of(spec)
        self._uploads = Uploads(self.workspace, host.parts.files)

    @property
    def info(self) -> ConversationInfo:
        if info := self._store.get(self.spec.owner, self.spec.id):
            return info
        raise _missing(self.spec.id)

    @property
    def model(self) -> str:
        return TurnRunner(self._parts, self.spec).model

    def events(self, after: int = 0) -> list[StoredEvent]:
        return self._parts.transcript(self.spec).after(after)[0]

    def follow(self, after: int = 0) -> AsyncGenerator[Event]:
        return follow(self._parts, self.spec, min(after, self.info.last_seq))

    def waiting(self) -> tuple[Waiting, ...]:
        return self._inbox.messages()

    async def open_turn(self) -> Turn | None:
        return Turn.open_in((await self._parts.transcript(self.spec).read())[0])

    async def post(
        self,
        text: str,
        upload_ids: Sequence[str] = (),
        *,
        message_id: str | None = None,
        retry: str | None = None,
        instructions: str = "",
    ) -> str:
        """Store the message, and give its id. One whose id is known is not taken twice."""
        if not (message_id and self._inbox.knows(message_id)):
            if len(self._inbox.waiting()) >= MOST_WAITING:
                message = msg("{most_waiting} messages already wait in this conversation.", MOST_WAITING)
                raise SkillseamError("conversation", "rate_limited", message, msg("Wait for a turn to end."), True)
            await self._quotas.check_storage(self.spec.owner)
            files = tuple(map(self._uploads.find, dict.fromkeys(upload_ids)))
            text = await self._text_of_turn(retry) if retry else checked_text(text, may_be_empty=bool(files))
            message_id = message_id or f"message_{secrets.token_hex(8)}"
            waiting = Waiting(id=message_id, text=text, attachments=files, retry=retry, instructions=instructions)
            self._check_may_run()
            self._accept(Accepted(message=self._masked(waiting), seen_seq=self.info.last_seq))
            self._show_queue()
        await self._dispatcher.wake(self.spec.key)
        return message_id

    async def seed(self, exchanges: Sequence[tuple[str, str]]) -> None:
        """Begin with messages and answers that were made elsewhere."""
        events = [event for said, answer in exchanges for event in (User(text=said), Final(text=answer))]
        await Journal(self._parts.transcript(self.spec), lambda _: None, self._parts.masker(self.spec.owner)).record(
            *events
        )

    async def answer(self, text: str, *, tool_call_id: str | None = None, question_seq: int | None = None) -> str:
        """The first answer to a question stands. A call may ask twice, so `question_seq` says which one was shown."""
        turn = await self.open_turn()
        for question in turn.questions if turn else ():
            if tool_call_id in (None, question.tool_call_id) and question_seq in (None, question.seq):
                reply = approval_in(text) if question.permissions else checked_text(text, may_be_empty=False)
                waiting = self._masked(Waiting(id=f"answer/{question.seq}", text=reply))
                self._check_may_run()
                if self._accept(Accepted(message=waiting, seen_seq=question.seq, answers=question.seq)):
                    await self._dispatcher.wake(self.spec.key)
                    return waiting.id
        message = msg("That question is no longer waiting for an answer.")
        raise SkillseamError("conversation", "question_closed", message, msg("Send a message to go on."))

    def withdraw(self, message_id: str) -> None:
        message = next((message for message in self.waiting() if message.id == message_id), None)
        if not (message and self._inbox.withdraw(message_id)):
            raise SkillseamError(
                "conversation",
                "conversation_conflict",
                msg("That message is no longer waiting."),
                msg("Stop its turn instead."),
            )
        self._show_queue()

    async def cancel(self, turn: int | None = None, message_id: str | None = None) -> None:
        """The turn with this `seq`; or that of this message, begun or not; or else the one that is open or due now."""
        if turn is not None:
            check_turn(self._parts, self.spec, turn)
        elif message_id is None:
            waiting = self.waiting()  # First, or one that begins its turn meanwhile would be found in neither place.
            if found := await self.open_turn():
                turn = found.user.seq
            elif waiting:
                message_id = waiting[0].id
        elif not self._inbox.knows(message_id):
            message = msg("This conversation has no message {message_id!r}.", message_id)
            raise SkillseamError("conversation", "invalid_input", message, msg("Give the `id` that sending it gave."))
        if turn is None and message_id is not None:
            # The intake looks for this after it opens the turn, and we for the turn after this, so one finds the other.
            self._inbox.stop(message_id)
            if (found := await self.open_turn()) and found.user.message_id == message_id:
                turn = found.user.seq
            else:
                await self._dispatcher.wake(self.spec.key)
        if turn is not None:
            await self._dispatcher.cancel(self.spec, turn)

    async def delete(self) -> None:
        for accepted in self._inbox.waiting():
            self._inbox.withdraw(accepted.message.id)
        await self.cancel()
        await with_room(self._parts, TurnRunner(self._parts, self.spec).delete)

    async def undo(self, turn: int | None = None, *, force: bool = False) -> UndoReport:
        _check_folder_allowed(self._parts, self.spec)
        async with TurnRunner(self._parts, self.spec).alone():
            report = await asyncio.to_thread(undo_turn, self.workspace, turn, force=force)
        self._parts.live.publish(topic_of(self.spec.owner), ConversationsChanged())
        return report

    def rename(self, title: str) -> None:
        self._store.rename(self.spec, checked_text(title, may_be_empty=False))
        self._parts.live.publish(topic_of(self.spec.owner), ConversationsChanged())

    def choose(self, **choices: str | None) -> None:
        """The `model` and the `agent` count from the next turn. The `workspace` is fixed by the first message."""
        spec = _checked(self._parts, replace(self.spec, **choices))  # type: ignore[arg-type]
        if spec.workspace != self.spec.workspace and (self.info.last_seq or self.waiting()):
            message = msg(
                "The conversation {id} already works in {workspace}.",
                spec.id,
                self.spec.workspace or msg("its own folder"),
            )
            raise SkillseamError("conversation", "invalid_input", message, msg("Start a new one for this folder."))
        self._store.save_choices(spec)
        self.spec, self.workspace = spec, self._parts.workspace_of(spec)
        self._parts.live.publish(topic_of(spec.owner), ConversationsChanged())

    async def upload(self, name: str, chunks: AsyncIterable[bytes], size: int | None = None) -> Attachment:
        most_bytes = self._parts.settings.upload_megabytes * 2**20
        check_size(name, size or 0, most_bytes)
        await self._quotas.check_storage(self.spec.owner, size or 0)
        counted = self._quotas.metered(self.spec.owner, chunks) if size is None else chunks
        return await self._uploads.save(name, counted, most_bytes)

    async def uploaded(self, upload_id: str) -> Path:
        return await self._uploads.bring(self._uploads.find(upload_id))

    async def discard_upload(self, upload_id: str) -> None:
        await self._uploads.discard(self._uploads.find(upload_id).id)

    async def file(self, name: str) -> Path:
        """The real path of a workspace file. A link that a command left there leads nowhere else."""
        return await self._within(self.workspace.root / name, name)

    async def artifact(self, tool_call_id: str, index: int) -> tuple[Artifact, Path]:
        for event in self.events():
            if isinstance(event, ToolFinished) and event.tool_call_id == tool_call_id:
                for artifact in event.result.artifacts[index : index + 1]:
                    if artifact.path:
                        return artifact, await self._within(self.workspace.root / artifact.path, artifact.name)
        raise _no_file(f"{tool_call_id}/{index}")

    async def _within(self, path: Path, name: str) -> Path:
        _check_folder_allowed(self._parts, self.spec)
        workspace = self.workspace
        if "\0" in str(path):
            raise _no_file(name)
        if (shared := self._parts.files) and path.is_relative_to(workspace.private):
            if copy := await shared.fetch(workspace.private, path.relative_to(workspace.private)):
                return copy
            raise _no_file(name)
        real = Path(os.path.realpath(path))
        ours = real.is_relative_to(self._parts.settings.home)
        roots = [workspace.tmp, workspace.outputs, workspace.pictures]
        roots += [] if ours and workspace.bound else [workspace.root]
        if any(real.is_relative_to(root) for root in roots) and os.path.isfile(real):  # noqa: PTH113
            return real
        raise _no_file(name)

    async def _text_of_turn(self, retry: str) -> str:
        for turn in reversed(Timeline(*await self._parts.transcript(self.spec).read()).turns):
            if retry == RETRY_TURN or any(c.use.tool_call_id == retry and c.finished for c in turn.calls):
                return turn.user.text
        message = msg("There is no such call to run again.")
        raise SkillseamError("conversation", "invalid_input", message, msg("Ask for it anew."))

    def _accept(self, accepted: Accepted) -> bool:
        """False if this id was accepted before."""
        if self._inbox.add(accepted):
            return True
        if self._store.spec(self.spec.key) is None:
            raise _missing(self.spec.id)
        return False

    def _check_may_run(self) -> None:
        """Its choices are checked each time, since its owner may have been an admin when they were made."""
        _check_allowed(self._parts, self.spec)
        self._quotas.check_turns(self.spec)

    def _masked(self, waiting: Waiting) -> Waiting:
        return self._parts.masker(self.spec.owner, self.workspace).shape(waiting)

    def _show_queue(self) -> None:
        self._parts.live.publish(self.spec.key, Queued(messages=self.waiting()))


def _checked(parts: Parts, spec: ConversationSpec) -> ConversationSpec:
    scope = parts.scope_of(spec.agent)
    _check_allowed(parts, spec)
    if spec.model is not None:
        parts.seams.get_llm_service(scope, spec.model)
    return spec if spec.workspace is None else replace(spec, workspace=parts.checked_folder(spec.workspace))


def _check_allowed(parts: Parts, spec: ConversationSpec) -> None:
    if spec.model is not None:
        check_model_allowed(parts, spec.owner, spec.model)
    _check_folder_allowed(parts, spec)


def _check_folder_allowed(parts: Parts, spec: ConversationSpec) -> None:
    if spec.workspace is not None and not parts.is_admin(spec.owner):
        message = msg("Only an admin can work in a folder of the server's.")
        raise SkillseamError("auth", "admin_only", message, msg("Attach the files instead."))


def _missing(conversation_id: str) -> SkillseamError:
    message = msg("There is no conversation {id!r}.", conversation_id[:40])
    fix = msg("Choose one from the list, or start one.")
    return SkillseamError("conversation", "conversation_missing", message, fix)


def _no_file(name: str) -> SkillseamError:
    message = msg("The file {name} is not in this conversation's folders.", name[:200])
    return SkillseamError("attachment", "file_missing", message, msg("Ask for it to be made again."))

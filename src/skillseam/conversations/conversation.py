"""A conversation, as programs, the command and the server hold it. All that is said to it passes through its inbox."""

import secrets
import sys
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Sequence
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from skillseam.chat.executor import Asking, approval_in, is_approval
from skillseam.chat.turn import Turn
from skillseam.conversations.branches import Branching
from skillseam.conversations.checks import checked_text, message_of, missing, no_message, text_to_retry
from skillseam.conversations.dispatch import Dispatcher
from skillseam.conversations.file_list import files_of, zip_of
from skillseam.conversations.given import given_file
from skillseam.conversations.intake import RETRY_TURN, no_question
from skillseam.conversations.live import LiveEvents, watch
from skillseam.conversations.rules import Rules
from skillseam.conversations.senders import Sender
from skillseam.conversations.turns import Turns
from skillseam.conversations.undo import take_back
from skillseam.protocol.attachment import Attachment, ConversationFile
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.events import Event, ProcessInfo, Question, StoredEvent, Waiting
from skillseam.protocol.messages import msg
from skillseam.protocol.undo import UndoReport
from skillseam.store.attachments import FileName, check_files
from skillseam.store.conversations import ConversationInfo, ConversationSpec
from skillseam.store.folders import open_real
from skillseam.store.inbox import Accepted
from skillseam.store.stores import Stores


class Served(NamedTuple):
    """A server's messages outlast its process, and any process may run them. A program runs its own."""

    dispatcher: Dispatcher
    rules: Rules


class Conversation:
    """Get one from `Runtime.conversation()`. Nothing is stored until its first message."""

    def __init__(
        self, spec: ConversationSpec, stores: Stores, turns: Turns, live: LiveEvents, served: Served | None = None
    ) -> None:
        self.spec, self.id, self.agent = spec, spec.id, spec.agent
        self._stores, self._turns, self._live, self._served = stores, turns, live, served
        self._run = stores.run
        self._inbox = stores.conversations.inbox(spec)
        self._workspace = stores.workspace_of(spec)
        self._unread: dict[str, Sender] = {}

    @property
    def workspace(self) -> Path:
        return self._workspace.root

    @property
    def bound_folder(self) -> Path | None:
        """The workspace, if it is a folder of the user's own."""
        return self._workspace.root if self._workspace.bound else None

    @property
    def scope(self) -> str:
        """Register a provider here for this conversation alone."""
        return self._turns.scope_of(self.spec)

    @property
    def model(self) -> str:
        return self._turns.model_of(self.spec)

    @property
    def info(self) -> ConversationInfo:
        if info := self._stores.conversations.get(self.spec.owner, self.id):
            return info
        raise missing(self.id)

    async def read_info(self) -> ConversationInfo:
        """As `info`, with no wait for the event loop."""
        return await self._run(lambda: self.info)

    async def send(
        self, text: str, attachments: Sequence[FileName] = (), *, can_ask: bool = True, yes: bool = False
    ) -> AsyncIterator[Event]:
        """Run a turn. The events end with `final`, `error` or `cancelled`, or with a `question` to `answer`.

        While `ask_user` waits, a message without files is its answer. `yes` approves what a skill's capability lists.
        """
        async for event in self.follow(await self.post(text, attachments, can_ask=can_ask, yes=yes)):
            yield event

    async def retry(
        self, call_id: str = RETRY_TURN, *, can_ask: bool = True, yes: bool = False
    ) -> AsyncIterator[Event]:
        """Send the last message again; or that of the turn which made this call, and run the call again first.

        After a failure or the limit of steps, the model goes on from its last finished step instead.
        """
        async for event in self.follow(await self.post("", retry=call_id, can_ask=can_ask, yes=yes)):
            yield event

    async def answer(self, text: str, *, can_ask: bool = True, yes: bool = False) -> AsyncIterator[Event]:
        """Answer the waiting question, and go on with its turn. An approval takes `once`, `always` or `no`."""
        checked_text(text)
        if await self.question() is None:
            async with self._turns.locks.alone(self.spec):  # A running turn may be on its way to one.
                if await self.question() is None:
                    raise no_question()
        async for event in self.follow(await self.post_answer(text, sender=Sender(Asking(can_ask, yes)))):
            yield event

    async def resume(self, *, can_ask: bool = True, yes: bool = False) -> AsyncIterator[Event]:
        """Take up a turn that a process left open. A call that had started is reported, not run again."""
        self._turns.check_can_run(self.spec)
        self._turns.start(self.spec, sender := Sender(Asking(can_ask, yes)))
        async for event in sender.events():
            yield event

    async def post(
        self,
        text: str,
        attachments: Sequence[FileName] = (),
        *,
        can_ask: bool = True,
        yes: bool = False,
        steer: bool = False,
        replaces_question: bool = False,
        retry: str | None = None,
        uploads: Callable[[], Sequence[Attachment]] = tuple,
        message_id: str | None = None,
        instructions: str = "",
        time_zone: str | None = None,
        sender: Sender | None = None,
    ) -> str:
        """Accept a message, and give its id at once. It is taken up when the turn before it has ended, or asks.

        With `steer`, it joins the open turn at its next step instead. While an approval waits, a server's message
        waits too, unless it `replaces_question`. A program's ends that turn, unless it steers.
        A server takes a `message_id` that it knows only once, and then does not look for its `uploads`.
        """
        async with self._turns.locks.posting(self.spec):
            if self._served and message_id and bool(await self._run(self._inbox.knows, message_id)):
                await self._served.dispatcher.wake(self.spec.key)
                return message_id
            if self._served:
                await self._served.rules.check_message(self.spec)
            files = tuple(await self._run(uploads))
            text = (
                await text_to_retry(self._stores, self.spec, retry)
                if retry
                else checked_text(text, bool(attachments or files))
            )
            sender = sender or Sender(Asking(can_ask, yes))
            sender.files = check_files(attachments)
            message_id = message_id or f"message_{secrets.token_hex(8)}"
            steer = steer and not (sender.files or retry or instructions)
            beside = {"instructions": instructions, "time_zone": time_zone}
            message = Waiting(id=message_id, text=text, attachments=files, retry=retry, steer=steer, **beside)
            # A program reads on to its turn's end, so only a message that steers waits behind an unseen question.
            seen_seq = await self._run(self._last_seq) if self._served or steer else sys.maxsize
            waits = steer or (self._served and not (retry or replaces_question))
            if waits and (question := await self.question()) and question.permissions:
                seen_seq = question.seq - 1  # As if it had crossed the question.
            return await self._accept(Accepted(message=message, seen_seq=seen_seq), sender) or message_id

    async def post_answer(
        self,
        text: str,
        *,
        tool_call_id: str | None = None,
        question_seq: int | None = None,
        sender: Sender | None = None,
    ) -> str:
        """The first answer to a question stands. A call may ask twice, so `question_seq` says which one was shown."""
        turn = await self.open_turn()
        for question in turn.questions if turn else ():
            if tool_call_id in (None, question.tool_call_id) and question_seq in (None, question.seq):
                reply = approval_in(text) if question.permissions else checked_text(text)
                message = Waiting(id=f"answer/{question.seq}", text=reply)
                accepted = Accepted(message=message, seen_seq=question.seq, answers=question.seq)
                if message_id := await self._accept(accepted, sender or Sender()):
                    return message_id
        closed = msg("That question is no longer waiting for an answer.")
        raise SkillseamError("conversation", "question_closed", closed, msg("Send a message to go on."))

    async def post_if_answer(self, question: Question, text: str) -> str | None:
        """For a front end that has only messages. An approval is answered by its own few words, and by no others."""
        if question.permissions and not is_approval(text):
            return None
        return await self.post_answer(text, question_seq=question.seq)

    def follow(self, message_id: str) -> AsyncIterator[Event]:
        """The events that a message posted here brings about, once. Cancelling their reader cancels its turn."""
        if message_id not in self._unread:
            raise no_message(message_id)
        return self._unread.pop(message_id).events()

    async def watch(self, after: int = 0) -> AsyncGenerator[Event]:
        """The stored events after this `seq`, then each as it happens, whoever sends the messages."""
        after = min(after, (await self.read_info()).last_seq)
        async with aclosing(watch(self._stores, self._live, self.spec, after, self.processes)) as events:
            async for event in events:
                yield event

    def waiting(self) -> tuple[Waiting, ...]:
        """The messages whose turns have not begun."""
        return self._inbox.messages()

    def withdraw(self, message_id: str) -> None:
        """Take back a message whose turn has not begun."""
        if not (any(message.id == message_id for message in self.waiting()) and self._inbox.withdraw(message_id)):
            message = msg("That message is no longer waiting.")
            raise SkillseamError("conversation", "conversation_conflict", message, msg("Stop its turn instead."))
        self._live.show_queue(self.spec.key, self._inbox)

    async def cancel(self, turn: int | None = None, message_id: str | None = None) -> None:
        """Stop a turn, be it running or waiting for an answer, and its commands with it.

        `turn` is the `seq` of its `user` event. By default it is the open one, and a program's own waiting messages go
        too. Another program's turn is left alone. A server also knows a turn that has not begun by its `message_id`.
        """
        if turn is not None:
            # A wrong number must not pass for a turn that has ended, while the one that was meant runs on.
            await message_of(self._stores, self.spec, turn)
        elif self._served:
            turn = await self._stop_message(self._served.dispatcher, message_id)
        else:
            running, found = self._turns.tasks_of(self.spec.key), await self.open_turn()
            turn = found.user.seq if found else None
            await self._turns.stop_own(running)
        if turn is not None:
            await (self._served.dispatcher if self._served else self._turns).cancel(self.spec, turn)

    async def events(self, after: int = 0) -> list[StoredEvent]:
        return (await self._run(self._stores.transcript(self.spec).after, after))[0]

    async def open_turn(self) -> Turn | None:
        return await self._turns.open_turn(self.spec)

    async def question(self) -> Question | None:
        """The question that the open turn waits on."""
        return turn.question if (turn := await self.open_turn()) else None

    async def undo(self, turn: int | None = None, *, force: bool = False) -> UndoReport:
        """Take back a turn's changes to files, by default the latest's. `force` also takes back later edits."""
        return await self._undo(turn, force, redo=False)

    async def redo(self, turn: int | None = None, *, force: bool = False) -> UndoReport:
        """Take back an undo, by default the latest."""
        return await self._undo(turn, force, redo=True)

    async def branch(self, before: int | None = None, *, undo: bool = False) -> "Conversation":
        """A new conversation with the history and the files from before the message with this `seq`, or the latest.

        A bound folder is shared, and stays as it is, unless `undo` takes back this conversation's later turns there.
        """
        await self._check_folder()
        spec = await self._branching().make((await message_of(self._stores, self.spec, before)).seq, undo=undo)
        self._live.conversations_changed(spec.owner)
        return Conversation(spec, self._stores, self._turns, self._live, self._served)

    async def again(
        self,
        turn: int | None = None,
        text: str | None = None,
        *,
        undo: bool = False,
        without: Sequence[str] = (),
        **options: Any,
    ) -> tuple["Conversation", str]:
        """Post a message again in a `branch`, with its files but those it goes `without`, and as `text` if given.

        Gives the branch, and the id to `follow` there. The `options` are those of `post`.
        """
        message = await message_of(self._stores, self.spec, turn)
        said, retry = (message.text, message.retry) if text is None else (text, None)
        kept = [index for index, file in enumerate(message.attachments) if file.name not in without]
        checked_text(said, bool(retry or kept))
        branch = await self.branch(message.seq, undo=undo)
        try:
            uploads = await self._branching().attach_again(message, kept, branch.spec)
            options = {"instructions": message.instructions} | options
            return branch, await branch.post(said, retry=retry, uploads=lambda: uploads, **options)
        except SkillseamError:
            await branch.delete()
            raise

    async def _check_folder(self) -> None:
        if self._served:
            await self._run(self._served.rules.check_folder, self.spec)

    def _branching(self) -> Branching:
        return Branching(self._stores, self._turns, self.spec, self._served.rules.quotas if self._served else None)

    async def open_file(self, seq: int, index: int = 0) -> BinaryIO:
        """One of the attachments or artifacts of the event with this `seq`, as it was then."""
        return open_real((await given_file(self._stores, self.spec, seq, index))[1])

    async def files(self) -> list[ConversationFile]:
        """Deliverables first, then attachments, then the rest. `open_file` gives each of their versions."""
        await self._check_folder()
        return await files_of(self._stores, self.spec)

    async def zip(self) -> Iterator[bytes]:
        """The latest version of each of its `files`, as the pieces of one zip."""
        return await zip_of(self._stores, self.spec, await self.files())

    async def _undo(self, turn: int | None, force: bool, *, redo: bool) -> UndoReport:
        await self._check_folder()
        report = await take_back(self._stores, self._turns, self.spec, turn, force=force, redo=redo)
        self._live.conversations_changed(self.spec.owner)
        return report

    def processes(self) -> tuple[ProcessInfo, ...]:
        """What its commands have left running, in this program or another."""
        return self._turns.processes.running(self.spec.key)

    async def stop_process(self, process_id: str) -> None:
        await self._turns.processes.stop(self.spec.key, process_id)

    async def set_read_only(self, read_only: bool) -> None:
        """From the next turn, no tool or command changes the workspace. Its processes are ended, since they could."""
        self.spec = replace(self.spec, read_only=read_only)
        await self._run(self._stores.conversations.create, self.spec)
        await self._run(self._stores.conversations.save_read_only, self.spec)
        if read_only:
            await self._turns.processes.stop_all(self.spec.key)
        self._live.conversations_changed(self.spec.owner)

    def rename(self, title: str) -> None:
        title = checked_text(title)
        if not self._served:
            self._stores.conversations.create(self.spec)
        self._stores.conversations.rename(self.spec, title)
        self._live.conversations_changed(self.spec.owner)

    async def delete(self) -> None:
        """Remove the transcript and our own files. A bound folder is never touched."""
        for accepted in await self._run(self._inbox.waiting):
            await self._run(self._inbox.withdraw, accepted.message.id)
        await (self.cancel() if self._served else self._turns.stop_own(self._turns.tasks_of(self.spec.key)))
        await self._turns.delete(self.spec)

    async def _accept(self, accepted: Accepted, sender: Sender) -> str | None:
        """Gives its id, or None if that was accepted before."""
        masker = await self._run(self._stores.masker, self.spec.owner, self._workspace)
        await masker.look()
        message = masker.shape(accepted.message)
        if not self._served:
            self._turns.check_can_run(self.spec)
            sender.message_id = self._turns.senders.new_id()
            message = message.model_copy(update={"id": sender.message_id})
        accepted = accepted.model_copy(update={"message": message})
        if self._served:
            async with self._served.rules.admitted(self.spec):
                is_new = await self._run(self._inbox.add, accepted)
            if not is_new and await self.read_info():  # Which raises if it has just been deleted.
                return None
            await self._run(self._live.show_queue, self.spec.key, self._inbox)
            await self._served.dispatcher.wake(self.spec.key)
        else:
            await self._run(self._stores.conversations.accept, self.spec, accepted)
            self._turns.senders.steering |= {message.id: sender} if message.steer else {}
            self._turns.start(self.spec, sender)
            self._unread[message.id] = sender
        return message.id

    def _last_seq(self) -> int:
        stored = self.info if self._served else self._stores.conversations.get(self.spec.owner, self.id)
        return stored.last_seq if stored else 0

    async def _stop_message(self, dispatcher: Dispatcher, message_id: str | None) -> int | None:
        """Gives the turn to stop, if the message has begun one. With none named, it is the turn that is open or due."""
        if message_id is None:
            # First, or one that begins its turn meanwhile would be found in neither place.
            waiting = await self._run(self.waiting)
            if (found := await self.open_turn()) or not waiting:
                return found.user.seq if found else None
            message_id = waiting[0].id
        elif not await self._run(self._inbox.knows, message_id):
            raise no_message(message_id)
        # The intake looks for this after it opens the turn, and we for the turn after this, so one finds the other.
        await self._run(self._inbox.stop, message_id)
        if (found := await self.open_turn()) and found.user.message_id == message_id:
            return found.user.seq
        await dispatcher.wake(self.spec.key)
        return None

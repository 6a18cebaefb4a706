"""Runs one conversation's turns as tasks, one at a time across processes, and relays their events."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import cast

from filelock import FileLock, Timeout

from skillseam.chat.executor import Asking
from skillseam.chat.journal import Journal
from skillseam.chat.loop import advance, close_turn
from skillseam.chat.model_requests import ModelRequests
from skillseam.chat.planner import Planner
from skillseam.chat.snapshot import Snapshot, take_snapshot, with_model
from skillseam.chat.turn import attachments_in
from skillseam.conversations.live import skills_changed, topic_of
from skillseam.conversations.parts import Holder, Parts, make_folders
from skillseam.conversations.stopping import open_turn, with_room
from skillseam.manage.models.offers import check_model_allowed
from skillseam.observing.turns import ObservedExecutor, observed_model, observed_turn
from skillseam.protocol.attachment import Attachment
from skillseam.protocol.capability import Capability
from skillseam.protocol.errors import ErrorInfo, SkillseamError, full_disk
from skillseam.protocol.events import (
    Cancelled,
    ConversationsChanged,
    Ending,
    Event,
    Failed,
    Notice,
    Progress,
    StoredEvent,
    User,
)
from skillseam.protocol.messages import msg
from skillseam.protocol.text import well_formed
from skillseam.readers.tables.cache import sweep
from skillseam.seams.context import CallContext
from skillseam.store.conversations import ConversationSpec
from skillseam.store.folders import remove_folder
from skillseam.store.transcript import SqlTranscript
from skillseam.team.folders import pull_conversation

LOCK_POLL_SECONDS = 0.05
CONVERSATIONS_WATCHED = 100

STOPPED = Cancelled(reason=msg("You stopped it."))

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Handover:
    """How a turn passes from one process to the next."""

    leave_open: Callable[[], bool] = lambda: False
    """Asked when the task is cancelled: true if that is not to end the turn, since another process will take it up."""
    writer: int | None = None
    """Where no lock spans the machines: a number that is higher for each process that takes the conversation."""


class TurnRunner:
    def __init__(self, parts: Parts, spec: ConversationSpec) -> None:
        self._parts = parts
        self._spec = spec
        self._workspace = parts.workspace_of(spec)

    @property
    def scope(self) -> str:
        return f"{self._parts.scope_of(self._spec.agent)}/{self._spec.key}"

    @property
    def model(self) -> str:
        return self._spec.model or self._parts.model_of(self._spec.agent)

    async def run(self, begin: Callable[[Journal], Awaitable[None]], asking: Asking) -> AsyncIterator[Event]:
        """Cancelling the reader cancels the turn. A reader that merely stops reading does not."""
        queue: asyncio.Queue[Event | None] = asyncio.Queue()
        task = asyncio.create_task(self.turn(begin, asking, Handover(), queue.put_nowait))
        self._parts.running[task] = self._spec.key
        task.add_done_callback(self._parts.running.pop)
        task.add_done_callback(lambda _: queue.put_nowait(None))
        try:
            while (event := await queue.get()) is not None:
                yield event
        except asyncio.CancelledError:
            await stop([task])
            raise
        if not task.cancelled():
            task.result()

    async def cancel(self, turn: int) -> None:
        """End this turn, if it is still the open one."""

        async def close() -> None:
            journal = self._journal(self._parts.transcript(self._spec))
            # A turn whose lock is held is another process's, and is left to it.
            with suppress(Timeout), self._lock().acquire(blocking=False):
                await journal.load()
                if journal.turn and journal.turn.user.seq == turn:
                    await close_turn(journal, STOPPED, after_crash=True)

        if (holder := self._parts.holders.get(self._spec.key)) and holder.user and holder.user.seq == turn:
            await stop([holder.task])
        if await open_turn(self._parts, self._spec):
            await with_room(self._parts, close)

    async def close(self, up_to: int, handover: Handover) -> None:
        """End the open turn, unless it began after this `seq`."""
        async with self.without_files(handover) as journal:
            if journal.turn and journal.turn.user.seq <= up_to:
                await close_turn(journal, STOPPED, after_crash=True)

    @asynccontextmanager
    async def without_files(self, handover: Handover) -> AsyncIterator[Journal]:
        """Enough to end a turn, which must be possible whatever has become of the file store."""
        async with self.alone():
            journal = self._journal(self._claimed(handover))
            await journal.load()
            yield journal

    async def delete(self) -> None:
        async with self.alone():
            self._parts.conversations.delete(self._spec)
            self._parts.recent.forget(self._spec.key)
        if self._parts.files:
            await self._parts.files.drop(self._workspace.private)
        await asyncio.to_thread(remove_folder, self._workspace.private)
        await asyncio.to_thread(sweep, self._parts.settings.cache / "tables")
        self._parts.live.publish(topic_of(self._spec.owner), ConversationsChanged())

    @asynccontextmanager
    async def alone(self, show: Callable[[Event], None] | None = None) -> AsyncIterator[None]:
        """The lock dies with its process, so whoever holds it knows that an open turn is nobody's."""
        lock = self._lock()
        while True:
            try:
                lock.acquire(blocking=False)
                break
            except Timeout:
                if show:
                    show(Progress(text=msg("Waiting for this conversation's current turn to end.")))
                    show = None
                await asyncio.sleep(LOCK_POLL_SECONDS)
        try:
            os.utime(self._workspace.private)
            yield
        finally:
            lock.release()

    def _lock(self) -> FileLock:
        self._workspace.private.mkdir(parents=True, exist_ok=True)
        return FileLock(self._workspace.private / "turn.lock", thread_local=False)

    def _claimed(self, handover: Handover) -> SqlTranscript:
        transcript = self._parts.transcript(self._spec)
        if handover.writer is not None:
            transcript.claim(handover.writer)
        return transcript

    @asynccontextmanager
    async def _open(self, handover: Handover, show: Callable[[Event], None]) -> AsyncIterator[Journal]:
        transcript, recent = self._claimed(handover), self._parts.recent
        transcript.files = await pull_conversation(self._parts, self._workspace)
        make_folders(self._workspace)
        journal = self._journal(transcript, show)
        await journal.masker.look(self._workspace.tmp)
        await journal.load(recent.take(self._spec.key, transcript))
        compaction = journal.history.timeline.compaction
        self._parts.holders[self._spec.key] = Holder(cast("asyncio.Task[None]", asyncio.current_task()), journal)
        try:
            yield journal
        finally:
            del self._parts.holders[self._spec.key]
        if journal.history.timeline.compaction is compaction:  # Or it has shrunk, and is measured by reading it again.
            recent.keep(self._spec.key, transcript, journal.history)

    def _journal(self, transcript: SqlTranscript, show: Callable[[Event], None] = lambda _: None) -> Journal:
        live, key, owner = self._parts.live, self._spec.key, self._spec.owner

        def publish(event: Event) -> None:
            live.publish(key, event)
            if isinstance(event, User | Ending):
                live.publish(topic_of(owner), ConversationsChanged())
            show(event)

        return Journal(transcript, publish, self._parts.masker(owner, self._workspace))

    async def turn(
        self,
        begin: Callable[[Journal], Awaitable[None]],
        asking: Asking,
        handover: Handover,
        show: Callable[[Event], None] = lambda _: None,
    ) -> None:
        async with self.alone(show), self._open(handover, show) as journal:
            await begin(journal)
            with observed_turn(self._spec, journal):
                try:
                    await self._advance(journal, asking)
                except asyncio.CancelledError:
                    if not handover.leave_open():
                        await close_turn(journal, STOPPED)
                    raise
                except Exception as fault:
                    error = _explained(fault)
                    if handover.writer is not None and error.code == "store_failed":
                        # The turn is tried again when the shared stores are back.
                        raise SkillseamError(error.kind, error.code, error.message, error.fix, True) from fault
                    await close_turn(journal, Failed(error=error), after_crash=True)

    async def _advance(self, journal: Journal, asking: Asking) -> None:
        if (turn := journal.turn) is None or turn.is_suspended:
            return
        parts = self._parts
        if self._spec.model:  # It may have gone off offer while the message waited.
            check_model_allowed(parts, self._spec.owner, self._spec.model)
        choices = parts.choices(self._spec.owner)
        context = CallContext(
            scope=self.scope,
            user=self._spec.owner,
            workspace=self._workspace,
            attachments=_attachments(journal.events, self._workspace.root),
            grants=choices,
            turn=turn.user.seq,
            masker=journal.masker,
        )
        if faults := await parts.seams.prepare_tools(self.scope):
            await journal.record(*(Notice(error=fault) for fault in faults))
        snapshot = await take_snapshot(parts.seams, context, self.model, choices.disabled_origins())
        self._report_changes(journal, {skill.skill_key: skill for skill in snapshot.context.skills})
        others = [model for model in parts.settings.fallback_models if model != snapshot.model]

        async def fall_back(model: str) -> Snapshot:
            return observed_model(await with_model(parts.seams, snapshot.context, model))

        fallbacks = [partial(fall_back, model) for model in others]
        requests = ModelRequests(observed_model(snapshot), journal, parts.learned_traits, fallbacks)
        planner = Planner(snapshot.context, journal, requests, parts.ranker, parts.settings.max_steps)
        await advance(journal, planner, ObservedExecutor(snapshot.context, asking))

    def _report_changes(self, journal: Journal, skills: dict[str, Capability]) -> None:
        watched = self._parts.last_skills
        before = watched.pop(self._spec.key, None)
        watched[self._spec.key] = skills
        if len(watched) > CONVERSATIONS_WATCHED:
            del watched[next(iter(watched))]
        if before is not None and before != skills:
            journal.announce(skills_changed(before, skills))


async def stop(tasks: list[asyncio.Task[None]]) -> None:
    left = set(tasks)
    while left:
        for task in left:
            # A second cancel would interrupt the first one's clean-up.
            if not task.cancelling():
                task.cancel()
        # The first may have been the task's own timeout, after which it goes on. So look again.
        _, left = await asyncio.wait(left, timeout=0.1)


def _attachments(events: Sequence[StoredEvent], root: Path) -> list[Attachment]:
    """A file sent twice counts once, at its later place. Paths come from names, so a moved home still works."""
    files: dict[str, Attachment] = {}
    for file in attachments_in(events):
        files.pop(file.name, None)
        files[file.name] = file.model_copy(update={"path": str(root / file.name)})
    return list(files.values())


def _explained(fault: Exception) -> ErrorInfo:
    while isinstance(fault, ExceptionGroup):
        fault = fault.exceptions[0]
    if isinstance(fault, SkillseamError):
        return fault.error
    if error := full_disk(fault):
        return error
    log.error("A turn failed unexpectedly.", exc_info=fault)
    message = well_formed(msg("The turn failed unexpectedly: {name}: {fault}.", type(fault).__name__, fault))
    fix = msg("Send the message again. If it recurs, report it with the output of the same command after `--debug`.")
    return ErrorInfo(kind="conversation", code="internal_error", message=message, fix=fix)

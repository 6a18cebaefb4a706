"""Runs turns, one at a time in a conversation across processes, and publishes their events."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, cast

from filelock import Timeout

from skillseam.chat.guide import Guide
from skillseam.chat.journal import Journal
from skillseam.chat.loop import close_turn
from skillseam.chat.turn import Turn, attachments_now
from skillseam.conversations.calls import Calls
from skillseam.conversations.intake import STOPPED, Intake
from skillseam.conversations.live import LiveEvents
from skillseam.conversations.locks import Locks
from skillseam.conversations.processes import ProcessRecords
from skillseam.conversations.recent import RecentTurns
from skillseam.conversations.senders import Sender, Senders
from skillseam.conversations.steps import Approving, Steps
from skillseam.conversations.subagents import Family, Subagents
from skillseam.conversations.upkeep import after_deletion, before_turn
from skillseam.observing.turns import observed_turn
from skillseam.protocol.attachment import Attachment
from skillseam.protocol.errors import ErrorInfo, SkillseamError, full_disk
from skillseam.protocol.events import Cancelled, Delta, Ending, Event, Failed, Notice, User
from skillseam.protocol.messages import msg, on_page
from skillseam.protocol.model import ModelTraits
from skillseam.protocol.text import well_formed
from skillseam.readers.tables.cache import sweep
from skillseam.seams.context import CallContext
from skillseam.seams.ports import PassingGrants, Ranker
from skillseam.seams.workspace import real_path
from skillseam.settings import Settings
from skillseam.settings.models import check_on_offer
from skillseam.store.audit import actor
from skillseam.store.conversations import ConversationSpec
from skillseam.store.reserve import lacks_room
from skillseam.store.stores import make_folders
from skillseam.store.transcript import SqlTranscript
from skillseam.system.folders import remove_folder
from skillseam.system.tasks import stop

log = logging.getLogger(__name__)
_BOUNDS = User | Ending


@dataclass(frozen=True)
class Handover:
    """How a turn passes from one process to the next."""

    leave_open: Callable[[], Awaitable[bool]] | None = None
    """Asked when the task is cancelled: true if that is not to end the turn, since another process will take it up."""
    writer: int | None = None
    """Where no lock spans the machines: a number that is higher for each process that takes the conversation."""


class Holder(NamedTuple):
    """The task that has a conversation's lock. It runs one turn at most, so cancelling it reaches no other."""

    task: asyncio.Task[Any]
    journal: Journal

    @property
    def user(self) -> User | None:
        return self.journal.turn.user if self.journal.turn else None


class Turns:
    def __init__(
        self,
        settings: Settings,
        calls: Calls,
        ranker: Ranker,
        live: LiveEvents,
        catch_up: Callable[[], Awaitable[None]],
        guide_for: Callable[[ModelTraits], Guide],
    ) -> None:
        """`catch_up` brings what other machines have installed."""
        self._settings, self._calls, self._live, self._catch_up = settings, calls, live, catch_up
        self._stores, self._seams = calls.stores, calls.seams
        self.locks = Locks(calls.stores)
        self.recent = RecentTurns()
        self.senders = Senders(settings.cache / "senders")
        self.processes = ProcessRecords(calls.stores, live, calls.processes, self.senders, self._tell_of_processes)
        self.steps = Steps(settings, calls.seams, ranker, guide_for)
        self.running: dict[asyncio.Task[Any], str] = {}
        """Turns in progress, each with its conversation's key."""
        self._attending: dict[asyncio.Task[None], asyncio.Task[Any]] = {}
        self.holders: dict[str, Holder] = {}
        """By conversation's key, from before the task stores anything."""

    def scope_of(self, spec: ConversationSpec) -> str:
        return f"{self._settings.scope_of(spec.agent)}/{spec.key}"

    def model_of(self, spec: ConversationSpec) -> str:
        return spec.model or self._settings.model_of(spec.agent)

    def check_model(self, spec: ConversationSpec) -> None:
        self._seams.get_llm_service(self.scope_of(spec), self.model_of(spec))

    def check_can_run(self, spec: ConversationSpec) -> None:
        self.check_model(spec)
        if spec.workspace:
            self._stores.checked_folder(spec.workspace)

    async def warm(self, spec: ConversationSpec, file: Path | None = None) -> None:
        """For a message that is being typed. Its `file` is read where it lies."""
        scope, context = self.scope_of(spec), None
        if file and (path := real_path(file)).is_file():
            workspace = replace(self._stores.workspace_of(spec), root=path.parent, read_only=True)
            coming = Attachment(id="coming", name=path.name, media_type="", size=path.stat().st_size, path=str(path))
            tools = self._seams.freeze_tools(scope, spec.owner)
            context = CallContext(scope, spec.owner, workspace=workspace, attachments=[coming], tools=tools)
        await self.steps.warm(scope, self.model_of(spec), context)

    async def open_turn(self, spec: ConversationSpec) -> Turn | None:
        return Turn.open_in((await self._stores.transcript(spec).read())[0])

    def start(self, spec: ConversationSpec, sender: Sender) -> None:
        """Run a program's own message, as a task."""
        task = sender.task = asyncio.create_task(self.run(spec, Handover(), sender))
        self.running[task] = spec.key
        task.add_done_callback(self.running.pop)

        def has_begun() -> bool:
            return bool((holder := self.holders.get(spec.key)) and holder.task is task)

        sender.attending = asyncio.create_task(sender.attend(self._stores.database, spec.key, has_begun))
        self._attending[sender.attending] = task
        sender.attending.add_done_callback(self._attending.pop)

    async def run_next(self, key: str, handover: Handover) -> bool:
        """For a server. Its choices are read each time, since the model or the agent may be changed between turns."""
        if (spec := await self._spec_of(key)) is None:
            return False
        actor.set(spec.owner)
        return await self.run(spec, handover)

    async def run(self, spec: ConversationSpec, handover: Handover, sender: Sender | None = None) -> bool:
        """Take up the open turn, or begin the next. False when there is nothing more to do until a person acts."""
        intake = Intake(spec, self._stores, self._live, self.senders, sender)

        async def end(ending: Callable[[Journal], Awaitable[None]]) -> None:
            async with self._without_files(spec, handover) as journal:
                await ending(journal)

        if not sender and (conflict := await self.processes.conflict(spec.key)):
            if await intake.has_more():
                await end(partial(intake.refuse, error=conflict.error))
            return False
        try:
            # A program's messages queue here in the order of their posting, so nothing is awaited before.
            async with self.locks.alone(spec, sender.show if sender else None):
                if sender and (conflict := await self.processes.conflict(spec.key)):
                    raise conflict
                if sender and (stored := await self._spec_of(spec.key)):  # It may have been set elsewhere.
                    spec = replace(spec, read_only=stored.read_only)
                    intake = Intake(spec, self._stores, self._live, self.senders, sender)
                async with self._opened(spec, handover, sender) as journal:
                    await self.processes.record(spec.key, journal, lost_too=True)
                    await intake.begin(journal)
                    if not sender or intake.acted:
                        await self._to_its_end(spec, journal, intake, handover, sender or Sender())
        except (SkillseamError, OSError) as fault:
            error = fault.error if isinstance(fault, SkillseamError) else full_disk(fault)
            # Of several workers, another may have room.
            if lacks_room(fault) and handover.writer is None and not sender:
                await self._stores.with_room(partial(end, partial(intake.end_what_cannot_wait, error=error)))
            if sender or not (error and error.code == "file_missing"):
                raise
            await end(partial(intake.refuse, error=error))
        return not sender and await intake.has_more()

    def tasks_of(self, key: str) -> list[asyncio.Task[Any]]:
        return [task for task, its_key in self.running.items() if its_key == key]

    async def stop_own(self, tasks: Collection[asyncio.Task[Any]]) -> None:
        """And wait until the messages that they had not begun are taken back."""
        await stop(tasks)
        if attending := [one for one, task in self._attending.items() if task.done()]:
            await asyncio.wait(attending)

    async def cancel(self, spec: ConversationSpec, turn: int) -> None:
        """End this turn, if it is still the open one."""

        async def close() -> None:
            journal = self.journal_of(spec, self._stores.transcript(spec))
            # A turn whose lock is held is another process's, and is left to it.
            with suppress(Timeout), self.locks.file_lock(spec).acquire(blocking=False):
                await journal.load()
                if journal.turn and journal.turn.user.seq == turn:
                    await close_turn(journal, STOPPED, after_crash=True)

        if (holder := self.holders.get(spec.key)) and holder.user and holder.user.seq == turn:
            await stop([holder.task])
        if await self.open_turn(spec):
            await self._stores.with_room(close)

    async def close(self, spec: ConversationSpec, up_to: int, handover: Handover) -> None:
        """End the open turn, unless it began after this `seq`."""
        async with self._without_files(spec, handover) as journal:
            if journal.turn and journal.turn.user.seq <= up_to:
                await close_turn(journal, STOPPED, after_crash=True)

    async def delete(self, spec: ConversationSpec) -> None:
        async def delete_rows() -> None:
            async with self.locks.alone(spec):
                await self._stores.run(self._stores.conversations.delete, spec)
                self.recent.forget(spec.key)

        await self.processes.forget(spec.key)
        await self._stores.with_room(delete_rows)
        private = self._stores.workspace_of(spec).private
        if files := self._stores.files:
            await self._stores.with_room(partial(files.drop, private))
        await asyncio.to_thread(remove_folder, private)
        await asyncio.to_thread(after_deletion, self._stores, spec)
        await asyncio.to_thread(sweep, self._settings.cache / "tables")
        self._stores.database.keep_reserve()  # Before another program takes the room that this has freed.
        self._live.conversations_changed(spec.owner)

    async def aclose(self) -> None:
        await self.stop_own(self.running)
        await self.processes.aclose()
        self.senders.close()

    async def _tell_of_processes(self, key: str) -> None:
        if spec := await self._spec_of(key):
            async with self.locks.alone(spec):
                if await self._spec_of(key):
                    async with self._opened(spec, Handover(), None) as journal:
                        return await self.processes.record(key, journal, lost_too=True)
        self.processes.here.news.pop(key, None)
        return None

    async def _spec_of(self, key: str) -> ConversationSpec | None:
        return await self._stores.run(self._stores.conversations.spec, key)

    async def _claimed(self, spec: ConversationSpec, handover: Handover) -> SqlTranscript:
        transcript = self._stores.transcript(spec)
        if handover.writer is not None:
            await self._stores.run(transcript.claim, handover.writer)
        return transcript

    @asynccontextmanager
    async def _without_files(self, spec: ConversationSpec, handover: Handover) -> AsyncIterator[Journal]:
        """Enough to end a turn, which must be possible whatever has become of the file store."""
        async with self.locks.alone(spec):
            journal = self.journal_of(spec, await self._claimed(spec, handover))
            await journal.load()
            yield journal

    @asynccontextmanager
    async def _opened(
        self, spec: ConversationSpec, handover: Handover, sender: Sender | None
    ) -> AsyncIterator[Journal]:
        transcript, workspace = await self._claimed(spec, handover), self._stores.workspace_of(spec)
        transcript.files = await self._stores.pull(workspace, is_latest=self.processes.has_any(spec.key))
        await self._catch_up()
        make_folders(workspace)
        await before_turn(self._stores, spec)
        journal = self.journal_of(spec, transcript, sender)
        await self._stores.run(self._stores.secrets.refresh, spec.owner)  # One may only just have been saved.
        await journal.masker.look(workspace.tmp)
        await journal.load(await self.recent.take(spec.key, transcript))
        await asyncio.sleep(0)  # A cancel that came during a query lands here, while nothing is stored yet.
        compaction = journal.history.timeline.compaction
        self.holders[spec.key] = Holder(cast("asyncio.Task[Any]", asyncio.current_task()), journal)
        try:
            yield journal
        finally:
            del self.holders[spec.key]
        if journal.history.timeline.compaction is compaction:  # Or it has shrunk, and is measured by reading it again.
            self.recent.keep(spec.key, transcript, journal.history)

    def journal_of(self, spec: ConversationSpec, transcript: SqlTranscript, sender: Sender | None = None) -> Journal:
        key = spec.key

        def publish(event: Event) -> None:
            self._live.publish(key, event)
            if type(event) is not Delta and isinstance(event, _BOUNDS):
                self._live.conversations_changed(spec.owner)
                if isinstance(event, User):  # Another program may have taken the answer to a process's question.
                    self.processes.here.abandon(key)
                if isinstance(event, Cancelled | Failed):
                    self.processes.abandon(key)
            if sender:
                sender.show(event)

        masker = self._stores.secrets.masker(spec.owner, self._stores.workspace_of(spec).root)
        return Family(Journal(transcript, publish, masker)).journal

    async def _to_its_end(
        self, spec: ConversationSpec, journal: Journal, intake: Intake, handover: Handover, sender: Sender
    ) -> None:
        with observed_turn(spec, journal):
            try:
                if (turn := journal.turn) and not turn.is_suspended:
                    await self._advance(spec, journal, intake, turn, sender)
            except asyncio.CancelledError:
                if not (handover.leave_open and await handover.leave_open()):
                    await close_turn(journal, STOPPED)
                raise
            except Exception as fault:
                error = _explained(fault)
                if handover.writer is not None and error.code == "store_failed":
                    # The turn is tried again when the shared stores are back.
                    raise SkillseamError(error.kind, error.code, error.message, error.fix, True) from fault
                await close_turn(journal, Failed(error=error), after_crash=True)

    async def _advance(
        self, spec: ConversationSpec, journal: Journal, intake: Intake, turn: Turn, sender: Sender
    ) -> None:
        settings, scope, workspace = self._settings, self.scope_of(spec), self._stores.workspace_of(spec)
        # It may have gone off offer while the message waited.
        if spec.model and not await self._stores.run(self._stores.is_admin, spec.owner):
            check_on_offer(settings, spec.model)
        await self.processes.end_waiting_elsewhere(spec.key)
        was_read_only = all(one.user.read_only for one in journal.history.timeline.turns[-2:])
        if spec.read_only and not (was_read_only or turn.groups):
            await self.processes.stop_all(spec.key)  # The turn that was running when it was set may have begun more.
        if faults := await self._seams.prepare_tools(scope, spec.owner):
            await journal.record(*(Notice(error=fault) for fault in faults))
        attachments = attachments_now(journal.events, workspace.root)
        context = await self._calls.context(
            spec.owner,
            scope,
            workspace,
            sender.choices,
            attachments=attachments,
            turn=turn.user.seq,
            conversation=spec.key,
        )

        async def catch_up() -> None:
            await self.processes.record(spec.key, journal)
            await intake.steer(journal)

        if changes := self.recent.skills_changed(spec.key, context.skills):
            journal.announce(changes)
        model, approving = self.model_of(spec), Approving(sender.asking, context.grants, PassingGrants(context.grants))
        family = Family(journal, is_awaited=intake.is_awaited)
        context = replace(context, delegate=Subagents(self.steps, family, model, approving))
        await self.steps.take(journal, context, model, approving, settings.max_steps, catch_up)


def _explained(fault: Exception) -> ErrorInfo:
    while isinstance(fault, ExceptionGroup):
        fault = fault.exceptions[0]
    if isinstance(fault, SkillseamError):
        return fault.error
    if error := full_disk(fault):
        return error
    log.error("A turn failed unexpectedly.", exc_info=fault)
    message = well_formed(msg("The turn failed unexpectedly: {name}: {fault}.", type(fault).__name__, fault))
    fix = on_page(
        msg("Send the message again. If it recurs, report it with the output of the same command after `--debug`."),
        msg("Send the message again. If it recurs, report it with the server's log."),
    )
    return ErrorInfo(kind="conversation", code="internal_error", message=message, fix=fix)

"""Ends one turn and no other, also on a full disk. A turn is named by the `seq` of its `user` event."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import cast

from filelock import FileLock, Timeout

from skillseam.app.parts import Parts
from skillseam.app.turns import Handover, TurnRunner, stop
from skillseam.chat.journal import Journal
from skillseam.chat.turn import Turn
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.events import User
from skillseam.store.conversations import ConversationSpec
from skillseam.store.database import Database
from skillseam.store.reserve import lacks_room


@dataclass(frozen=True)
class Holder:
    """The task that has a conversation's lock. It runs one turn at most, so cancelling it reaches no other."""

    task: asyncio.Task[None]
    journal: Journal

    def runs(self, turn: int) -> bool:
        return self.journal.turn is not None and self.journal.turn.user.seq == turn


_holders: dict[tuple[Database, str], Holder] = {}


def hold(parts: Parts, key: str, journal: Journal) -> None:
    """Called by a turn's task before it stores anything."""
    holder = _holders[parts.database, key] = Holder(cast("asyncio.Task[None]", asyncio.current_task()), journal)

    def forget(_: object) -> None:
        if holder_of(parts, key) is holder:
            del _holders[parts.database, key]

    holder.task.add_done_callback(forget)


def holder_of(parts: Parts, key: str) -> Holder | None:
    return _holders.get((parts.database, key))


async def open_turn(parts: Parts, spec: ConversationSpec) -> User | None:
    turn = Turn.open_in((await parts.transcript(spec).read())[0])
    return turn.user if turn else None


def check_turn(parts: Parts, spec: ConversationSpec, turn: int) -> None:
    """A wrong number must not pass for a turn that has ended, while the one that was meant runs on."""
    if not any(isinstance(event, User) and event.seq == turn for event in parts.transcript(spec).after(turn - 1)[0]):
        message, fix = f"This conversation has no turn {turn}.", "Give the `seq` of the turn's `user` event."
        raise SkillseamError("conversation", "invalid_input", message, fix)


async def stop_here(parts: Parts, spec: ConversationSpec, turn: int) -> None:
    """A turn that another process is running is left to it."""

    async def close() -> None:
        if not _is_locked(parts, spec):
            await TurnRunner(parts, spec).close(turn, Handover())

    if (holder := holder_of(parts, spec.key)) and holder.runs(turn):
        await stop([holder.task])
    if (user := await open_turn(parts, spec)) and user.seq == turn:
        await with_room(parts, close)


async def with_room(parts: Parts, work: Callable[[], Awaitable[None]]) -> None:
    """If the disk is too full for this work, it is done again in the home's reserve."""
    try:
        await work()
    except (SkillseamError, OSError) as fault:
        if not lacks_room(fault):
            raise
        with parts.database.in_reserve():
            await work()


def _is_locked(parts: Parts, spec: ConversationSpec) -> bool:
    try:
        with FileLock(parts.workspace_of(spec).private / "turn.lock", blocking=False, thread_local=False):
            return False
    except Timeout:
        return True

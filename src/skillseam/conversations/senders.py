"""A program's own messages. Only its process has their tools, model and options, so no other runs them."""

import asyncio
import re
import secrets
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from skillseam.chat.executor import Asking
from skillseam.protocol.events import Event, Stored
from skillseam.store.choices import SkillChoices
from skillseam.system.tasks import stop

_OWN_ID = re.compile(r"sent\.([0-9a-f]{16})\.\w+")
"""No id that a server takes from a client has a dot."""


@dataclass
class Sender:
    """Who waits on one message, with what the inbox does not keep of it."""

    asking: Asking = field(default_factory=Asking)
    files: Sequence[Path] = ()
    message_id: str | None = None
    """None when an open turn is only taken up."""
    choices: SkillChoices | None = None
    """In place of the user's own."""
    see: Callable[[Event], None] = lambda _: None
    """Called within the turn, before anything more happens."""
    task: asyncio.Task[bool] | None = None
    unread: asyncio.Queue[Event | None] = field(default_factory=asyncio.Queue)

    was_taken: bool = False

    def show(self, event: Event) -> None:
        self.was_taken |= isinstance(event, Stored)
        self.see(event)
        self.unread.put_nowait(event)

    async def events(self) -> AsyncIterator[Event]:
        """Cancelling the reader cancels the turn. A reader that merely stops reading does not."""
        assert self.task
        try:
            while (event := await self.unread.get()) is not None:
                yield event
        except asyncio.CancelledError:
            await stop([self.task])
            raise
        if not self.task.cancelled():
            self.task.result()


class Senders:
    """A message's id names its process, which holds a lock for as long as it lives."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._process = folder, secrets.token_hex(8)
        self._alive = FileLock(folder / self._process, thread_local=False)

    def new_id(self) -> str:
        if not self._alive.is_locked:
            self._alive.acquire()
        return f"sent.{self._process}.{secrets.token_hex(6)}"

    def is_orphan(self, message_id: str) -> bool:
        """Only a process that was killed leaves its file unlocked. With no file, it may be another machine's."""
        if not ((own := _OWN_ID.fullmatch(message_id)) and (self._folder / own[1]).exists()):
            return False
        try:
            with FileLock(self._folder / own[1], blocking=False, thread_local=False):
                return True
        except Timeout:
            return False

    def close(self) -> None:
        self._alive.release()
        (self._folder / self._process).unlink(missing_ok=True)


def is_a_servers(message_id: str | None) -> bool:
    return message_id is not None and not _OWN_ID.fullmatch(message_id)

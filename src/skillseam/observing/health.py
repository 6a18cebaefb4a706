"""Whether this process should be given work."""

import asyncio
import logging
import os
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from skillseam.protocol.errors import SkillseamError, reason_of
from skillseam.protocol.messages import msg
from skillseam.store.stores import Stores

ANSWER_SECONDS = 3
FRESH_SECONDS = 1.0
ROOM_FOR_A_TURN = 128 << 10

log = logging.getLogger(__name__)


class Readiness:
    """Anyone may ask, so one check runs at a time, and its verdict is reused for a moment."""

    def __init__(self, stores: Stores, check_turns: Callable[[], Awaitable[None]]) -> None:
        self.draining = False
        self._checks: dict[str, Callable[[], Awaitable[object]]] = {
            "The database": lambda: asyncio.to_thread(stores.conversations.spec, ""),
            "The home folder": lambda: asyncio.to_thread(_check_room, stores.home),
            "Temporal": check_turns,
        }
        if stores.files:
            self._checks["The file store"] = stores.files.bucket.check
        self._asked: dict[str, asyncio.Task[bool]] = {}
        self._asked_at = 0.0

    async def ready(self) -> bool:
        if self.draining:
            return False
        if time.monotonic() - self._asked_at >= FRESH_SECONDS:
            self._asked_at = time.monotonic()
            for name, check in self._checks.items():
                if name not in self._asked or self._asked[name].done():
                    self._asked[name] = asyncio.create_task(_passes(check))
        asked = dict(self._asked)
        await asyncio.wait(asked.values(), timeout=ANSWER_SECONDS)
        for name in (name for name, task in asked.items() if not task.done()):
            log.warning("Not ready: %s does not answer.", name)
        return not self.draining and all(task.done() and task.result() for task in asked.values())


def _check_room(home: Path) -> None:
    """By writing, since the disk's free space says nothing of a quota or a read-only mount."""
    try:
        with tempfile.TemporaryFile(dir=home) as file:
            file.write(os.urandom(ROOM_FOR_A_TURN))
    except OSError as fault:
        message = msg("Nothing can be written in {home}: {strerror}.", home, reason_of(fault))
        raise SkillseamError("config", "store_failed", message, msg("Free some space on it.")) from None


async def _passes(check: Callable[[], Awaitable[object]]) -> bool:
    try:
        await check()
    except SkillseamError as fault:
        log.warning("Not ready: %s", fault)
        return False
    return True

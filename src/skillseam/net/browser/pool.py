"""Keeps a Chromium for each conversation that is browsing, and no longer than that."""

import asyncio
import contextlib
import secrets
import time
from collections.abc import AsyncIterator
from pathlib import Path

from skillseam.net.browser import driver
from skillseam.net.browser.chromium import start_chromium
from skillseam.net.browser.profile import Profile, no_page
from skillseam.net.hosts import Rule
from skillseam.net.proxy import Proxy
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.seams.context import CallContext

MAX_BROWSERS = 6
_WATCH_SECONDS = 2


class _Running:
    """One task owns the processes from start to end, so that a cancelled call never leaves them half started."""

    def __init__(self, program: Path, context: CallContext, idle_seconds: float) -> None:
        self.scope = context.scope
        self.profile: Profile | None = None
        self.calls = 0
        self.last_used = time.monotonic()
        self.turn = asyncio.Lock()
        self.ready = asyncio.Event()
        self.fault: Exception | None = None
        self._closing = asyncio.Event()
        # A deleted conversation's id can be used again, and its successor must not inherit the cookies.
        self._mark = context.workspace.private / f"browser-{secrets.token_hex(8)}"
        self._mark.parent.mkdir(parents=True, exist_ok=True)
        self._mark.touch()
        self.task = asyncio.create_task(self._live(program, idle_seconds))

    @property
    def usable(self) -> bool:
        return not self._closing.is_set() and self._mark.exists()

    def close(self) -> None:
        self._closing.set()

    async def _live(self, program: Path, idle_seconds: float) -> None:
        proxy = Proxy(Rule())
        try:
            async with proxy.listening() as address, start_chromium(program, address) as chromium:
                self.profile = Profile(chromium, proxy)
                chromium.context.on("close", lambda _: self.close())
                self.ready.set()
                while self.usable and (self.calls or time.monotonic() - self.last_used < idle_seconds):
                    with contextlib.suppress(TimeoutError):
                        async with asyncio.timeout(min(_WATCH_SECONDS, idle_seconds)):
                            await self._closing.wait()
                self.close()
                self.profile.downloads.abandon()
        except Exception as fault:
            self.fault = fault
        finally:
            self.close()
            self.ready.set()
            self._mark.unlink(missing_ok=True)


class BrowserPool:
    def __init__(self, idle_seconds: float) -> None:
        self._idle_seconds = idle_seconds
        self._running: dict[tuple[str, Path], _Running] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def in_scope(self, scope: str) -> Profile | None:
        return next((one.profile for one in self._running.values() if one.scope == scope and one.usable), None)

    @contextlib.asynccontextmanager
    async def profile(self, context: CallContext, program: Path | None = None) -> AsyncIterator[Profile]:
        """The conversation's own, for one call at a time. Only with `program` is one started."""
        self._running = {key: one for key, one in self._running.items() if one.usable}
        key = context.user, context.workspace.private
        running = self._running.get(key)
        if running is None:
            if program is None:
                raise no_page()
            self._make_room()
            context.emit(msg("Starting the browser."))
            running = self._running[key] = _Running(program, context, self._idle_seconds)
            self._tasks.add(running.task)
            running.task.add_done_callback(self._tasks.discard)
        running.calls += 1
        try:
            await running.ready.wait()
            if running.profile is None:
                raise running.fault or no_page()
            async with running.turn:
                yield running.profile
        except (TimeoutError, driver.Error):
            running.close()
            message = msg("The browser crashed or stopped answering, and was closed.")
            raise SkillseamError("tool", "page_closed", message, msg("Open the page again."), retryable=True) from None
        finally:
            running.calls -= 1
            running.last_used = time.monotonic()

    async def aclose(self) -> None:
        for running in self._running.values():
            running.close()
        if self._tasks:
            await asyncio.wait(self._tasks)

    def _make_room(self) -> None:
        if len(self._running) < MAX_BROWSERS:
            return
        resting = [running for running in self._running.values() if not running.calls]
        if not resting:
            message = msg("{n} conversations are using a browser just now, which is the limit.", MAX_BROWSERS)
            raise SkillseamError("tool", "browser_busy", message, msg("Try again in a moment."), retryable=True)
        min(resting, key=lambda running: running.last_used).close()

"""Watches a profile's requests: when they have died down, which were blocked, and why a page did not load."""

from __future__ import annotations

import asyncio
import socket
import time

from skillseam.net.browser import driver
from skillseam.net.browser.addresses import target_in
from skillseam.net.fetch import HostRefused
from skillseam.net.hosts import Target
from skillseam.net.proxy import Proxy
from skillseam.net.routes import Refusal
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.protocol.shape import JsonObject
from skillseam.protocol.text import one_line

LOAD_SECONDS = 30
BUSY_SECONDS = 5
"""Some pages never stop asking."""
MAX_BLOCKED = 10
_MAX_HOSTS = 500


class Traffic:
    def __init__(self, context: driver.BrowserContext, proxy: Proxy) -> None:
        self._proxy = proxy
        self._pending: set[driver.Request] = set()
        self._changed = 0.0
        self._asked: dict[Target, str] = {}
        self._failed = ("", "")
        self._unanswered: set[driver.Request] = set()
        """Those that load a tab, which are worth a longer wait."""
        context.on("request", self._begun)
        context.on("response", lambda response: self._unanswered.discard(response.request))
        context.on("requestfinished", self._ended)
        context.on("requestfailed", self._ended)

    def note(self, url: str) -> None:
        if (target := target_in(url)) and len(self._asked) < _MAX_HOSTS:
            self._asked.setdefault(target, url)

    def forget_pending(self) -> None:
        """Only what an action causes is waited for, and the requests of a closed tab never end."""
        self._pending.clear()
        self._unanswered.clear()

    async def died_down(self, quiet_seconds: float) -> None:
        began = self._changed = time.monotonic()
        busy_until = began + BUSY_SECONDS
        while (now := time.monotonic()) < min(busy_until, began + LOAD_SECONDS):
            if self._unanswered:
                busy_until = now + BUSY_SECONDS
            elif not self._pending and now - self._changed >= quiet_seconds:
                return
            await asyncio.sleep(0.05)

    def take_blocked(self) -> list[JsonObject]:
        """One request for each refused host since the last time, with the grant that would admit it."""
        asked, self._asked = self._asked, {}
        blocked: dict[str, JsonObject] = {grant: {"grant": grant} for grant in self._proxy.take_refused()}
        for target, url in asked.items():
            if isinstance(fault := self._proxy.fault(target), Refusal) and fault.status.startswith("403"):
                mend = {"grant": fault.grant} if fault.grant else {"reason": str(fault)}
                blocked[fault.grant or target.authority] = {"url": one_line(url, 150)} | mend
        return list(blocked.values())[:MAX_BLOCKED]

    def failure(self, url: str, status: int) -> SkillseamError | None:
        """Why a tab at this address shows Chromium's error page or our proxy's, and not the site's."""
        own_error_page = url.startswith("chrome-error:")
        url, code = self._failed if own_error_page else (url, "")
        target = target_in(url)
        fault = self._proxy.fault(target) if target else None
        if not own_error_page and not (fault and status in (403, 502)):
            return None
        if isinstance(fault, Refusal) and fault.grant:
            return HostRefused(fault.grant, url, redirected=False)
        host = target.authority if target else msg("the site")
        if isinstance(fault, socket.gaierror):
            message = msg("The name of {host} cannot be found.", host)
            fix = msg("Check its spelling, and your network.")
        elif "ERR_CERT" in code:
            message = msg("The browser does not trust the certificate of {host} ({code}).", host, code)
            fix = msg("If your organisation issued it, add that authority to the certificates that Chrome trusts.")
        else:
            why = str(fault or code).rstrip(".") or msg("no answer")
            message = msg("The page from {host} did not load: {fault}.", host, why)
            fix = msg("Check the address and your network, then try again.")
        return SkillseamError("tool", "host_unreachable", message, fix, retryable=not isinstance(fault, Refusal))

    def _begun(self, request: driver.Request) -> None:
        self.note(request.url)
        if request.resource_type not in ("eventsource", "media", "ping") and len(self._pending) < _MAX_HOSTS:
            self._pending.add(request)
            self._unanswered.update(filter(_loads_a_tab, [request]))

    def _ended(self, request: driver.Request) -> None:
        self._pending.discard(request)
        self._unanswered.discard(request)
        self._changed = time.monotonic()
        if request.failure and "ERR_ABORTED" not in request.failure and _loads_a_tab(request):
            self._failed = request.url, request.failure


def _loads_a_tab(request: driver.Request) -> bool:
    try:
        return request.is_navigation_request() and request.frame.parent_frame is None
    except driver.Error:  # A new tab's first request comes before its frame.
        return True

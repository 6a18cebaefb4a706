"""Starts a Chromium whose pages have one way to the network, and whose own services have none."""

from __future__ import annotations

import asyncio
import contextlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from skillseam.net.browser import driver
from skillseam.net.browser.locate import unavailable
from skillseam.protocol.messages import msg
from skillseam.protocol.text import one_line

WIDTH, HEIGHT = 1280, 800
START_SECONDS = 60
CLOSE_SECONDS = 10

_SWITCHES = (
    # Only the proxy resolves names, so no look-up leaks and the dead end below leads nowhere.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    # UDP would go round the proxy. The first spelling is Chrome's, and the second the headless shell's.
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
    # The one service that asks through a page's own proxy: it describes each form to Google.
    "--autofill-server-url=about:blank",
)
_DEAD_END = "http://nowhere.invalid"
_PREFERENCES = {
    "plugins": {"always_open_pdf_externally": True},
    "intl": {"charset_default": "UTF-8"},
    "autofill": {"profile_enabled": False, "credit_card_enabled": False},
    "credentials_enable_service": False,
    "safebrowsing": {"enabled": False},
    "alternate_error_pages": {"enabled": False},
    "translate": {"enabled": False},
    "net": {"network_prediction_options": 2},
}
# Chromium loads its address bar's pop-ups as pages for each profile, at four times the cost of the profile itself.
# They are turned off here, since a `--disable-features` of ours would replace Playwright's.
_LOCAL_STATE = {"browser": {"enabled_labs_experiments": ["webui-omnibox-popup@2", "webui-omnibox-aim-popup@2"]}}
_NO_SANDBOX = re.compile("sandboxing failed|No usable sandbox|SUID sandbox|move to new namespace")
_PASSED_ON = re.compile(
    r"PATH|HOME|USER|LANG|LANGUAGE|LC_\w+|TZ|TMPDIR|TE?MP|FONTCONFIG_\w+|LD_LIBRARY_PATH|CHROME_DEVEL_SANDBOX"
    r"|SYSTEM(ROOT|DRIVE)|WINDIR|(LOCAL)?APPDATA|USERPROFILE|PROGRAM.*"
)


@dataclass(frozen=True)
class Chromium:
    context: driver.BrowserContext
    """Off the record: its cookies and storage never reach the disk."""
    downloads: Path
    version: str
    sandboxed: bool


@contextlib.asynccontextmanager
async def start_chromium(program: Path, proxy_url: str | None) -> AsyncIterator[Chromium]:
    """With no proxy, it reaches nothing.

    Playwright's driver and Chromium each exit when the pipe from their parent closes, so neither outlives us.
    """
    folder = Path(tempfile.mkdtemp(prefix="skillseam-browser-"))
    proxy = urlsplit(proxy_url or _DEAD_END)
    try:
        async with contextlib.AsyncExitStack() as stack:
            try:
                playwright = await stack.enter_async_context(driver.async_playwright())
                first, sandboxed = await _launch(playwright, program, folder)
                stack.push_async_callback(_close, first)
                assert first.browser
                context = await first.browser.new_context(
                    proxy={
                        "server": f"http://{proxy.netloc.rpartition('@')[2]}",
                        "bypass": "<-loopback>",  # Left to itself, Chromium reaches this machine directly.
                        "username": proxy.username,
                        "password": proxy.password,
                    },
                    viewport={"width": WIDTH, "height": HEIGHT},
                    reduced_motion="reduce",
                )
            except (driver.Error, OSError) as fault:
                fix = msg(
                    "Run it by hand to see why, or set SKILLSEAM_BROWSER_PATH to another Chromium, Chrome or Edge."
                )
                message = msg("{program} did not start: {reason_of}.", program, reason_of(fault))
                raise unavailable(message, fix) from None
            yield Chromium(context, folder / "downloads", first.browser.version, sandboxed)
    finally:
        await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)


def is_root() -> bool:
    return hasattr(os, "geteuid") and os.geteuid() == 0


def reason_of(fault: Exception) -> str:
    """Playwright's first line, without the name of its own method."""
    return one_line(re.sub(r"^\w+\.\w+: (Error: )?", "", str(fault).partition("\n")[0]), 200).rstrip(".")


async def _launch(playwright: driver.Playwright, program: Path, folder: Path) -> tuple[driver.BrowserContext, bool]:
    """The first profile only holds the preferences, and Chromium's own services. No page opens in it."""
    (folder / "data/Default").mkdir(parents=True)
    (folder / "data/Default/Preferences").write_text(json.dumps(_PREFERENCES))
    (folder / "data/Local State").write_text(json.dumps(_LOCAL_STATE))
    variables = {name: value for name, value in os.environ.items() if _PASSED_ON.fullmatch(name)}

    async def launch(sandboxed: bool) -> driver.BrowserContext:
        return await playwright.chromium.launch_persistent_context(
            folder / "data",
            executable_path=program,
            args=_SWITCHES,
            env={**variables, "CHROME_CONFIG_HOME": str(folder)},
            proxy={"server": _DEAD_END},
            chromium_sandbox=sandboxed,
            downloads_path=folder / "downloads",
            artifacts_dir=folder / "artifacts",
            handle_sigint=False,  # Ctrl-C cancels a turn, and the page should outlast that.
            timeout=START_SECONDS * 1000,
        )

    if not is_root():
        try:
            return await launch(sandboxed=True), True
        except driver.Error as fault:
            if not _NO_SANDBOX.search(str(fault)):
                raise
    return await launch(sandboxed=False), False


async def _close(first: driver.BrowserContext) -> None:
    """One that does not answer is ended by the driver, which stops next."""
    with contextlib.suppress(Exception):
        async with asyncio.timeout(CLOSE_SECONDS):
            await first.close()

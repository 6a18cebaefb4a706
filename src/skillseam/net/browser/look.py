"""One look at the current tab: what it shows, its elements and a screenshot."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from pydantic import BaseModel, ValidationError

from skillseam.net.browser import driver
from skillseam.net.browser.chromium import reason_of
from skillseam.net.browser.outline import elements_in
from skillseam.net.browser.profile import Profile
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.protocol.text import one_line

LOOK_SECONDS = 20
FRAME_SECONDS = 5
MAX_HTML_CHARS = 5_000_000
MAX_FRAMES = 100
FRAMES_AT_ONCE = 10
_SMALLEST_FRAME = 100 * 50
_SHOWN_SCHEMES = ("http:", "https:", "blob:", "data:", "about:blank", "chrome-error:")


class Visible(BaseModel):
    """What visible.js returns. It runs among the page's own scripts, so nothing in it is taken on trust."""

    html: str
    cut: bool
    passwords: list[str]
    pictured: float
    """The share of the window that pictures fill."""
    area: float
    status: int


@dataclass(frozen=True)
class Look:
    url: str
    title: str
    main: Visible
    frames: Sequence[str]
    screenshot: bytes | None


async def look(profile: Profile) -> Look:
    """Also renews the profile's elements. Raises if the tab holds an error page, or does not answer."""
    main = await _main_frame(profile)
    page = profile.page
    if failure := profile.traffic.failure(page.url, main.status):
        profile.elements = {}
        raise failure
    frames = await _inner_frames(profile)
    if main.cut:
        profile.note(msg("Only the first {n:,} characters of the page were read.", MAX_HTML_CHARS))
    await _renew_elements(profile, {one_line(word, 10_000) for frame in (main, *frames) for word in frame.passwords})
    shown = [frame.html for frame in frames if frame.area >= _SMALLEST_FRAME]
    return Look(page.url, await title_of(page), main, shown, await _screenshot(profile))


async def title_of(page: driver.Page) -> str:
    with contextlib.suppress(driver.Error, TimeoutError):
        async with asyncio.timeout(FRAME_SECONDS):
            return one_line(await page.title(), 200)
    return ""


async def _main_frame(profile: Profile, tries: int = 3) -> Visible:
    if not profile.page.url.startswith(_SHOWN_SCHEMES):
        await profile.close_tab()
        message = msg("The tab went to an address that is not on the web, and was closed.")
        raise SkillseamError("tool", "page_closed", message, msg("Open an http or https address."))
    try:
        return await _visible(profile.page.main_frame, MAX_HTML_CHARS, LOOK_SECONDS)
    except TimeoutError:
        await profile.close_tab()
        message = msg("The page did not answer for {look_seconds} seconds, and was closed.", LOOK_SECONDS)
        raise SkillseamError("tool", "timeout", message, msg("Open it again, or use another page.")) from None
    except (driver.Error, ValidationError) as fault:
        if tries == 1:
            message = msg("The page cannot be read: {reason_of}.", reason_of(fault))
            raise SkillseamError("tool", "action_failed", message, msg("Wait, or use another page.")) from None
    await profile.settle()  # It was on its way to another address.
    return await _main_frame(profile, tries - 1)


async def _inner_frames(profile: Profile) -> list[Visible]:
    """Together they may hold as much as the page itself, and take as long."""
    loaded = [frame for frame in profile.page.frames[1:] if frame.url and not frame.url.startswith("chrome-error:")]
    seen: list[Visible] = []
    room, deadline = MAX_HTML_CHARS, time.monotonic() + LOOK_SECONDS
    for start in range(0, min(len(loaded), MAX_FRAMES), FRAMES_AT_ONCE):
        if room <= 0 or time.monotonic() > deadline:
            break
        batch = loaded[start : start + FRAMES_AT_ONCE]
        read = await asyncio.gather(*(_inner_frame(frame, room // len(batch)) for frame in batch))
        seen += filter(None, read)
        room = MAX_HTML_CHARS - sum(len(frame.html) for frame in seen)
    if (unread := sum(not frame.is_detached() for frame in loaded) - sum(not frame.cut for frame in seen)) > 0:
        profile.note(msg("{n:,} frame(s) of the page were not read in full.", unread))
    return [frame for frame in seen if frame.status < 400]


async def _inner_frame(frame: driver.Frame, limit: int) -> Visible | None:
    with contextlib.suppress(driver.Error, TimeoutError, ValidationError):
        return await _visible(frame, limit, FRAME_SECONDS)
    return None


async def _visible(frame: driver.Frame, limit: int, seconds: float) -> Visible:
    async with asyncio.timeout(seconds):
        return Visible.model_validate(await frame.evaluate(_script(), limit))


@cache
def _script() -> str:
    return files(__package__).joinpath("visible.js").read_text(encoding="utf-8")


async def _renew_elements(profile: Profile, passwords: set[str]) -> None:
    profile.elements = {}
    try:
        tree = await _tree(profile.page)
        profile.elements = {element.ref: element for element in await asyncio.to_thread(elements_in, tree, passwords)}
    except (driver.Error, RecursionError):
        profile.note(msg("The page is too large or too busy for its elements to be listed."))


async def _tree(page: driver.Page) -> Any:
    """Playwright waits out its whole time for a frame that never loads, as a lazy one, and then gives the rest."""
    if inner := page.frames[1:]:
        seconds = FRAME_SECONDS if all(frame.url for frame in inner) else 1
        with contextlib.suppress(driver.TimeoutError):
            return await page.aria_snapshot_json(mode="ai", boxes=True, timeout=seconds * 1000)
    return await page.aria_snapshot_json(mode="ai", boxes=True, timeout=LOOK_SECONDS * 1000)


async def _screenshot(profile: Profile) -> bytes | None:
    try:
        return await profile.page.screenshot(timeout=LOOK_SECONDS * 1000)
    except driver.Error:
        profile.note(msg("No screenshot could be taken."))
        return None

"""Follows a profile's downloads, and stops those that are too large, too many or too slow."""

from __future__ import annotations

import asyncio
import contextlib
from dataclasses import dataclass
from pathlib import Path

from skillseam.net.browser import driver
from skillseam.protocol.messages import msg
from skillseam.protocol.text import one_line
from skillseam.readers.limits import MB, size_text

MAX_BYTES = 500 * MB
"""Of all the files that wait to be taken."""
MAX_FILES = 10
MAX_SECONDS = 300
_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Downloaded:
    name: str
    """As the site gave it."""
    path: Path


class Downloads:
    def __init__(self, folder: Path) -> None:
        self.started = 0
        self._folder = folder
        self._followed: list[asyncio.Task[Downloaded | str]] = []
        self._turned_away = False

    async def follow(self, download: driver.Download) -> None:
        self.started += 1
        if len(self._followed) < MAX_FILES:
            self._followed.append(asyncio.create_task(self._finish(download)))
        else:
            self._turned_away = True
            await _discard(download)

    async def begun_after(self, count: int, seconds: float) -> bool:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self.started == count:
                    await asyncio.sleep(_POLL_SECONDS)
        return self.started > count

    async def take(self) -> tuple[list[Downloaded], list[str]]:
        """Wait for those under way. Gives the files, which the caller moves away, and why any others are missing."""
        if followed := list(self._followed):
            await asyncio.wait(followed)
        del self._followed[: len(followed)]
        outcomes = [task.result() for task in followed]
        if self._turned_away:
            self._turned_away = False
            message = msg("The page started more than {max_files} downloads, and the rest were stopped.", MAX_FILES)
            outcomes.append(message)
        return [o for o in outcomes if isinstance(o, Downloaded)], [o for o in outcomes if isinstance(o, str)]

    def abandon(self) -> None:
        for task in self._followed:
            task.cancel()

    async def _finish(self, download: driver.Download) -> Downloaded | str:
        name = one_line(download.suggested_filename, 100)
        ending = asyncio.create_task(_path_of(download))
        try:
            async with asyncio.timeout(MAX_SECONDS):
                while not ending.done() and self._size() <= MAX_BYTES:
                    await asyncio.wait([ending], timeout=_POLL_SECONDS)
            if self._size() > MAX_BYTES:
                problem = msg(
                    "The download {name} was stopped: the limit is {n} at a time.", name, size_text(MAX_BYTES)
                )
            elif path := ending.result():
                return Downloaded(download.suggested_filename, path)
            else:
                problem = msg("The download {name} failed before its end.", name)
        except TimeoutError:
            problem = msg("The download {name} was stopped after {max_seconds} seconds.", name, MAX_SECONDS)
        finally:
            ending.cancel()
        await _discard(download)
        return problem

    def _size(self) -> int:
        size = 0
        for path in self._folder.glob("*"):
            with contextlib.suppress(OSError):  # Chromium renames each when it is whole.
                size += path.stat().st_size
        return size


async def _path_of(download: driver.Download) -> Path | None:
    try:
        return await download.path()
    except driver.Error:
        return None


async def _discard(download: driver.Download) -> None:
    with contextlib.suppress(driver.Error):
        await download.cancel()
        await download.delete()

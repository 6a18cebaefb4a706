"""Finds Playwright and a browser for it to drive, without starting either."""

import importlib.util
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg

_NAMES = ("google-chrome", "google-chrome-stable", "chromium", "chrome", "microsoft-edge", "msedge", "chromium-browser")
_LINUX = ("/opt/google/chrome/chrome", "/opt/microsoft/msedge/msedge")
_MAC = ("Google Chrome", "Chromium", "Microsoft Edge")
_WINDOWS = (
    "Google/Chrome/Application/chrome.exe",
    "Chromium/Application/chrome.exe",
    "Microsoft/Edge/Application/msedge.exe",
)
_PLAYWRIGHTS = (
    "chromium-*/chrome-*/chrome",
    "chromium-*/chrome-*/chrome.exe",
    "chromium-*/chrome-*/*.app/Contents/MacOS/*",
    "chromium_headless_shell-*/*/*headless?shell*",
)


def find_browser(configured: Path | None) -> Path:
    """Raises `browser_unavailable`, saying what is missing."""
    if importlib.util.find_spec("playwright") is None:
        fix = msg("In skillseam's folder, run `uv sync --inexact --extra browser`, or `pip install '.[browser]'`.")
        raise unavailable(msg("Playwright is not installed."), fix)
    if configured:
        if found := shutil.which(os.path.expanduser(configured)):  # noqa: PTH111
            return Path(found).absolute()
        message = msg("The setting browser_path names {configured}, which is not a program.", configured)
        raise unavailable(message, msg("Correct it."))
    programs = [path for path in _candidates() if path.is_file() and os.access(path, os.X_OK)]
    if not programs:
        fix = msg("Install one, run `playwright install chromium`, or set SKILLSEAM_BROWSER_PATH.")
        raise unavailable(msg("There is no Chromium, Chrome or Edge on this machine."), fix)
    return min(programs, key=_is_snap)


def unavailable(message: str, fix: str) -> SkillseamError:
    return SkillseamError("tool", "browser_unavailable", message, fix)


def _candidates() -> Iterator[Path]:
    yield from (Path(found) for name in _NAMES if (found := shutil.which(name)))
    yield from map(Path, _LINUX)
    for folder in (Path("/Applications"), Path.home() / "Applications"):
        yield from (folder / f"{name}.app/Contents/MacOS/{name}" for name in _MAC)
    windows = filter(None, map(os.environ.get, ("PROGRAMFILES", "PROGRAMFILES(X86)", "LOCALAPPDATA")))
    yield from (Path(folder, name) for folder in windows for name in _WINDOWS)
    for pattern in _PLAYWRIGHTS:
        yield from sorted(_playwrights_folder().glob(pattern), key=_revision, reverse=True)


def _playwrights_folder() -> Path:
    import platformdirs

    own = os.environ.get("PLAYWRIGHT_BROWSERS_PATH")
    return Path(own) if own else platformdirs.user_cache_path("ms-playwright", appauthor=False, opinion=False)


def _revision(path: Path) -> int:
    return max(map(int, re.findall(r"chromium\w*-(\d+)", str(path))), default=0)


def _is_snap(program: Path) -> bool:
    """A snap has its own /tmp, where we cannot reach its downloads. Ubuntu's `chromium-browser` only starts one."""
    return program.resolve().name == "snap" or (program.name == "chromium-browser" and Path("/snap").is_dir())

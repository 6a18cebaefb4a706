"""A quick listing of a workspace. It reads no file but ignore rules, and follows no link."""

from __future__ import annotations

import os
import stat
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from skillseam.seams.context import Workspace

MAX_ENTRIES = 200_000
MAX_IGNORE_BYTES = 1 << 20
_NEVER_LISTED = frozenset({"__pycache__", "node_modules", ".venv", ".mypy_cache", ".pytest_cache", ".ruff_cache"})


class Stamp(NamedTuple):
    """Differs whenever an entry has changed."""

    mode: int
    size: int = 0
    modified: int = 0
    touched: int = 0
    inode: int = 0

    @classmethod
    def of(cls, status: os.stat_result) -> Stamp:
        if stat.S_ISDIR(status.st_mode):
            return cls(status.st_mode)
        return cls(status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)


def stamp_at(path: Path) -> Stamp | None:
    try:
        return Stamp.of(path.lstat())
    except OSError:
        return None


def content_at(path: Path, limit: int) -> bytes | None:
    """A file's bytes or a link's target. None for anything else, and past the limit."""
    with suppress(OSError):
        status = path.lstat()
        if stat.S_ISLNK(status.st_mode):
            return os.fsencode(path.readlink())
        if stat.S_ISREG(status.st_mode) and status.st_size <= limit:
            return path.read_bytes()
    return None


class _IgnoreFile:
    def __init__(self, text: str) -> None:
        from pathspec import GitIgnoreSpec

        patterns: list[Any] = []
        for line in text.splitlines():
            with suppress(Exception):  # Git, too, passes over a pattern that is not valid.
                patterns += GitIgnoreSpec.from_lines([line]).patterns
        self._spec = GitIgnoreSpec(patterns)
        self._verdicts: dict[str, bool | None] = {}

    def ignores(self, name: str) -> bool | None:
        """None when no pattern speaks of the name."""
        if name not in self._verdicts:
            if len(self._verdicts) > MAX_ENTRIES:
                self._verdicts.clear()
            self._verdicts[name] = self._spec.check_file(name).include
        return self._verdicts.get(name)


_ignore_file = lru_cache(maxsize=256)(_IgnoreFile)
_Rules = tuple[tuple[int, _IgnoreFile], ...]
"""Nearest first, each with the length of its folder's prefix."""


@dataclass
class Listing:
    entries: dict[str, Stamp] = field(default_factory=dict)
    """By path relative to the root, with forward slashes."""
    repositories: list[Path] = field(default_factory=list)
    """Every `.git`."""
    rules: dict[str, _Rules] = field(default_factory=dict)
    unreadable: set[str] = field(default_factory=set)
    complete: bool = True


def scan(workspace: Workspace, earlier: Listing | None = None) -> Listing:
    """With `earlier`, its ignore rules still hold: an edit to .gitignore must not make old files look new."""
    listing = Listing()
    root, private = workspace.root.resolve(), str(workspace.private.resolve())
    pending: list[tuple[str, _Rules]] = [("", ())]
    while pending:
        prefix, rules = pending.pop()
        try:
            with os.scandir(f"{root}/{prefix}") as found:
                children = list(found)
        except OSError:
            listing.unreadable.add(prefix)
            continue
        if earlier and prefix in earlier.rules:
            rules = earlier.rules[prefix]
        elif workspace.bound:
            rules = _own_rules(root, prefix, {child.name for child in children}) + rules
        listing.rules[prefix] = rules
        for child in children:
            name = prefix + child.name
            if child.name == ".git":
                listing.repositories.append(root / name)
                continue
            is_folder = child.is_dir(follow_symlinks=False)
            if is_folder and (child.name in _NEVER_LISTED or os.path.normpath(child.path) == private):
                continue
            if rules and _ignored(f"{name}/" if is_folder else name, rules):
                continue
            with suppress(OSError):
                listing.entries[name] = Stamp.of(child.stat(follow_symlinks=False))
            if is_folder:
                pending.append((f"{name}/", rules))
        if len(listing.entries) > MAX_ENTRIES:
            return Listing(repositories=listing.repositories, complete=False)
    return listing


def scan_paths(root: Path, paths: Iterable[Path]) -> Listing:
    """List only these paths and the folders above them, ignored or not."""
    inside = [path.relative_to(root) for path in paths if path.is_relative_to(root)]
    names = {step.as_posix() for path in inside for step in (path, *path.parents) if step.parts}
    return Listing({name: stamp for name in names if (stamp := stamp_at(root / name))})


def _own_rules(root: Path, prefix: str, names: Collection[str]) -> _Rules:
    files = [root / prefix / file for file in (".gitignore", ".git/info/exclude") if file.split("/")[0] in names]
    texts = [content_at(file, MAX_IGNORE_BYTES) for file in files]
    return tuple((len(prefix), _ignore_file(text.decode("utf-8-sig", "replace"))) for text in texts if text)


def _ignored(name: str, rules: _Rules) -> bool:
    for start, file in rules:
        if (verdict := file.ignores(name[start:])) is not None:
            return verdict
    return False

"""Weighs files by the room that they take, so a sparse file counts for its data and a hard link once."""

# ruff: noqa: PTH116, PTH208

import contextlib
import itertools
import os
import stat
from collections.abc import Iterable, Iterator
from typing import NamedTuple

ENTRY_BYTES = 4096
"""The least that a file or a folder counts for, since even an empty one takes room."""


class Weight(NamedTuple):
    size: int = 0
    entries: int = 0


class Survey:
    """What is in these folders, and which of it has changed since a moment."""

    def __init__(self, folders: Iterable[str], since_ns: int = 0, also: Iterable[os.stat_result] = ()) -> None:
        self.size = 0
        self.changed: dict[int, Weight] = {}
        """By device."""
        self.complete = True
        """False if a folder that has changed could not be listed."""
        self._since_ns = since_ns
        linked: set[tuple[int, int]] = set()
        for status in itertools.chain(also, *map(self._below, outermost(folders))):
            if status.st_nlink != 1 and not stat.S_ISDIR(status.st_mode):
                if (status.st_dev, status.st_ino) in linked:
                    continue
                linked.add((status.st_dev, status.st_ino))
            self.size += (size := max(room_of(status), ENTRY_BYTES))
            if status.st_ctime_ns >= since_ns:
                before = self.changed.get(status.st_dev, Weight())
                self.changed[status.st_dev] = Weight(before.size + size, before.entries + 1)

    def _below(self, top: str) -> Iterator[os.stat_result]:
        folders = [(top, False)]
        while folders:
            folder, has_changed = folders.pop()
            try:
                with os.scandir(folder) as entries:
                    for entry in entries:
                        with contextlib.suppress(FileNotFoundError):
                            yield (status := entry.stat(follow_symlinks=False))
                            if stat.S_ISDIR(status.st_mode):
                                folders.append((entry.path, status.st_ctime_ns >= self._since_ns))
            except (FileNotFoundError, NotADirectoryError):
                pass
            except OSError:
                self.complete &= not has_changed


def room_of(status: os.stat_result) -> int:
    return status.st_blocks * 512 if hasattr(status, "st_blocks") else status.st_size


def unnamed_files(processes: Iterable[int]) -> list[os.stat_result]:
    """Those that are deleted but still open, and so take room that no folder shows."""
    found = []
    for process in processes:
        with contextlib.suppress(OSError):
            for descriptor in os.listdir(f"/proc/{process}/fd"):
                with contextlib.suppress(OSError):
                    found.append(os.stat(f"/proc/{process}/fd/{descriptor}"))
    return [status for status in found if stat.S_ISREG(status.st_mode) and not status.st_nlink]


def is_within(path: str, folders: Iterable[str]) -> bool:
    return any(f"{path}/".startswith(f"{folder.rstrip('/')}/") for folder in folders)


def outermost(folders: Iterable[str]) -> list[str]:
    kept: list[str] = []
    for folder in sorted(folders, key=lambda folder: f"{folder}/"):
        if not is_within(folder, kept[-1:]):
            kept.append(folder)
    return kept

"""Stops a command before it takes the last of a disk, or passes its user's storage limit.

Asking a disk for its free space is quick, so that is asked often: the less room is left, the more often. But it
does not say who wrote. So when it gives cause, the command is paused while its files are weighed, and is stopped only
if the growth is its own. That is why a command that reads or deletes runs however full the disk is.
"""

# ruff: noqa: PTH112, PTH116, PTH123

import contextlib
import os
import re
import sys
import time

from skillseam.sandbox.supervisor import tree
from skillseam.sandbox.supervisor.files import ENTRY_BYTES, Survey, Weight, is_within, unnamed_files
from skillseam.sandbox.supervisor.job import Job, Shortage

KEPT_FREE = Weight(256 << 20, 10_000)
"""Or an eighth of a small disk."""
SCRATCH = Weight(128 << 10, 32)
"""What a command may still write past a limit. Even one that only reads makes lock files and the like."""

_FASTEST_BYTES_A_SECOND = 4 << 30
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.001, 0.1
_CUSHION_FILES, _CUSHION_BYTES = 4, 1 << 20
_CLOCK_TICK_NS = 12_000_000


class _Disk:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        found = os.statvfs(folder)
        self.free = _free(found)
        whole = Weight(found.f_blocks * found.f_frsize, found.f_files)
        # A disk that states no size, or no number of files, gets a floor of 0, which is never passed.
        self.floor = Weight(*(min(kept, total // 8) for kept, total in zip(KEPT_FREE, whole, strict=True)))
        self.scratch = Weight(*(min(most, free // 16) for most, free in zip(SCRATCH, self.free, strict=True)))
        self.cushion: list[int] | None = None
        self.cushion_if_low()
        self.draw_line()

    def draw_line(self) -> None:
        """Free space below this line gives cause to weigh the command's files."""
        sides = zip(self.floor, self.free, self.scratch, strict=True)
        self.line = Weight(*(min(floor, free - scratch) for floor, free, scratch in sides))

    def is_taken_by(self, written: Weight) -> bool:
        """Half, since the disk's own records take room too."""
        return any(
            free < line and own > scratch // 2
            for free, line, own, scratch in zip(self.free, self.line, written, self.scratch, strict=True)
        )

    def look(self) -> int:
        """Gives the most that anyone can have added since the last look."""
        before = self.free
        with contextlib.suppress(OSError):
            self.free = _free(os.statvfs(self.folder))
        return max(before.size - self.free.size, 0) + max(before.entries - self.free.entries, 0) * ENTRY_BYTES

    def cushion_if_low(self) -> None:
        """Room that we hold until the command ends, so that some is left even if it outruns us between two looks."""
        if self.cushion is None and sys.platform == "linux" and self.free.size < 2 * KEPT_FREE.size:
            self.cushion = []
            with contextlib.suppress(OSError):
                for _ in range(min(_CUSHION_FILES, self.free.entries // 8) or 1):
                    self.cushion.append(os.open(self.folder, os.O_TMPFILE | os.O_WRONLY, 0o600))
                os.posix_fallocate(self.cushion[0], 0, min(_CUSHION_BYTES, self.free.size // 8))
            self.look()

    def release(self) -> None:
        while self.cushion:
            os.close(self.cushion.pop())


class Room:
    def __init__(self, job: Job) -> None:
        self._written, self._allowance = job["written"], job["allowance"]
        self._since_ns = time.time_ns() - _CLOCK_TICK_NS
        self._disks: dict[int, _Disk] = {}
        for folder in [*self._written, *_mounts_within(self._written)]:
            with contextlib.suppress(OSError):
                if (device := os.stat(folder).st_dev) not in self._disks and os.path.isdir(folder):
                    self._disks[device] = _Disk(folder)
        counted = self._allowance["folders"] if self._allowance else []
        self._uncounted = [folder for folder in self._written if not is_within(folder, counted)]
        counting = (folder for folder in self._written if folder not in self._uncounted and os.path.isdir(folder))
        self._counted_devices = {os.stat(folder).st_dev for folder in counting}
        self.used = self._allowance["used"] if self._allowance else 0
        """The most that the user's files can take by now."""
        self._ceiling = max(self._allowance["limit"], self.used + SCRATCH.size) if self._allowance else sys.maxsize
        self._own: dict[int, Weight] = {}
        self._resting_until = 0.0

    @property
    def added(self) -> int:
        return self.used - self._allowance["used"] if self._allowance else 0

    def pause(self) -> float:
        """How long the fastest writer needs to use up what is left."""
        left = [min(d.free.size - d.line.size, self._entries_left(d) * ENTRY_BYTES * 8) for d in self._disks.values()]
        seconds = min(self._ceiling - self.used, *left, sys.maxsize) / _FASTEST_BYTES_A_SECOND
        return min(max(seconds, _SHORTEST_PAUSE), _LONGEST_PAUSE)

    def check(self, *, last: bool = False) -> Shortage | None:
        self._look()
        low = {device: disk for device, disk in self._disks.items() if _is_under(disk.free, disk.line)}
        if not (low or self.used > self._ceiling) or (time.monotonic() < self._resting_until and not last):
            return None
        began = time.monotonic()
        with tree.paused() as processes:
            self._look()
            own = Survey(self._written, self._since_ns, unnamed_files(processes))
            for device, disk in low.items():
                if disk.is_taken_by(own.changed.get(device, Weight())) or not own.complete:
                    tree.end_descendants()  # While it is paused.
                    return _of_disk(disk, disk.free)
                disk.draw_line()
            if self.used > self._ceiling and own.complete:
                self._weigh(processes)
            if self.used > self._ceiling:
                if sum(weight.size for weight in own.changed.values()) > SCRATCH.size // 2:
                    tree.end_descendants()
                    return self._of_storage(self.used)
                self._ceiling = self.used + SCRATCH.size  # Another of the user's commands wrote it.
        if own.changed == self._own:  # Others are writing, and that must not keep this command paused.
            self._resting_until = time.monotonic() + 3 * (time.monotonic() - began)
        self._own = own.changed
        return None

    def check_allocation(self, path: str, device: int, size: int) -> Shortage | None:
        """`fallocate` takes any amount at once, so it is judged before it runs."""
        self._look()
        if (disk := self._disks.get(device)) and size > disk.scratch.size and disk.free.size - size < disk.line.size:
            return _of_disk(disk, Weight(disk.free.size - size, disk.free.entries))
        is_counted = device in self._counted_devices and not is_within(path, self._uncounted)
        if is_counted and self.used + size > self._ceiling:
            self._weigh(tree.descendants())
            if self.used + size > self._ceiling:
                return self._of_storage(self.used + size)
        return None

    def release(self) -> None:
        for disk in self._disks.values():
            disk.release()

    def _look(self) -> None:
        for device, disk in self._disks.items():
            added = disk.look()
            self.used += added if device in self._counted_devices else 0
            disk.cushion_if_low()

    def _weigh(self, processes: list[int]) -> None:
        if self._allowance:
            unnamed = [status for status in unnamed_files(processes) if status.st_dev in self._counted_devices]
            self.used = self._allowance["elsewhere"] + Survey(self._allowance["folders"], also=unnamed).size

    def _of_storage(self, size: int) -> Shortage:
        return Shortage(of="storage", folder="", limit=self._allowance["limit"] if self._allowance else 0, size=size)

    @staticmethod
    def _entries_left(disk: _Disk) -> int:
        return disk.free.entries - disk.line.entries if disk.floor.entries else sys.maxsize


def _of_disk(disk: _Disk, free: Weight) -> Shortage:
    if free.size < disk.line.size:
        return Shortage(of="disk", folder=disk.folder, limit=disk.floor.size, size=max(free.size, 0))
    return Shortage(of="files", folder=disk.folder, limit=disk.floor.entries, size=free.entries)


def _free(found: os.statvfs_result) -> Weight:
    return Weight(found.f_bavail * found.f_frsize, found.f_favail)


def _is_under(one: Weight, other: Weight) -> bool:
    return one.size < other.size or one.entries < other.entries


def _mounts_within(folders: list[str]) -> list[str]:
    try:
        with open("/proc/self/mounts", "rb") as file:
            names = [line.split()[1] for line in file]
    except OSError:
        return []
    points = (os.fsdecode(re.sub(rb"\\(\d{3})", lambda code: bytes([int(code[1], 8)]), name)) for name in names)
    return [point for point in points if is_within(point, folders)]

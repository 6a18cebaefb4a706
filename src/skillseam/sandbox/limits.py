"""How much one command may use, the count of its output, and what is said when it runs out of room."""

import contextlib
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from skillseam.protocol.errors import ErrorInfo
from skillseam.protocol.messages import msg
from skillseam.sandbox.protocol import Stream
from skillseam.sandbox.supervisor.job import Shortage

LIMIT_NAMES = {
    "timeout": msg("timeout"),
    "output": msg("output"),
    "memory": msg("memory"),
    "processes": msg("processes"),
}


def _most_of_memory() -> int:
    """Three quarters of what the machine, or the container around us, has."""
    sizes = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else 1 << 62]
    for name in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with contextlib.suppress(OSError, ValueError):
            sizes.append(int(Path(name).read_text()))
    return min(sizes) * 3 // 4


@dataclass(frozen=True)
class Limits:
    output: int = 100 << 20
    memory: int = field(default_factory=_most_of_memory)
    processes: int = 1024


def explain(shortage: Shortage) -> ErrorInfo:
    folder, limit, size = shortage["folder"], shortage["limit"], shortage["size"]
    if shortage["of"] == "storage":
        message = msg("Your files may take {limit} MB, and with what this writes they take {size} MB.")
        fix = msg(
            "Delete files in the workspace, /tmp or $HOME, which a command can still do. "
            "Or delete some conversations, or ask an admin to raise user_storage_megabytes."
        )
        message = message.format(_megabytes(limit), _megabytes(size))
        return ErrorInfo(kind="tool", code="storage_full", message=message, fix=fix)
    if shortage["of"] == "disk":
        message = msg("This writes too much for the disk that holds {folder}, where {n} MB must stay free.")
    else:
        message = msg(
            "This makes too many files for the disk that holds {folder}, where room for {n:,} must stay free."
        )
    message = message.format(folder, _megabytes(limit) if shortage["of"] == "disk" else limit)
    fix = msg(
        "Delete what it wrote, or free other space on that disk. A command that only reads or deletes still runs."
    )
    return ErrorInfo(kind="tool", code="disk_full", message=message, fix=fix)


def _megabytes(size: int) -> str:
    return f"{size / 2**20:,.1f}".removesuffix(".0")


class CappedOutput:
    """Passes output on until the limit."""

    def __init__(self, on_output: Callable[[Stream, bytes], None], limit: int) -> None:
        self.overflowed = False
        self._on_output = on_output
        self._left = limit

    def add(self, stream: Stream, data: bytes) -> None:
        kept = data[: self._left]
        self._left -= len(kept)
        self.overflowed |= len(kept) < len(data)
        if kept:
            self._on_output(stream, kept)

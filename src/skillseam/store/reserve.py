"""Room that the home holds back, so that a turn can be ended and a conversation deleted on a full disk."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from skillseam.protocol.errors import SkillseamError, full_disk

RESERVE_FOLDER = "reserve"
LEAST_BYTES = 1 << 20
MOST_BYTES = 6 << 20
SPARE_FILES = 8
"""A disk can also run out of files."""
_STEP = 64 << 10
_SQLITE_LACKS_ROOM = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN")


class Reserve:
    def __init__(self, home: Path) -> None:
        self._folder = home / RESERVE_FOLDER
        self._wanted = LEAST_BYTES
        self._spenders = 0

    def keep(self, more: int = 0) -> None:
        """Hold the least and this much more, or as much of that as the disk has."""
        self._wanted = max(self._wanted, min(LEAST_BYTES + more, MOST_BYTES))
        if self._spenders:
            return
        with suppress(OSError):
            self._folder.mkdir(exist_ok=True)
            wanted = min(self._wanted, shutil.disk_usage(self._folder).total // 8)
            with (self._folder / "bytes").open("ab", buffering=0) as file:
                for _ in range(file.tell(), wanted, _STEP):
                    file.write(os.urandom(_STEP))  # Zeros would take no room on a disk that compresses.
            for number in range(len(list(self._folder.iterdir())) - 1, SPARE_FILES):
                (self._folder / str(number)).touch()

    @contextmanager
    def spent(self) -> Iterator[None]:
        """What the block leaves of it is taken back."""
        self._spenders += 1
        shutil.rmtree(self._folder, ignore_errors=True)
        try:
            yield
        finally:
            self._spenders -= 1
            self.keep()


def lacks_room(fault: BaseException) -> bool:
    if isinstance(fault, SkillseamError) and (cause := fault.__cause__):
        return getattr(getattr(cause, "orig", cause), "sqlite_errorname", "").startswith(_SQLITE_LACKS_ROOM)
    return full_disk(fault) is not None

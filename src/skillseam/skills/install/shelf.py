"""The installed skills and their lock file, which change together or not at all.

New folders are built where discovery does not look. Writing the journal commits the change: every step after that can
be repeated, and whoever next opens the shelf finishes what a killed process left.
"""

import ctypes
import os
import secrets
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from skillseam.protocol.shape import Shape
from skillseam.skills.install import Record, journal_path
from skillseam.skills.install.lock_file import FolderName, Locked, lock_text, read_lock
from skillseam.system.atomic import write_atomically
from skillseam.system.flush import flush

_AT_FDCWD, _EXCHANGE = -100, 2


class Step(Shape):
    name: FolderName
    locked: Locked | None = None
    """None removes the skill."""
    forget: bool = False
    """Keys, grants and packages belong to a path, and must not pass to another skill that takes it."""
    record: Record | None = None
    old_inode: int | None = None
    new_inode: int | None = None
    """These tell how far the step got, and whether someone has since put another folder in its place."""


class _Journal(Shape):
    work: FolderName
    steps: tuple[Step, ...]


class Shelf:
    def __init__(self, home: Path, forget: Callable[[str], None], conclude: Callable[[Sequence[Record]], None]) -> None:
        """`forget` clears a name before a new skill takes it. `conclude` is told of what is done, maybe twice."""
        self.lock_path = home / "skills.lock"
        self._home = home
        self._forget, self._conclude = forget, conclude
        self._journal = journal_path(home)
        self._work = self._journal.parent
        self._own = ""

    def folder(self, name: str) -> Path:
        return (self._home / "skills").resolve() / name

    def incoming(self, name: str) -> Path:
        return self._work / self._own / "new" / name

    def read(self) -> dict[str, Locked]:
        if self._journal.exists():
            with self.opened() as locked:
                return locked
        return read_lock(self.lock_path)

    @contextmanager
    def opened(self) -> Iterator[dict[str, Locked]]:
        """Keeps other processes out."""
        with FileLock(self._home / ".installing.lock"):
            self._settle()
            self._own = secrets.token_hex(8)  # So that what could not be deleted last time is never in the way.
            try:
                yield read_lock(self.lock_path)
            finally:
                if not self._journal.exists():
                    shutil.rmtree(self._work, ignore_errors=True)

    def commit(self, steps: Sequence[Step]) -> None:
        """Call it while the shelf is open, with each new folder built at `incoming`."""
        noted = [
            step.model_copy(
                update={"old_inode": _inode(self.folder(step.name)), "new_inode": _inode(self.incoming(step.name))}
            )
            for step in steps
        ]
        (self._work / self._own / "old").mkdir(parents=True, exist_ok=True)
        own = self._work / self._own
        flush(*(path for path in own.rglob("*") if not path.is_symlink()), own, self._work, self._work.parent)
        write_atomically(self._journal, _Journal(work=self._own, steps=tuple(noted)).model_dump_json().encode())
        self._settle()

    def _settle(self) -> None:
        if self._journal.exists():
            locked, journal = read_lock(self.lock_path), _Journal.model_validate_json(self._journal.read_bytes())
            flush(self._work)  # No step may reach the disk before the journal that can finish it.
            done = []
            for step in journal.steps:
                locked.pop(step.name, None)
                if self._take(step, self._work / journal.work) and step.locked:
                    locked[step.name] = step.locked
                if step.record and (step.locked is None or step.name in locked):
                    done.append(step.record)
                elif step.locked is None:  # An earlier release wrote the journal.
                    self._forget(step.name)
            write_atomically(self.lock_path.resolve(), lock_text(locked).encode())
            flush(self._work.parent, self.lock_path.resolve().parent)
            self._conclude(done)
            self._journal.unlink()
        shutil.rmtree(self._work, ignore_errors=True)

    def _take(self, step: Step, work: Path) -> bool:
        """Whether the folder is now as the step wants it."""
        folder, new, old = self.folder(step.name), work / "new" / step.name, work / "old" / step.name
        if step.locked is None:
            if step.old_inode is not None and _inode(folder) == step.old_inode:
                folder.rename(old)
        elif _inode(new) == step.new_inode and _inode(folder) in (None, step.old_inode):
            if step.forget:
                self._forget(step.name)
            swap(new, folder, old)
        return _inode(folder) == step.new_inode


def _inode(path: Path) -> int | None:
    return path.lstat().st_ino if os.path.lexists(path) else None


def swap(new: Path, folder: Path, old: Path) -> None:
    """What was at `folder` ends up at `new` or at `old`."""
    if not os.path.lexists(folder):
        new.rename(folder)
    elif not exchange(new, folder):
        folder.rename(old)
        new.rename(folder)


def exchange(one: Path, other: Path) -> bool:
    """Swap two folders in one step, where the system and the file system can."""
    if sys.platform == "win32":
        return False
    libc, first, second = ctypes.CDLL(None), os.fsencode(one), os.fsencode(other)
    if hasattr(libc, "renameat2"):
        return bool(libc.renameat2(_AT_FDCWD, first, _AT_FDCWD, second, _EXCHANGE) == 0)
    return hasattr(libc, "renamex_np") and libc.renamex_np(first, second, _EXCHANGE) == 0

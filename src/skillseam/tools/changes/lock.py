"""One writer at a time in a workspace, among conversations and processes alike."""

import os
import sys
from collections.abc import Callable

from skillseam.seams.context import Workspace


def try_lock(workspace: Workspace) -> Callable[[], None] | None:
    """Give the function that unlocks, or None while another holds the lock. A holder's death frees it."""
    if sys.platform != "win32":
        import fcntl

        # The folder itself is locked, so conversations bound to it agree without leaving a file there.
        folder = os.open(workspace.root, os.O_RDONLY)

        def unlock() -> None:
            fcntl.flock(folder, fcntl.LOCK_UN)
            os.close(folder)

        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as fault:
            os.close(folder)
            if isinstance(fault, BlockingIOError):
                return None
        else:
            return unlock
    return _try_lock_file(workspace)


def _try_lock_file(workspace: Workspace) -> Callable[[], None] | None:
    """For Windows and network drives, where a folder cannot be locked."""
    from filelock import FileLock, Timeout

    lock = FileLock(workspace.private / "workspace.lock", thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return None
    return lock.release

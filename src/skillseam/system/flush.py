"""Waits until what was written would outlast a power cut."""

import errno
import os
from pathlib import Path

# Windows opens no folder, and some network file systems flush none.
_UNSUPPORTED = (errno.EACCES, errno.EBADF, errno.EINVAL, errno.ENOTSUP)


def flush(*paths: Path) -> None:
    """A file's content, or the names in a folder. A new file needs both."""
    for path in paths:
        try:
            descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0))
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
        except OSError as fault:
            if fault.errno not in _UNSUPPORTED:
                raise

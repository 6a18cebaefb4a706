"""Opens a file that a sandboxed command may be changing, without following a link that it puts in the way."""

import errno
import os
import stat
from pathlib import Path
from typing import BinaryIO

from skillseam.protocol.messages import msg


def open_real(path: Path) -> BinaryIO:
    """`path` is absolute and real. A check of it could be outdated by now, so each step refuses a link."""
    folder = os.open(path.anchor, _FOLDER)
    try:
        for name in path.parts[1:-1]:
            above, folder = folder, os.open(name, _FOLDER, dir_fd=folder)
            os.close(above)
        file = os.fdopen(os.open(path.name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder), "rb")
    finally:
        os.close(folder)
    if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
        file.close()
        raise OSError(errno.EINVAL, msg("not a regular file"))
    return file


# O_PATH passes through a folder that may be entered but not listed.
_FOLDER = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW

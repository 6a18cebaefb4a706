"""A command's temporary folder, where no namespace makes it /tmp."""

import contextlib
import hashlib
import os
import stat
import sys
from pathlib import Path

# A Unix socket's path has room for about 104 bytes, and multiprocessing adds 32 to TMPDIR.
_LONGEST = 64


def short_name(tmp: Path) -> Path:
    """The folder itself, or if its path is too long for a socket, a lasting link to it."""
    if len(os.fsencode(tmp)) <= _LONGEST or sys.platform == "win32":
        return tmp
    links = Path(f"/var/tmp/skillseam-{os.getuid()}")
    link = links / hashlib.sha256(os.fsencode(tmp)).hexdigest()[:16]
    with contextlib.suppress(OSError):
        links.mkdir(mode=0o700, exist_ok=True)
        found = links.lstat()
        if found.st_uid == os.getuid() and found.st_mode == stat.S_IFDIR | 0o700:
            if not link.is_symlink():
                for stale in [old for old in links.iterdir() if not old.exists()]:
                    stale.unlink(missing_ok=True)
                link.symlink_to(tmp)
            if link.readlink() == tmp:
                return link
    return tmp

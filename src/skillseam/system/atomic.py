"""Replaces a file whole or not at all."""

import os
import stat
import uuid
from pathlib import Path


def write_atomically(path: Path, content: bytes, mode: int | None = None) -> None:
    """An existing file keeps its owner, and its permissions unless `mode` gives others. A link is not followed."""
    old = path.lstat() if path.is_file() and not path.is_symlink() else None
    wanted = mode or (old and old.st_mode)
    draft = path.with_name(f".skillseam-{uuid.uuid4().hex}")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600 if wanted else 0o666)) as file:
            if old and hasattr(os, "chown") and os.geteuid() == 0:
                os.chown(draft, old.st_uid, old.st_gid)
            if wanted:
                draft.chmod(stat.S_IMODE(wanted))
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_private(path: Path, text: str) -> None:
    """For its owner alone. A config that is a link into the user's dotfiles stays one."""
    write_atomically(path.resolve(), text.encode(), 0o600)

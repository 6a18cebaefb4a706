"""Replace a file whole or not at all."""

import os
import stat
import uuid
from pathlib import Path


def write_atomically(path: Path, content: bytes, mode: int | None = None) -> None:
    """An existing file keeps its owner, and its permissions unless `mode` gives others."""
    path.parent.mkdir(parents=True, exist_ok=True)
    old = path.lstat() if path.is_file() and not path.is_symlink() else None
    draft = path.with_name(f".skillseam-{uuid.uuid4().hex}")
    try:
        with draft.open("xb") as file:
            if old and hasattr(os, "chown") and os.geteuid() == 0:
                os.chown(draft, old.st_uid, old.st_gid)
            if wanted := mode or (old and old.st_mode):
                draft.chmod(stat.S_IMODE(wanted))
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)

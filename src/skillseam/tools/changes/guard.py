"""Puts git's hooks and settings back where the sandbox could not keep them read-only."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from skillseam.protocol.messages import msg
from skillseam.seams.context import Workspace
from skillseam.seams.workspace import git_settings, real_path
from skillseam.tools.changes.journal import MAX_FILE_BYTES, put_back
from skillseam.tools.changes.scan import content_at, stamp_at

# Either would make git read its settings from elsewhere, and no sandbox can protect a file that is not there yet.
_REDIRECTS = ("commondir", "config.worktree")


class GitGuard:
    """Make one before a command, and call `restore` after it."""

    def __init__(self, workspace: Workspace, repositories: Sequence[Path], *, read_only: bool) -> None:
        self._root, self._private = workspace.root.resolve(), workspace.private
        self._watched = [git / name for git in repositories for name in _REDIRECTS if not os.path.lexists(git / name)]
        if not read_only:
            self._watched += [path for git in repositories for path in git_settings(git, self._root)]
        self._before = self._read()

    def restore(self) -> list[str]:
        """Give a warning if anything had to be put back."""
        now = self._read()
        changed = sorted(path for path in self._before.keys() | now.keys() if self._before.get(path) != now.get(path))
        if not changed:
            return []
        aside = Path(tempfile.mkdtemp(prefix="git-", dir=self._private))
        for number, path in enumerate(changed):
            if real_path(path.parent) != path.parent:
                continue
            if os.path.lexists(path):
                shutil.move(path, aside / f"{number}-{path.name}")
            mode, content = self._before.get(path, (0, None))
            if content is not None:
                put_back(path, mode, content)
        names = ", ".join(path.relative_to(self._root).as_posix() for path in changed[:10])
        warning = msg("Git's hooks and settings stay as they are, so changes to {names} were moved to {aside}.")
        return [warning.format(names, aside)]

    def _read(self) -> dict[Path, tuple[int, bytes | None]]:
        files = [file for path in self._watched for file in _files(path)]
        return {file: (stamp.mode, content_at(file, MAX_FILE_BYTES)) for file in files if (stamp := stamp_at(file))}


def _files(path: Path) -> Iterator[Path]:
    if (stamp := stamp_at(path)) and stamp.is_folder:
        for child in path.iterdir():
            yield from _files(child)
    else:
        yield path

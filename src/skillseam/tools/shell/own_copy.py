"""A lasting copy of a skill in its own $HOME, in which scripts can keep data beside themselves.

Any command of the skill can change it, so one that holds keys never runs from it.
"""

import os
import secrets
import stat
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from skillseam.skills.discovery import GENERATED
from skillseam.store.folders import Entry, Listing, pinned, scan
from skillseam.tools.shell.authored import Runnable

_UNWRITTEN = 10**18
"""The time that a copied file is given, so that any write to it shows."""


class OwnCopy:
    def __init__(self, home: Path, skill: Path) -> None:
        # Scripts also keep data above their skill's folder, so that has the usual depth.
        self.path = home / ".own" / "skills" / skill.name
        self._before: Listing = {}

    def refresh(self, files: Runnable) -> None:
        """Changed code is put back. Any other file follows the installed skill until a command writes it."""
        with pinned(self.path.parents[1], make=True) as folder:
            is_current = os.path.lexists(mark := folder / f"version-{files.version}")
            entries = dict(files.entries())
            for name, entry in self._listing().items():
                if _is_stale(name, entry, entries, files) or (entry.modified == _UNWRITTEN and not is_current):
                    with pinned((self.path / name).parent) as parent:
                        (parent / Path(name).name).unlink(missing_ok=True)
            present = self._listing().keys()
            for name in set(files.folder.folders) - present:
                with pinned(self.path / name, make=True):
                    pass
            for name in entries.keys() - present:
                self._add(name, entries[name], files)
            if not is_current:
                for old in folder.glob("version-*"):
                    old.unlink(missing_ok=True)
                with suppress(FileExistsError):
                    mark.touch(exist_ok=False)
        self._before = self._listing()

    def written(self) -> list[str]:
        """The files that commands have written since `refresh`, or without it, ever."""
        files = ((name, entry) for name, entry in self._listing().items() if stat.S_ISREG(entry.mode))
        names = (name for name, entry in files if entry.modified != _UNWRITTEN and entry != self._before.get(name))
        return sorted(name for name in names if GENERATED.isdisjoint(Path(name).parts))

    def _listing(self) -> Listing:
        with suppress(OSError), pinned(self.path.parent) as folder:
            return scan(folder / self.path.name, None)
        return {}

    def _add(self, name: str, target: Path | None, files: Runnable) -> None:
        with pinned((self.path / name).parent, make=True) as folder, suppress(FileExistsError):
            if target:
                (folder / Path(name).name).symlink_to(target)
                return
            content, mode = files.content(name)
            # Another conversation's command must not find it half written.
            with (draft := folder / f".{secrets.token_hex(8)}").open("xb") as file:
                file.write(content)
                file.flush()
                os.fchmod(file.fileno(), mode & 0o555 if files.is_code(name) else mode | 0o600)
                os.utime(file.fileno(), ns=(0, _UNWRITTEN))
            draft.rename(folder / Path(name).name)


def _is_stale(name: str, entry: Entry, entries: Mapping[str, Path | None], files: Runnable) -> bool:
    if name not in entries or stat.S_ISDIR(entry.mode):
        return False
    return entry.link != str(entries[name]) if entry.link else entry.modified != _UNWRITTEN and files.is_code(name)

"""A lasting copy of a skill in its own $HOME, in which scripts can keep data beside themselves.

Any command of the skill can change it, so one that holds keys never runs from it.
"""

import os
import re
import secrets
import stat
import zlib
from contextlib import suppress
from pathlib import Path, PurePosixPath

from skillseam.protocol.messages import joined, msg
from skillseam.skills.discovery import GENERATED
from skillseam.store.folders import Entry, Listing, open_real, pinned, scan
from skillseam.tools.shell.authored import CODE, Runnable

MAX_FILES = 2_000
MAX_BYTES = 50 * 2**20
MAX_NAMED_FILES = 5
_LOADED = {*CODE, ".pyc", ".so", ".node"} - {""}
_OURS = ("../../version-", "../../set-aside/")


class OwnCopy:
    def __init__(self, home: Path, skill: Path) -> None:
        # Scripts also keep data above their skill's folder, so that has the usual depth.
        self._top = home / ".own"
        self.path = self._top / "skills" / skill.name
        self._before: Listing = {}
        self._set_aside: list[str] = []
        self._outdated: list[str] = []

    def refresh(self, files: Runnable) -> bool:
        """Its code becomes the installed skill's. Any other file follows that until a command writes it.

        False for a skill that is too large to be looked over for each command.
        """
        if len(files.folder.files) + len(files.folder.folders) > MAX_FILES:
            return False
        entries = dict(files.entries())
        if sum((files.folder.path / name).stat().st_size for name, link in entries.items() if not link) > MAX_BYTES:
            return False
        with pinned(self._top, make=True) as top:
            is_current = os.path.lexists(mark := top / f"version-{files.version}")
            self._before = self._kept(files, entries, is_current=is_current)
            for name in set(files.folder.folders) - self._before.keys():
                with pinned(self.path / name, make=True):
                    pass
            for name in entries.keys() - self._before.keys():
                self._add(name, entries[name], files)
            if not is_current:
                for old in top.glob("version-*"):
                    old.unlink(missing_ok=True)
                with suppress(FileExistsError):
                    mark.touch(exist_ok=False)
        return True

    def written(self) -> list[str]:
        """The files that commands have written since `refresh`, or without it, ever."""
        files = ((name, entry) for name, entry in self._listing().items() if _is_written(name, entry))
        names = (name for name, entry in files if entry != self._before.get(name))
        return sorted(name for name in names if GENERATED.isdisjoint(name.split("/")))

    def warnings(self) -> list[str]:
        """For a command that ran from it, and has ended."""
        wrote = msg("It wrote {names} in {folder}, a lasting copy of the skill. The installed skill is unchanged.")
        advice = msg("If that is a result for the user, copy it to the workspace.")
        moved = msg("Only the installed skill's code runs, so {names}, which a command wrote, was moved to {folder}.")
        hidden = msg("The installed skill has a newer {names}. Scripts use the one in {folder} until that is deleted.")
        said = [moved.format(_few(self._set_aside), self._top / "set-aside")] if self._set_aside else []
        said += [hidden.format(_few(self._outdated), self.path)] if self._outdated else []
        if written := self.written():
            said.append(joined(" ", (wrote.format(_few(written), self.path), advice)))
        return said

    def _listing(self) -> Listing:
        """By path from the copy, with what lies above it."""
        with suppress(OSError), pinned(self._top.parent) as home:
            inside, found = f"skills/{self.path.name}/", scan(home / self._top.name, None).items()
            named = ((name[len(inside) :] if name.startswith(inside) else f"../../{name}", one) for name, one in found)
            return {name: entry for name, entry in named if not name.startswith(_OURS)}
        return {}

    def _kept(self, files: Runnable, entries: dict[str, Path | None], *, is_current: bool) -> Listing:
        """Takes out what must not stay, and gives the rest."""
        code = {name for name in files.folder.files if files.is_code(name)}
        with_code = {PurePosixPath(name).parent for name in code}
        folders, kept, moved = set(files.folder.folders), Listing(), tuple[str, ...]()
        for name, entry in sorted(self._listing().items()):
            if name.startswith(moved):
                continue
            if _is_stale(name, entry, entries, files.folder.path, is_current=is_current):
                with pinned((self.path / name).parent) as parent:
                    (parent / Path(name).name).unlink(missing_ok=True)
                continue
            if name in folders:
                is_foreign = not stat.S_ISDIR(entry.mode)
            elif name in code:
                is_foreign = not entry.link and self._differs(name, entry, files)
            else:
                is_foreign = name not in entries and _could_be_loaded(PurePosixPath(name), entry, with_code, files)
            if is_foreign:
                self._move_aside(name)
                moved += (f"{name}/",)
            else:
                kept[name] = entry
        data = (name for name in files.folder.files if name in kept and name not in code)
        self._outdated = [name for name in data if self._hides_an_edit(name, kept[name], files)]
        return kept

    def _hides_an_edit(self, name: str, entry: Entry, files: Runnable) -> bool:
        is_older = _is_written(name, entry) and entry.modified < (files.folder.path / name).stat().st_ctime_ns
        return is_older and self._differs(name, entry, files)

    def _differs(self, name: str, entry: Entry, files: Runnable) -> bool:
        content = files.content(name)[0]
        if entry.size != len(content) or not stat.S_ISREG(entry.mode):
            return True
        with open_real(self.path / name) as file:
            return file.read(len(content)) != content

    def _move_aside(self, name: str) -> None:
        path = self.path / name
        with pinned(path.parent) as parent, pinned(self._top / "set-aside", make=True) as aside:
            (parent / path.name).rename(aside / f"{secrets.token_hex(4)}-{path.name}")
        self._set_aside += [name] if GENERATED.isdisjoint(name.split("/")) else []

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
                os.fchmod(file.fileno(), mode | 0o600)
                os.utime(file.fileno(), ns=(0, _unwritten_time(name)))
            draft.rename(folder / Path(name).name)


def _unwritten_time(name: str) -> int:
    """A copied file's, so that any write to it shows. It is the name's own, since a move or a copy may keep it."""
    return (10**9 + zlib.crc32(os.fsencode(name)) % 10**8) * 10**9


def _is_written(name: str, entry: Entry) -> bool:
    return stat.S_ISREG(entry.mode) and entry.modified != _unwritten_time(name)


def _is_stale(name: str, entry: Entry, entries: dict[str, Path | None], skill: Path, *, is_current: bool) -> bool:
    """It is of another version of the skill, and holds nothing that a command wrote."""
    if entry.link:
        return (name in entries or Path(entry.link).is_relative_to(skill)) and entry.link != str(entries.get(name))
    return not is_current and entry.modified == _unwritten_time(name)


def _could_be_loaded(path: PurePosixPath, entry: Entry, with_code: set[PurePosixPath], files: Runnable) -> bool:
    """A script could take it for a module or a library. One that the instructions name is meant to be there."""
    if path.name == "__pycache__" or (path.name.startswith("__init__.") and path.parent.parent in with_code):
        return path.parts[0] != ".."
    if path.parent not in with_code or stat.S_ISDIR(entry.mode) or path.suffix not in _LOADED:
        return False
    instructions = files.content(files.folder.main)[0].decode(errors="replace")
    return not re.search(rf"(?<![\w.-]){re.escape(path.name)}(?!\w)", instructions, re.ASCII)


def _few(names: list[str]) -> str:
    return ", ".join(names[:MAX_NAMED_FILES])

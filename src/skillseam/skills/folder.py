"""A skill's files: which they are, what they hold, and whether any has changed."""

import hashlib
import os
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.protocol.text import well_formed
from skillseam.seams.workspace import real_path
from skillseam.skills.discovery import GENERATED, is_main_file

MAX_FILES = 10_000
MAX_BYTES = 512 * 2**20
# A second edit within one tick of the file system's clock would leave the same times behind.
SETTLING_NS = 2 * 10**9


@dataclass
class SkillFolder:
    path: Path
    main: str = ""
    """SKILL.md as it is spelled here."""
    files: list[str] = field(default_factory=list)
    """Relative and sorted, without generated files or links that lead outside."""
    folders: list[str] = field(default_factory=list)
    links: dict[str, str] = field(default_factory=dict)
    outside: list[str] = field(default_factory=list)

    @property
    def watched(self) -> list[str]:
        """Any change to the skill changes the status of one of these."""
        return [str(self.path), *(f"{self.path}/{name}" for name in (*self.folders, *self.files))]

    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr(sorted(self.links.items())).encode())
        for name in self.files:
            digest.update(name.encode() + b"\0")
            try:
                with (self.path / name).open("rb", buffering=0) as file:
                    content = hashlib.sha256()
                    while block := file.read(2**16):
                        content.update(block)
                digest.update(content.digest())
            except OSError:
                digest.update(b"unreadable")
        return digest.hexdigest()


def list_folder(path: Path) -> SkillFolder:
    if not _is_text(str(path)):
        message = msg("The name of {path!a} is not UTF-8.", str(path))
        raise SkillseamError("skill", "skill_unreadable", message, msg("Rename it."))
    folder, pending, size, count = SkillFolder(path), [""], 0, 0
    mains = []
    while pending:
        prefix = pending.pop()
        for entry in _entries(f"{path}/{prefix}"):
            name, count = prefix + entry.name, count + 1
            if is_main := is_main_file(name) and not entry.is_dir(follow_symlinks=False):
                mains.append(name)
            if entry.is_symlink():
                folder.links[name] = str(Path(entry.path).readlink())
                if not is_main and not real_path(entry.path).is_relative_to(path):
                    folder.outside.append(name)
                    continue
            if entry.is_dir(follow_symlinks=False):
                folder.folders.append(name)
                pending.append(f"{name}/")
            elif os.path.isfile(entry.path):  # noqa: PTH113
                folder.files.append(name)
                size += entry.stat().st_size
            if count > MAX_FILES or size > MAX_BYTES:
                message = msg("{path} holds more than the limit of {n} MB.", path, MAX_BYTES // 2**20)
                if count > MAX_FILES:
                    message = msg("{path} holds more than the limit of {n:,} files.", path, MAX_FILES)
                raise SkillseamError("skill", "skill_too_large", message, msg("Move its data out of the folder."))
    folder.main = min(mains, default="SKILL.md")
    folder.files.sort()
    return folder


def _entries(folder: str) -> Iterable[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as listing:
            for entry in listing:
                if entry.name not in GENERATED and not entry.name.startswith("._") and _is_text(entry.name):
                    yield entry
    except OSError:
        return


def _is_text(name: str) -> bool:
    return well_formed(name) == name


def stamp(paths: Iterable[str]) -> int:
    """Changes when any of the paths does. It holds only numbers, whose hashes are the same in every process."""
    try:
        return hash(tuple([(s.st_mtime_ns, s.st_ctime_ns, s.st_size, s.st_ino) for s in map(os.stat, paths)]))
    except OSError:
        return 0


def settled_stamp(paths: list[str]) -> int | None:
    """The stamp, or None while the last change is too recent for it to be trusted."""
    now, taken = time.time_ns(), stamp(paths)
    try:
        is_recent = any(abs(now - status.st_ctime_ns) < SETTLING_NS for status in map(os.stat, paths))
    except OSError:
        return None
    return None if is_recent or not taken else taken

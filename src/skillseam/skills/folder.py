"""A skill's files: which they are, what they hold, and whether any has changed."""

import hashlib
import os
import re
import stat
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from skillseam.protocol.errors import SkillseamError, reason_of
from skillseam.protocol.messages import msg
from skillseam.protocol.text import well_formed
from skillseam.seams.workspace import real_path
from skillseam.skills.discovery import GENERATED, is_main_file
from skillseam.system.encoding import decode_text

MAX_FILES = 10_000
MAX_BYTES = 512 * 2**20
# A second edit within one tick of the file system's clock would leave the same times behind.
SETTLING_NS = 2 * 10**9
MAX_TEXT_BYTES = 1024 * 1024
MAX_POINTER_BYTES = 1024
_POINTER = re.compile(
    rb"version https://git-lfs\.github\.com/spec/v1\r?\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\r?\nsize (\d{1,15})\s*"
)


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
    size: int = 0

    @property
    def watched(self) -> list[str]:
        """Any change to the skill changes the status of one of these."""
        return [str(self.path), *(f"{self.path}/{name}" for name in (*self.folders, *self.files))]

    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr(sorted(self.links.items())).encode())
        for name in self.files:
            digest.update(name.encode() + b"\0")
            try:
                with open(f"{self.path}/{name}", "rb", buffering=0) as file:  # noqa: PTH123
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
    folder, pending, count = SkillFolder(path), [""], 0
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
            elif entry.is_file(follow_symlinks=False) or os.path.isfile(entry.path):  # noqa: PTH113
                folder.files.append(name)
                folder.size += entry.stat().st_size
            if count > MAX_FILES or folder.size > MAX_BYTES:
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
        return _stamp_of(map(os.stat, paths))
    except OSError:
        return 0


def settled_stamp(paths: list[str]) -> int | None:
    """The stamp, or None while the last change is too recent for it to be trusted."""
    now = time.time_ns()
    try:
        statuses = list(map(os.stat, paths))
    except OSError:
        return None
    return None if any(abs(now - status.st_ctime_ns) < SETTLING_NS for status in statuses) else _stamp_of(statuses)


def _stamp_of(statuses: Iterable[os.stat_result]) -> int:
    return hash(tuple([(s.st_mtime_ns, s.st_ctime_ns, s.st_size, s.st_ino) for s in statuses]))


def read_text(path: Path) -> str:
    try:
        # Without blocking, or a named pipe called SKILL.md would hang every turn.
        with open(os.open(path, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0)), "rb") as file:  # noqa: PTH123
            if not stat.S_ISREG((status := os.fstat(file.fileno())).st_mode):
                message = msg("{path} is not a regular file.", path)
                raise SkillseamError("skill", "skill_unreadable", message, msg("Replace it."))
            data = file.read(min(status.st_size, MAX_TEXT_BYTES) + 1)
    except OSError as fault:
        fix = msg("Mend the link, or remove it.") if path.is_symlink() else msg("Make it a file that you can read.")
        message = msg("{path} cannot be read: {strerror}.", path, reason_of(fault))
        raise SkillseamError("skill", "skill_unreadable", message, fix) from None
    if len(data) > MAX_TEXT_BYTES:
        message = msg("{path} is larger than the limit of {bytes} MB.", path, MAX_TEXT_BYTES // 2**20)
        raise SkillseamError("skill", "skill_too_large", message, msg("Move the long parts to files in references/."))
    text = decode_text(data)[0].rstrip("\0\x1a").lstrip("\ufeff\u200b\u2060")
    if "\0" in text:
        message = msg("{path} is not a text file.", path)
        raise SkillseamError("skill", "skill_unreadable", message, msg("Save it as UTF-8 text."))
    return re.sub(r"\r\r?\n|\r", "\n", text) if "\r" in text else text


class Pointer(NamedTuple):
    """Git LFS keeps a large file elsewhere, and leaves a few lines of text under its name."""

    oid: str
    """The SHA-256 of the content."""
    size: int


def pointer_in(content: bytes) -> Pointer | None:
    found = _POINTER.fullmatch(content) if len(content) <= MAX_POINTER_BYTES else None
    return Pointer(found[1].decode(), int(found[2])) if found else None

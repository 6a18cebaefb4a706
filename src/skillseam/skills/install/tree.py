"""A source's files on disk. No link is ever made, so no later file can be written through one."""

import re
import stat
import sys
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.readers.limits import MAX_ARCHIVE_MEMBERS, MB, size_text
from skillseam.skills.folder import MAX_BYTES

MAX_DOWNLOAD_BYTES = 200 * MB
MAX_PATH_BYTES = 1_000
MAX_DEPTH = 40
FOLDER_ICON = "Icon\r"
"""Finder puts one in each folder that has a picture."""


@dataclass
class Tree:
    root: Path
    links: dict[Path, str] = field(default_factory=dict)
    """The symbolic links that the source holds, each with its target."""
    version: str = ""
    repository: str = ""
    """The address of the git repository that it was read from, if any."""
    warnings: list[str] = field(default_factory=list)
    changelog: list[str] = field(default_factory=list)
    _count: int = 0
    _size: int = 0

    def add_file(self, name: str, content: IO[bytes], size: int, mode: int = 0) -> None:
        """Reads exactly `size` bytes."""
        path = self.place(name, size)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                while size:
                    if not (block := content.read(min(size, MB))):
                        raise EOFError
                    size -= file.write(block)
        except (FileExistsError, NotADirectoryError, IsADirectoryError):
            raise unsafe(msg("The source holds {name!r} twice.", name[:200])) from None
        path.chmod(0o755 if mode & stat.S_IXUSR else 0o644)

    def add_link(self, name: str, target: str) -> None:
        self.links[self.place(name)] = target

    def place(self, name: str, size: int = 0) -> Path:
        """Where a member belongs. Every member counts against the limits, whether or not it is written."""
        self._count, self._size = self._count + 1, self._size + size
        if self._count > MAX_ARCHIVE_MEMBERS:
            raise too_large(msg("The source holds more than {n:,} files.", MAX_ARCHIVE_MEMBERS))
        if self._size > MAX_BYTES:
            raise too_large(msg("The source unpacks to more than {size_text}.", size_text(MAX_BYTES)))
        # Windows tools write backslashes, and macOS decomposed letters.
        plain = unicodedata.normalize("NFC", name.replace("\\", "/"))
        parts = [part for part in plain.split("/") if part not in ("", ".")]
        has_drive = any(re.match(r"[A-Za-z]:", part) for part in (parts if sys.platform == "win32" else parts[:1]))
        if plain.startswith("/") or ".." in parts or has_drive:
            raise unsafe(msg("The path {name!r} leaves the skill's folder.", name[:200]))
        if re.search("[\0-\x1f\x7f\ud800-\udfff]", plain.removesuffix(FOLDER_ICON)):
            raise unsafe(msg("The name {name!a} is not plain UTF-8 text.", name[:200]))
        if len(parts) > MAX_DEPTH or len(plain.encode()) > MAX_PATH_BYTES or any(len(p.encode()) > 255 for p in parts):
            raise too_large(msg("The path {name!r} is too long, or is nested too deep.", name[:100]))
        return self.root.joinpath(*parts)

    def enter_lone_folder(self) -> None:
        """Archives wrap their files in a folder whose name changes with each version."""
        entries = [entry for entry in self.root.iterdir() if entry.name != "__MACOSX" and not is_finders(entry.name)]
        if len(entries) == 1 and entries[0].is_dir() and all(link.is_relative_to(entries[0]) for link in self.links):
            self.root = entries[0]


def is_finders(name: str) -> bool:
    return name in (".DS_Store", FOLDER_ICON) or name.startswith("._")


def unsafe(message: str) -> SkillseamError:
    return SkillseamError("skill", "skill_unsafe", message, msg("Nothing was installed. Tell the skill's author."))


def too_large(message: str) -> SkillseamError:
    fix = msg("Download it yourself, and install the one skill's folder.")
    return SkillseamError("skill", "skill_too_large", message, fix)


def wrong_digest(name: str) -> SkillseamError:
    message = msg("The content of {name} does not match the digest that was published for it.", name)
    fix = msg("Nothing was installed. Try again, or tell its author.")
    return SkillseamError("skill", "digest_mismatch", message, fix)

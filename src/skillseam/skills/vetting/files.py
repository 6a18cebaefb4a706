"""Every file of a skill, as text or as the reason why it was not read.

The loader passes over generated folders such as node_modules. Code there can still run, so nothing is passed over here.
"""

import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from skillseam.protocol.attachment import media_type_of
from skillseam.protocol.messages import msg
from skillseam.skills.discovery import GENERATED, is_main_file
from skillseam.skills.folder import MAX_FILES, pointer_in
from skillseam.skills.infer.scripts import INTERPRETERS
from skillseam.skills.vetting.disguises import visible
from skillseam.skills.vetting.report import Finding, Severity
from skillseam.system.encoding import decode_text, opening_text

MAX_FILE_BYTES = 2 * 2**20
MAX_BYTES_IN_ALL = 8 * 2**20
_HEAD_BYTES = 4096
_PROGRAM = re.compile(
    rb"\x7fELF|MZ|\xca\xfe\xba\xbe|[\xce\xcf]\xfa\xed\xfe|\xfe\xed\xfa[\xce\xcf]|\0asm|..\r\n\0", re.S
)
_ARCHIVE = re.compile(rb"PK\x03\x04|\x1f\x8b|BZh|\xfd7zXZ|7z\xbc\xaf|Rar!|\x28\xb5\x2f\xfd|xar!|.{257}ustar", re.S)
_MEDIA = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8|RIFF|%PDF|ID3|\xff[\xf2\xf3\xfb]|OggS|fLaC|wOF[F2]|OTTO|ttcf|\0\x01\0\0|\0\0\x01\0|....ftyp",
    re.S,
)
_OFFICE = (".docx", ".xlsx", ".pptx", ".dotx", ".xltx", ".potx", ".odt", ".ods", ".odp")
_MEDIA_TYPES = ("image/", "audio/", "video/", "font/", "application/pdf")
_OTHER_MEDIA = (".ttf", ".otf", ".ttc", ".woff", ".woff2", ".ico", ".m4a", ".ogg", ".flac")
_FINDER_NOTES = (b"\0\0\0\1Bud1", b"\0\5\x16\7")
_WIDE_MARKS = (b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff")
_PROSE = (".md", ".markdown", ".mdx", ".txt", ".rst")
_SCRIPTS = (*INTERPRETERS, ".bat", ".cmd", ".vbs", ".lua", ".fish", ".command", ".pth")
_UNREAD: dict[str, tuple[Severity, str]] = {
    "program": ("high", msg("This is a compiled program, and it was not read.")),
    "archive": ("medium", msg("This is an archive, and what it holds was not read.")),
    "binary": ("medium", msg("This is not text, and it was not read.")),
    "media": ("low", msg("This is a picture, a font, a recording or a document, and it was not read.")),
    "pointer": (
        "medium",
        msg("This is only a Git LFS pointer. The file itself is missing, so what uses it will fail."),
    ),
    "special": ("medium", msg("This cannot be opened as a file, and it was not read.")),
    "long_code": ("high", msg("This script or SKILL.md is past the limit on size, and it was not read in full.")),
    "long": ("medium", msg("This is past the limit on size, and it was not read in full.")),
    "many": ("high", msg("The skill has too many files, and the rest were not read.")),
}


class TextFile(NamedTuple):
    name: str
    text: str
    as_bytes: str = ""
    """For a file that is not UTF-8: what a shell, which heeds no encoding, would make of it."""

    @property
    def is_prose(self) -> bool:
        return self.name.lower().endswith(_PROSE) and not self.text.startswith("#!")


def read_files(folder: Path) -> Iterator[TextFile | Finding]:
    names: list[str] = []
    yield from _list(folder, names)
    budget = MAX_BYTES_IN_ALL
    # What matters most comes first, so that bulk cannot use up its share.
    for name in sorted(names, key=lambda name: (not is_main_file(name), _is_generated(name), not _is_code(name), name)):
        limit = min(MAX_FILE_BYTES, max(budget, _HEAD_BYTES))
        data = _read(folder / name, limit + 1)
        if data is None:
            yield _unread(name, "special")
        elif pointer_in(data):
            yield _unread(name, "pointer")
        elif kind := _binary_kind(name, data[:_HEAD_BYTES]):
            yield _unread(name, kind)
        else:
            if len(data) > min(limit, budget):
                yield _unread(name, "long_code" if _is_code(name) or data.startswith(b"#!") else "long")
            if budget > 0:
                yield _text_file(visible(name), data[:limit])
            budget -= len(data)


def _list(folder: Path, names: list[str]) -> Iterator[Finding]:
    root, pending, count = os.path.realpath(folder), [""], 0
    for prefix in pending:
        try:
            with os.scandir(f"{root}/{prefix}") as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError:
            yield _unread(prefix or ".", "special")
            continue
        for entry in entries:
            name, count = prefix + entry.name, count + 1
            if count > MAX_FILES:
                yield _unread(name, "many")
                return
            if entry.is_symlink() and not is_main_file(name):
                if not Path(os.path.realpath(entry.path)).is_relative_to(root):
                    message, target = msg("This link leads out of the skill's folder."), Path(entry.path).readlink()
                    yield Finding.of("outside_link", "high", message, visible(name), 0, visible(str(target)))
            elif not entry.is_dir(follow_symlinks=False):
                names.append(name)
            elif name != ".git":
                pending.append(f"{name}/")


def _read(path: Path, limit: int) -> bytes | None:
    try:
        # Without blocking, or a named pipe would hang the install.
        with open(os.open(path, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0)), "rb") as file:  # noqa: PTH123
            return file.read(limit) if stat.S_ISREG(os.fstat(file.fileno()).st_mode) else None
    except OSError:
        return None


def _binary_kind(name: str, head: bytes) -> str | None:
    has_nul = b"\0" in head
    if _PROGRAM.match(head) and has_nul:
        return "program"
    # A shell runs a script that has binary data in it, so a script is read whatever it holds.
    if _is_code(name) or head.startswith(b"#!") or not head:
        return None
    is_media = media_type_of(name).startswith(_MEDIA_TYPES) or name.lower().endswith(_OTHER_MEDIA)
    if opening_text(head) is not None and (not has_nul or head.startswith(_WIDE_MARKS)):
        return "media" if is_media and head.startswith(b"%PDF") and not head.isascii() else None
    if _ARCHIVE.match(head):
        return "media" if name.lower().endswith(_OFFICE) else "archive"
    return "media" if (is_media and _MEDIA.match(head)) or head.startswith(_FINDER_NOTES) else "binary"


def _text_file(name: str, data: bytes) -> TextFile:
    text, raw = decode_text(data)[0], data.decode("utf-8-sig", "replace").replace("\0", "\ufffd")
    return TextFile(name, _with_plain_breaks(text), _with_plain_breaks(raw) if raw != text else "")


def _with_plain_breaks(text: str) -> str:
    return re.sub(r"\r\r?\n|\r", "\n", text.rstrip("\0\x1a"))


def _is_code(name: str) -> bool:
    return is_main_file(name) or name.endswith(_SCRIPTS)


def _is_generated(name: str) -> bool:
    return not GENERATED.isdisjoint(PurePosixPath(name).parts)


def _unread(name: str, kind: str) -> Finding:
    severity, message = _UNREAD[kind]
    return Finding.of("unread", severity, message, visible(name))

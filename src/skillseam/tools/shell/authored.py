"""What a skill's scripts take for granted from their author's machine, and a copy of them that makes it true."""

import hashlib
import os
import re
import shlex
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path, PurePosixPath

from skillseam.packages.programs import FIXED_PROGRAM, program_meant
from skillseam.protocol.capability import Capability
from skillseam.protocol.errors import SkillseamError
from skillseam.seams.workspace import OWN_FOLDERS, real_path
from skillseam.skills.discovery import GENERATED
from skillseam.skills.folder import SkillFolder, list_folder, stamp
from skillseam.tools.shell.fixed_paths import paths_in
from skillseam.tools.shell.tmp_paths import tmp_paths_in, tmp_paths_in_code

MAX_FILE_BYTES = 2**20
MAX_BYTES_READ = 4 * 2**20
UNUSED_SECONDS = 7 * 24 * 3600
_SHELL = (".sh", ".bash", ".zsh")
CODE = (*_SHELL, ".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".rb", ".pl", ".php", ".R", "")
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
# An interpreter that is fixed by its path is not the one with the skill's packages, if it is there at all.
_FIXED_INTERPRETER = re.compile(rb"\A#! ?/\S*/(?:(python)[\d.]*|(node|bash|zsh|ruby|perl))[ \t]*(?=\n)")
_OWN_PLACE = re.compile(r"""__file__|__dirname|import\.meta\.(?:url|dir)|BASH_SOURCE|dirname[ "-]*\$\{?0|SKILL_DIR""")
_FOLDERS = "|".join((*OWN_FOLDERS, "data", "fonts", "resources"))
# A path that is joined to nothing is looked for in the working folder.
_UNANCHORED = re.compile(
    rf"""(?<![/+,] )(?<![/+,\w])f?["'](?:\./)?((?:{_FOLDERS})/[\w./-]*|(?:assets|templates)(?=["'] ?[/,)]))"""
)
_UNANCHORED_IN_SHELL = re.compile(
    rf"""#.*|\b(?:echo|printf) [^>|;&\n]*|(?<=[\s="'])(?:\./)?((?:{_FOLDERS})/[\w./-]*)"""
)


@dataclass
class Authored:
    folder: SkillFolder
    mended: dict[str, bytes] = field(default_factory=dict)
    """Scripts that cannot run as they are, each as it can."""
    names_modules: bool = False
    """A script looks for `node_modules` beside itself."""
    relative: dict[str, set[str]] = field(default_factory=dict)
    """By script, the skill's files that it opens from the working folder."""
    paths: dict[str, set[str]] = field(default_factory=dict)
    """By file, the paths that it fixes."""
    with_programs: dict[str, bytes] = field(default_factory=dict)
    """Scripts that name a program by its path."""
    with_tmp: dict[str, bytes] = field(default_factory=dict)
    """Scripts that keep files in /tmp."""
    locates_itself: bool = False
    """A script works out where it lies, and so may keep data there."""


def authored(skill: Capability | None) -> Authored | None:
    """None for a skill that takes nothing for granted."""
    with suppress(SkillseamError):
        if skill and skill.path:
            return _read(skill.path, skill.fingerprint or str(stamp(list_folder(Path(skill.path)).watched)))
    return None


@lru_cache(maxsize=64)
def _read(path: str, version: str) -> Authored | None:
    found, texts, room = Authored(list_folder(Path(path))), dict[str, bytes](), MAX_BYTES_READ
    for name in sorted(found.folder.files, key=lambda name: (name.count("/"), not name.startswith("scripts/"))):
        if room > 0 and (name == found.folder.main or PurePosixPath(name).suffix in CODE):
            with suppress(OSError), Path(path, name).open("rb") as file:
                if len(content := file.read(MAX_FILE_BYTES)) < MAX_FILE_BYTES and _is_code(name, content, found):
                    texts[name], room = content, room - len(content)
    in_shell = b"\n".join(content for name, content in texts.items() if _is_shell(name, content))
    for name, content in texts.items():
        text = content.decode(errors="replace")
        found.paths[name] = paths_in(text)
        if name == found.folder.main:
            continue
        is_called = f"/{PurePosixPath(name).name}".encode() in in_shell and not os.access(Path(path, name), os.X_OK)
        if (mended := _mended(name, content)) != content or (is_called and mended.startswith(b"#!")):
            found.mended[name] = mended
        if FIXED_PROGRAM.search(text, text.find("\n") if text.startswith("#!") else 0):
            found.with_programs[name] = mended
        if _tmp_places(name, mended):
            found.with_tmp[name] = mended
        found.locates_itself |= bool(_OWN_PLACE.search(text))
        found.names_modules |= bool(re.search(r"""[/'"]node_modules\b""", text))
        pattern = _UNANCHORED_IN_SHELL if _is_shell(name, content) else _UNANCHORED
        if files := {file for start in set(pattern.findall(text)) - {""} for file in _files_at(start, found.folder)}:
            found.relative[name] = files
    needs_a_copy = found.mended or found.names_modules or found.with_programs or found.with_tmp or found.locates_itself
    return found if needs_a_copy or found.relative or any(found.paths.values()) else None


def _is_code(name: str, content: bytes, found: Authored) -> bool:
    return bool(PurePosixPath(name).suffix) or name == found.folder.main or b"#!" in content[:5]


def _is_shell(name: str, content: bytes) -> bool:
    return name.endswith(_SHELL) or bool(re.match(rb".{0,3}#!.*\b(?:ba|z|da)?sh\b", content))


def _mended(name: str, content: bytes) -> bytes:
    plain = content.removeprefix(_BYTE_ORDER_MARK)
    if not (plain.startswith(b"#!") or name.endswith(_SHELL)):
        return content
    plain = plain.replace(b"\r\n", b"\n") if b"\0" not in plain else plain
    fixed = _FIXED_INTERPRETER.match(plain)
    if fixed and not os.path.exists(fixed[0][2:].strip()):  # noqa: PTH110
        return b"#!/usr/bin/env " + (fixed[2] or b"python3") + plain[fixed.end() :]
    return plain


def _files_at(start: str, folder: SkillFolder) -> list[str]:
    """The file of that name, or all that a path which begins so may turn out to be."""
    return [start] if start in folder.files else [name for name in folder.files if name.startswith(start)]


def _tmp_places(name: str, content: bytes) -> list[int]:
    if b"/tmp" not in content:
        return []
    return sorted(set(tmp_paths_in(content) if _is_shell(name, content) else tmp_paths_in_code(content)))


def _with_tmp(name: str, content: bytes, tmp: Path) -> bytes:
    for start in reversed(_tmp_places(name, content)):
        content = content[:start] + os.fsencode(tmp) + content[start + len("/tmp") :]
    return content


def _with_programs(content: bytes, search_path: str) -> bytes:
    def here(fixed: re.Match[str]) -> str:
        path = shutil.which(name, path=search_path) if (name := program_meant(fixed[0])) else None
        # A script may leave the path unquoted.
        return fixed[0] if not (name and path) else path if shlex.quote(path) == path else name

    return FIXED_PROGRAM.sub(here, content.decode(errors="surrogateescape")).encode(errors="surrogateescape")


@dataclass(frozen=True)
class Runnable:
    """The skill's files as its scripts need them here."""

    folder: SkillFolder
    mended: dict[str, bytes]
    modules: Path | None
    version: str

    @property
    def differs(self) -> bool:
        return bool(self.mended or (self.modules and not (self.folder.path / "node_modules").exists()))

    def entries(self) -> Iterator[tuple[str, Path | None]]:
        """Each file of a copy by name, with the target of one that is a link."""
        source = self.folder.path
        for folder in (PurePosixPath(name) for name in ("", *self.folder.folders)):
            links = {name: source / folder / name for name in GENERATED if (source / folder / name).exists()}
            if self.modules and (not folder.name or (source / folder / "package.json").exists()):
                links.setdefault("node_modules", self.modules)
            yield from ((str(folder / name), target) for name, target in links.items())
        linked = self.folder.links.keys() - {self.folder.main, *self.mended}
        for name in linked:
            real = real_path(source / name)
            yield name, Path(os.path.relpath(real, (source / name).parent)) if real.is_relative_to(source) else real
        for name in (name for name in self.folder.files if name not in linked):
            # A `.env` stays in its one place.
            stays = PurePosixPath(name).name.startswith(".") or (source / name).stat().st_size > MAX_FILE_BYTES
            yield name, source / name if stays and name not in self.mended else None

    def is_code(self, name: str) -> bool:
        suffix = PurePosixPath(name).suffix
        return name == self.folder.main or (suffix in CODE and (bool(suffix) or b"#!" in self.content(name)[0][:5]))

    def content(self, name: str) -> tuple[bytes, int]:
        """With its mode."""
        if name in self.mended:
            return self.mended[name], 0o755
        return (path := self.folder.path / name).read_bytes(), path.stat().st_mode & 0o755


def runnable(found: Authored, modules: Path | None, search_path: str, tmp: Path | None = None) -> Runnable:
    """`modules` holds the skill's Node packages, and `tmp` is to stand for /tmp."""
    scripts = found.with_programs.items()
    led = {name: new for name, content in scripts if (new := _with_programs(content, search_path)) != content}
    led |= {name: _with_tmp(name, led.get(name, content), tmp) for name, content in found.with_tmp.items() if tmp}
    modules = modules if found.names_modules and modules and modules.is_dir() else None
    version = ascii((found.folder.path, stamp(found.folder.watched), modules, led))
    return Runnable(found.folder, found.mended | led, modules, hashlib.sha256(version.encode()).hexdigest()[:12])


def shared_copy(files: Runnable, cache: Path) -> Path:
    """One that no command can change."""
    copy = cache / files.version / files.folder.path.name
    if not copy.is_dir():
        _make(files, copy)
    os.utime(copy.parent)
    return copy


def _make(files: Runnable, copy: Path) -> None:
    cache = copy.parents[1]
    cache.mkdir(parents=True, exist_ok=True)
    for old in cache.iterdir():
        with suppress(OSError):
            if old.stat().st_mtime < time.time() - UNUSED_SECONDS:
                shutil.rmtree(old)
    with tempfile.TemporaryDirectory(dir=cache, ignore_cleanup_errors=True) as scratch:
        draft = Path(scratch, "version", copy.name)
        for name in ("", *files.folder.folders):
            (draft / name).mkdir(parents=True, exist_ok=True)
        for name, target in files.entries():
            if target:
                (draft / name).symlink_to(target)
            else:
                content, mode = files.content(name)
                (draft / name).write_bytes(content)
                (draft / name).chmod(mode)
        with suppress(OSError):  # Another command was quicker.
            draft.parent.rename(copy.parent)

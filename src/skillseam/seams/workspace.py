"""A conversation's folders, and the bounds that every tool keeps when it opens a path."""

from __future__ import annotations

import difflib
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from skillseam.protocol.errors import SkillseamError

if TYPE_CHECKING:
    from skillseam.seams.context import CallContext

_SKILL_DIR = re.compile(r"^(\$\{?SKILL_DIR\}?|\{baseDir\}|SKILL_DIR)(?=/|$)")


@dataclass(frozen=True)
class Workspace:
    root: Path
    """The working folder."""
    private: Path
    """Our own state for this conversation. No command can reach it, but for `tmp`."""
    bound: bool = False
    """The root is the user's own folder, and not one that we made."""

    @property
    def tmp(self) -> Path:
        """What the conversation's commands see as `/tmp`."""
        return self.private / "tmp"

    def __fspath__(self) -> str:
        return str(self.root)


def readable_path(context: CallContext, name: str) -> Path:
    """The real path of an existing file or folder that this call may read."""
    roots = [*_writable_roots(context), *map(Path, context.grants.targets(context.skill, "folder"))]
    path = _locate(context, name)
    skill_folder = Path(context.skill.path) if context.skill and context.skill.path else None
    if skill_folder and not os.path.lexists(path) and os.path.lexists(skill_folder / name):
        path = _real(skill_folder / name)  # Instructions name their own files by relative paths.
    skill_folders = (Path(skill.path) for skill in context.skills if skill.path)
    if not _inside(path, roots) and not _inside(path, skill_folders):
        raise _out_of_bounds(name, "read")
    if not os.path.lexists(path):
        raise _missing(context, name)
    if not (path.is_file() or path.is_dir()):
        raise SkillseamError("tool", "invalid_input", f"{name} is not a regular file.", "Name an ordinary file.")
    return path


def writable_path(context: CallContext, name: str) -> Path:
    """The real path of a file that this call may create or change."""
    path = _locate(context, name)
    if not _inside(path, _writable_roots(context)):
        raise _out_of_bounds(name, "changed")
    if any(part.lower() == ".git" for part in path.parts[len(_real(context.workspace.root).parts) :]):
        message = f"{name} is inside a .git folder, which file tools never change."
        raise SkillseamError("tool", "permission_denied", message, "Use git through shell_run.")
    return path


def _locate(context: CallContext, name: str) -> Path:
    if not name.strip() or "\0" in name:
        raise SkillseamError("tool", "invalid_input", f"{name!r} is not a file name.", "Name a file in the workspace.")
    for attachment in context.attachments:
        if name == attachment.id:
            return _real(Path(attachment.path))
    if context.skill and (folder := context.skill.path):
        name = _SKILL_DIR.sub(lambda _: folder, name)
    path = _real(context.workspace.root / name)
    if not PurePosixPath(name).is_relative_to("/tmp") or _is_known(context, path):
        return path
    return _real(context.workspace.tmp / PurePosixPath(name).relative_to("/tmp"))


def _is_known(context: CallContext, path: Path) -> bool:
    """A workspace or skill may itself lie under the machine's /tmp, and then its real paths mean themselves."""
    skill_folders = [Path(skill.path) for skill in context.skills if skill.path]
    granted = map(Path, context.grants.targets(context.skill, "folder"))
    return _inside(path, [*_writable_roots(context), *granted, *skill_folders])


def _writable_roots(context: CallContext) -> list[Path]:
    granted = map(Path, context.grants.targets(context.skill, "folder_write"))
    return [context.workspace.root, context.workspace.tmp, *granted]


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _inside(path: Path, roots: Iterable[Path]) -> bool:
    return any(path.is_relative_to(_real(root)) for root in roots)


def _out_of_bounds(name: str, verb: str) -> SkillseamError:
    message = f"{name} lies outside the workspace, so it cannot be {verb}."
    return SkillseamError("tool", "permission_denied", message, "Attach the file, or bind its folder with --workspace.")


def _missing(context: CallContext, name: str) -> SkillseamError:
    names = [attachment.name for attachment in context.attachments if attachment.name != name]
    close = difflib.get_close_matches(name, names, n=1)
    fix = f"Use one of the attached files: {', '.join(close or names[-10:])}." if names else "Attach it with -a FILE."
    return SkillseamError("attachment", "file_missing", f"There is no file {name} in this conversation.", fix)

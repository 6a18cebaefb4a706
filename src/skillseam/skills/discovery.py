"""Where skills are looked for, and the search for their folders. It runs on every turn, so it uses plain strings."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from skillseam.protocol.errors import ErrorInfo, reason_of
from skillseam.protocol.messages import msg
from skillseam.protocol.text import well_formed
from skillseam.settings import Settings

BUNDLED = Path(__file__).resolve().parent.parent / "bundled" / "skills"

_IN_BOTH = (".agents/skills", ".claude/skills", ".cursor/skills", ".qwen/skills")
_IN_PROJECT = (*_IN_BOTH, "skills")
_IN_HOME = (
    *_IN_BOTH,
    ".codex/skills",
    ".gemini/skills",
    ".copilot/skills",
    ".openclaw/skills",
    "clawd/skills",
    ".claude/plugins",
)
MAX_FOLDERS = 200_000
INSTALLING = ".installing"
# Tools make these, and they hold nothing of the author's.
GENERATED = frozenset(
    {".git", ".hg", ".svn", "node_modules", "__pycache__", ".venv", "venv", "site-packages", "__MACOSX"}
    | {".mypy_cache", ".pytest_cache", ".ruff_cache", ".Trash", ".DS_Store", "Thumbs.db", INSTALLING}
)
_MISNAMED = ("skill.md.txt", "skill.md.md", "skill.markdown", "skill.txt")


class UsualRoot(type(Path())):  # type: ignore[misc]  # Path itself can be subclassed only from Python 3.12.
    """A folder that nobody asked for by name, so it is no fault if it is absent."""


class ProjectRoot(UsualRoot):
    """One that is searched only because of the current folder."""


def origin_of(folder: Path, installed: Path | None) -> str:
    """What keys and grants belong to. For a skill in the home's own folder, it holds wherever that home is."""
    if folder.parent == BUNDLED:
        return f"bundled:{folder.name}"
    if installed and folder.is_relative_to(real := installed.resolve()):
        return f"installed:{folder.relative_to(real).as_posix()}"
    return str(folder)


def skill_roots(settings: Settings, project: Path, explicit: Sequence[Path] | None) -> list[Path]:
    """The folders to search, nearest first. Usual ones are listed even if absent: they may appear later."""
    named = explicit if explicit is not None else settings.skills_path
    ours = [UsualRoot(settings.home / "skills"), UsualRoot(BUNDLED)]
    if named is not None:
        return list(dict.fromkeys([*(Path(folder).expanduser().absolute() for folder in named), *ours]))
    users = [*(UsualRoot(Path.home() / name) for name in _IN_HOME), *ours]
    projects = [ProjectRoot(project.absolute() / name) for name in _IN_PROJECT]
    return list(dict.fromkeys([*(root for root in projects if root not in users), *users]))


@dataclass(frozen=True)
class LoadFailure:
    path: Path
    error: ErrorInfo


def is_main_file(name: str) -> bool:
    return name.lower() == "skill.md"


def discover(
    roots: Sequence[Path], is_skill: Callable[[str], bool], seen: set[str] | None = None
) -> Iterator[str | LoadFailure]:
    """Each skill's real folder once, nearest first. `is_skill` vouches for a folder, which saves listing it.

    Searches that share `seen` give no folder twice.
    """
    seen = set() if seen is None else seen
    for root in roots:
        if os.path.isdir(root):  # noqa: PTH112
            yield from _search(root, os.path.realpath(root), seen, is_skill)
        elif not isinstance(root, UsualRoot):
            what = msg("is a file, not a folder") if os.path.exists(root) else msg("does not exist")  # noqa: PTH110
            fix = msg("Name a folder that holds skills, in SKILLSEAM_SKILLS_PATH or wherever it is set.")
            yield _failure(str(root), "file_missing", msg("The skills folder {root} {what}.", root, what), fix)


def _search(root: Path, real: str, seen: set[str], is_skill: Callable[[str], bool]) -> Iterator[str | LoadFailure]:
    # A SKILL.md dropped straight into a folder of skills must not hide its neighbours.
    is_collection = isinstance(root, UsualRoot) or root.name == "skills"
    queue, stray, found, limit = deque([real]), False, False, len(seen) + MAX_FOLDERS
    while queue:
        folder = queue.popleft()
        if folder in seen:
            continue
        seen.add(folder)
        if len(seen) > limit:
            message = msg("{root} holds more than {n:,} folders, and the rest are not searched.", root, MAX_FOLDERS)
            fix = msg("Name the folders that hold the skills themselves.")
            yield _failure(str(root), "skill_too_large", message, fix)
            return
        may_be_skill = folder != real or not is_collection
        if may_be_skill and is_skill(folder):
            found = True
            yield folder
            continue
        try:
            with os.scandir(folder) as listing:
                entries = list(listing)
        except OSError as fault:
            message = msg("{folder} cannot be read: {strerror}.", folder, reason_of(fault))
            yield _failure(folder, "skill_unreadable", message, msg("Make it a folder that you can read."))
            continue
        if any(is_main_file(entry.name) and not _is_folder(entry) for entry in entries):
            if may_be_skill:
                found = True
                yield folder
                continue
            stray = True
        yield from _descend(entries, queue)
    if stray and found:
        message = msg("The SKILL.md in {root} lies among other skills, so it has no folder of its own.", root)
        yield _failure(real, "skill_unreadable", message, msg("Move it into a new folder there."))
    elif stray:
        yield real


def _descend(entries: list[os.DirEntry[str]], queue: deque[str]) -> Iterator[LoadFailure]:
    for entry in sorted(entries, key=lambda entry: entry.name):
        if entry.name in GENERATED and entry.name != "venv":  # That may be a skill's name.
            continue
        if _is_folder(entry):
            queue.append(os.path.realpath(entry.path) if entry.is_symlink() else entry.path)
        elif entry.name.lower() in _MISNAMED:
            message = msg("{path} is not named SKILL.md.", entry.path)
            yield _failure(entry.path.rpartition(os.sep)[0], "skill_unreadable", message, msg("Rename it to SKILL.md."))
        elif entry.is_symlink() and not os.path.exists(entry.path):  # noqa: PTH110
            fix = msg("Mend or remove it.")
            yield _failure(entry.path, "file_missing", msg("The link {path} leads nowhere.", entry.path), fix)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # A link that leads to itself.
        return False


def _failure(path: str, code: str, message: str, fix: str) -> LoadFailure:
    return LoadFailure(Path(path), ErrorInfo(kind="skill", code=code, message=well_formed(message), fix=fix))

"""Where skills are looked for."""

from collections.abc import Sequence
from pathlib import Path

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

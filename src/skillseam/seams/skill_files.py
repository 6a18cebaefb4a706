"""Whether a relative path that the working folder lacks is one of the skill's files, or a missing one of the user's."""

import os
import re
from contextlib import suppress
from itertools import islice
from pathlib import Path, PurePosixPath

OWN_FOLDERS = ("scripts", "references", "reference", "assets", "templates")
IN_ANY_PROJECT = ("readme.md", "package.json", "pyproject.toml", "agents.md", "changelog.md", "license")
MAX_GUIDES = 100
MAX_GUIDE_BYTES = 200_000


def skill_file(folder: Path, cwd: Path, name: str) -> Path | None:
    """Instructions name their own files by relative paths. A file that merely has the same name is no evidence."""
    path = PurePosixPath(name)
    if not path.parts or path.is_absolute() or os.path.lexists(cwd / path) or not os.path.lexists(folder / path):
        return None
    if str(path).lower() in IN_ANY_PROJECT:
        return None
    user_has_folder = os.path.lexists(cwd / path.parts[0])
    if path.parts[0] in ("SKILL.md", *OWN_FOLDERS) and not user_has_folder:
        return folder / path
    # A folder that the instructions point to stands for its files, unless the user has one of that name.
    ways = [re.escape(str(path)), *(f"{re.escape(str(up))}/(?!\\w)" for up in path.parents[:-1] if not user_has_folder)]
    ways += [re.escape(path.name)] if path.parts[0] in OWN_FOLDERS else []
    named = re.compile(rf"(?<![\w.-])(?:{'|'.join(ways)})(?![\w-]|\.\w)", re.IGNORECASE)
    return folder / path if any(named.search(_text(guide)) for guide in _guides(folder)) else None


def _guides(folder: Path) -> list[Path]:
    """A README is for people, and is apt to show the skill at work on its samples."""
    found = [*islice(folder.glob("*.md"), MAX_GUIDES), *islice(folder.glob("*/*.md"), MAX_GUIDES)]
    return [guide for guide in found if guide.name.lower() not in IN_ANY_PROJECT and not guide.is_symlink()]


def _text(guide: Path) -> str:
    with suppress(OSError):
        if guide.is_file():
            with guide.open("rb") as file:
                return file.read(MAX_GUIDE_BYTES).decode(errors="replace")
    return ""

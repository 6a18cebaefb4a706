"""The hooks of a Claude Code plugin that a skill belongs to. They are never run, and its skills may count on them."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.protocol.text import one_line, well_formed
from skillseam.skills.folder import read_text

MAX_LEVELS = 4
_MANIFEST = ".claude-plugin/plugin.json"
_HOOKS = "hooks/hooks.json"


def plugin_files(skill: Path, top: Path | None = None) -> list[str]:
    """The manifest and the hooks of the nearest plugin around the skill, if they exist. `top` ends the search."""
    folder = str(skill)
    for _ in range(MAX_LEVELS + 1):
        # Few exist, and `access` says so sooner than `isfile`.
        there = [path for name in (_MANIFEST, _HOOKS) if os.access(path := f"{folder}/{name}", os.F_OK)]
        if found := list(filter(os.path.isfile, there)):
            return found
        if top and Path(folder) == top:
            break
        folder = os.path.dirname(folder) or os.curdir  # noqa: PTH120
    return []


def plugin_warnings(files: Iterable[str]) -> list[str]:
    declared = [hooks for path in files if (hooks := _hooks_in(Path(path)))]
    if not declared:
        return []
    events = [event for hooks in declared if isinstance(hooks, dict) for event in hooks]
    named = well_formed(one_line(", ".join(dict.fromkeys(map(str, events or declared))), 200))
    return [msg("Its plugin has hooks, which are not run here, so what they would do is not done: {events}.", named)]


def _hooks_in(path: Path) -> Any:
    """By event; or, in a manifest, the names of files that hold them."""
    try:
        settings = json.loads(read_text(path))
    except (SkillseamError, ValueError, RecursionError):
        return None
    return settings.get("hooks") if isinstance(settings, dict) else None

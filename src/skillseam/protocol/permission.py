"""What a person may be asked: to approve something, or to answer in words."""

import os
from pathlib import Path
from typing import Literal

from skillseam.protocol.errors import Remedies, SkillseamError
from skillseam.protocol.shape import JsonObject, Prose, Shape

PermissionKind = Literal[
    "install", "network", "folder", "folder_write", "env", "browser", "shell", "waiver", "unsandboxed", "skill", "tool"
]
Approval = Literal["once", "always", "no"]

_WORDING: dict[PermissionKind, str] = {
    "install": "install {}",
    "network": "connect to {}",
    "folder": "read the folder {}",
    "folder_write": "read and change the folder {}",
    "env": "read your variable {}",
    "browser": "use the browser",
    "shell": "run commands in the sandbox",
    "waiver": "run anyway, without {}",
    "unsandboxed": "run this with no sandbox: {}",
    "skill": "install the skill {}",
    "tool": "use the tool {}",
}


class Permission(Shape):
    kind: PermissionKind
    target: str = ""
    """A package (`pypi:pandas`, `npm:sharp`), host, absolute folder, variable, need or command line."""

    @property
    def written(self) -> str:
        """As the config and the command spell it, and as `parse_permission` reads it."""
        return f"{self.kind}:{self.target}" if self.target else self.kind

    def __str__(self) -> str:
        return _WORDING[self.kind].format(self.target)


class Ask(Shape):
    """A tool's question. It is returned before any side effect, and the call runs again with the answer."""

    text: Prose
    options: tuple[str, ...] = ()
    permissions: tuple[Permission, ...] = ()
    """Not empty for an approval, which is answered with once, always or no."""
    skill_key: str | None = None
    skill_version: str | None = None
    """Tells that skill from any that takes its key before the answer comes."""
    listed: bool = False
    """The skill's capability lists all of these permissions, so `--yes` may grant them."""
    once_only: bool = False
    """An approval that is never remembered: `always` counts as `once`."""
    view: str | None = None
    details: JsonObject | None = None
    """What `text` says, as data: for the card that `view` names, or its `reason` without the commands that mend it."""
    remedies: Remedies = ()
    """What would make the question needless."""


def parse_permission(text: str) -> Permission:
    """Read `kind:target`, as the config and the command write a permission."""
    kind, _, target = text.partition(":")
    if kind not in _WORDING or (not target and kind not in ("install", "browser", "shell")):
        fix = f"Write it as KIND:TARGET, such as network:api.example.com. The kinds: {', '.join(_WORDING)}."
        raise SkillseamError("config", "invalid_input", f"{text!r} is not a permission.", fix)
    if kind in ("folder", "folder_write"):
        target = os.path.realpath(Path(target).expanduser())
    return Permission.model_validate({"kind": kind, "target": target.lower() if kind == "network" else target})

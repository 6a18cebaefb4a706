"""What a person may be asked: to approve something, or to answer in words."""

import os
from pathlib import Path
from typing import Literal

from skillseam.protocol.errors import Remedies, SkillseamError
from skillseam.protocol.messages import msg, recognised
from skillseam.protocol.shape import JsonObject, Prose, Shape

PermissionKind = Literal[
    "install",
    "network",
    "folder",
    "folder_write",
    "env",
    "browser",
    "shell",
    "waiver",
    "unsandboxed",
    "skill",
    "tool",
    "hooks",
    "no_undo",
]
Approval = Literal["once", "always", "no"]

_WORDING: dict[PermissionKind, str] = {
    "install": msg("install {value}"),
    "network": msg("connect to {value}"),
    "folder": msg("read the folder {value}"),
    "folder_write": msg("read and change the folder {value}"),
    "env": msg("read your variable {value}"),
    "browser": msg("use the browser"),
    "shell": msg("run commands in the sandbox"),
    "waiver": msg("run anyway, without {value}"),
    "unsandboxed": msg("run this with no sandbox: {value}"),
    "skill": msg("install the skill {value}"),
    "tool": msg("use the tool {value}"),
    "hooks": msg("run its hooks"),
    "no_undo": msg("change files in {value} that undo cannot bring back"),
}
# These targets are phrases. They stay English in a grant, whose identity they are.
_PHRASES = {
    "env": (
        msg("read your variable {names} in this command: {command}"),
        msg("read your variable {names} and send it to {place}"),
    ),
    "skill": (msg("install the skill {name} from {source} ({digest})"),),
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
        if self.written == "install":
            return msg("install any package or program")
        plain = _WORDING[self.kind].format(self.target)
        return recognised(plain, _PHRASES.get(self.kind, ()))


class Ask(Shape):
    """A tool's question. The call runs again with the answer, so it asks before any side effect, unless `begun`."""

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
    begun: bool = False
    """The call has had effects. It runs again with any answer, and must then go on from where it is."""
    relayed: int = 0
    """The `seq` of a subagent's question, which this passes on."""
    view: str | None = None
    details: JsonObject | None = None
    """What `text` says, as data: for the card that `view` names, or its `reason` without the commands that mend it."""
    remedies: Remedies = ()
    """What would make the question needless."""
    carried: JsonObject | None = None
    """What a call that has `begun` keeps for when it runs again."""

    def settles(self, other: "Ask", answer: str) -> bool:
        """Whether this answer allows all that the other asks. A decline is for one call, as is a tool's `once`."""
        if answer not in ("once", "always") or self.once_only or other.once_only or not other.permissions:
            return False
        allowed = [one for one in self.permissions if one.kind != "tool" or answer == "always"]
        same_asker = (self.skill_key, self.skill_version) == (other.skill_key, other.skill_version)
        return same_asker and all(one in allowed for one in other.permissions)


def parse_permission(text: str) -> Permission:
    """Read `kind:target`, as the config and the command write a permission."""
    kind, _, target = text.partition(":")
    if kind not in _WORDING or (not target and kind not in ("install", "browser", "shell", "hooks")):
        kinds = ", ".join(_WORDING)
        fix = msg("Write it as KIND:TARGET, such as network:api.example.com. The kinds: {kinds}.", kinds)
        raise SkillseamError("config", "invalid_input", msg("{text!r} is not a permission.", text), fix)
    if kind in ("folder", "folder_write", "no_undo"):
        target = os.path.realpath(Path(target).expanduser())
    return Permission.model_validate({"kind": kind, "target": target.lower() if kind == "network" else target})

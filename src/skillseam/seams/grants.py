"""Grants that last only as long as the object, alone or on top of stored ones."""

from collections.abc import Sequence

from skillseam.protocol.capability import Capability
from skillseam.protocol.errors import ErrorInfo, SkillseamError
from skillseam.protocol.messages import joined, msg
from skillseam.protocol.permission import Permission, PermissionKind
from skillseam.seams.ports import Grants


class PassingGrants:
    def __init__(self, lasting: Grants | None = None) -> None:
        self._lasting = lasting
        self._granted: list[tuple[str | None, Permission]] = []

    def allows(self, skill: Capability | None, permission: Permission) -> bool:
        if (skill.origin if skill else None, permission) in self._granted:
            return True
        return self._lasting is not None and self._lasting.allows(skill, permission)

    def targets(self, skill: Capability | None, kind: PermissionKind) -> list[str]:
        origin = skill.origin if skill else None
        own = [permission.target for holder, permission in self._granted if (holder, permission.kind) == (origin, kind)]
        return own + (self._lasting.targets(skill, kind) if self._lasting else [])

    def grant(self, skill: Capability | None, permissions: Sequence[Permission]) -> None:
        if refusal := refusal_of(self, skill, permissions):
            raise refusal
        self._granted += [(skill.origin if skill else None, permission) for permission in permissions]

    def note_once(self, skill: Capability | None, permissions: Sequence[Permission]) -> None:
        if self._lasting:
            self._lasting.note_once(skill, permissions)

    def passed_over(self, skill: Capability) -> ErrorInfo | None:
        return self._lasting.passed_over(skill) if self._lasting else None

    def withheld(self, skill: Capability | None, permission: Permission) -> bool:
        return self._lasting is not None and self._lasting.withheld(skill, permission)


def refusal_of(grants: Grants, skill: Capability | None, permissions: Sequence[Permission]) -> SkillseamError | None:
    """Why the user cannot approve these, if any is withheld."""
    withheld = [permission for permission in permissions if grants.withheld(skill, permission)]
    if not withheld:
        return None
    wanted, key = joined("; ", withheld), skill.configured_as[0] if skill else "-"
    lines = ", ".join(permission.written for permission in withheld)
    message = msg("This reaches into the server, so only an admin can allow it: {wanted}.", wanted)
    fix = msg('Ask an admin to add {lines} for "{key}" under [grants] in config.toml.', lines, key)
    return SkillseamError("auth", "admin_only", message, fix)

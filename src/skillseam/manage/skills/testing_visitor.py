"""Who an author's cases run as: a visitor with the user's skills and packages, but no key, grant or $HOME of theirs."""

import secrets
from dataclasses import fields

from skillseam.conversations.parts import Parts
from skillseam.packages.manager import VISITOR_MARK, host_of
from skillseam.protocol.capability import Capability
from skillseam.protocol.permission import Permission, PermissionKind
from skillseam.store.choices import SkillChoices

# These reach nothing of the user's.
_KEPT: tuple[PermissionKind, ...] = ("shell", "install")


def new_visitor(user: str) -> str:
    return f"{user}{VISITOR_MARK}{secrets.token_hex(8)}"


class _VisitorsChoices(SkillChoices):
    def granted(self, skill: Capability | None) -> list[Permission]:
        return [permission for permission in super().granted(skill) if permission.kind in _KEPT]


class VisitorsParts(Parts):
    @classmethod
    def of(cls, parts: Parts) -> "VisitorsParts":
        return cls(**{field.name: getattr(parts, field.name) for field in fields(parts)})

    def choices(self, user: str) -> SkillChoices:
        host = host_of(user)
        return _VisitorsChoices(
            self.database, host, self.configured_grants, self.settings.own_skills, admin=self.is_admin(host)
        )

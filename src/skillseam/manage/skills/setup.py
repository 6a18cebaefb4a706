"""Installs a skill's packages ahead of time, for the command and the page alike."""

from collections.abc import Callable, Sequence

from skillseam.packages.manager import SkillEnvironments, install_of
from skillseam.packages.system_packages import program_fix
from skillseam.protocol.capability import Capability
from skillseam.protocol.permission import Permission
from skillseam.store.choices import SkillChoices


class SkillSetup:
    """A skill of None stands for the general environment."""

    def __init__(self, environments: SkillEnvironments, grants: SkillChoices) -> None:
        self._environments, self._grants = environments, grants

    def lacking(
        self, skill: Capability | None, specs: Sequence[str] = (), command: str | None = None
    ) -> list[Permission]:
        for_command = self._environments.missing(skill, command) if command else []
        return list(dict.fromkeys([*map(install_of, specs), *for_command, *self._environments.missing(skill)]))

    def unapproved(self, skill: Capability | None, installs: Sequence[Permission]) -> list[Permission]:
        return [install for install in installs if not self._grants.allows(skill, install)]

    async def install(
        self, skill: Capability | None, approved: Sequence[Permission], emit: Callable[[str], None]
    ) -> list[str]:
        """Remembers the approval, and gives the packages that could not be installed."""
        self._grants.grant(skill, self.unapproved(skill, approved))
        await self._environments.prepare(skill, approved, emit)
        return [one.target for one in self._environments.missing(skill) if one in approved]

    def absent_programs(self, skill: Capability | None) -> dict[str, str]:
        """By name, how the user would install each. We never do."""
        return {
            need.name: program_fix(need.name, need.spec)
            for need in (skill.needs_of("program") if skill else ())
            if not need.optional and not any(self._environments.which(skill, name) for name in need.names)
        }

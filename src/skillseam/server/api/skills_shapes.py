"""A skill as the API and the Skills page give it."""

import asyncio
from typing import Literal, Self

from skillseam.manage.skills.admin import SkillStatus, State
from skillseam.protocol.capability import Capability, RiskLevel, SkillType
from skillseam.protocol.errors import ErrorInfo, SkillseamError
from skillseam.protocol.permission import Permission
from skillseam.protocol.preflight import BlockedStatus, Preflight
from skillseam.protocol.shape import Prose, Shape
from skillseam.protocol.text import one_line, well_formed
from skillseam.runtime import Runtime
from skillseam.skills.discovery import LoadFailure
from skillseam.skills.instructions import load_instructions
from skillseam.skills.preflight import all_needs

LONGEST_ROW_DESCRIPTION = 300


class SkillRow(Shape):
    skill_key: str
    display_name: str
    description: str
    skill_type: SkillType
    readiness: Literal["ready"] | BlockedStatus
    state: State
    """Readiness and `enabled` in one word."""
    risk_level: RiskLevel
    enabled: bool
    user_invocable: bool
    argument_hint: str


class Unloaded(Shape):
    path: str
    error: ErrorInfo

    @classmethod
    def of(cls, failure: LoadFailure) -> Self:
        return cls(path=well_formed(str(failure.path)), error=failure.error)


class SkillList(Shape):
    skills: list[SkillRow]
    total: int
    failures: list[Unloaded]


class Held(Permission):
    configured: bool
    """It comes from config.toml, and can be taken back only there."""


class SkillKey(Shape):
    name: str
    saved: bool
    optional: bool


class SkillDetail(Capability):
    enabled: bool
    state: State
    preflight: Preflight
    keys: list[SkillKey]
    """The variables that it reads, and those saved for it. Never a value."""
    grants: list[Held]
    lacking: list[str]
    """The packages that a set-up would install."""
    absent_programs: dict[str, Prose]
    """By name, how to install each."""
    instructions: str


def row_of(status: SkillStatus) -> SkillRow:
    description = one_line(status.capability.description, LONGEST_ROW_DESCRIPTION)
    standing = {"readiness": status.preflight.status, "state": status.state, "enabled": status.enabled}
    return SkillRow.model_validate(dict(status.capability) | standing | {"description": description})


def held_by(runtime: Runtime, user: str, skill: Capability | None) -> list[Held]:
    choices = runtime.stores.choices(user)
    return [
        Held(**dict(permission), configured=permission in choices.configured(skill))
        for permission in dict.fromkeys(choices.granted(skill))
    ]


async def detail_of(runtime: Runtime, user: str, key: str) -> SkillDetail:
    status = await runtime.skill_index.status(user, key)
    skill, setup = status.capability, runtime.skill_setup(user)
    needs, saved = all_needs(skill), runtime.stores.secrets.for_skill(user, skill)
    variables = [need for need in needs if need.kind == "env"]
    required = {need.name for need in variables if not need.optional}
    names = dict.fromkeys([*(name for need in variables for name in need.names), *saved])
    problems = tuple(one.model_copy(update={"fix": status.fix_for(one)}) for one in status.preflight.problems)
    return SkillDetail(
        **dict(skill) | {"needs": tuple(needs)},
        enabled=status.enabled,
        state=status.state,
        preflight=Preflight(status=status.preflight.status, problems=problems),
        keys=[SkillKey(name=name, saved=name in saved, optional=name not in required) for name in names],
        grants=held_by(runtime, user, skill),
        lacking=[install.target for install in setup.lacking(skill)],
        absent_programs=setup.absent_programs(skill),
        instructions=await asyncio.to_thread(_instructions, skill),
    )


def _instructions(skill: Capability) -> str:
    try:
        return well_formed(load_instructions(skill))
    except (SkillseamError, OSError):  # It has gone since the scan, as the next one will report.
        return ""

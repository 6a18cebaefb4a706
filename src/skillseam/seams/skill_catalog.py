"""The skills in view of one scope, frozen, each tied to the provider that listed it."""

from __future__ import annotations

import difflib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from skillseam.protocol.capability import Capability
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.preflight import Preflight, Problem
from skillseam.protocol.result import ToolResult
from skillseam.protocol.shape import JsonObject
from skillseam.seams.definitions import SkillRequest, SkillService
from skillseam.seams.guarded import is_available, run_guarded

if TYPE_CHECKING:
    from skillseam.seams.context import CallContext


@dataclass(frozen=True, slots=True)
class ListedSkill:
    capability: Capability
    service: SkillService
    skill_id: str
    enabled: bool = True


class SkillCatalog:
    """Iterating gives the enabled skills; `listed` has the disabled ones too."""

    def __init__(self, listed: Mapping[str, ListedSkill] | None = None) -> None:
        self.listed = dict(listed or {})

    def __iter__(self) -> Iterator[Capability]:
        return (entry.capability for entry in self.listed.values() if entry.enabled)

    @cached_property
    def by_name(self) -> dict[str, ListedSkill]:
        """Keys and display names without case; a name that several share goes to the nearest."""
        names = {key.casefold(): entry for key, entry in reversed(self.listed.items())}
        for entry in self.listed.values():
            names.setdefault(entry.capability.display_name.casefold(), entry)
        return names

    def entry(self, name: str) -> ListedSkill | None:
        return self.listed.get(name) or self.by_name.get(name.strip().lstrip("/$@").casefold())

    def find(self, name: str) -> Capability | None:
        entry = self.entry(name)
        return entry.capability if entry and entry.enabled else None

    def require(self, name: str, *, even_disabled: bool = False) -> ListedSkill:
        entry = self.entry(name)
        if entry and (entry.enabled or even_disabled):
            return entry
        if entry:
            key = entry.capability.skill_key
            message, fix = f"The skill {key} is disabled.", f"Run `skillseam skills enable {key}`."
        else:
            close = difflib.get_close_matches(name, [skill.skill_key for skill in self], n=3)
            guess = f"Did you mean {' or '.join(close)}? " if close else ""
            message = f"There is no skill named {name!r} here."
            fix = f"{guess}`skillseam skills list` shows what is found; SKILLSEAM_SKILLS_PATH says where to look."
        raise SkillseamError("skill", "skill_not_visible", message, fix)

    async def preflight(self, context: CallContext, name: str, skill_input: JsonObject | None = None) -> Preflight:
        entry = self.require(name, even_disabled=True)
        request = SkillRequest(entry.skill_id, entry.capability, skill_input or {})
        return await _preflight(entry, replace(context, skill=entry.capability), request)

    async def invoke(
        self, context: CallContext, name: str, skill_input: JsonObject | None = None, *, named_only: bool = False
    ) -> ToolResult:
        try:
            entry = self.require(name)
        except SkillseamError as fault:
            return ToolResult.from_error(fault)
        skill = entry.capability
        if not is_available(entry.service, context.scope):
            message = f"The skill {skill.skill_key} is not available just now."
            return ToolResult.failure("skill", "skill_not_visible", message, f"Check on {entry.service.id}.")
        acting = replace(context, skill=skill)
        request = SkillRequest(entry.skill_id, skill, skill_input or {}, named_only)

        async def run() -> ToolResult:
            preflight = await _preflight(entry, acting, request)
            if preflight.status != "ready":
                return ToolResult.blocked(skill.skill_key, preflight)
            result = await entry.service.invoke(acting, request)
            return result.model_copy(update={"preflight": result.preflight or preflight})

        result = await run_guarded(entry.service, "skill", acting, entry.skill_id, request.input, run)
        return result.model_copy(update={"skill_type": result.skill_type or skill.skill_type})


async def _preflight(entry: ListedSkill, context: CallContext, request: SkillRequest) -> Preflight:
    check = getattr(entry.service, "preflight", None)
    try:
        preflight: Preflight = await check(context, request) if check else Preflight()
    except Exception as fault:
        problem = Problem(
            status="blocked_missing_dependency",
            kind="skill",
            code="runtime_failed",
            message=f"The checks for {request.capability.skill_key} failed: {fault}",
            fix=f"Report it to the author of {entry.service.id}.",
        )
        return Preflight.of([problem])
    return preflight

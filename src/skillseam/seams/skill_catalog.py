"""The skills in view of one scope, frozen, each tied to the provider that listed it."""

from __future__ import annotations

import difflib
import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from skillseam.protocol.capability import Capability
from skillseam.protocol.errors import Remedy, SkillseamError
from skillseam.protocol.messages import msg, on_page
from skillseam.protocol.preflight import Preflight
from skillseam.protocol.result import RenderHints, ToolResult
from skillseam.protocol.shape import JsonObject
from skillseam.seams.definitions import SkillRequest, SkillService
from skillseam.seams.guarded import as_result, is_available, run_guarded, settled
from skillseam.seams.readiness import NeedCheck, preflight_of

if TYPE_CHECKING:
    from skillseam.seams.context import CallContext

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class ListedSkill:
    capability: Capability
    service: SkillService
    skill_id: str
    enabled: bool = True


class SkillCatalog:
    """Iterating gives the enabled skills; `listed` has the disabled ones too."""

    def __init__(self, listed: Mapping[str, ListedSkill] | None = None, check_needs: NeedCheck | None = None) -> None:
        self.listed = dict(listed or {})
        self._check_needs = check_needs

    def __iter__(self) -> Iterator[Capability]:
        return (entry.capability for entry in self.listed.values() if entry.enabled)

    @cached_property
    def by_name(self) -> dict[str, ListedSkill]:
        """Keys and display names without case; a name that several share goes to the nearest."""
        names = {key.casefold(): entry for key, entry in reversed(self.listed.items())}
        for entry in self.listed.values():
            names.setdefault(entry.capability.display_name.casefold(), entry)
        return names

    def admit(self, entry: ListedSkill) -> None:
        """The one change that a frozen catalog takes: a skill that the user has just agreed to add or replace."""
        self.listed = self.listed | {entry.capability.skill_key: entry}
        self.__dict__.pop("by_name", None)

    def entry(self, name: str) -> ListedSkill | None:
        return self.listed.get(name) or self.by_name.get(name.strip().lstrip("/$@").casefold())

    def find(self, name: str) -> Capability | None:
        entry = self.entry(name)
        return entry.capability if entry and entry.enabled else None

    def require(self, name: str, *, even_disabled: bool = False) -> ListedSkill:
        entry = self.entry(name)
        if entry and (entry.enabled or even_disabled):
            return entry
        remedies: tuple[Remedy, ...] = ()
        if entry:
            key = entry.capability.skill_key
            message, fix = (
                msg("The skill {key} is disabled.", key),
                on_page(msg("Run `skillseam skills enable {key}`.", key), msg("Enable it on the Skills page.")),
            )
            remedies = (Remedy(action="enable", skill_key=key),)
        else:
            close = difflib.get_close_matches(name, [skill.skill_key for skill in self], n=3)
            message = msg("There is no skill named {name!r} here.", name)
            fix = (
                msg(
                    "Did you mean {close}? `skillseam skills list` shows what is found; SKILLSEAM_SKILLS_PATH says "
                    "where to look.",
                    " or ".join(close),
                )
                if close
                else on_page(
                    msg("`skillseam skills list` shows what is found; SKILLSEAM_SKILLS_PATH says where to look."),
                    msg("The Skills page lists what is installed."),
                )
            )
        raise SkillseamError("skill", "skill_not_visible", message, fix, remedies=remedies)

    async def preflight(self, context: CallContext, name: str, skill_input: JsonObject | None = None) -> Preflight:
        entry = self.require(name, even_disabled=True)
        request = SkillRequest(entry.skill_id, entry.capability, skill_input or {})
        return await preflight_of(entry.service, replace(context, skill=entry.capability), request, self._check_needs)

    async def invoke(
        self,
        context: CallContext,
        name: str,
        skill_input: JsonObject | None = None,
        *,
        named_only: bool = False,
        for_model: bool = True,
    ) -> ToolResult:
        """Without `for_model`, the result holds only what the service's `invoke` gave."""
        try:
            entry = self.require(name)
        except SkillseamError as fault:
            return ToolResult.from_error(fault)
        skill = entry.capability
        if not is_available(entry.service, context.scope):
            message = msg("The skill {skill_key} is not available just now.", skill.skill_key)
            return ToolResult.failure("skill", "skill_not_visible", message, msg("Check on {id}.", entry.service.id))
        acting = replace(context, skill=skill)
        request = SkillRequest(entry.skill_id, skill, skill_input or {}, named_only)

        async def run() -> ToolResult:
            preflight = await preflight_of(entry.service, acting, request, self._check_needs)
            if preflight.status != "ready":
                return ToolResult.blocked(skill.skill_key, preflight)
            given = await settled(entry.service.invoke(acting, request))
            result = as_result(given, entry.service, "skill", skill.skill_key)
            if for_model:
                result = await _with_instructions(result, entry, context.scope)
            return result.model_copy(update={"preflight": result.preflight or preflight})

        result = await run_guarded(entry.service, "skill", acting, entry.skill_id, request.input, run)
        return result.model_copy(update={"skill_type": result.skill_type or skill.skill_type})


async def _with_instructions(result: ToolResult, entry: ListedSkill, scope: str) -> ToolResult:
    """Make any service's result read as a folder's does: with its instructions, on the card that it declares."""
    own = result.structured_data
    data = own if isinstance(own, dict) else {} if own is None else {"result": own}
    if not result.ok or "instructions" in data:
        return result
    fields: JsonObject = {}
    if data and "render_hints" not in result.model_fields_set:
        fields["render_hints"] = RenderHints(card=entry.capability.result_shape)
    try:
        instructions = await settled(entry.service.describe(scope, entry.skill_id))
    except Exception as fault:  # The skill has run, and its result stands.
        log.warning("%s could not describe %s: %r", entry.service.id, entry.skill_id, fault)
        instructions = None
    if instructions and isinstance(instructions, str):
        fields["structured_data"] = data | {"instructions": instructions}
    return result.model_copy(update=fields)

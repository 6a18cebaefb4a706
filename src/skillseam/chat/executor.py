"""Runs one call as one skill, under what the user has allowed. It never writes history."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from skillseam.chat.turn import skills_started_by_user
from skillseam.protocol.capability import Capability
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.permission import Approval, Ask
from skillseam.protocol.planning import PlannedCall
from skillseam.protocol.result import ToolResult
from skillseam.protocol.shape import JsonObject
from skillseam.seams.context import CallContext
from skillseam.seams.grants import PassingGrants, refusal_of

Exchange = tuple[Ask, str]

_APPROVALS: dict[str, Approval] = {
    **dict.fromkeys(("once", "o", "yes", "y"), "once"),
    **dict.fromkeys(("always", "a"), "always"),
    **dict.fromkeys(("no", "n"), "no"),
}


@dataclass(frozen=True)
class Asking:
    possible: bool = True
    """Somebody can answer. If not, what needs approval is blocked."""
    yes: bool = False
    """Approve, for this turn, whatever the acting skill's capability lists."""


class Executor:
    def __init__(self, context: CallContext, asking: Asking) -> None:
        self._lasting = context.grants
        self._context = replace(context, grants=PassingGrants(context.grants))
        self._asking = asking

    def runs_alone(self, call: PlannedCall) -> bool:
        tool = self._context.tools.get(call.tool_name)
        return tool is not None and tool.runs_alone

    def take_approval(self, ask: Ask, answer: str, *, lasting: bool) -> None:
        """`once` holds for the turn. Only a new answer is `lasting`, which stores `always` and audits `once`.

        One that is replayed leaves no trace, so a revoked grant stays revoked.
        """
        skill = self._asker(ask)
        if answer not in ("once", "always") or (ask.skill_key and not skill) or self._refusal(ask):
            return
        if lasting and answer == "always" and not ask.once_only:
            self._lasting.grant(skill, ask.permissions)
            return
        if lasting:
            self._lasting.note_once(skill, ask.permissions)
        self._context.grants.grant(skill, ask.permissions)

    async def run(
        self, call: PlannedCall, exchanges: Sequence[Exchange], on_status: Callable[[str], None], **fields: Any
    ) -> ToolResult:
        """Give the call's result. It has an `ask` only if that can and should be put to the user."""
        if call.fault:
            message = f"The call to {call.tool_name} was not run. {call.fault}"
            return ToolResult.failure("tool", "invalid_input", message, "Send it again, whole.", retryable=True)
        if exchanges and exchanges[-1][0].permissions:
            ask, answer = exchanges[-1]
            if answer == "no":
                return _declined(ask)
            self.take_approval(ask, answer, lasting=True)
        words = next((answer for ask, answer in reversed(exchanges) if not ask.permissions), None)
        context = replace(self._context, call_id=call.tool_call_id, answer=words, on_status=on_status, **fields)
        try:
            context = replace(context, skill=_acting_skill(context, call))
        except SkillseamError as fault:
            return ToolResult.from_error(fault)

        approved: list[Ask] = []
        while True:
            result = await context.tools.execute(context, call.tool_name, call.input)
            ask_now = result.ask
            if ask_now and (refusal := self._refusal(ask_now)):
                error = refusal.error.model_copy(update={"code": "permission_denied"})
                return result.model_copy(
                    update={"ask": None, "preflight": None, "summary": error.message, "error": error}
                )
            if not (ask_now and ask_now.listed and self._asking.yes) or ask_now in approved:
                return result.model_copy(update={"ask": self._to_put(ask_now)})
            approved.append(ask_now)
            # A call that runs beside this one may have had the same approved just now.
            allowed = all(context.grants.allows(self._asker(ask_now), one) for one in ask_now.permissions)
            self.take_approval(ask_now, "once", lasting=not allowed)

    def _to_put(self, ask: Ask | None) -> Ask | None:
        if ask is None or not self._asking.possible:
            return None
        skill = self._asker(ask)
        return ask.model_copy(update={"skill_version": _version_of(skill)}) if skill else ask

    def _asker(self, ask: Ask) -> Capability | None:
        """None too if the key has passed to another skill, or to other code, since the user was asked."""
        skill = self._context.skills.find(ask.skill_key) if ask.skill_key else None
        return skill if skill and ask.skill_version in (None, _version_of(skill)) else None

    def _refusal(self, ask: Ask) -> SkillseamError | None:
        return refusal_of(self._lasting, self._asker(ask), ask.permissions)


def acting_skill_key(context: CallContext, tool_name: str, args: JsonObject, last_used: str | None) -> str | None:
    """The skill that the call names, if its tool takes one; else the last one used."""
    tool, named = context.tools.get(tool_name), args.get("skill")
    if not (tool and "skill" in tool.parameters.get("properties", {}) and isinstance(named, str) and named):
        return last_used
    entry = context.skills.entry(named)
    return entry.capability.skill_key if entry else None


def approval_in(text: str) -> Approval:
    if approval := _APPROVALS.get(text.strip().lower()):
        return approval
    message = f"{text[:40]!r} does not answer an approval."
    raise SkillseamError("conversation", "invalid_input", message, "Answer once, always or no.")


def _acting_skill(context: CallContext, call: PlannedCall) -> Capability | None:
    if call.skill_key is None:
        return None
    skill = context.skills.require(call.skill_key).capability
    if call.skill_origin not in (None, skill.origin):
        message = f"This call was meant for {call.skill_origin}, and {skill.skill_key} is another skill here."
        fix = "Send the message again, or go on in the folder where the conversation began."
        raise SkillseamError("skill", "skill_not_visible", message, fix)
    if (
        not skill.model_invocable
        and call.started_by == "model"
        and skills_started_by_user(context.events).isdisjoint((skill.origin, skill.skill_key))
    ):
        message = f"Only the user can start the skill {skill.skill_key}."
        raise SkillseamError("skill", "skill_not_visible", message, f"Start a message with /{skill.skill_key}.")
    return skill


def _version_of(skill: Capability) -> str:
    return hashlib.sha256(ascii((skill.origin, skill.fingerprint)).encode()).hexdigest()[:32]


def _declined(ask: Ask) -> ToolResult:
    message = f"The user declined permission to {'; '.join(map(str, ask.permissions))}."
    fix = "Go on without it, and do not try another way to the same end."
    return ToolResult.failure("skill" if ask.skill_key else "tool", "permission_denied", message, fix)

"""Runs one call as one skill, under what the user has allowed. It never writes history."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

from skillseam.chat.turn import skills_started_by_user
from skillseam.protocol.capability import Capability
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.protocol.permission import Approval, Ask
from skillseam.protocol.planning import PlannedCall
from skillseam.protocol.result import ToolResult
from skillseam.protocol.shape import JsonObject
from skillseam.seams.context import CallContext, Resumed
from skillseam.seams.ports import PassingGrants, refusal_of

Exchange = tuple[Ask, str]
Watch = Callable[[str, PlannedCall], AbstractContextManager[Callable[[ToolResult], None]]]
"""Is entered with the tool's name as a call begins, and gives a function that is told the result."""

_APPROVALS: dict[str, Approval] = {
    **dict.fromkeys(("once", "o", "yes", "y"), "once"),
    **dict.fromkeys(("always", "a"), "always"),
    **dict.fromkeys(("no", "n"), "no"),
}
_VERDICTS: dict[str, Literal["no", "unasked"]] = {"no": "no", "unasked": "unasked"}


@dataclass(frozen=True)
class Asking:
    possible: bool = True
    """Somebody can answer. If not, what needs approval is blocked."""
    yes: bool = False
    """Approve, for this turn, whatever the acting skill's capability lists."""


class Executor:
    def __init__(
        self, context: CallContext, asking: Asking, watch: Watch | None = None, passing: PassingGrants | None = None
    ) -> None:
        self._lasting = context.grants
        self._passing = passing or PassingGrants(context.grants)
        self._context = replace(context, grants=self._passing)
        self._asking = asking
        self._taken: list[Exchange] = []
        self._watch: Watch = watch or (lambda tool, call: nullcontext(lambda result: None))

    @property
    def context(self) -> CallContext:
        return self._context

    def runs_alone(self, call: PlannedCall) -> bool:
        tool = self._context.tools.get(call.tool_name)
        return tool is not None and tool.runs_alone

    def resumes(self, call: PlannedCall) -> bool:
        tool = self._context.tools.get(call.tool_name)
        return tool is not None and tool.resumes(self._context, call.input)

    async def take_approval(self, ask: Ask, answer: str, *, lasting: bool, call: PassingGrants | None = None) -> None:
        """`once` holds for the turn. Only a new answer is `lasting`, which stores `always` and audits `once`.

        One that is replayed leaves no trace, so a revoked grant stays revoked. A tool's question shows one call's
        arguments, so its `once` goes to that call's grants alone.
        """
        skill = self._asker(ask)
        if ask.relayed:  # The call that asked takes it in full.
            lasting, call = False, None
        if lasting:  # One answer may have settled the questions of several calls.
            lasting = not any(text == answer and taken.settles(ask, answer) for taken, text in self._taken)
            self._taken.append((ask, answer))
        if answer not in ("once", "always") or (ask.skill_key and not skill) or self._refusal(ask):
            return
        permissions = self._context.masker.restored(ask.permissions)
        # One that quotes a secret is never stored.
        is_stored = answer == "always" and not ask.once_only and permissions == ask.permissions
        if lasting and is_stored:
            await self._lasting.keep(skill, permissions)
            return
        if lasting:
            await self._lasting.note_once(skill, ask.permissions)
        self._passing.grant(skill, [permission for permission in permissions if permission.kind != "tool"])
        if call:
            call.grant(skill, permissions)
        for grants in filter(None, (self._passing, call)) if is_stored else ():
            grants.note_stored(skill, permissions)

    async def run(
        self, call: PlannedCall, exchanges: Sequence[Exchange], on_status: Callable[[str], None], **fields: Any
    ) -> ToolResult:
        """Give the call's result. It has an `ask` only if that can and should be put to the user."""
        # A name that the model made up is its text, and could be anything.
        with self._watch(call.tool_name if self._context.tools.get(call.tool_name) else "unknown", call) as returned:
            returned(result := await self._run(call, exchanges, on_status, fields))
            return result

    async def _run(
        self, call: PlannedCall, exchanges: Sequence[Exchange], on_status: Callable[[str], None], fields: dict[str, Any]
    ) -> ToolResult:
        if call.fault:
            message = msg("The call to {tool_name} was not run. {fault}", call.tool_name, call.fault)
            return ToolResult.failure("tool", "invalid_input", message, msg("Send it again, whole."), retryable=True)
        if exchanges:
            ask, answer = exchanges[-1]
            if ask.begun:
                fields["resumed"] = Resumed(ask, _VERDICTS.get(answer, "yes"), answer)
            elif ask.permissions and answer == "no":
                return ToolResult.declined(ask.skill_key, ask.permissions)
        masker, grants = self._context.masker, PassingGrants(self._context.grants)
        for number, (ask, answer) in enumerate(exchanges, 1):
            await self.take_approval(ask, answer, lasting=number == len(exchanges), call=grants)
        args = masker.restored(call.input, only=call.unmask) if call.unmask else call.input
        words = next((answer for ask, answer in reversed(exchanges) if not ask.permissions), None)
        fields |= {"call_id": call.tool_call_id, "answer": masker.restored(words), "on_status": on_status}
        context = replace(self._context, grants=grants, **fields)
        try:
            context = replace(context, skill=_acting_skill(context, call))
        except SkillseamError as fault:
            return ToolResult.from_error(fault)

        approved: list[Ask] = []
        while True:
            await masker.renew()
            result = await context.tools.execute(context, call.tool_name, args)
            await masker.renew()
            await masker.look(context.workspace.tmp)  # The call may have made a file whose secret its result shows.
            ask_now = result.ask
            refusal = ask_now and self._refusal(ask_now)
            approves = ask_now and ask_now.listed and self._asking.yes and not refusal and ask_now not in approved
            if ask_now and ask_now.begun and (approves or refusal or not self._asking.possible):
                context = replace(context, resumed=Resumed(ask_now, "yes" if approves else "unasked"))
                if not approves:
                    continue
            if refusal:
                error = refusal.error.model_copy(update={"code": "permission_denied"})
                refused = {"ask": None, "preflight": None, "summary": error.message, "error": error}
                return result.model_copy(update=refused)
            if not (ask_now and approves):
                return result.model_copy(update={"ask": self._to_put(ask_now)})
            approved.append(ask_now)
            # A call that runs beside this one may have had the same approved just now.
            allowed = all(context.grants.allows(self._asker(ask_now), one) for one in ask_now.permissions)
            await self.take_approval(ask_now, "once", lasting=not allowed, call=grants)

    def _to_put(self, ask: Ask | None) -> Ask | None:
        if ask is None or not self._asking.possible:
            return None
        skill = self._asker(ask)
        return ask.model_copy(update={"skill_version": _version_of(skill)}) if skill else ask

    def _asker(self, ask: Ask) -> Capability | None:
        """None too if the key has passed to another skill since the user was asked."""
        skill = self._context.skills.find(ask.skill_key) if ask.skill_key else None
        return skill if skill and ask.skill_version in (None, _version_of(skill)) else None

    def _refusal(self, ask: Ask) -> SkillseamError | None:
        return refusal_of(self._lasting, self._asker(ask), ask.permissions)


def acting_skill_key(context: CallContext, tool_name: str, args: JsonObject, last_used: str | None) -> str | None:
    """The one that its tool picks, else the one that the call names, if its tool takes one; else the last one used."""
    tool, named = context.tools.get(tool_name), args.get("skill")
    if pick := tool and getattr(tool.service, "acts_as", None):
        with suppress(SkillseamError):  # The call itself will say what is wrong.
            skill = pick(replace(context, skill=context.skills.find(last_used) if last_used else None), tool_name, args)
            return str(skill.skill_key) if skill else None
    if not (tool and "skill" in tool.parameters.get("properties", {}) and isinstance(named, str) and named):
        return last_used
    entry = context.skills.entry(named)
    return entry.capability.skill_key if entry else None


def is_approval(text: str) -> bool:
    return text.strip().lower() in _APPROVALS


def approval_in(text: str) -> Approval:
    if approval := _APPROVALS.get(text.strip().lower()):
        return approval
    message = msg("{text!r} does not answer an approval.", text[:40])
    raise SkillseamError("conversation", "invalid_input", message, msg("Answer once, always or no."))


def _acting_skill(context: CallContext, call: PlannedCall) -> Capability | None:
    if call.skill_key is None:
        return None
    skill = context.skills.require(call.skill_key).capability
    if call.skill_origin not in (None, skill.origin):
        origin, key = call.skill_origin, skill.skill_key
        message = msg("This call was meant for {origin}, and {key} is another skill here.", origin, key)
        fix = msg("Send the message again, or go on in the folder where the conversation began.")
        raise SkillseamError("skill", "skill_not_visible", message, fix)
    if (
        not skill.model_invocable
        and call.started_by == "model"
        and skills_started_by_user(context.events).isdisjoint((skill.origin, skill.skill_key))
    ):
        message = msg("Only the user can start the skill {skill_key}.", skill.skill_key)
        fix = msg("Start a message with /{skill_key}.", skill.skill_key)
        raise SkillseamError("skill", "skill_not_visible", message, fix)
    return skill


def _version_of(skill: Capability) -> str:
    """An install can put another skill at an installed one's origin. Others may change their own files as they run."""
    code = skill.fingerprint if skill.origin.startswith("installed:") else ""
    return hashlib.sha256(ascii((skill.origin, code)).encode()).hexdigest()[:32]

"""Narrows the skills, starts those that the user named, then lets the model choose. It executes nothing."""

import json
import re
import secrets
from collections import Counter
from dataclasses import replace
from typing import Any

from skillseam.chat.executor import acting_skill_key
from skillseam.chat.guide import SkillStart
from skillseam.chat.journal import Journal
from skillseam.chat.model_requests import ModelRequests, PlanAgain
from skillseam.chat.naming import Naming, check_slash_command, named_skills
from skillseam.chat.shortlist import shortlist
from skillseam.chat.streaming import Reply
from skillseam.chat.turn import SKILL_TOOL, Turn, origins_in_use, told_in
from skillseam.protocol.errors import ErrorInfo, SkillseamError
from skillseam.protocol.events import Notice, Thinking, ToolUse
from skillseam.protocol.messages import joined, msg
from skillseam.protocol.model import ModelCall
from skillseam.protocol.planning import PlannedCall, PlannerDecision
from skillseam.protocol.shape import JsonObject
from skillseam.protocol.text import one_line, well_formed
from skillseam.seams.context import CallContext
from skillseam.seams.ports import Ranker

MAX_CALLS_A_STEP = 32


class Planner:
    def __init__(
        self, context: CallContext, journal: Journal, requests: ModelRequests, ranker: Ranker, max_steps: int
    ) -> None:
        self._frozen = context
        self._journal = journal
        self._requests = requests
        self._ranker = ranker
        self._max_steps = max_steps
        self._notices = requests.notices

    @property
    def call_fields(self) -> dict[str, Any]:
        """What a call's context takes from the model that now answers, after any step down or fallback."""
        return {"model": self._requests.traits, "tools": self._requests.guide.tools(self._frozen.tools)}

    @property
    def _context(self) -> CallContext:
        events, traits = self._journal.events, self._requests.traits
        if self._frozen.events is not events or self._frozen.model is not traits:
            self._frozen = replace(self._frozen, events=events, model=traits)
        return self._frozen

    async def shortlist(self, turn: Turn) -> Thinking:
        await self._tell()
        named = [naming.name for naming in self._named(turn)]
        return await shortlist(self._context, turn.user, named, self._ranker, self._requests.guide.shortlist_size)

    async def decide(self, turn: Turn) -> PlannerDecision:
        await self._tell()  # A turn that waited for an answer may go on in another folder.
        while True:
            try:
                decision = self._retry(turn) or await self._start_skills(turn)
                decision = decision or await self._guides_own(turn) or await self._ask_model(turn)
            except PlanAgain:
                continue
            return decision.model_copy(update={"candidates": turn.shortlist.candidates if turn.shortlist else ()})

    async def _tell(self) -> None:
        notices, self._notices = self._notices, ()
        told = told_in(self._journal.events) if notices else set()
        if new := [Notice(error=notice, level="info") for notice in notices if notice.message not in told]:
            await self._journal.record(*new)

    def _named(self, turn: Turn) -> list[Naming]:
        skills = self._frozen.skills
        named = named_skills(turn.user.text, skills)
        arguments = {naming.name: naming.arguments for naming in named}
        if not turn.user.skills:
            check_slash_command(turn.user.text, skills)
        return [Naming(name, arguments.get(name, "")) for name in turn.user.skills] or named

    def _retry(self, turn: Turn) -> PlannerDecision | None:
        """The user asked to run a call again. A file that comes with the request takes the place of the call's."""
        if turn.groups or not turn.user.retry:
            return None
        for use in self._journal.events:
            if isinstance(use, ToolUse) and use.tool_call_id == turn.user.retry:
                files = turn.user.attachments
                arguments = _with_file(use.input, files[-1].name) if files else use.input
                anew = {"tool_call_id": _new_call_id(), "input": arguments, "started_by": "planner"}
                again = PlannedCall(**{name: getattr(use, name) for name in PlannedCall.model_fields} | anew)
                return PlannerDecision(calls=(again,))
        return None

    async def _start_skills(self, turn: Turn) -> PlannerDecision | None:
        if turn.groups or turn.user.goes_on or not self._frozen.tools.get(SKILL_TOOL):
            return None
        why = msg("the message names it")
        named = [SkillStart(n.name, {"arguments": n.arguments} if n.arguments else {}, why) for n in self._named(turn)]
        starts = await self._requests.guide.starts(self._context, turn, named)
        calls = tuple(
            self._planned(SKILL_TOOL, {"skill": name} | ({"input": given} if given else {}), name, started_by="planner")
            for name, given, _ in starts
        )
        why = joined(" ", (msg("Starting {name}: {reason}.", name, reason) for name, _, reason in starts))
        return PlannerDecision(reasoning=why, calls=calls) if calls else None

    async def _guides_own(self, turn: Turn) -> PlannerDecision | None:
        step = await self._requests.guide.step(self._context, turn, self._requests.aside)
        if step is None:
            return None
        if step.doubt:
            await self._journal.record(Notice(error=step.doubt))
        calls = tuple(self._planned(name, given, None, started_by="planner") for name, given in step.calls)
        return PlannerDecision(reasoning=step.why, calls=calls, answer=step.answer)

    async def _ask_model(self, turn: Turn) -> PlannerDecision:
        guide, reason = self._requests.guide, self._reason_to_stop(turn)
        reply = await self._requests.send(await guide.cue(self._context, turn, reason), answer_only=bool(reason))
        if not reply.calls:
            text, doubt = guide.answer(self._context, reply)
            if doubt:
                await self._journal.record(Notice(error=doubt, restart=text != reply.text))
            reply.text = text
        if reason:
            await self._journal.record(Notice(error=reason))
            return PlannerDecision(reasoning=reply.reasoning, answer=reply.text or _account_of(turn, reason))
        if reply.calls:
            return PlannerDecision(reasoning=reply.reasoning, remark=reply.text, calls=self._plan_calls(reply))
        if not reply.text:
            fix = msg("Send the message again, or try another model.")
            message = msg("{model} sent an empty reply.", self._requests.model)
            raise SkillseamError("provider", "empty_reply", message, fix, True)
        return PlannerDecision(reasoning=reply.reasoning, answer=reply.text)

    def _reason_to_stop(self, turn: Turn) -> ErrorInfo | None:
        guide = self._requests.guide
        limit = min(self._max_steps, guide.max_steps or self._max_steps)
        if turn.model_steps >= limit:
            message = msg("The limit of {limit} steps for one turn is reached.", limit)
            fix = msg("Ask to go on, or raise max_steps in config.toml.")
            return ErrorInfo(kind="provider", code="step_limit", message=message, fix=fix)
        # Only an unbroken run counts: running a test again after each fix is progress.
        failures: Counter[str] = Counter()
        for call in turn.calls:
            if call.finished and call.finished.status == "ok":
                failures.clear()
            else:
                failures[json.dumps([call.use.tool_name, call.use.input], sort_keys=True)] += 1
        if max(failures.values(), default=0) >= guide.same_failures:
            message, fix = msg("The same call keeps failing."), msg("See that call's own fix, then ask again.")
            return ErrorInfo(kind="provider", code="repeated_failure", message=message, fix=fix)
        return None

    def _plan_calls(self, reply: Reply) -> tuple[PlannedCall, ...]:
        context = self._context
        acting = self._last_used()
        planned = []
        for number, call in enumerate(reply.calls, 1):
            arguments = _storable(call)
            skill_key = acting_skill_key(context, call.name, arguments, acting)
            acting = skill_key if skill_key and context.skills.find(skill_key) else acting
            too_many = msg("Only {n} calls are run at a time.", MAX_CALLS_A_STEP) if number > MAX_CALLS_A_STEP else None
            # A hosted API would refuse every later request that repeats an ill-formed name.
            name = re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64] or "unnamed"
            planned.append(self._planned(name, arguments, skill_key, fault=call.fault or too_many))
        return tuple(planned)

    def _planned(self, tool_name: str, arguments: JsonObject, key: str | None, **fields: Any) -> PlannedCall:
        """It acts as the skill of that key, if there is one."""
        if key and (entry := self._frozen.skills.entry(key)):
            fields |= {"skill_key": key, "skill_origin": entry.capability.origin}
        return PlannedCall(tool_call_id=_new_call_id(), tool_name=tool_name, input=arguments, **fields)

    def _last_used(self) -> str | None:
        """Its key as it is now. From another folder, the key that it had may be a namesake's."""
        skills = self._frozen.skills
        for key, origin in origins_in_use(self._journal.events).items():
            if (listed := skills.find(key)) and origin in (None, listed.origin):
                return key
            if moved := next((skill for skill in skills if skill.origin == origin), None):
                return moved.skill_key
        return None


def _new_call_id() -> str:
    return f"call_{secrets.token_hex(8)}"


def _with_file(arguments: JsonObject, name: str) -> JsonObject:
    return {
        key: name if key == "file" else _with_file(value, name) if key == "input" and isinstance(value, dict) else value
        for key, value in arguments.items()
    }


def _storable(call: ModelCall) -> JsonObject:
    arguments: JsonObject = json.loads(well_formed(json.dumps(call.arguments, ensure_ascii=False)))
    return {} if call.fault else arguments


def _account_of(turn: Turn, reason: ErrorInfo) -> str:
    """The answer when the model gives none even now."""
    done = [call.finished for call in turn.calls if call.finished][-10:]
    lines = [msg("- {tool}: {summary}", one.tool_name, one_line(one.result.summary, 200)) for one in done]
    return joined("\n", [msg("{reason} The latest results:", reason.message), *lines])

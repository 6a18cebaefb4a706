"""Whether a skill can run: what its own service says, or else what its stated needs say."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from skillseam.protocol.capability import Capability
from skillseam.protocol.messages import msg
from skillseam.protocol.preflight import Preflight, Problem
from skillseam.seams.definitions import SkillRequest, SkillService
from skillseam.seams.guarded import report_to, settled

if TYPE_CHECKING:
    from skillseam.seams.context import CallContext

NeedCheck = Callable[["CallContext", Capability], Iterable[Problem]]

_CODES = {
    "blocked_missing_dependency": "dependency_missing",
    "blocked_missing_env": "env_missing",
    "blocked_missing_permission": "permission_denied",
    "blocked_invalid_input": "invalid_input",
}


async def preflight_of(
    service: SkillService, context: CallContext, request: SkillRequest, check_needs: NeedCheck | None
) -> Preflight:
    skill = request.capability
    try:
        if own := getattr(service, "preflight", None):
            said = await settled(own(context, request))
            return Preflight() if said is None else _completed(said, skill)
        return Preflight.of(check_needs(context, skill) if check_needs else ())
    except Exception as fault:
        problem = Problem(
            status="blocked_missing_dependency",
            kind="skill",
            code="runtime_failed",
            message=msg("The checks for {skill_key} failed: {fault}", skill.skill_key, fault),
            fix=report_to(service),
        )
        return Preflight.of([problem])


def _completed(said: Preflight | Mapping[str, Any], skill: Capability) -> Preflight:
    """A service may give `{status, problems}` as a dict, and a problem as its message alone, or none at all."""
    if isinstance(said, Preflight) and (said.status == "ready" or said.blockers):
        return said
    fields = dict(said)
    status = fields.get("status", "ready")
    if status == "ready":
        return Preflight()
    known = {"status": status, "kind": "skill", "code": _CODES.get(status, "")}
    given = list(fields.get("problems") or [msg("{skill_key} cannot run here.", skill.skill_key)])
    problems = [{"message": problem} if isinstance(problem, str) else dict(problem) for problem in given]
    return Preflight.of(Problem.model_validate(known | problem | {"blocking": True}) for problem in problems)

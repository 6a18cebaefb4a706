"""The search adapter: searches at the back end whose key the skill needs."""

from skillseam.net.search.setup import BUNDLED_ORIGIN, SearchSetup, is_served
from skillseam.protocol.capability import Capability
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.protocol.preflight import Problem
from skillseam.protocol.result import ToolResult
from skillseam.seams.adapters import bad_input
from skillseam.seams.context import CallContext, SkillRequest

SEARCH_TOOL = "web_search"
_FILTERS = ("count", "time_range", "domains", "exclude_domains", "language")


class SearchAdapter:
    id = "skillseam:search"

    def __init__(self, setup: SearchSetup) -> None:
        self._setup = setup

    def takes(self, request: SkillRequest) -> bool:
        skill, given = request.capability, request.input
        runs_script = "entrypoint" in given or (given.get("run") and skill.entrypoints and "query" not in given)
        return is_served(skill) and not runs_script

    def check(self, context: CallContext, request: SkillRequest) -> list[Problem]:
        if request.input.get("run") and not _query(request):
            key = request.capability.skill_key
            return [bad_input(msg("{key} needs a query.", key), msg("Run `skillseam skills run {key} WORDS`.", key))]
        return [] if request.capability.requires_env else self._unready(context, request.capability)

    def _unready(self, context: CallContext, skill: Capability) -> list[Problem]:
        """It blocks only the bundled skill, since another may have its own way to search."""
        ask = None
        try:
            found = self._setup.service_for(context)
            error, ask = (found.error, found.ask) if isinstance(found, ToolResult) else (None, None)
        except SkillseamError as fault:
            error = fault.error
        blocking = skill.origin == BUNDLED_ORIGIN and ask is None
        return [Problem(status="blocked_missing_env", blocking=blocking, **dict(error))] if error else []

    async def run(self, context: CallContext, request: SkillRequest) -> ToolResult | None:
        if not (query := _query(request)) or not context.tools.get(SEARCH_TOOL):
            return None
        given = request.input | {"time_range": request.input.get("time_range", request.input.get("timeRange"))}
        result = await context.call_tool(SEARCH_TOOL, {"query": query} | {name: given.get(name) for name in _FILTERS})
        # With no digest, a small model would be given the instructions beside the fault.
        return result if result.ok else result.model_copy(update={"digest": ""})


def _query(request: SkillRequest) -> object:
    words = request.input.get("query") or request.input.get("arguments")
    return " ".join(map(str, words)) if isinstance(words, list) else words

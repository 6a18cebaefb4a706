"""`skill_use` and `skills_search`: two tools, however many skills there are."""

from skillseam.chat.planner import SKILL_TOOL
from skillseam.chat.shortlist import SHORT_DESCRIPTION, SMALL_DESCRIPTION, offer_line
from skillseam.protocol.events import ToolUse
from skillseam.protocol.model import ToolSchema
from skillseam.protocol.result import ToolResult
from skillseam.protocol.shape import JsonObject
from skillseam.protocol.text import counted, one_line
from skillseam.seams.context import CallContext
from skillseam.seams.definitions import Situation, function_schema
from skillseam.seams.integration import seam_integration_token
from skillseam.seams.ports import Ranker, ranker_token
from skillseam.seams.registry import GLOBAL
from skillseam.seams.resources import Resources

SEARCH_RESULTS = 10
# With fewer, words do well enough, and the embedding model is not worth its download.
FEWEST_SEARCHED_BY_MEANING = 25

_SCHEMAS = [
    function_schema(
        SKILL_TOOL,
        "Load a skill: checks that it can run and gives its instructions. A document skill also reads its file.",
        {
            "skill": {"type": "string"},
            "input": {
                "type": ["object", "string"],
                "description": "Optional. A document: {file, sheet, pages, search}. To run: {entrypoint, arguments}.",
            },
        },
        ["skill"],
    ),
    function_schema(
        "skills_search", "Find installed skills by what they do.", {"query": {"type": "string"}}, ["query"]
    ),
]


class SkillTools:
    id = "skillseam:skill-tools"
    description = "Loads and finds skills"

    def __init__(self, ranker: Ranker) -> None:
        self._ranker = ranker

    def schema(self, scope: str) -> list[ToolSchema]:
        return _SCHEMAS

    def small_schema(self, scope: str, situation: Situation) -> list[ToolSchema]:
        if any(result.skill_type for result in situation.results):
            return []
        # A document skill that has no script adds nothing to the readers' own tools.
        skills = [
            s for s in situation.candidates if s.model_invocable and (s.skill_type != "document" or s.entrypoints)
        ]
        about = " ".join(f"{s.skill_key}: {one_line(s.description, SMALL_DESCRIPTION)}" for s in skills)
        properties = {"skill": {"type": "string", "enum": [skill.skill_key for skill in skills]}}
        return [function_schema(SKILL_TOOL, f"Use a skill. {about}", properties, ["skill"])] if skills else []

    async def execute(self, context: CallContext, tool_name: str, args: JsonObject) -> ToolResult:
        if tool_name != SKILL_TOOL:
            return await self._search(context, args["query"])
        given = args.get("input") or {}
        named_only = any(
            isinstance(event, ToolUse) and event.tool_call_id == context.call_id and event.started_by == "planner"
            for event in reversed(context.events)
        )
        skill_input = {"arguments": given} if isinstance(given, str) else given
        return await context.skills.invoke(context, args["skill"], skill_input, named_only=named_only)

    async def _search(self, context: CallContext, query: str) -> ToolResult:
        skills = [skill for skill in context.skills if skill.model_invocable]
        by_meaning = len(skills) >= FEWEST_SEARCHED_BY_MEANING
        ranking = await self._ranker.rank(query, (), skills, SEARCH_RESULTS, by_meaning=by_meaning)
        found = [
            {"skillKey": c.skill_key, "about": await offer_line(context, c.skill_key, SHORT_DESCRIPTION), "why": c.why}
            for c in ranking.candidates
        ]
        summary = f"Found {len(found)} of {counted(len(skills), 'installed skill')}. {ranking.note}".strip()
        return ToolResult(ok=True, summary=summary, structured_data={"skills": found})


def plugin(resources: Resources) -> None:
    resources.use(seam_integration_token).register_tool_service(GLOBAL, SkillTools(resources.use(ranker_token)))

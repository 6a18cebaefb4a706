"""Loading, finding and installing skills, for a small model."""

from skillseam.chat.turn import SKILL_TOOL
from skillseam.guided.offers.situation import SKILL_DESCRIPTION, Situation, needed
from skillseam.protocol.model import ToolSchema
from skillseam.protocol.result import ToolResult
from skillseam.protocol.shape import JsonObject
from skillseam.protocol.text import one_line
from skillseam.seams.context import CallContext
from skillseam.seams.definitions import function_schema
from skillseam.tools.skills.service import FINDER, SEARCH_SCHEMA, SkillToolService


def offer(situation: Situation) -> list[ToolSchema]:
    if _is_finding(situation) and situation.results and not any(r.render_hints.view for r in situation.results):
        return [needed(SEARCH_SCHEMA)]
    if any(result.skill_type for result in situation.results):
        return []
    # A document skill that has no script adds nothing to the readers' own tools.
    skills = [s for s in situation.candidates if s.model_invocable and (s.skill_type != "document" or s.entrypoints)]
    about = " ".join(f"{s.skill_key}: {one_line(s.description, SKILL_DESCRIPTION)}" for s in skills)
    properties = {"skill": {"type": "string", "enum": [skill.skill_key for skill in skills]}}
    return [function_schema(SKILL_TOOL, f"Use a skill. {about}", properties, ["skill"])] if skills else []


def install(situation: Situation) -> list[ToolSchema]:
    last = situation.results[-1].structured_data if situation.results and _is_finding(situation) else None
    if not (isinstance(last, dict) and last.get("hits") and situation.results[-1].ok):
        return []
    source = {"type": "string", "enum": [hit["source"] for hit in last["hits"]]}
    return [function_schema("skills_install", "Offer to install the skill that fits.", {"source": source}, ["source"])]


async def execute(service: SkillToolService, context: CallContext, tool_name: str, args: JsonObject) -> ToolResult:
    """It is offered the search only to find a skill to install, so the skill in use says where to look."""
    finding = context.skill is not None and context.skill.origin == FINDER
    return await service.execute(context, tool_name, args if tool_name == SKILL_TOOL else args | {"public": finding})


def _is_finding(situation: Situation) -> bool:
    """Our own skill for finding others is in use, so even a small model gets the tools that it names."""
    return situation.skill is not None and situation.skill.origin == FINDER

"""What one turn can see, frozen when it starts. It decides nothing."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from skillseam.chat.notices import notices_for
from skillseam.chat.prompt import system_prompt
from skillseam.protocol.errors import ErrorInfo
from skillseam.protocol.model import ModelTraits
from skillseam.seams.context import CallContext
from skillseam.seams.definitions import LLMService
from skillseam.seams.integration import SeamIntegration


@dataclass(frozen=True)
class Snapshot:
    context: CallContext
    """What every call of the turn starts from: its tools, skills, workspace and grants."""
    model: str
    llm: LLMService
    traits: ModelTraits
    system_prompt: str
    notices: tuple[ErrorInfo, ...] = ()


async def take_snapshot(
    seams: SeamIntegration, context: CallContext, model: str, disabled_origins: Collection[str]
) -> Snapshot:
    skills = await seams.freeze_skills(context.scope, disabled_origins)
    context = replace(context, tools=seams.freeze_tools(context.scope), skills=skills)
    return await with_model(seams, context, model)


async def with_model(seams: SeamIntegration, context: CallContext, model: str) -> Snapshot:
    llm = seams.get_llm_service(context.scope, model)
    traits = await llm.traits(model)
    context = replace(context, model=traits)
    sections = seams.get_prompt_sections(context.scope)
    return Snapshot(context, model, llm, traits, system_prompt(sections, context), notices_for(sections, context))

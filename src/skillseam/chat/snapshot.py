"""What one turn can see, frozen when it starts. It decides nothing."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

from skillseam.chat.guide import Guide
from skillseam.chat.notices import notices_for
from skillseam.protocol.errors import ErrorInfo
from skillseam.protocol.model import ModelTraits
from skillseam.seams.context import CallContext
from skillseam.seams.definitions import GuideSource, LLMService
from skillseam.seams.integration import PromptSection, SeamIntegration

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Snapshot:
    context: CallContext
    """What every call of the turn starts from: its tools, skills, workspace and grants."""
    model: str
    llm: LLMService
    traits: ModelTraits
    system_prompt: str
    """It holds nothing that changes from turn to turn, which keeps providers' caches valid."""
    guides: Sequence[GuideSource] = ()
    notices: tuple[ErrorInfo, ...] = ()

    def guide_for(self, traits: ModelTraits) -> Guide:
        """By what the model can do now, which may be less than when the turn began."""
        return _pick(self.guides, traits)


async def take_snapshot(seams: SeamIntegration, context: CallContext, model: str) -> Snapshot:
    llm = seams.get_llm_service(context.scope, model)
    traits = await llm.traits(model)
    context = replace(context, model=traits)
    sections, guides = seams.get_prompt_sections(context.scope), seams.get_guides(context.scope)
    texts = (_text_of(section, context).strip() for section in map(_pick(guides, traits).section, sections))
    prompt = context.masker.text("\n\n".join(filter(None, texts)))
    return Snapshot(context, model, llm, traits, prompt, guides, notices_for(sections, context))


def _pick(sources: Sequence[GuideSource], traits: ModelTraits) -> Guide:
    offered = (source.guide_for(traits) for source in sources)
    return next((guide for guide in offered if isinstance(guide, Guide)), Guide(traits))


def _text_of(section: PromptSection, context: CallContext) -> str:
    try:
        return section.text if isinstance(section.text, str) else section.text(context)
    except Exception as fault:
        log.warning("The prompt section %s is left out: %s", section.id, fault)
        return ""

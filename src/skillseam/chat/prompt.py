"""The system prompt. It holds nothing that changes from turn to turn, which keeps providers' caches valid."""

import logging
from collections.abc import Sequence

from skillseam.seams.context import CallContext
from skillseam.seams.integration import PromptSection

log = logging.getLogger(__name__)


def system_prompt(sections: Sequence[PromptSection], context: CallContext) -> str:
    return "\n\n".join(filter(None, (_text_of(section, context).strip() for section in sections)))


def _text_of(section: PromptSection, context: CallContext) -> str:
    if context.model and context.model.small and section.small_text is not None:
        return section.small_text
    try:
        return section.text if isinstance(section.text, str) else section.text(context)
    except Exception as fault:
        log.warning("The prompt section %s is left out: %s", section.id, fault)
        return ""

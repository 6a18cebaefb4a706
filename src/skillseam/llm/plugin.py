"""Registers the built-in model providers."""

from skillseam.llm.chat_completions.service import ChatCompletionsService
from skillseam.llm.embedded.service import EmbeddedService
from skillseam.seams.integration import seam_integration_token
from skillseam.seams.registry import GLOBAL
from skillseam.seams.resources import Resources
from skillseam.settings import settings_token


def plugin(resources: Resources) -> None:
    seams, settings = resources.use(seam_integration_token), resources.use(settings_token)
    seams.register_llm_service(GLOBAL, ChatCompletionsService(settings))
    seams.register_llm_service(GLOBAL, EmbeddedService(settings))

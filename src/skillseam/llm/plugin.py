"""Registers the built-in model providers."""

from skillseam.llm.embedded.service import EmbeddedService
from skillseam.llm.endpoint import known_keys
from skillseam.llm.service import ServerService
from skillseam.seams.integration import seam_integration_token
from skillseam.seams.ports import secrets_token
from skillseam.seams.registry import GLOBAL
from skillseam.seams.resources import Resources
from skillseam.settings import settings_token


def plugin(resources: Resources) -> None:
    seams, settings = resources.use(seam_integration_token), resources.use(settings_token)
    for key in known_keys(settings):
        resources.use(secrets_token).also_mask(key)
    seams.register_llm_service(GLOBAL, ServerService(settings))
    seams.register_llm_service(GLOBAL, EmbeddedService(settings))

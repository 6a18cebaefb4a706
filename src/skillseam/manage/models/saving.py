"""The changes that an admin makes to models and their keys: each is checked, saved, taken up at once and audited."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from skillseam.llm.embedded.location import PROVIDER
from skillseam.llm.endpoint import check_endpoint, find_endpoint, is_key, known_keys
from skillseam.llm.service import ServerService
from skillseam.manage.models.choice import Choice, check_local, choose
from skillseam.manage.models.config import MODEL_SETTINGS, Config, T, edit_config
from skillseam.manage.models.keys import drop_key, put_key, saved_keys
from skillseam.protocol.errors import ErrorInfo, SkillseamError
from skillseam.protocol.messages import msg, on_page
from skillseam.protocol.model import ModelTraits, provider_of
from skillseam.seams.integration import SeamIntegration
from skillseam.seams.registry import GLOBAL
from skillseam.settings import Settings
from skillseam.settings.loading import load_settings
from skillseam.settings.models import address_of, is_address, offers_in
from skillseam.store.audit import Action
from skillseam.store.stores import Stores


@dataclass(frozen=True)
class SavedModels:
    settings: Settings
    stores: Stores
    seams: SeamIntegration
    learned_traits: dict[str, ModelTraits]

    def reload(self) -> None:
        """Take up what config.toml now says of models, as a restart would."""
        settings = self.settings
        fresh = load_settings(model=settings.chosen_model, home=settings.home)
        for key in known_keys(fresh):
            self.stores.secrets.also_mask(key)
        for name in MODEL_SETTINGS:
            setattr(settings, name, getattr(fresh, name))
        self.learned_traits.clear()

    async def save_choice(self, choice: Choice) -> ErrorInfo | None:
        """Gives the lack of a key, which can be mended later."""
        if choice.api_key:
            _check_key(choice.api_key)

        def change(config: Config) -> tuple[str, ErrorInfo | None]:
            address = choose(config, choice)
            return address, _check_works(choice, load_settings(config, model=choice.model, base_url=choice.base_url))

        address, missing = await self._save(change, "model_chosen", choice.model)
        if choice.api_key:
            self.stores.audit.note("model_key_saved", detail=address or choice.model)
        return missing

    async def save_key(self, address: str, key: str) -> ErrorInfo | None:
        """Gives what comes before the saved key, if anything does."""
        if not is_address(address := address_of(address)):
            fix = msg("Give the server's whole address, such as http://localhost:8000/v1.")
            raise SkillseamError("config", "invalid_input", msg("A key needs an http or https address."), fix)
        _check_key(key)
        await self._save(lambda config: put_key(config, address, key), "model_key_saved", address)
        endpoints = (find_endpoint(offer.model, self.settings) for offer in offers_in(self.settings))
        if hiding := next((one.key_source for one in endpoints if one.address == address and one.key != key), None):
            message = msg("The key is saved, but {hiding} comes before it.", hiding)
            fix = msg("Unset that, and start again.")
            return ErrorInfo(kind="config", code="config_invalid", message=message, fix=fix)
        return None

    async def remove_key(self, address: str) -> None:
        address = address_of(address)

        def change(config: Config) -> None:
            if address not in [key.address for key in saved_keys(config, self.settings)]:
                fix = on_page(msg("`skillseam models saved` lists the addresses that have one."))
                raise SkillseamError("config", "invalid_input", msg("No key is saved for that address."), fix)
            drop_key(config, address)

        await self._save(change, "model_key_removed", address)

    async def offer_model(self, model: str) -> None:
        self.seams.get_llm_service(GLOBAL, model)

        def change(config: Config) -> None:
            _check_works(Choice(model), self.settings)
            _set_offered(config, model, True)

        await self._save(change, "model_offered", model)

    async def remove_model(self, model: str) -> None:
        def change(config: Config) -> None:
            if model in config.get("fallback_models", ()):
                config["fallback_models"] = [one for one in load_settings(config).fallback_models if one != model]
            if model not in [offer.model for offer in offers_in(self.settings)]:
                fix = on_page(msg("`skillseam models saved` lists those that are."))
                raise SkillseamError("config", "model_unknown", msg("{model} is not on offer.", model), fix)
            _set_offered(config, model, False)
            after = load_settings(config, model=self.settings.chosen_model)
            if reason := next(offer.reason for offer in offers_in(after) if offer.model == model):
                fix = {
                    "default": msg("Choose another default model first."),
                    "agent": msg("Change the model of the agent in config.toml first."),
                }.get(reason, msg("Take it out of SKILLSEAM_FALLBACK_MODELS first."))
                message = msg("{model} is in use, and cannot be removed.", model)
                raise SkillseamError("config", "invalid_input", message, fix)

        await self._save(change, "model_removed", model)

    async def _save(self, change: Callable[[Config], T], action: Action, detail: str) -> T:
        outcome = await asyncio.to_thread(edit_config, self.settings, change)
        self.reload()
        self.stores.audit.note(action, detail=detail)
        return outcome


def _set_offered(config: Config, model: str, offered: bool) -> None:
    config.setdefault("models", {}).setdefault(model, {})["offered"] = offered


def _check_key(key: str) -> None:
    if not (key and is_key(key)):
        message = msg("The key is empty, or holds a character that no key has.")
        raise SkillseamError("config", "invalid_input", message, msg("Copy the key again, with nothing around it."))


def _check_works(choice: Choice, settings: Settings) -> ErrorInfo | None:
    """A model that can never work is refused before it is saved."""
    if provider_of(choice.model) == PROVIDER:
        check_local(choice)
    elif ServerService(settings).serves(choice.model):
        try:
            check_endpoint(choice.model, find_endpoint(choice.model, settings))
        except SkillseamError as fault:
            if fault.error.code != "key_missing":
                raise
            return fault.error
    return None

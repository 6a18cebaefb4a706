"""Choosing, testing and fetching a model while a server runs."""

import os
from contextlib import aclosing
from dataclasses import asdict, replace

from skillseam.llm.embedded.location import DEFAULT
from skillseam.llm.embedded.service import EmbeddedService, prepare
from skillseam.llm.endpoint import check_endpoint, find_endpoint, settings_apply_to
from skillseam.llm.probe import Probe
from skillseam.llm.service import ServerService
from skillseam.manage.jobs import Job, JobReport, Jobs
from skillseam.manage.models.choice import Choice, check_local, choose
from skillseam.manage.models.config import Config, current_config, file_alone
from skillseam.manage.models.saving import SavedModels
from skillseam.protocol.errors import ErrorInfo, SkillseamError
from skillseam.protocol.events import Progress
from skillseam.protocol.messages import msg
from skillseam.protocol.model import Working
from skillseam.seams.definitions import LLMService
from skillseam.seams.registry import GLOBAL
from skillseam.settings import EMBEDDED_MODEL, Settings
from skillseam.settings.loading import load_settings
from skillseam.settings.models import address_of, tidied

DOWNLOAD_JOB = "model download"
TEST_JOB = "model test"


def variables_that_win(saved_model: str | None) -> list[str]:
    if os.environ.get("SKILLSEAM_MODEL", "") not in ("", saved_model):
        return ["SKILLSEAM_MODEL"]
    return [name for name in ("SKILLSEAM_BASE_URL", "SKILLSEAM_API_KEY") if os.environ.get(name)]


class ModelAdmin:
    def __init__(self, saved: SavedModels, jobs: Jobs) -> None:
        self._saved, self._settings, self._jobs = saved, saved.settings, jobs

    async def save(self, choice: Choice) -> ErrorInfo | None:
        """Gives what still keeps the model from its key, which can be mended later."""
        self._check_variable_stays(choice := self._checked(choice))
        return await self._saved.save_choice(choice)

    async def start_test(self, choice: Choice) -> JobReport:
        """Nothing is saved. It takes the place of a test that is running."""
        choice = self._checked(choice)
        service: LLMService = self._saved.seams.get_llm_service(GLOBAL, choice.model)
        passing = None
        if isinstance(service, ServerService):
            settings = self._settings_for(choice)
            check_endpoint(choice.model, find_endpoint(choice.model, settings))
            service = passing = ServerService(settings)
        elif isinstance(service, EmbeddedService):
            check_local(choice)

        async def work(job: Job) -> None:
            try:
                async for outcome in Probe(service, choice.model, job.say).run():
                    job.checks.append(outcome)
            finally:
                self._saved.learned_traits.pop(choice.model, None)
                if passing:
                    await passing.aclose()

        await self._jobs.cancel(TEST_JOB)
        return self._jobs.start(TEST_JOB, work)

    def start_download(self) -> JobReport:
        async def work(job: Job) -> None:
            if DEFAULT.ready_file():
                return
            async with aclosing(prepare(DEFAULT)) as steps:
                async for step in steps:
                    if isinstance(step, Working):
                        job.progress = Progress(**asdict(step))

        return self._jobs.start(DOWNLOAD_JOB, work)

    def _checked(self, choice: Choice) -> Choice:
        """A form repeats the address that it was shown, which is not written again."""
        if not isinstance(self._saved.seams.get_llm_service(GLOBAL, choice.model), ServerService):
            return choice
        usual = find_endpoint(choice.model, self._settings_for(Choice(choice.model))).address
        if address_of(choice.base_url or usual) == usual:
            choice = replace(choice, base_url=None, key_address=usual)
        else:
            choice = replace(choice, base_url=tidied(choice.base_url or ""))
            if not choice.api_key:
                self._check_variable_stays(choice)
            endpoint = find_endpoint(choice.model, self._settings_for(choice))
            in_variable = os.environ.get(endpoint.key_source, "").strip()
            if endpoint.key and endpoint.key == in_variable and not endpoint.is_vendors:
                raise _for_another_address(endpoint.key_source)
        return choice

    def _check_variable_stays(self, choice: Choice) -> None:
        """SKILLSEAM_API_KEY names no address, and goes wherever the default model is served."""
        if not (key := os.environ.get("SKILLSEAM_API_KEY", "").strip()):
            return
        after = load_settings(self._config_after(choice), model=self._settings.chosen_model, home=self._settings.home)
        now, then = (find_endpoint(one.model or EMBEDDED_MODEL, one) for one in (self._settings, after))
        is_first_use = not now.address and then.is_vendors
        if then.key == key and then.address not in ("", now.address) and not is_first_use:
            raise _for_another_address("SKILLSEAM_API_KEY")

    def _config_after(self, choice: Choice) -> Config:
        choose(config := current_config(self._settings), choice)
        return config

    def _settings_for(self, choice: Choice) -> Settings:
        """As they would be with this choice saved."""
        settings = self._settings
        overridden = settings.chosen_model or variables_that_win(None)
        if overridden and settings_apply_to(choice.model, settings) and not choice.base_url:
            # A flag or a variable has a say, which only the running settings know of.
            if not choice.api_key:
                return settings
            endpoint = find_endpoint(choice.model, settings)
            choice = replace(choice, base_url=endpoint.base_url, wire=endpoint.wire)
        return file_alone(self._config_after(choice), settings.home)


def _for_another_address(variable: str) -> SkillseamError:
    message = msg("The key in {variable} is for another address, and would be sent to this one.", variable)
    fix = msg("Enter the key for this address, or unset that variable.")
    if variable == "SKILLSEAM_API_KEY":  # It comes before any key that is entered.
        fix = msg("Start the server without that variable, and save each address's key.")
    return SkillseamError("auth", "key_missing", message, fix)

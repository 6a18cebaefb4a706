"""The models that a server runs: the presets, `compatible:`, and the providers in config.toml."""

import asyncio
from contextlib import aclosing, suppress

from skillseam.llm import listing
from skillseam.llm.client import open_client
from skillseam.llm.endpoint import check_endpoint
from skillseam.llm.ladder import Ladder
from skillseam.llm.matrix import ServedModel
from skillseam.llm.presets import COMPATIBLE, PRESETS
from skillseam.llm.retry import Chunks
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.model import ModelRequest, ModelTraits, name_of, provider_of
from skillseam.settings import Settings


class ServerService:
    id = "skillseam:servers"
    description = "Models behind a Chat Completions, Responses or Messages server"

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._models: dict[str, ServedModel] = {}
        self._ladders: dict[str, Ladder] = {}
        self._retired: list[Ladder] = []
        self._opening = asyncio.Lock()
        self._asking: dict[str, asyncio.Task[None]] = {}

    def serves(self, model: str) -> bool:
        provider = provider_of(model)
        return provider == COMPATIBLE or provider in PRESETS or provider in self._settings.providers

    async def describe(self, model: str) -> ServedModel:
        """From what is remembered. No server is asked."""
        self._retire_if_changed(model)
        if model not in self._models:
            self._models.setdefault(model, await asyncio.to_thread(ServedModel, model, self._settings))
        return self._models[model]

    async def traits(self, model: str) -> ModelTraits:
        served = await self.ask_about(model)
        if model not in self._ladders:  # A request will follow, and its client can load while skills are ranked.
            self._preparing(model, load=True)
        return served.profile.traits

    async def ask_about(self, model: str, *, load: bool = True) -> ServedModel:
        """With its server's listing up to date. Turns that start together share one question."""
        served = await self.describe(model)
        if served.listing_is_due:
            await asyncio.shield(self._preparing(model, load=load))
        return served

    async def list_models(self, model: str) -> list[listing.Listed]:
        """Those of the server that has this one."""
        return await listing.list_models((await self._connect(model)).client)

    def _preparing(self, model: str, *, load: bool) -> asyncio.Task[None]:
        if model not in self._asking:
            self._asking[model] = asyncio.create_task(self._prepare(model, load))
            self._asking[model].add_done_callback(lambda _: self._asking.pop(model))
        return self._asking[model]

    async def _prepare(self, model: str, load: bool) -> None:
        """What is remembered stands in for a server that fails. The request that follows says why it did."""
        with suppress(SkillseamError):
            ladder = await self._connect(model)
            try:
                if ladder.served.listing_is_due:
                    ladder.served.take_listing(await listing.describe(ladder.client, name_of(model), load=load))
            except SkillseamError as fault:
                is_stopped = fault.error.code == "provider_unreachable" and ladder.served.endpoint.is_loopback
                if not is_stopped and provider_of(model) != "ollama":  # These may be mended the next moment.
                    ladder.served.put_off_listing()

    def stream(self, request: ModelRequest) -> Chunks:
        if (ladder := self._ladders.get(request.model)) and ladder.served.may_be_outdated(self._settings):
            self._retire_if_changed(request.model)
        if ladder := self._ladders.get(request.model):
            return ladder.stream(request)
        return self._connect_and_stream(request)

    def _retire_if_changed(self, model: str) -> None:
        """A server's settings change while it runs. The old client stays open, for a reply that is on its way."""
        if model in self._models and not self._models[model].matches(self._settings):
            del self._models[model]
        if model in self._ladders and self._ladders[model].served is not self._models.get(model):
            self._retired.append(self._ladders.pop(model))

    async def _connect(self, model: str) -> Ladder:
        served = await self.describe(model)
        check_endpoint(model, served.endpoint)
        async with self._opening:
            if model not in self._ladders:
                client = await open_client(served.endpoint, self._settings.silence_seconds)
                self._ladders[model] = Ladder(served, client)
            return self._ladders[model]

    async def _connect_and_stream(self, request: ModelRequest) -> Chunks:
        await self._connect(request.model)
        async with aclosing(self.stream(request)) as chunks:
            async for chunk in chunks:
                yield chunk

    async def aclose(self) -> None:
        for task in (asking := list(self._asking.values())):
            task.cancel()
        await asyncio.gather(*asking, return_exceptions=True)
        while self._ladders:
            await self._ladders.popitem()[1].client.aclose()
        while self._retired:
            await self._retired.pop().client.aclose()

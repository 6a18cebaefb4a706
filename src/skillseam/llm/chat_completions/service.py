"""The models that a Chat Completions server runs: the presets, and `compatible:`."""

from __future__ import annotations

import asyncio
from contextlib import aclosing
from typing import TYPE_CHECKING

from skillseam.llm.endpoint import Endpoint, find_endpoint, settings_apply_to
from skillseam.llm.presets import COMPATIBLE, PRESETS
from skillseam.llm.retry import Chunks, with_retries
from skillseam.protocol.model import ModelRequest, ModelTraits
from skillseam.settings import Settings

if TYPE_CHECKING:
    from skillseam.llm.chat_completions.client import ChatCompletionsClient

SMALL_CONTEXT_TOKENS = 4096
"""A window this small cannot hold the full prompt and tool list with room to work."""


async def open_client(endpoint: Endpoint, **options: float) -> ChatCompletionsClient:
    """In a thread, because loading the SDK would hold up the event loop."""

    def build() -> ChatCompletionsClient:
        from skillseam.llm.chat_completions.client import ChatCompletionsClient

        return ChatCompletionsClient(endpoint, **options)

    return await asyncio.to_thread(build)


class ChatCompletionsService:
    id = "skillseam:chat-completions"
    description = "Models behind a Chat Completions server"

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._clients: dict[str, ChatCompletionsClient] = {}
        self._opening = asyncio.Lock()

    def serves(self, model: str) -> bool:
        provider = model.partition(":")[0]
        return provider == COMPATIBLE or provider in PRESETS

    async def traits(self, model: str) -> ModelTraits:
        preset = PRESETS.get(model.partition(":")[0])
        context_tokens, vision = (preset or ModelTraits()).context_tokens, False
        if settings_apply_to(model, self._settings):
            context_tokens, vision = self._settings.context_tokens or context_tokens, bool(self._settings.vision)
        return ModelTraits(vision=vision, context_tokens=context_tokens, small=context_tokens <= SMALL_CONTEXT_TOKENS)

    def stream(self, request: ModelRequest) -> Chunks:
        if client := self._clients.get(request.model):
            return with_retries(lambda: client.stream(request))
        return self._connect_and_stream(request)

    async def _connect_and_stream(self, request: ModelRequest) -> Chunks:
        async with self._opening:
            if request.model not in self._clients:
                self._clients[request.model] = await open_client(find_endpoint(request.model, self._settings))
        async with aclosing(self.stream(request)) as chunks:
            async for chunk in chunks:
                yield chunk

    async def aclose(self) -> None:
        while self._clients:
            await self._clients.popitem()[1].aclose()

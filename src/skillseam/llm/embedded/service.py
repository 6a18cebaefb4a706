"""The `local:` provider: fetches a model once, keeps its engine running, and holds its calls to a schema."""

from __future__ import annotations

import asyncio
import re
import secrets
import signal
from contextlib import aclosing
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from skillseam.llm import constrained
from skillseam.llm.client import ModelClient, open_client
from skillseam.llm.embedded.location import PROVIDER, HubModel, locate
from skillseam.llm.endpoint import Endpoint, chosen_traits
from skillseam.llm.presets import Preset
from skillseam.llm.retry import Chunks
from skillseam.protocol.errors import ErrorInfo, SkillseamError
from skillseam.protocol.messages import msg
from skillseam.protocol.model import Message, ModelRequest, ModelTraits, Recovered, Text, Working, provider_of
from skillseam.protocol.shape import JsonObject
from skillseam.settings import EMBEDDED_MODEL, Settings
from skillseam.system.child import Child

CONTEXT_TOKENS = 8192
SMALL_REPLY_TOKENS = 768
REPLY_TOKENS = 4096
SILENCE_SECONDS = 1800  # A request may wait behind others, and then read a long prompt on a slow CPU.

_ENGINE = Preset(msg("The embedded model"), "", None, "default", keeps_connections=False)
# Always the likeliest token, and no penalty on repeats: either would change figures that the model copies.
_GENERATION: JsonObject = {
    "temperature": 0,
    "repeat_penalty": 1,
    "cache_prompt": True,
    "chat_template_kwargs": {"enable_thinking": False},
}
_CONTROL_TOKEN = re.compile(r"<(?=[|｜][^\s<>]{1,40}[|｜]>)")
REPEATS = 4
SHORTEST_LOOP_CHARACTERS = 240
"""Longer than a table's rule or a row of zeros."""
_PROBE_CHARACTERS = 60

_LOOPED = ErrorInfo(
    kind="provider",
    code="reply_cut_short",
    message=msg("The model began to repeat itself, and was stopped."),
    fix=msg("Reword the request, or choose a larger model."),
)


@dataclass(frozen=True)
class _Engine:
    child: Child
    client: ModelClient

    async def stop(self) -> None:
        await self.child.stop()
        await self.client.aclose()


class EmbeddedService:
    id = "skillseam:embedded"
    description = "Models that run on this machine"

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._engines: dict[str, _Engine] = {}
        self._starting: dict[str, asyncio.Lock] = {}

    def serves(self, model: str) -> bool:
        return provider_of(model) == PROVIDER

    async def traits(self, model: str) -> ModelTraits:
        context_tokens = chosen_traits(model, self._settings).context_tokens or CONTEXT_TOKENS
        small = model == EMBEDDED_MODEL or context_tokens <= CONTEXT_TOKENS
        return ModelTraits(context_tokens=context_tokens, small=small)

    async def stream(self, request: ModelRequest) -> Chunks:
        traits = await self.traits(request.model)
        async with self._starting.setdefault(request.model, asyncio.Lock()):
            if request.model in self._engines and not self._engines[request.model].child.running:
                await self._engines.pop(request.model).stop()
            if request.model not in self._engines:
                async with aclosing(self._start(request.model, traits.context_tokens)) as steps:
                    async for step in steps:
                        yield step
            engine = self._engines[request.model]
        try:
            async with aclosing(_generate(engine.client, request, traits)) as chunks:
                async for chunk in chunks:
                    yield chunk
        except SkillseamError as fault:
            if fault.error.code in ("stream_broken", "provider_unreachable") and await engine.child.ends_within(2):
                message = msg("The embedded model's engine stopped ({death}).", _cause_of_death(engine.child))
                fix = msg(
                    "Try again, which restarts it. If it stops again, free some memory or choose a smaller model."
                )
                raise SkillseamError("provider", "engine_crashed", message, fix, retryable=True) from None
            raise

    async def aclose(self) -> None:
        while self._engines:
            await self._engines.popitem()[1].stop()

    async def _start(self, model: str, context_tokens: int) -> Chunks:
        place = locate(model)
        if isinstance(place, HubModel) and not place.ready_file():
            async with aclosing(prepare(place)) as steps:
                async for step in steps:
                    yield step
        path, title = (place, place.name) if isinstance(place, Path) else (place.ready_file(), place.title)
        yield Working(msg("Loading {title}", title))
        key = secrets.token_urlsafe(32)
        order = {"path": str(path), "context_tokens": context_tokens, "key": key}
        child = Child.start("skillseam.llm.embedded.engine_child", order)
        try:
            if not (report := await child.read()):
                raise _unloadable(place, title, _cause_of_death(child))
            endpoint = Endpoint(PROVIDER, _ENGINE, f"{report['address']}/v1", key)
            self._engines[model] = _Engine(child, await open_client(endpoint, silence_seconds=SILENCE_SECONDS))
        except BaseException:
            await child.stop()
            raise


async def prepare(model: HubModel) -> Chunks:
    """Download a model, or go on with that, and convert it if need be."""
    yield Working(msg("Looking for {title}", model.title))
    child = Child.start("skillseam.llm.embedded.prepare_child", asdict(model))
    try:
        while report := await child.read():
            yield Working(**report)
        if not model.ready_file():
            message = msg("{title} could not be prepared ({death}).", model.title, _cause_of_death(child))
            fix = msg("Try again. If it fails again, delete {folder}.", model.folder)
            raise SkillseamError("provider", "download_failed", message, fix, retryable=True)
    finally:
        await child.stop()


def _generate(client: ModelClient, request: ModelRequest, traits: ModelTraits) -> Chunks:
    plain = constrained.plain_request(request)
    # The engine reads `<|im_end|>` in a file's text as the end of a message, unless something splits it.
    messages = [Message(message.role, _CONTROL_TOKEN.sub("<\u200b", message.text)) for message in plain.messages]
    plain = replace(plain, messages=messages)
    extra = _GENERATION | {"max_tokens": SMALL_REPLY_TOKENS if traits.small else REPLY_TOKENS}
    if not constrained.may_call(request):
        return stop_loops(client.stream(plain, extra))
    extra["response_format"] = constrained.response_format(request.tools, must_call=request.must_call)
    return constrained.read_reply(stop_loops(client.stream(plain, extra)))


def _cause_of_death(child: Child) -> str:
    status = child.process.returncode or 0
    if status < 0:
        return msg("{strsignal}, signal {value}", signal.strsignal(-status), -status)
    lines = child.last_words().splitlines()
    # llama.cpp logs the cause first, and then each caller's failure. Python ends with it.
    causes = [line.partition(" E ")[2].split(": ", 1)[-1] for line in lines]
    return next(filter(None, causes), lines[-1] if lines else msg("exit status {status}", status))[:300].rstrip(".")


def _unloadable(place: Path | HubModel, title: str, cause: str) -> SkillseamError:
    if cause.startswith("Illegal instruction"):
        fix = msg("This processor lacks instructions that llama.cpp needs, such as AVX2. Choose a hosted model.")
    elif isinstance(place, Path):
        fix = msg("Check that it is a complete GGUF chat model, and that it fits in memory.")
    else:
        fix = msg("Check that it fits in memory. To fetch it afresh, delete {folder}.", place.folder)
    message = msg("The engine cannot load {title} ({cause}).", title, cause)
    return SkillseamError("provider", "model_unusable", message, fix)


def is_looping(text: str) -> bool:
    earlier = text.rfind(text[-_PROBE_CHARACTERS:], 0, -1)
    if earlier < 0:
        return False
    period = len(text) - _PROBE_CHARACTERS - earlier
    length = max(period * REPEATS, SHORTEST_LOOP_CHARACTERS)
    return len(text) >= length and text[-length:-period] == text[period - length :]


async def stop_loops(chunks: Chunks) -> Chunks:
    """A repetition penalty would end a loop too, but it pushes a model away from copying a figure that it has read."""
    text = ""
    async with aclosing(chunks):
        async for chunk in chunks:
            yield chunk
            if isinstance(chunk, Text) and is_looping(text := text + chunk.text):
                break
        else:
            return
    yield Recovered(_LOOPED)

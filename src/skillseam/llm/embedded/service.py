"""The `local:` provider: fetches a model once, and keeps its engine running."""

from __future__ import annotations

import asyncio
import os
import re
import secrets
import signal
from collections import defaultdict
from collections.abc import Sequence
from contextlib import aclosing, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from skillseam.llm import constrained, text_calls
from skillseam.llm.client import ModelClient, open_client
from skillseam.llm.embedded.header import Header, header_of
from skillseam.llm.embedded.location import PROVIDER, HubModel, is_downloaded, locate
from skillseam.llm.endpoint import Endpoint, chosen_traits
from skillseam.llm.presets import Preset
from skillseam.llm.retry import Chunks
from skillseam.protocol.errors import ErrorInfo, SkillseamError
from skillseam.protocol.messages import msg
from skillseam.protocol.model import Message, ModelRequest, ModelTraits, Recovered, Text, Working, provider_of
from skillseam.protocol.shape import JsonObject
from skillseam.settings import EMBEDDED_MODEL, Settings
from skillseam.system.child import Child
from skillseam.system.tasks import stop

CONTEXT_TOKENS = 8192
"""For the default model, and for one that cannot be looked at yet."""
SMALL_PARAMETERS = 3_500_000_000
SMALL_WINDOW = 4096
SHARE_OF_MEMORY = 0.2
"""The most that a model's own window may take."""
SMALL_REPLY_TOKENS = 768
GRAMMAR_TOKENS = 120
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
    window: int
    has_read: list[Sequence[Message]] = field(default_factory=list)

    async def read_ahead(self, model: str, openings: Sequence[Sequence[Message]]) -> None:
        """One that ends with the user's words is a single message's, which the next may push out of the cache."""
        with suppress(SkillseamError):
            for opening in (one for one in openings if one not in self.has_read):
                is_lasting = opening[-1].role != "user"
                request = ModelRequest(model, _as_text([*opening, Message("user", "?")] if is_lasting else opening))
                async for _ in self.client.stream(request, _GENERATION | {"max_tokens": 1}):
                    pass
                if is_lasting:
                    self.has_read.append(opening)

    async def stop(self) -> None:
        await self.child.stop()
        await self.client.aclose()


class EmbeddedService:
    id = "skillseam:embedded"
    description = "Models that run on this machine"
    continues_replies = True
    """A last message of the assistant's is the start of the reply, and reading that is quicker than writing it."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._engines: dict[str, _Engine] = {}
        self._starting: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._openings: dict[str, Sequence[Sequence[Message]]] = {}
        self._loading: list[asyncio.Task[None]] = []
        self._reading_ahead: list[asyncio.Task[None]] = []

    def serves(self, model: str) -> bool:
        return provider_of(model) == PROVIDER

    async def traits(self, model: str) -> ModelTraits:
        chosen, header = chosen_traits(model, self._settings).context_tokens, await _header(model)
        if model in self._engines:
            window = self._engines[model].window
        else:
            window = chosen or (_own_window(header) if header else CONTEXT_TOKENS)
        is_slight = header is not None and header.parameters < SMALL_PARAMETERS and (chosen or 0) <= CONTEXT_TOKENS
        return ModelTraits(context_tokens=window, small=model == EMBEDDED_MODEL or is_slight or window <= SMALL_WINDOW)

    async def calls_tools(self, model: str) -> bool:
        """Whether it makes calls in its own notation. Any other model's reply is held to a schema."""
        return bool((header := await _header(model)) and header.calls_tools)

    def warm(self, model: str, openings: Sequence[Sequence[Message]]) -> None:
        """Have the engine start, and read how requests will begin, until one comes. It never downloads."""
        if any(one not in self._openings.get(model, ()) for one in openings):  # Else a waiting file's would be lost.
            self._openings[model] = openings
        if all(task.done() for task in self._loading) and is_downloaded(model):
            self._loading = [asyncio.create_task(self._load(model))]

    async def _load(self, model: str) -> None:
        with suppress(SkillseamError):  # The first request says what is wrong.
            async for _ in self._started(model):
                pass
            if all(task.done() for task in self._reading_ahead):
                self._reading_ahead = [asyncio.create_task(self._read_ahead(model))]

    async def _read_ahead(self, model: str) -> None:
        while openings := self._openings.pop(model, ()):  # A file may be attached meanwhile.
            await self._engines[model].read_ahead(model, openings)

    async def _started(self, model: str) -> Chunks:
        async with self._starting[model]:
            if model in self._engines and not self._engines[model].child.running:
                await self._engines.pop(model).stop()
            if model not in self._engines:
                async with aclosing(self._start(model)) as steps:
                    async for step in steps:
                        yield step

    async def stream(self, request: ModelRequest) -> Chunks:
        async with aclosing(self._started(request.model)) as steps:
            async for step in steps:
                yield step
        engine = self._engines[request.model]
        self._openings.pop(request.model, None)
        await stop(self._reading_ahead)  # What it has read so far stays read.
        traits, native = await self.traits(request.model), await self.calls_tools(request.model)
        try:
            async with aclosing(_generate(engine.client, request, traits, native)) as chunks:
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
        await stop(self._loading)
        await stop(self._reading_ahead)
        while self._engines:
            await self._engines.popitem()[1].stop()

    async def _start(self, model: str) -> Chunks:
        place = locate(model)
        if isinstance(place, HubModel) and not place.ready_file():
            async with aclosing(prepare(place)) as steps:
                async for step in steps:
                    yield step
        path, title = (place, place.name) if isinstance(place, Path) else (place.ready_file(), place.title)
        yield Working(msg("Loading {title}", title))
        key, window = secrets.token_urlsafe(32), (await self.traits(model)).context_tokens
        order = {"path": str(path), "context_tokens": window, "key": key}
        child = Child.start("skillseam.llm.embedded.engine_child", order)
        try:
            if not (report := await child.read()):
                raise _unloadable(place, title, _cause_of_death(child))
            endpoint = Endpoint(PROVIDER, _ENGINE, f"{report['address']}/v1", key)
            self._engines[model] = _Engine(child, await open_client(endpoint, silence_seconds=SILENCE_SECONDS), window)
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


async def _header(model: str) -> Header | None:
    """Of a model that the user has named, once it is here."""
    if model == EMBEDDED_MODEL or not is_downloaded(model):
        return None
    path = place if isinstance(place := locate(model), Path) else place.ready_file()
    return await asyncio.to_thread(header_of, path) if path else None


def _own_window(header: Header) -> int:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else 8 << 30
    fitting = int(memory * SHARE_OF_MEMORY) // max(header.cache_bytes, 1) // 1024 * 1024
    return min(header.window or CONTEXT_TOKENS, max(fitting, CONTEXT_TOKENS))


def _as_text(messages: Sequence[Message]) -> list[Message]:
    """The engine reads `<|im_end|>` in a file's text as the end of a message, unless something splits it."""
    return [replace(one, text=_CONTROL_TOKEN.sub("<\u200b", one.text), pictures=()) for one in messages]


def _generate(client: ModelClient, request: ModelRequest, traits: ModelTraits, native: bool) -> Chunks:
    sent = request if native and request.tools else constrained.plain_request(request)
    sent = replace(sent, messages=_as_text(sent.messages))
    # A larger model thinks and samples as its file says.
    extra: JsonObject = _GENERATION | {"max_tokens": SMALL_REPLY_TOKENS} if traits.small else {"cache_prompt": True}
    if request.grammar:
        extra = extra | {"grammar": request.grammar, "max_tokens": GRAMMAR_TOKENS}
    if request.messages[-1].role == "assistant":
        extra = extra | {"echo": True}  # Else the reply lacks the start that it was given.
    if not constrained.may_call(request):
        return stop_loops(client.stream(sent, extra))
    if native:
        extra = extra | ({"tool_choice": "required"} if request.must_call else {})
        return text_calls.read_calls(stop_loops(client.stream(sent, extra)), request.tools, None)
    held = constrained.response_format(request.tools, must_call=request.must_call)
    return constrained.read_reply(stop_loops(client.stream(sent, extra | {"response_format": held})))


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

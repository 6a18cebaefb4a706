"""Gets tool calls from a model in the best way that works: its own, held to a schema, or asked for in the prompt."""

import json
from contextlib import aclosing
from dataclasses import replace
from functools import partial

from skillseam.llm import constrained, text_calls
from skillseam.llm.client import ModelClient
from skillseam.llm.matrix import Profile, ServedModel
from skillseam.llm.refusals import Refusal
from skillseam.llm.retry import Chunks, with_retries
from skillseam.protocol.errors import ErrorInfo, SkillseamError
from skillseam.protocol.messages import msg, on_page
from skillseam.protocol.model import ModelCall, ModelRequest, Recovered, Replay, name_of
from skillseam.protocol.shape import JsonObject
from skillseam.settings import Rung

NEXT_RUNG: dict[Rung, Rung] = {"native": "schema", "schema": "prompt", "prompt": "none"}
MAX_UNREADABLE_CALLS = 3
SMALLEST_WINDOW = 256

_FROM_NOW = {
    "schema": msg("Its calls are now held to a JSON schema instead."),
    "prompt": msg("Its calls are now asked for in the prompt instead."),
}
_REQUIRED_OPTIONS = ("max_tokens", "store")


class Ladder:
    def __init__(self, served: ServedModel, client: ModelClient) -> None:
        self.served = served
        self.client = client
        self._unreadable_calls = 0
        self._stale_replays: set[int] = set()

    async def stream(self, request: ModelRequest) -> Chunks:
        """Each round either ends the reply or gives up something for good, so the rounds end."""
        while True:
            profile = self.served.profile
            if constrained.may_call(request) and (profile.tools == "none" or self._keeps_failing):
                yield self._step_down(profile.tools)
                continue
            request = self._without_stale_replays(request)
            options = self._options(profile)
            started = False
            try:
                async with aclosing(with_retries(partial(self._attempt, request, profile, options))) as chunks:
                    async for chunk in chunks:
                        started = started or type(chunk) is not Recovered
                        yield chunk
                return
            except Refusal as refusal:
                remedy = self._learn(refusal, request, profile, options)
                if not remedy:
                    raise
                notice = ErrorInfo(
                    kind="provider", code="provider_unsupported", message=refusal.error.message, fix=remedy
                )
            yield Recovered(notice, restart=started)

    def _options(self, profile: Profile) -> JsonObject:
        name = name_of(self.served.model)
        options = self.client.wire.options(name, self.served.endpoint.preset, profile)
        return options | dict.fromkeys(profile.refused_options)

    def _attempt(self, request: ModelRequest, profile: Profile, options: JsonObject, *, may_ask: bool = True) -> Chunks:
        def was_it_meant(reply: str) -> Chunks:
            return self._attempt(text_calls.was_it_meant(request, reply), profile, options, may_ask=False)

        ask = was_it_meant if may_ask and not request.must_call else None
        send, may_call = partial(self.client.stream, price=profile.price), constrained.may_call(request)
        if profile.tools == "native" and request.tools:
            chunks = send(request, options)
            return text_calls.read_calls(chunks, request.tools, ask) if may_call else chunks
        if not may_call:
            # With no tools listed, some servers refuse calls in the history.
            plain = request.tools or any(message.calls for message in request.messages)
            return send(constrained.plain_request(request) if plain else request, options)
        if profile.tools == "schema":
            held = self.client.wire.held_to(constrained.response_format(request.tools, must_call=request.must_call))
            chunks = constrained.read_reply(send(constrained.plain_request(request), options | held))
        else:
            chunks = send(text_calls.prompted_request(request), options)
        return self._count_unreadable(text_calls.read_calls(chunks, request.tools, ask))

    async def _count_unreadable(self, chunks: Chunks) -> Chunks:
        async with aclosing(chunks):
            async for chunk in chunks:
                if isinstance(chunk, ModelCall):
                    self._unreadable_calls = self._unreadable_calls + 1 if text_calls.is_unreadable(chunk) else 0
                if not isinstance(chunk, Replay):
                    yield chunk

    @property
    def _keeps_failing(self) -> bool:
        return self._unreadable_calls >= MAX_UNREADABLE_CALLS

    def _step_down(self, rung: Rung) -> Recovered:
        """Below the last rung there is only the planner, which hears of it by an error."""
        model, lower = self.served.model, NEXT_RUNG.get(rung, "none")
        message = msg("{model} takes no tools.", model)
        if self._keeps_failing:
            message = msg("{model} wrote {n} unreadable calls in a row.", model, MAX_UNREADABLE_CALLS)
        self._unreadable_calls = 0
        if lower != rung:
            self.served.lessons.learn(tools=lower)
        check = on_page(msg("`skillseam models test {model}` checks again.", model), msg("Test it again in Settings."))
        last_resort = msg("Name a skill, and it runs without the model's help. {check}", check)
        fault = SkillseamError("provider", "provider_unsupported", message, _FROM_NOW.get(lower, last_resort))
        if lower == "none":
            raise fault
        return Recovered(fault.error)

    def _learn(self, refusal: Refusal, request: ModelRequest, profile: Profile, options: JsonObject) -> str | None:
        """Remember what a refusal teaches. If the request can now be tried another way, say how."""
        learn = self.served.lessons.learn
        if (window := refusal.window) and window >= SMALLEST_WINDOW:
            learn(context_tokens=window)
            return None
        if refusal.of_vision and any(message.pictures for message in request.messages):
            learn(vision=False)
            return None
        if refusal.of_replay and (replays := [message.replay for message in request.messages if message.replay]):
            self._stale_replays.update(map(_fingerprint, replays))
            return msg("Its earlier reasoning is now left out.")
        for name, value in options.items():
            if value is not None and name not in _REQUIRED_OPTIONS and refusal.of_option(name):
                learn(refused_options=(*profile.refused_options, name))
                return msg("`{name}` is now left out of its requests.", name)
        refused_tools = profile.tools == "native" and request.tools and refusal.of_tools
        if refused_tools or (profile.tools == "schema" and constrained.may_call(request) and refusal.of_request):
            learn(tools=NEXT_RUNG[profile.tools])
            return _FROM_NOW[NEXT_RUNG[profile.tools]]
        if profile.tools == "prompt" and constrained.may_call(request) and refusal.of_tools:
            learn(tools="none")
        return None

    def _without_stale_replays(self, request: ModelRequest) -> ModelRequest:
        if not self._stale_replays:
            return request
        messages = [
            replace(message, replay=None) if _fingerprint(message.replay) in self._stale_replays else message
            for message in request.messages
        ]
        return replace(request, messages=messages)


def _fingerprint(replay: JsonObject | None) -> int:
    return hash(json.dumps(replay, sort_keys=True))

"""Gets tool calls from a model in the best way that works: its own, held to a schema, or asked for in the prompt."""

import json
import re
from collections.abc import Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from skillseam.llm import constrained, schemas, text_calls
from skillseam.llm.client import ModelClient
from skillseam.llm.listing import SMALLEST_WINDOW
from skillseam.llm.matrix import Profile, ServedModel
from skillseam.llm.refusals import Refusal
from skillseam.llm.retry import Chunks, with_retries
from skillseam.llm.wire import merged
from skillseam.protocol.attachment import Artifact
from skillseam.protocol.errors import ErrorInfo, SkillseamError
from skillseam.protocol.messages import msg, on_page
from skillseam.protocol.model import Message, ModelCall, ModelRequest, Recovered, Replay, ToolSchema, name_of
from skillseam.protocol.shape import JsonObject
from skillseam.settings import Rung

NEXT_RUNG: dict[Rung, Rung] = {"native": "schema", "schema": "prompt", "prompt": "none"}
MAX_UNREADABLE_CALLS = 3
MAX_REFUSED_TOOLS = 3

_FROM_NOW = {
    "schema": msg("Its calls are now held to a JSON schema instead."),
    "prompt": msg("Its calls are now asked for in the prompt instead."),
}
_REQUIRED_OPTIONS = ("max_tokens", "store")


class Ladder:
    def __init__(self, served: ServedModel, client: ModelClient) -> None:
        self.served = served
        self.client = client
        self._mended = schemas.Mender()
        self._unreadable_calls = 0
        self._stale_replays: set[int] = set()
        # By what they hold and not by name, since one may be mended, and all users' requests pass here.
        self._refused_pictures: set[object] = set()
        self._loose_tools: set[int] = set()
        self._refused_tools: set[int] = set()

    async def stream(self, request: ModelRequest) -> Chunks:
        """Each round either ends the reply or gives up something for good, so the rounds end."""
        while True:
            profile = self.served.profile
            if constrained.may_call(request) and (profile.tools == "none" or self._keeps_failing):
                yield self._step_down(profile.tools)
                continue
            request = self._without_refused(request)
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
        options = self.client.speaking(profile.wire).wire.options(name, self.served.endpoint.preset, profile)
        with_extra: JsonObject = merged(options | dict.fromkeys(profile.refused_options), profile.extra_body)
        return with_extra

    def _attempt(self, request: ModelRequest, profile: Profile, options: JsonObject, *, may_ask: bool = True) -> Chunks:
        def was_it_meant(reply: str) -> Chunks:
            return self._attempt(text_calls.was_it_meant(request, reply), profile, options, may_ask=False)

        ask = was_it_meant if may_ask and not request.must_call else None
        client = self.client.speaking(profile.wire)
        send, may_call = partial(client.stream, price=profile.price), constrained.may_call(request)
        if profile.tools == "native" and request.tools:
            mended, renames = self._mended(request, _names_among(request.tools, self._loose_tools))
            chunks = send(mended, options)
            chunks = text_calls.read_calls(chunks, mended.tools, ask) if may_call else chunks
            return schemas.with_own_names(chunks, renames) if renames else chunks
        if not may_call:
            # With no tools listed, some servers refuse calls in the history.
            plain = request.tools or any(message.calls for message in request.messages)
            return send(constrained.plain_request(request) if plain else request, options)
        if profile.tools == "schema":
            held = client.wire.held_to(constrained.response_format(request.tools, must_call=request.must_call))
            chunks = constrained.read_reply(send(constrained.plain_request(request), merged(options, held)))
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
        if refusal.of_format and profile.wire == "chat" and not self.served.lessons.read().wire:
            learn(wire="responses")
            return msg("It is now asked in the Responses format.")
        if refusal.error.code == "address_wrong" and profile.wire != self.served.endpoint.wire:
            learn(wire=self.served.endpoint.wire)  # A gateway may pass on the advice, and lack that format.
            return msg("It is asked in its usual format again.")
        if profile.tools == "native" and (tool := refusal.tool_among([_name(one) for one in request.tools])):
            return self._give_up_on(next(one for one in request.tools if _name(one) == tool))
        if shown := [message.pictures for message in request.messages if message.pictures]:
            if refusal.of_vision:
                learn(vision=False)
                return None
            if refusal.of_picture:
                self._refused_pictures.update(map(_version, shown[-1]))
                return msg("The latest pictures are now left out.") if refusal.of_request else None
        if refusal.of_replay and (replays := [message.replay for message in request.messages if message.replay]):
            self._stale_replays.update(map(_fingerprint, replays))
            return msg("Its earlier reasoning is now left out.")
        for name in _optional(options, profile):
            if refusal.of_option(name):
                learn(refused_options=(*profile.refused_options, name))
                return msg("`{name}` is now left out of its requests.", name)
        if any(refusal.of_option(re.escape(name)) for name in profile.extra_body):
            return None  # The user's own field is for the user to mend.
        refused_tools = profile.tools == "native" and request.tools and refusal.of_tools
        if refused_tools or (profile.tools == "schema" and constrained.may_call(request) and refusal.of_request):
            learn(tools=NEXT_RUNG[profile.tools])
            return _FROM_NOW[NEXT_RUNG[profile.tools]]
        if profile.tools == "prompt" and constrained.may_call(request) and refusal.of_tools:
            learn(tools="none")
        return None

    def _give_up_on(self, tool: ToolSchema) -> str | None:
        if (schema := _fingerprint(tool)) not in self._loose_tools:
            self._loose_tools.add(schema)
            return msg("The tool {name} is now described more simply.", _name(tool))
        if len(self._refused_tools) < MAX_REFUSED_TOOLS:
            self._refused_tools.add(schema)
            return msg("The tool {name} is now left out.", _name(tool))
        self._refused_tools.clear()  # The fault is not in one schema.
        return None

    def _without_refused(self, request: ModelRequest) -> ModelRequest:
        if refused := _names_among(request.tools, self._refused_tools):
            request = replace(request, tools=[tool for tool in request.tools if _name(tool) not in refused])
        if self._stale_replays or self._refused_pictures:
            request = replace(request, messages=[self._acceptable(message) for message in request.messages])
        return request

    def _acceptable(self, message: Message) -> Message:
        if message.replay and _fingerprint(message.replay) in self._stale_replays:
            return replace(message, replay=None)
        kept = [picture for picture in message.pictures if _version(picture) not in self._refused_pictures]
        if len(kept) == len(message.pictures):
            return message
        return replace(message, text=f"{message.text}\n[A picture is not shown: the server refused it.]", pictures=kept)


def _optional(options: JsonObject, profile: Profile) -> list[str]:
    """The fields that may be given up. A user's own never is, since it may say where data can go."""
    names = [name for name, value in options.items() if value is not None]
    names = [name for name in names if name not in _REQUIRED_OPTIONS and name not in profile.extra_body]
    parts = [f"reasoning.{part}" for part in options["reasoning"]] if "reasoning" in names else []
    return parts + names


def _name(tool: ToolSchema) -> str:
    return str(tool["function"]["name"])


def _names_among(tools: Sequence[ToolSchema], fingerprints: set[int]) -> set[str]:
    return {_name(tool) for tool in tools if fingerprints and _fingerprint(tool) in fingerprints}


def _fingerprint(part: JsonObject | None) -> int:
    return hash(json.dumps(part, sort_keys=True))


def _version(picture: Artifact) -> object:
    with suppress(OSError):
        if picture.path:
            return picture.path, (found := Path(picture.path).stat()).st_mtime_ns, found.st_size
    return picture.path or picture.url

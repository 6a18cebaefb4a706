"""One model server, in any wire format."""

import asyncio
import copy
import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from pydantic_core import to_json

from skillseam.llm.endpoint import Endpoint
from skillseam.llm.prices import Pricer
from skillseam.llm.refusals import Refusals
from skillseam.llm.retry import Chunks
from skillseam.llm.wire import with_providers_ids
from skillseam.net.retry_after import requested_wait
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.protocol.model import ModelChunk, ModelRequest, name_of
from skillseam.protocol.shape import JsonObject
from skillseam.settings import Wire

if TYPE_CHECKING:
    from aiohttp import ClientResponse

LISTING_SECONDS = 10
REFUSAL_BYTES = 1_000_000
LISTING_BYTES = 20_000_000


async def open_client(endpoint: Endpoint, silence_seconds: float) -> "ModelClient":
    """In a thread, because loading the HTTP library and its certificates would hold up the event loop."""
    return await asyncio.to_thread(ModelClient, endpoint, silence_seconds)


class ModelClient:
    def __init__(self, endpoint: Endpoint, silence_seconds: float) -> None:
        from skillseam.llm.connections import Connections
        from skillseam.llm.transport import WIRES

        self._endpoint = endpoint
        self._silence_seconds = silence_seconds
        self.wire = WIRES[endpoint.wire]
        self._http = Connections(endpoint, silence_seconds)
        self._sent: Collection[str] = self._http.auth.secrets if self._http.auth else ()

    @property
    def endpoint(self) -> Endpoint:
        return self._endpoint

    def speaking(self, wire: Wire) -> "ModelClient":
        """The same connections, in another of OpenAI's formats."""
        from skillseam.llm.transport import WIRES

        if wire == self._endpoint.wire:
            return self
        other = copy.copy(self)
        other._endpoint = replace(self._endpoint, wire=wire)
        other.wire = WIRES[wire]
        return other

    async def ask(self, path: str, body: JsonObject | None = None, *, patient: bool = False) -> JsonObject:
        """What the server says of itself at `path`. A list comes as `data`."""
        from skillseam.llm.transport import address_of

        refusals = Refusals(self._endpoint, (body or {}).get("model", ""), self._sent)
        address, asked = address_of(self._endpoint, path), to_json(body) if body else None
        seconds = self._silence_seconds if patient else min(LISTING_SECONDS, self._silence_seconds)
        try:
            async with asyncio.timeout(seconds), await self._http.send(address, asked) as response:
                said = await self._said_in(response, LISTING_BYTES)
        except TimeoutError:
            raise refusals.unreachable(msg("no answer after {seconds:g} s", seconds)) from None
        except self._http.faults as fault:
            raise self._http.explained(fault, refusals) from None
        if response.status in (401, 402, 403, 429, 500, 502, 503, 504):
            raise refusals.from_response(response.status, said)
        said = {"data": said} if isinstance(said, list) else said
        if response.status >= 300 or not isinstance(said, dict) or "error" in said:
            raise refusals.no_listing()
        return said

    async def stream(self, request: ModelRequest, extra: JsonObject, price: Pricer | None = None) -> Chunks:
        """Make one attempt. `extra` holds further fields of the request's body; None there leaves a field out."""
        from skillseam.llm.transport import reply_request

        model = name_of(request.model)
        address, naming = reply_request(self._endpoint, model)
        refusals = Refusals(self._endpoint, model, self._sent)
        request = with_providers_ids(request, self._endpoint.wire)
        if any(message.pictures for message in request.messages):
            body = await asyncio.to_thread(self.wire.body, request, self._endpoint.preset, extra)
        else:
            body = self.wire.body(request, self._endpoint.preset, extra)
        body = naming | {"stream": True} | {name: value for name, value in body.items() if value is not None}
        reader = self.wire.reader(refusals, price)
        chunks: list[ModelChunk] = []
        try:
            async with await self._http.send(address, to_json(body, inf_nan_mode="null")) as response:
                if response.status >= 300:
                    wait = requested_wait(response.headers)
                    raise refusals.from_response(response.status, await self._said_in(response), wait)
                async for data in response.content.iter_any():
                    reader.feed(data, chunks)
                    for chunk in chunks:
                        yield chunk
                    chunks.clear()
        except self._http.faults as fault:
            if not reader.done:
                raise self._http.explained(fault, refusals) from None
        except SkillseamError:
            for chunk in chunks:
                yield chunk
            raise
        for chunk in reader.finish():
            yield chunk

    async def _said_in(self, response: "ClientResponse", limit: int = REFUSAL_BYTES) -> object:
        """Its JSON, or else its text. The status says enough if the rest never comes."""
        said = bytearray()
        with suppress(*self._http.faults):
            async for data in response.content.iter_any():
                said += data
                if len(said) > limit:
                    break
        text = said.decode("utf-8", "replace").strip()
        try:
            return json.loads(text)
        except (ValueError, RecursionError):
            return text

    async def aclose(self) -> None:
        await self._http.aclose()

"""One model server, in any wire format."""

import asyncio
import json
from contextlib import suppress
from typing import TYPE_CHECKING

from pydantic_core import to_json

from skillseam.llm.endpoint import Endpoint
from skillseam.llm.prices import Pricer
from skillseam.llm.refusals import Refusals
from skillseam.llm.retry import Chunks
from skillseam.net.retry_after import requested_wait
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg
from skillseam.protocol.model import ModelChunk, ModelRequest, name_of
from skillseam.protocol.shape import JsonObject

if TYPE_CHECKING:
    import httpx2

CONNECT_SECONDS = 10
REFUSAL_BYTES = 1_000_000


async def open_client(endpoint: Endpoint, silence_seconds: float) -> "ModelClient":
    """In a thread, because loading the HTTP library and its certificates would hold up the event loop."""
    return await asyncio.to_thread(ModelClient, endpoint, silence_seconds)


class ModelClient:
    def __init__(self, endpoint: Endpoint, silence_seconds: float) -> None:
        import httpx2

        from skillseam.llm.transport import WIRES, address_of, open_http

        self._endpoint = endpoint
        self._silence_seconds = silence_seconds
        self.wire = WIRES[endpoint.wire]
        self._address = address_of(endpoint)
        self._http = open_http(endpoint, httpx2.Timeout(silence_seconds, connect=CONNECT_SECONDS))
        self._connection_errors = (httpx2.HTTPError, OSError)

    async def stream(self, request: ModelRequest, extra: JsonObject, price: Pricer | None = None) -> Chunks:
        """Make one attempt. `extra` holds further fields of the request's body; None there leaves a field out."""
        model = name_of(request.model)
        refusals = Refusals(self._endpoint, model)
        if any(message.pictures for message in request.messages):
            body = await asyncio.to_thread(self.wire.body, request, self._endpoint.preset, extra)
        else:
            body = self.wire.body(request, self._endpoint.preset, extra)
        body = {"model": model, "stream": True} | {name: value for name, value in body.items() if value is not None}
        reader = self.wire.reader(refusals, price)
        chunks: list[ModelChunk] = []
        try:
            async with self._http.stream("POST", self._address, content=to_json(body, inf_nan_mode="null")) as response:
                if not response.is_success:
                    wait = requested_wait(response.headers)
                    raise refusals.from_response(response.status_code, await self._refusal_in(response), wait)
                async for data in response.aiter_bytes():
                    reader.feed(data, chunks)
                    for chunk in chunks:
                        yield chunk
                    chunks.clear()
        except self._connection_errors as fault:
            if not reader.done:
                raise self._connection_fault(fault, refusals) from None
        except SkillseamError:
            for chunk in chunks:
                yield chunk
            raise
        for chunk in reader.finish():
            yield chunk

    async def _refusal_in(self, response: "httpx2.Response") -> object:
        """Its JSON, or else its text. The status says enough if the rest never comes."""
        said = b""
        with suppress(*self._connection_errors):
            async for data in response.aiter_bytes():
                if len(said := said + data) > REFUSAL_BYTES:
                    break
        text = said.decode(response.encoding or "utf-8", "replace").strip()
        try:
            return json.loads(text)
        except (ValueError, RecursionError):
            return text

    def _connection_fault(self, cause: BaseException, refusals: Refusals) -> SkillseamError:
        import httpx2

        if isinstance(cause, httpx2.ConnectTimeout):
            return refusals.unreachable(msg("no connection after {seconds} s", CONNECT_SECONDS))
        if isinstance(cause, httpx2.TimeoutException):
            return refusals.silent(self._silence_seconds)
        if isinstance(cause, httpx2.ConnectError | httpx2.ProxyError):
            return refusals.unreachable(str(cause) or msg("the connection failed"))
        return refusals.broken()

    async def aclose(self) -> None:
        await self._http.aclose()

"""One model server, in any wire format."""

import asyncio
import ssl

from skillseam.llm.endpoint import Endpoint
from skillseam.llm.prices import Pricer
from skillseam.llm.refusals import Refusals
from skillseam.llm.retry import Chunks, requested_wait
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.model import ModelChunk, ModelRequest
from skillseam.protocol.shape import JsonObject

CONNECT_SECONDS = 10


async def open_client(endpoint: Endpoint, silence_seconds: float) -> "ModelClient":
    """In a thread, because loading an SDK would hold up the event loop."""
    return await asyncio.to_thread(ModelClient, endpoint, silence_seconds)


class ModelClient:
    def __init__(self, endpoint: Endpoint, silence_seconds: float) -> None:
        import httpx2

        from skillseam.llm.sdks import open_sdk
        from skillseam.llm.wires import WIRES

        self._endpoint = endpoint
        self._silence_seconds = silence_seconds
        self.wire = WIRES[endpoint.wire]
        self._sdk = open_sdk(endpoint, httpx2.Timeout(silence_seconds, connect=CONNECT_SECONDS))
        self._connection_errors = (self._sdk.connection_error, httpx2.HTTPError, ssl.SSLError)

    async def stream(self, request: ModelRequest, extra: JsonObject, price: Pricer | None = None) -> Chunks:
        """Make one attempt. `extra` holds further fields of the request's body; None there leaves a field out."""
        model = request.model.partition(":")[2]
        refusals = Refusals(self._endpoint, model)
        if any(message.pictures for message in request.messages):
            body = await asyncio.to_thread(self.wire.body, request, self._endpoint.preset, extra)
        else:
            body = self.wire.body(request, self._endpoint.preset, extra)
        body = {name: value for name, value in body.items() if value is not None}
        reader = self.wire.reader(refusals, price)
        chunks: list[ModelChunk] = []
        try:
            async with self._sdk.send(model, body) as response:
                async for data in response.http_response.aiter_bytes():
                    reader.feed(data, chunks)
                    for chunk in chunks:
                        yield chunk
                    chunks.clear()
        except self._sdk.status_error as fault:
            wait = requested_wait(fault.response.headers)
            raise refusals.from_response(fault.status_code, fault.body, wait) from None
        except self._connection_errors as fault:
            if not reader.done:
                cause = fault.__cause__ if isinstance(fault, self._sdk.connection_error) else fault
                raise self._connection_fault(cause or fault, refusals) from None
        except SkillseamError:
            for chunk in chunks:
                yield chunk
            raise
        for chunk in reader.finish():
            yield chunk

    def _connection_fault(self, cause: BaseException, refusals: Refusals) -> SkillseamError:
        import httpx2

        if isinstance(cause, httpx2.ConnectTimeout):
            return refusals.unreachable(f"no connection after {CONNECT_SECONDS} s")
        if isinstance(cause, httpx2.TimeoutException):
            return refusals.silent(self._silence_seconds)
        if isinstance(cause, httpx2.ConnectError | httpx2.ProxyError):
            return refusals.unreachable(str(cause) or "the connection failed")
        return refusals.broken()

    async def aclose(self) -> None:
        await self._sdk.close()

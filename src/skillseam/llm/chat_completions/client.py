"""One Chat Completions server, through the openai SDK's raw stream. Importing this module loads the SDK."""

import asyncio
import os
import ssl

import httpx2
import openai

from skillseam.llm.chat_completions.reply import ReplyReader
from skillseam.llm.chat_completions.request import request_body
from skillseam.llm.endpoint import Endpoint
from skillseam.llm.refusals import Refusals
from skillseam.llm.retry import Chunks, requested_wait
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.model import ModelChunk, ModelRequest
from skillseam.protocol.shape import JsonObject

CONNECT_SECONDS = 10
SILENCE_SECONDS = 300


class _IsolatedOpenAI(openai.AsyncOpenAI):
    """The SDK adds headers from OPENAI_ORG_ID, OPENAI_PROJECT_ID and OPENAI_CUSTOM_HEADERS; this drops them."""

    def __init__(self, **options: object) -> None:
        super().__init__(admin_api_key="", webhook_secret="", **options)  # type: ignore[arg-type]
        self.organization = self.project = self.admin_api_key = None
        self._custom_headers = {}


class ChatCompletionsClient:
    def __init__(self, endpoint: Endpoint, silence_seconds: float = SILENCE_SECONDS) -> None:
        self._endpoint = endpoint
        self._silence_seconds = silence_seconds
        headers = {} if endpoint.preset.keeps_connections else {"Connection": "close"}
        try:
            # A proxy cannot reach this machine's own loopback, and must not see what is sent there.
            http_client = openai.DefaultAsyncHttpxClient(trust_env=not endpoint.is_loopback, headers=headers)
        except (ImportError, ValueError, OSError, httpx2.InvalidURL) as fault:
            names = [name for name in os.environ if name.upper().endswith(("_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR"))]
            message = f"The proxy or certificate settings cannot be used ({type(fault).__name__})."
            fix = f"Check {', '.join(names)}. A SOCKS proxy needs `pip install socksio`."
            raise SkillseamError("config", "config_invalid", message, fix) from None
        self._sdk = (openai.AsyncOpenAI if endpoint.provider == "openai" else _IsolatedOpenAI)(
            api_key=endpoint.key or "none",
            base_url=endpoint.base_url,
            max_retries=0,
            timeout=httpx2.Timeout(silence_seconds, connect=CONNECT_SECONDS),
            http_client=http_client,
        )
        self._completions = self._sdk.chat.completions.with_streaming_response

    async def stream(self, request: ModelRequest, extra: JsonObject | None = None) -> Chunks:
        """Make one attempt. `extra` holds further fields of the request's body."""
        model = request.model.partition(":")[2]
        refusals = Refusals(self._endpoint, model)
        if any(message.pictures for message in request.messages):
            body = await asyncio.to_thread(request_body, request, self._endpoint.preset)
        else:
            body = request_body(request, self._endpoint.preset)
        reader = ReplyReader(refusals)
        chunks: list[ModelChunk] = []
        try:
            # In `extra_body`, the messages skip the SDK's slow walk over its typed parameters.
            sent = self._completions.create(model=model, messages=(), stream=True, extra_body=body | (extra or {}))
            async with sent as response:
                async for data in response.http_response.aiter_bytes():
                    reader.feed(data, chunks)
                    for chunk in chunks:
                        yield chunk
                    chunks.clear()
        except openai.APIStatusError as fault:
            wait = requested_wait(fault.response.headers)
            raise refusals.from_response(fault.status_code, fault.body, wait) from None
        except (openai.APIConnectionError, httpx2.HTTPError, ssl.SSLError) as fault:
            if not reader.done:
                cause = fault.__cause__ if isinstance(fault, openai.APIConnectionError) else fault
                raise self._connection_fault(cause or fault, refusals) from None
        except SkillseamError:
            for chunk in chunks:
                yield chunk
            raise
        for chunk in reader.finish():
            yield chunk

    def _connection_fault(self, cause: BaseException, refusals: Refusals) -> SkillseamError:
        if isinstance(cause, httpx2.ConnectTimeout):
            return refusals.unreachable(f"no connection after {CONNECT_SECONDS} s")
        if isinstance(cause, httpx2.TimeoutException):
            return refusals.silent(self._silence_seconds)
        if isinstance(cause, httpx2.ConnectError | httpx2.ProxyError):
            return refusals.unreachable(str(cause) or "the connection failed")
        return refusals.broken()

    async def aclose(self) -> None:
        await self._sdk.close()

"""Sends a ready body through a vendor's SDK and hands back the raw stream. An SDK loads only when it is used."""

import os
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from functools import partial
from typing import Any

import httpx2

from skillseam.llm.endpoint import Endpoint
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.shape import JsonObject


@dataclass(frozen=True)
class Sdk:
    send: Callable[[str, JsonObject], AbstractAsyncContextManager[Any]]
    """Takes the model's name and the body. In `extra_body`, that skips the SDK's slow walk over typed parameters."""
    close: Callable[[], Awaitable[None]]
    status_error: type[Any]
    connection_error: type[Exception]


def open_sdk(endpoint: Endpoint, timeout: httpx2.Timeout) -> Sdk:
    return (_anthropic if endpoint.wire == "messages" else _openai)(endpoint, timeout)


def _openai(endpoint: Endpoint, timeout: httpx2.Timeout) -> Sdk:
    import openai

    client = openai.AsyncOpenAI(
        api_key=endpoint.key or "none",
        admin_api_key="",
        webhook_secret="",
        base_url=endpoint.base_url,
        max_retries=0,
        timeout=timeout,
        http_client=_http_client(openai.DefaultAsyncHttpxClient, endpoint),
    )
    client.admin_api_key = None
    if endpoint.provider != "openai":
        # The SDK takes these from OPENAI_ORG_ID, OPENAI_PROJECT_ID and OPENAI_CUSTOM_HEADERS.
        client.organization = client.project = None
        client._custom_headers = {}
    create: Callable[..., AbstractAsyncContextManager[Any]] = (
        partial(client.responses.with_streaming_response.create, stream=True)
        if endpoint.wire == "responses"
        else partial(client.chat.completions.with_streaming_response.create, stream=True, messages=())
    )
    return Sdk(
        lambda model, body: create(model=model, extra_body=body),
        client.close,
        openai.APIStatusError,
        openai.APIConnectionError,
    )


def _anthropic(endpoint: Endpoint, timeout: httpx2.Timeout) -> Sdk:
    import anthropic

    client = anthropic.AsyncAnthropic(
        api_key=endpoint.key or "none",
        base_url=endpoint.base_url.removesuffix("/v1"),  # The SDK adds it.
        max_retries=0,
        timeout=timeout,
        open_telemetry=False,
        http_client=_http_client(anthropic.DefaultAsyncHttpxClient, endpoint),
    )
    if endpoint.provider != "anthropic":
        client._custom_headers = {}  # The SDK takes these from ANTHROPIC_CUSTOM_HEADERS.
    create = client.messages.with_streaming_response.create
    return Sdk(
        lambda model, body: create(
            model=model, max_tokens=body["max_tokens"], messages=(), stream=True, extra_body=body
        ),
        client.close,
        anthropic.APIStatusError,
        anthropic.APIConnectionError,
    )


def _http_client(make: Callable[..., httpx2.AsyncClient], endpoint: Endpoint) -> httpx2.AsyncClient:
    options: dict[str, Any] = {"headers": {} if endpoint.preset.keeps_connections else {"Connection": "close"}}
    if endpoint.is_loopback:
        # A proxy cannot reach this machine's own loopback, and must not see what is sent there.
        make, options["trust_env"], options["follow_redirects"] = httpx2.AsyncClient, False, True
        options["limits"] = httpx2.Limits(max_connections=1000, max_keepalive_connections=100)
    try:
        return make(**options)
    except (ImportError, ValueError, OSError, httpx2.InvalidURL) as fault:
        names = [name for name in os.environ if name.upper().endswith(("_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR"))]
        message = f"The proxy or certificate settings cannot be used ({type(fault).__name__})."
        fix = f"Check {', '.join(names)}. A SOCKS proxy needs `pip install socksio`."
        raise SkillseamError("config", "config_invalid", message, fix) from None

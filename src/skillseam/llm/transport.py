"""The three wire formats, and the address and headers with which one goes to a model server.

The bodies and the streams are ours, so a vendor's SDK would add only these headers, and half a second to every start.
"""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from types import ModuleType

from multidict import CIMultiDict
from yarl import URL

from skillseam.llm import chat_completions, messages, responses
from skillseam.llm.clouds import AZURE, VERTEX, url_of
from skillseam.llm.endpoint import Endpoint
from skillseam.llm.matrix import Profile
from skillseam.llm.presets import Preset
from skillseam.llm.wire import EventReader
from skillseam.protocol.model import ModelRequest
from skillseam.protocol.shape import JsonObject
from skillseam.settings import Wire
from skillseam.settings.requests import checked_headers

_OPENAI_ACCOUNT = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


@dataclass(frozen=True)
class WireFormat:
    options: Callable[[str, Preset, Profile], JsonObject]
    """The fields that depend on the model, and not on the conversation."""
    held_to: Callable[[JsonObject], JsonObject]
    """The fields that hold a reply to a schema."""
    body: Callable[[ModelRequest, Preset, JsonObject], JsonObject]
    reader: type[EventReader]
    path: str
    headers: Mapping[str, str]


def _format(module: ModuleType, path: str, headers: Mapping[str, str]) -> WireFormat:
    return WireFormat(module.options, module.held_to, module.request_body, module.ReplyReader, path, headers)


WIRES: dict[Wire, WireFormat] = {
    "chat": _format(chat_completions, "chat/completions", {}),
    "responses": _format(responses, "responses", {}),
    "messages": _format(messages, "v1/messages", {"anthropic-version": "2026-10-21"}),
}


def reply_request(endpoint: Endpoint, model: str) -> tuple[URL, JsonObject]:
    """Where a model's replies are asked for, and the fields that say which model it is."""
    wire, cloud = WIRES[endpoint.wire], endpoint.cloud
    if not cloud:
        return address_of(endpoint, wire.path), {"model": model}
    address = URL(url_of(cloud, endpoint.base_url, endpoint.wire, model, wire.path))
    if cloud is VERTEX and endpoint.wire == "messages":
        return address, {"anthropic_version": wire.headers["anthropic-version"]}
    lacks_maker = cloud is VERTEX and "/endpoints/openapi/" in address.path and "/" not in model
    return address, {"model": f"google/{model}" if lacks_maker else model}


def address_of(endpoint: Endpoint, path: str) -> URL:
    """A path that begins with `../` lies beside the server's `/v1`."""
    if cloud := endpoint.cloud:
        return URL(url_of(cloud, endpoint.base_url, "chat", "", path))
    base, _, query = endpoint.base_url.partition("?")
    if path.startswith("../") or endpoint.wire == "messages":
        base = base.removesuffix("/v1")
    address = f"{base}/{path.removeprefix('../')}"
    return URL(f"{address}{'&' if '?' in address else '?'}{query}" if query else address)


def public_headers(endpoint: Endpoint) -> dict[str, str]:
    return {
        "Accept": "application/json",
        "Content-Type": "application/json",
        "User-Agent": f"skillseam/{version('skillseam')}",
        **WIRES[endpoint.wire].headers,
        **({} if endpoint.preset.keeps_connections else {"Connection": "close"}),
    }


def private_headers(endpoint: Endpoint) -> CIMultiDict[str]:
    """Those that may be credentials. They take the place of public ones of the same name."""
    headers = CIMultiDict[str]()
    if endpoint.cloud is AZURE and endpoint.key:
        headers["x-api-key" if endpoint.wire == "messages" else "api-key"] = endpoint.key
    elif endpoint.key or not endpoint.cloud:
        headers["Authorization"] = f"Bearer {endpoint.key or 'none'}"
    headers.update(_vendors_headers(endpoint.provider))
    headers.update(endpoint.headers)
    return headers


def _vendors_headers(provider: str) -> dict[str, str]:
    """From the variables that the vendor's own tools read. They go to no other provider."""
    if provider not in ("openai", "anthropic"):
        return {}
    lines = os.environ.get(f"{provider.upper()}_CUSTOM_HEADERS", "").splitlines()
    headers = {name: value for name, _, value in (line.partition(":") for line in lines)}
    if provider == "openai":
        headers = {name: os.environ.get(variable, "") for name, variable in _OPENAI_ACCOUNT.items()} | headers
    headers = {name.strip(): value.strip() for name, value in headers.items() if value.strip()}
    checked_headers({name: value for name, value in headers.items() if not f"{name}{value}".isprintable()})
    return headers

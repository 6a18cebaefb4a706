"""How the proxy reaches a granted host: directly, or through the user's own proxy."""

import asyncio
import contextlib
import socket
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, replace
from urllib.parse import SplitResult, unquote, urlsplit

from skillseam.net.hosts import Rule, Target, private_warning, zone_of
from skillseam.net.user_proxy import basic_login, proxy_for
from skillseam.protocol.messages import msg


class Refusal(Exception):
    def __init__(self, status: str, reason: str, grant: str | None = None) -> None:
        super().__init__(reason)
        self.status = status
        self.grant = grant
        """What would admit the request."""


@dataclass(frozen=True, eq=False)
class Route:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    upstream_headers: list[str] | None = None
    """Set when the other end is the user's proxy, and not the host."""


async def open_route(target: Target, scheme: str, rule: Rule, configured: Mapping[str, str]) -> Route:
    """The name is resolved once, so the addresses that are checked are the ones that are dialled."""
    if rule.own and target.is_loopback and (own := await rule.own.dial(target.port)):
        return Route(*await asyncio.open_connection(sock=own))
    if not replace(rule, own=None).admits_name(target):
        message = msg("The sandbox has no grant to connect to {grant}.", target.grant)
        raise Refusal("403 Forbidden", message, target.grant)
    if not (upstream := _upstream(target, scheme, configured)):
        addresses = await _resolve(target)
        _check(target, addresses, rule)
        return await _connect(addresses, target.port)
    addresses = []
    with contextlib.suppress(OSError):  # Behind a proxy, outside names often resolve only there.
        async with asyncio.timeout(2):
            addresses = await _resolve(target)
    _check(target, addresses, rule)
    secure = upstream.scheme == "https"
    context = await asyncio.to_thread(ssl.create_default_context) if secure else None
    reader, writer = await asyncio.open_connection(
        upstream.hostname, upstream.port or (443 if secure else 80), ssl=context
    )
    login = basic_login(unquote(upstream.username or ""), unquote(upstream.password or ""))
    headers = [f"Proxy-Authorization: {login}"] if upstream.username else []
    return Route(reader, writer, headers)


def _upstream(target: Target, scheme: str, configured: Mapping[str, str]) -> SplitResult | None:
    if target.is_loopback or not (address := proxy_for(scheme, target.authority, configured)):
        return None
    upstream = urlsplit(address)
    if upstream.scheme not in ("http", "https"):
        reason = msg("Your proxy is {scheme}, and skillseam can use only an HTTP one. Set HTTPS_PROXY to that.")
        raise Refusal("502 Bad Gateway", reason.format(upstream.scheme))
    return upstream


async def _resolve(target: Target) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(target.host, target.port, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


def _check(target: Target, addresses: list[str], rule: Rule) -> None:
    if rule.admits_addresses(target, addresses):
        return
    if special := [address for address in addresses if zone_of(address) == "special"]:
        reason = msg("{host} leads to {special}, a link-local or reserved address, which no name's grant covers.")
        raise Refusal("403 Forbidden", reason.format(target.host, special[0]))
    raise Refusal("403 Forbidden", private_warning([target.private_grant]), target.private_grant)


async def _connect(addresses: list[str], port: int) -> Route:
    for address in addresses[:-1]:
        try:
            async with asyncio.timeout(4):
                return Route(*await asyncio.open_connection(address, port))
        except OSError:
            continue
    return Route(*await asyncio.open_connection(addresses[-1], port))

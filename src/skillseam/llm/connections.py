"""The connections to one model server. Every token passes here, and aiohttp takes a third of httpx's CPU time."""

import asyncio
import os
from collections.abc import AsyncGenerator, Mapping
from typing import Any

import aiohttp
from aiohttp import ClientHandlerType, ClientRequest, ClientResponse, ClientSession
from aiohttp_socks import ProxyConnectionError, ProxyConnector, ProxyError, ProxyTimeoutError
from yarl import URL

from skillseam.llm.cloud_auth import CloudAuth, Unsigned
from skillseam.llm.endpoint import Endpoint
from skillseam.llm.refusals import Refusals
from skillseam.llm.transport import private_headers, public_headers
from skillseam.net.certificates import tls_context
from skillseam.net.user_proxy import proxy_for
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.messages import msg

CONNECT_SECONDS = 10
IDLE_SECONDS = 5
"""Many servers close a connection after this long, and a request might cross that."""
MAX_HEADER_BYTES = 100_000
_SOCKS = {"socks4": "socks4", "socks5": "socks5", "socks5h": "socks5", "socks": "socks5"}


class Connections:
    faults = (aiohttp.ClientError, OSError, ProxyError, ProxyConnectionError, ProxyTimeoutError)

    def __init__(self, endpoint: Endpoint, silence_seconds: float) -> None:
        """It loads certificates, which is slow."""
        self._endpoint, self._silence_seconds = endpoint, silence_seconds
        self._home = home = URL(endpoint.base_url)
        self._public, self._private = public_headers(endpoint), private_headers(endpoint)
        if home.user is not None:  # The address's own login is sent in its place.
            self._private.popall("Authorization", None)
        cloud = endpoint.cloud if endpoint.uses_machines_credentials else None
        self.auth = CloudAuth(cloud, endpoint.preset.label) if cloud else None
        self._open: tuple[ClientSession, AsyncGenerator[ClientSession]] | None = None
        try:
            self._proxy = _proxy_to(endpoint, home)
            self._tls = True if endpoint.is_loopback and home.scheme == "http" else tls_context()
        except (ValueError, OSError) as fault:
            names = [name for name in os.environ if name.upper().endswith(("_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR"))]
            message = msg("The proxy or certificate settings cannot be used ({name}).", type(fault).__name__)
            raise SkillseamError("config", "config_invalid", message, msg("Check {names}.", ", ".join(names))) from None

    async def send(self, url: URL, body: bytes | None) -> ClientResponse:
        """Gives the response as soon as it begins. The caller releases it."""
        if self._open is None or self._open[0].closed:
            self._open = await anext(lifetime := self._lifetime()), lifetime
        method, headers = "GET" if body is None else "POST", self._public
        if self.auth:
            headers = headers | await self.auth.headers_for(Unsigned(method, url, {**headers, **self._private}, body))
        # The library does not time a server that never takes the request.
        async with asyncio.timeout(CONNECT_SECONDS + self._silence_seconds):
            response = await self._open[0].request(
                method, url, data=body, headers=headers, allow_redirects=not self._endpoint.cloud
            )
        if self.auth and response.status in (401, 403):
            self.auth.forget()
        return response

    def explained(self, fault: BaseException, refusals: Refusals) -> SkillseamError:
        """Never in the words of a fault that quotes an address, which may hold a key or a proxy's password."""
        match fault:
            case aiohttp.ConnectionTimeoutError() | ProxyTimeoutError():
                return refusals.unreachable(msg("no connection after {seconds} s", CONNECT_SECONDS))
            case TimeoutError():
                return refusals.silent(self._silence_seconds)
            case aiohttp.ClientHttpProxyError():
                return refusals.unreachable(f"{fault.status} {fault.message}")
            case aiohttp.ClientConnectorError():
                cause = fault.__cause__ or fault
                return refusals.unreachable(getattr(cause, "strerror", None) or msg("the connection failed"))
            case ProxyError() | ProxyConnectionError():
                return refusals.unreachable(str(fault))
        return refusals.broken()

    async def aclose(self) -> None:
        if self._open:
            await self._open[1].aclose()

    async def _lifetime(self) -> AsyncGenerator[ClientSession]:
        """A generator, since an event loop that ends closes those: a program need not close its runtime."""
        # Each streaming conversation holds a connection, and none should wait for another's.
        pool: Mapping[str, Any] = {"limit": 0, "keepalive_timeout": IDLE_SECONDS, "ssl": self._tls}
        is_socks = self._proxy is not None and self._proxy.scheme in _SOCKS
        async with ClientSession(
            connector=ProxyConnector.from_url(str(self._proxy), **pool) if is_socks else aiohttp.TCPConnector(**pool),
            proxy=None if is_socks else self._proxy,
            timeout=aiohttp.ClientTimeout(connect=CONNECT_SECONDS, sock_read=self._silence_seconds),
            middlewares=[self._with_private_headers],
            cookie_jar=aiohttp.DummyCookieJar(),
            max_field_size=MAX_HEADER_BYTES,
        ) as session:
            yield session

    async def _with_private_headers(self, request: ClientRequest, send: ClientHandlerType) -> ClientResponse:
        """As the session's own, they would follow a redirect to another server, and open a proxy's tunnel too."""
        home, url = self._home, request.url
        if (url.host, url.explicit_port) == (home.host, home.explicit_port) and url.scheme in (home.scheme, "https"):
            request.headers.update(self._private)
        return await send(request)


def _proxy_to(endpoint: Endpoint, home: URL) -> URL | None:
    """A proxy cannot reach this machine's own loopback, and must not see what is sent there."""
    if endpoint.is_loopback or not (address := proxy_for(home.scheme, f"{home.host_subcomponent}:{home.port}")):
        return None
    proxy = URL(address)
    if not proxy.host or proxy.scheme not in (*_SOCKS, "http", "https"):
        raise ValueError(proxy.scheme)
    return proxy.with_scheme(_SOCKS[proxy.scheme]).with_port(proxy.port or 1080) if proxy.scheme in _SOCKS else proxy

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
from skillseam.net.user_proxy import basic_login, proxy_for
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
        self._private.update(_login_in(home, "Authorization"))
        cloud = endpoint.cloud if endpoint.uses_machines_credentials else None
        self.auth = CloudAuth(cloud, endpoint.preset.label) if cloud else None
        self._open: tuple[ClientSession, AsyncGenerator[ClientSession]] | None = None
        try:
            # A proxy cannot reach this machine's own loopback, and must not see what is sent there.
            self._proxy = None if endpoint.is_loopback else _proxy_to(home)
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
                method, url.with_user(None), data=body, headers=headers, allow_redirects=not self._endpoint.cloud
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
            timeout=aiohttp.ClientTimeout(connect=CONNECT_SECONDS, sock_read=self._silence_seconds),
            middlewares=[self._routed],
            cookie_jar=aiohttp.CookieJar(unsafe=True),  # A gateway may pin a client by one, at any address.
            max_field_size=MAX_HEADER_BYTES,
        ) as session:
            yield session

    async def _routed(self, request: ClientRequest, send: ClientHandlerType) -> ClientResponse:
        """For each redirect anew. The session's own headers would follow it anywhere, and open a proxy's tunnel too."""
        home, url, proxy = self._home, request.url, self._proxy
        if (url.host, url.explicit_port) == (home.host, home.explicit_port) and url.scheme in (home.scheme, "https"):
            request.headers.update(self._private)
        if url.origin() != home.origin() and not self._endpoint.is_loopback:
            proxy = _proxy_to(url)
        if proxy and proxy.scheme not in _SOCKS:
            login = _login_in(proxy, "Proxy-Authorization")
            request.update_proxy(proxy.with_user(None), None, login)
            request.headers.update({} if request.is_ssl() else login)
        return await send(request)


def _login_in(url: URL, header: str) -> dict[str, str]:
    """The library itself would send it as Latin-1."""
    return {header: basic_login(url.user or "", url.password or "")} if url.user or url.password else {}


def _proxy_to(url: URL) -> URL | None:
    if not (address := proxy_for(url.scheme, f"{url.host_subcomponent}:{url.port}")):
        return None
    proxy = URL(address)
    if not proxy.host or proxy.scheme not in (*_SOCKS, "http", "https"):
        raise aiohttp.InvalidURL(proxy.scheme)
    return proxy.with_scheme(_SOCKS[proxy.scheme]).with_port(proxy.port or 1080) if proxy.scheme in _SOCKS else proxy

"""One command's only way to the network: an HTTP proxy that admits the granted hosts and notes the others."""

import asyncio
import base64
import contextlib
import hmac
import secrets
import socket
from collections.abc import Awaitable, Callable, Sequence
from urllib.parse import urlsplit

from skillseam.sandbox.hosts import Target, is_granted
from skillseam.sandbox.routes import Refusal, Route, open_route

_MOST_CONNECTIONS = 128
_MOST_REFUSALS = 20
_OPENING_SECONDS = 30
_HOP_HEADERS = ("proxy-authorization", "proxy-connection", "connection", "keep-alive", "host")

Borrow = Callable[[socket.AddressFamily], Awaitable[socket.socket]]
"""Gives a new socket of the command's own network."""


class Proxy:
    def __init__(self, hosts: Sequence[str], private: bool) -> None:
        """A proxy that is not `private` listens where other programs can connect, and so demands a password."""
        self.refused: list[str] = []
        self._hosts = hosts
        self._login = "" if private else f"sandbox:{secrets.token_hex(16)}"

    def variables(self, port: int) -> dict[str, str]:
        address = f"http://{self._login}{'@' if self._login else ''}127.0.0.1:{port}"
        upper = {"HTTP_PROXY": address, "HTTPS_PROXY": address, "ALL_PROXY": address, "NO_PROXY": ""}
        return upper | {name.lower(): value for name, value in upper.items()} | {"NODE_USE_ENV_PROXY": "1"}

    async def serve(self, listener: socket.socket, borrow: Borrow | None = None) -> None:
        """Until cancelled, which also ends every open connection."""
        listener.setblocking(False)
        places = asyncio.Semaphore(_MOST_CONNECTIONS)
        async with asyncio.TaskGroup() as connections:
            while await places.acquire():
                try:
                    client, _ = await asyncio.get_running_loop().sock_accept(listener)
                except OSError:
                    places.release()
                    await asyncio.sleep(0.1)  # Out of descriptors, until some connection ends.
                    continue
                connections.create_task(self._handle(client, borrow)).add_done_callback(lambda _: places.release())

    async def _handle(self, client: socket.socket, borrow: Borrow | None) -> None:
        with contextlib.suppress(OSError, EOFError), contextlib.ExitStack() as stack:
            reader, writer = await asyncio.open_connection(sock=client)
            stack.callback(writer.close)
            try:
                async with asyncio.timeout(_OPENING_SECONDS):
                    route = await self._open(await reader.readuntil(b"\r\n\r\n"), writer, borrow)
            except Refusal as refusal:
                writer.write(_reply(refusal.status, str(refusal)))
            except (ValueError, asyncio.LimitOverrunError):
                writer.write(_reply("400 Bad Request", "That is not an HTTP proxy request for a valid host."))
            except OSError as fault:
                writer.write(_reply("502 Bad Gateway", f"The host cannot be reached: {fault or 'no answer'}."))
            else:
                stack.callback(route.writer.close)
                sending = asyncio.create_task(_copy(reader, route.writer))
                stack.callback(sending.cancel)
                await _copy(route.reader, writer)

    async def _open(self, head: bytes, client: asyncio.StreamWriter, borrow: Borrow | None) -> Route:
        request, *lines = head.decode("latin-1").removesuffix("\r\n\r\n").split("\r\n")
        if any("\n" in line or "\r" in line for line in (request, *lines)):
            raise ValueError("a bare line break")
        method, location, version = request.split(" ")
        headers = [(name.strip().lower(), value.strip()) for name, _, value in (line.partition(":") for line in lines)]
        self._authenticate(dict(headers).get("proxy-authorization", ""))
        if method == "CONNECT":
            target = Target.parse(location, 443)
            route = await self._route(target, "https", borrow)
            if route.upstream_headers is None:
                client.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            else:
                await _tunnel(route, target)
                client.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            return route
        url = urlsplit(location)
        if url.scheme != "http":
            raise ValueError("only plain HTTP is forwarded")
        target = Target.parse(url.netloc, 80)
        route = await self._route(target, "http", borrow)
        host = target.authority.removesuffix(":80")
        path = (url.path or "/") + (f"?{url.query}" if url.query else "")
        kept = [line for line, (name, _) in zip(lines, headers, strict=True) if name not in _HOP_HEADERS]
        first = f"{method} {path if route.upstream_headers is None else f'http://{host}{path}'} {version}"
        # One request for each connection, as the client's next may be for another host.
        route.writer.write(_head(first, f"Host: {host}", *kept, "Connection: close", *(route.upstream_headers or ())))
        return route

    def _authenticate(self, given: str) -> None:
        expected = base64.b64encode(self._login.encode())
        if self._login and not hmac.compare_digest(given.rpartition(" ")[2].encode("latin-1"), expected):
            raise Refusal("407 Proxy Authentication Required", "This proxy serves one sandboxed command.")

    async def _route(self, target: Target, scheme: str, borrow: Borrow | None) -> Route:
        if borrow and target.is_loopback and (own := await _own_server(target, borrow)):
            return own
        if is_granted(target, self._hosts):
            return await open_route(target, scheme)
        if target.grant not in self.refused and len(self.refused) < _MOST_REFUSALS:
            self.refused.append(target.grant)
        raise Refusal("403 Forbidden", f"The sandbox has no grant to connect to {target.grant}.")


async def _own_server(target: Target, borrow: Borrow) -> Route | None:
    """A server that the command started itself needs no grant."""
    for host in ("127.0.0.1", "::1") if target.host == "localhost" else (target.host,):
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            inside = stack.enter_context(await borrow(socket.AF_INET6 if ":" in host else socket.AF_INET))
            inside.setblocking(False)
            await asyncio.get_running_loop().sock_connect(inside, (host, target.port))
            stack.pop_all()
            return Route(*await asyncio.open_connection(sock=inside))
    return None


async def _tunnel(route: Route, target: Target) -> None:
    lines = (f"CONNECT {target.authority} HTTP/1.1", f"Host: {target.authority}", *(route.upstream_headers or ()))
    with contextlib.ExitStack() as stack:
        stack.callback(route.writer.close)
        route.writer.write(_head(*lines))
        status = (await route.reader.readuntil(b"\r\n\r\n")).partition(b"\r\n")[0].decode("latin-1").partition(" ")[2]
        if not status.startswith("2"):
            raise Refusal("502 Bad Gateway", f"Your proxy answered {status} for {target.authority}.")
        stack.pop_all()


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while data := await reader.read(1 << 16):
            writer.write(data)
            await writer.drain()
        if writer.can_write_eof():
            writer.write_eof()
    except OSError:
        writer.close()


def _head(*lines: str) -> bytes:
    return "\r\n".join([*lines, "", ""]).encode("latin-1")


def _reply(status: str, reason: str) -> bytes:
    body = f"{reason}\n".encode()
    challenge = ['Proxy-Authenticate: Basic realm="skillseam"'] if status.startswith("407") else []
    headers = ("Content-Type: text/plain; charset=utf-8", f"Content-Length: {len(body)}", "Connection: close")
    return _head(f"HTTP/1.1 {status}", *headers, *challenge) + body

"""The way to a model's server: certificates, the user's proxy, and a program that never closes its runtime."""

import asyncio
import base64
import subprocess
import sys
from contextlib import asynccontextmanager, closing, suppress

import pytest
from llm.loopback import closed_address, failure, streamed, text_of
from support.sites import Network, certificate

from skillseam.net.user_proxy import proxy_for

KEY = "sk-not-for-the-proxy"


@pytest.fixture
def network(monkeypatch):
    with closing(Network(monkeypatch)) as network:
        yield network


@pytest.fixture
def secure(network, tmp_path, monkeypatch):
    tls, trusted = certificate(tmp_path, "model.test")
    monkeypatch.setenv("SSL_CERT_FILE", str(trusted))
    return network.site(lambda _: (200, streamed("Hi").body), "model.test", tls)


async def tunnel(reader, writer):
    opening = await reader.readuntil(b"\r\n\r\n")
    writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
    return opening


async def socks(reader, writer):
    await reader.readexactly((await reader.readexactly(2))[1])
    writer.write(b"\x05\x00")
    name = await reader.readexactly((await reader.readexactly(5))[4] + 2)
    writer.write(b"\x05\x00\x00\x01" + bytes(6))
    return name


async def refusing(reader, writer):
    await reader.readuntil(b"\r\n\r\n")
    writer.write(b"HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n")


@asynccontextmanager
async def proxy(greet, port):
    """Gives its address, and what it was told in the clear."""
    told = []

    async def copy(reader, writer):
        with closing(writer), suppress(ConnectionError):
            while data := await reader.read(65536):
                writer.write(data)

    async def serve(reader, writer):
        with closing(writer), suppress(asyncio.CancelledError):
            if opening := await greet(reader, writer):
                told.append(opening)
                far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
                await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    with closing(await asyncio.start_server(serve, "127.0.0.1", 0)) as server:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}", told


async def test_a_server_is_trusted_by_the_users_certificates(secure, send, monkeypatch):
    assert text_of(await send(base_url=secure.url)) == "Hi"
    monkeypatch.delenv("SSL_CERT_FILE")
    error = await failure(send(base_url=secure.url))
    assert error.code == "provider_unreachable" and "certificate verify failed" in error.message


async def test_a_proxy_gets_its_own_login_and_never_the_key(secure, send, monkeypatch):
    async with proxy(tunnel, secure.port) as (address, told):
        monkeypatch.setenv("https_proxy", f"http://me:p%40ss@{address}")
        assert text_of(await send(base_url=secure.url, api_key=KEY)) == "Hi"
    assert told[0].startswith(b"CONNECT model.test:") and base64.b64encode(b"me:p@ss") in told[0]
    assert KEY.encode() not in told[0]
    assert secure.seen[0].headers["authorization"] == f"Bearer {KEY}"
    assert "proxy-authorization" not in secure.seen[0].headers


@pytest.mark.parametrize("scheme", ["socks5", "socks5h"])
async def test_a_socks_proxy_carries_a_request_and_looks_up_the_name(secure, network, send, monkeypatch, scheme):
    async with proxy(socks, secure.port) as (address, told):
        monkeypatch.setenv("all_proxy", f"{scheme}://{address}")
        assert text_of(await send(base_url=secure.url)) == "Hi"
    assert told[0].startswith(b"model.test") and "model.test" not in network.looked_up


async def test_a_proxy_that_fails_is_explained_without_its_password(secure, send, monkeypatch):
    async with proxy(refusing, secure.port) as (address, _):
        monkeypatch.setenv("https_proxy", f"http://me:hunter22@{address}")
        errors = [await failure(send(base_url=secure.url))]
    for scheme in ("http", "socks5", "ftp"):
        monkeypatch.setenv("https_proxy", closed_address().replace("http://", f"{scheme}://me:hunter22@"))
        errors.append(await failure(send(base_url=secure.url)))
    assert [error.code for error in errors] == [*["provider_unreachable"] * 3, "config_invalid"]
    assert "407" in errors[0].message and "hunter22" not in str(errors)


@pytest.mark.parametrize(
    ("exceptions", "authority", "is_direct"),
    [
        ("", "a.test:443", False),
        ("*", "a.test:443", True),
        ("b.test, a.test", "api.a.test:443", True),
        ("a.test", "data.test:443", False),
        ("*.a.test", "api.a.test:443", True),
        ("https://a.test", "a.test:443", True),
        ("a.test:8443", "a.test:443", False),
        ("10.0.0.0/8", "10.1.2.3:8000", True),
        ("10.0.0.0/8", "11.1.2.3:8000", False),
        ("fd00::/8", "[fd00::1]:8000", True),
    ],
)
def test_which_hosts_are_reached_without_the_proxy(network, monkeypatch, exceptions, authority, is_direct):
    monkeypatch.setenv("https_proxy", "proxy.test:3128")
    assert (proxy_for("https", authority, {"no": exceptions}) is None) == is_direct
    monkeypatch.setenv("no_proxy", exceptions)
    assert proxy_for("https", authority) == (None if is_direct else "http://proxy.test:3128")


@pytest.mark.parametrize("login", ["me:secret", ":token", "me:密ä"])
async def test_a_login_in_the_address_is_sent(server, send, login):
    await send(base_url=server.url.replace("//", f"//{login}@") + "/v1")
    assert server.headers[0]["Authorization"] == f"Basic {base64.b64encode(login.encode()).decode()}"


async def test_a_redirect_goes_by_its_own_hosts_proxy_and_without_the_key(network, send, monkeypatch):
    through = network.site(lambda _: (200, streamed("Hi").body))
    first = network.site(lambda _: (307, "", {"Location": "http://second.test/v1/chat/completions"}), "first.test")
    monkeypatch.setenv("http_proxy", f"http://me:密@{through.address}")
    monkeypatch.setenv("no_proxy", "first.test")
    assert text_of(await send(base_url=first.url, api_key=KEY)) == "Hi"
    headers = through.seen[0].headers
    assert (headers["host"], headers.get("authorization")) == ("second.test", None)
    assert headers["proxy-authorization"] == f"Basic {base64.b64encode('me:密'.encode()).decode()}"
    assert "proxy-authorization" not in first.seen[0].headers


def test_a_program_may_leave_its_service_open_and_use_it_in_another_loop(server):
    program = f"""
import asyncio
from skillseam.llm.service import ServerService
from skillseam.protocol.model import Message, ModelRequest
from skillseam.settings import Settings

service = ServerService(Settings(model="compatible:x", base_url="{server.url}/v1"))
async def main():
    print([chunk async for chunk in service.stream(ModelRequest("compatible:x", [Message("user", "Hello")]))][0].text)
asyncio.run(main())
asyncio.run(main())
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert (done.stdout, done.stderr) == ("Hi\nHi\n", "")

"""Every server here is the test's own, on loopback, and every name is resolved by the test."""

import asyncio
import gzip
import threading
from urllib.parse import urlsplit

import httpx2
import pytest
from support.sites import certificate

from skillseam.net import routes
from skillseam.net.certificates import tls_context
from skillseam.net.fetch import HostRefused, Request, fetch
from skillseam.net.hosts import Rule
from skillseam.net.proxy import Proxy
from skillseam.protocol.errors import SkillseamError


def hello(_):
    return 200, "hello"


async def code_of(*args, **options):
    with pytest.raises(SkillseamError) as raised:
        await fetch(*args, **options)
    return raised.value.error.code


@pytest.mark.parametrize("name", [None, "wiki.test"])
async def test_a_private_host_needs_its_own_grant_even_when_any_public_host_is_allowed(network, name):
    site = network.site(hello, name)
    with pytest.raises(HostRefused) as refused:
        await fetch(site.url, Rule(any_public=True))
    assert refused.value.grant == ("private:" if name else "") + site.address and site.seen == []
    assert (await fetch(site.url, Rule([refused.value.grant]))).text == "hello"


async def test_a_name_without_a_grant_is_not_even_looked_up(network):
    assert await code_of("https://secret.data.test/", Rule()) == "permission_denied"
    assert "secret.data.test" not in network.looked_up


@pytest.mark.parametrize(("address", "code"), [("10.0.0.7", "permission_denied"), ("169.254.0.7", "host_unreachable")])
async def test_a_name_that_leads_inside_is_never_dialled(network, monkeypatch, address, code):
    async def resolve(_):
        return ["203.0.113.5", address]

    dialled = []
    monkeypatch.setattr(routes, "_resolve", resolve)
    monkeypatch.setattr(routes, "_connect", lambda *args: dialled.append(args))
    assert await code_of("https://a.test/", Rule(["a.test"])) == code and dialled == []


async def test_each_redirect_is_checked_and_another_site_gets_no_credentials(network):
    second = network.site(hello)
    first = network.site(lambda seen: (302, "", {"Location": "/b" if seen.path == "/a" else second.url}))
    request = Request(f"{first.url}/a", "POST", {"X-Key": "k"}, b"x")
    with pytest.raises(HostRefused) as refused:
        await fetch(request, Rule([first.address]))
    assert (refused.value.grant, refused.value.redirected, second.seen) == (second.address, True, [])
    assert (await fetch(request, Rule([first.address, second.address]))).url == second.url
    hops = [(seen.method, seen.headers.get("x-key")) for seen in first.seen[2:] + second.seen]
    assert hops == [("POST", "k"), ("GET", "k"), ("GET", None)]


@pytest.mark.parametrize("location", ["/again", "file:///notes.txt"])
async def test_a_redirect_that_leads_nowhere_is_an_error(network, location):
    site = network.site(lambda _: (307, "", {"Location": location}))
    assert await code_of(site.url, Rule([site.address])) == "host_unreachable"


async def test_the_limit_counts_what_is_unpacked(network):
    site = network.site(lambda _: (200, gzip.compress(b"a" * 20_000_000), {"Content-Encoding": "gzip"}))
    response = await fetch(site.url, Rule([site.address]), max_bytes=1000)
    assert (response.body, response.truncated) == (b"a" * 1000, True)


async def test_a_hosts_own_403_is_a_response_in_its_own_encoding(network):
    site = network.site(lambda _: (403, "拒绝".encode("gbk"), {"Content-Type": "text/plain; charset=GBK"}))
    response = await fetch(site.url, Rule([site.address]))
    assert (response.status, response.text) == (403, "拒绝")


async def test_silence_and_unknown_names_are_told_apart(network):
    done = threading.Event()
    site = network.site(lambda _: (done.wait(30), hello(_))[1])
    assert await code_of(site.url, Rule([site.address]), timeout=0.5) == "timeout"
    done.set()
    for scheme in ("http", "https"):
        with pytest.raises(SkillseamError, match=r"gone\.test cannot be found"):
            await fetch(f"{scheme}://gone.test/", Rule(any_public=True))


@pytest.mark.parametrize("url", ["", "a.test", "ftp://a.test/", "http://a.test@b.test/", "http://0x7f.1/", "http://[/"])
async def test_what_is_not_a_web_address_is_refused(network, url):
    assert await code_of(url, Rule(any_public=True)) == "invalid_input"


async def test_a_header_cannot_hold_a_second_one(network):
    site = network.site(hello)
    assert await code_of(Request(site.url, headers={"A": "1\r\nB: 2"}), Rule([site.address])) == "invalid_input"
    assert site.seen == []


async def test_the_users_own_proxy_on_a_private_address_carries_a_fetch(network, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", (upstream := network.site(hello)).url)
    assert (await fetch("http://far.test/page", Rule(["far.test"]))).text == "hello"
    assert upstream.seen[0].headers["host"] == "far.test"


async def test_a_running_proxys_grants_can_change(network):
    site, proxy = network.site(hello), Proxy(Rule(any_public=True))
    async with proxy.listening() as address, httpx2.AsyncClient(proxy=address) as client:
        assert (await client.get(site.url)).status_code == 403
        assert (proxy.take_refused(), proxy.take_refused()) == ((site.address,), ())
        proxy.rule = Rule([site.address])
        assert (await client.get(site.url)).text == "hello"


async def test_taking_a_grant_away_ends_its_open_tunnel(network):
    site = network.site(hello)
    proxy = Proxy(Rule([site.address]), private=True)
    async with proxy.listening() as address:
        reader, writer = await asyncio.open_connection("127.0.0.1", urlsplit(address).port)
        writer.write(f"CONNECT {site.address} HTTP/1.1\r\n\r\n".encode())
        assert b"200" in await reader.readuntil(b"\r\n\r\n")
        proxy.rule = Rule()
        assert await asyncio.wait_for(reader.read(), 30) == b""
        writer.close()


async def test_a_certificate_is_checked(network, tmp_path, monkeypatch):
    tls, trusted = certificate(tmp_path, "a.test")
    site = network.site(hello, "a.test", tls)
    network.pretend_public()
    with pytest.raises(SkillseamError, match="is not trusted"):
        await fetch(site.url, Rule(["a.test"]))
    monkeypatch.setenv("SSL_CERT_FILE", str(trusted))
    assert (await fetch(site.url, Rule(["a.test"]))).text == "hello"


def test_certificates_are_loaded_once_and_again_when_their_file_changes(tmp_path, monkeypatch):
    first = certificate(tmp_path, "a.test")[1].read_bytes()
    (bundle := tmp_path / "bundle.pem").write_bytes(first)
    monkeypatch.setenv("SSL_CERT_FILE", str(bundle))
    assert tls_context() is tls_context() and tls_context().cert_store_stats()["x509"] == 1
    bundle.write_bytes(first + certificate(tmp_path, "b.test")[1].read_bytes())
    assert tls_context().cert_store_stats()["x509"] == 2

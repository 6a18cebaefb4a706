"""A vendor's address variable and its key variable are a pair. `server` plays the vendor."""

import pytest
from llm.loopback import ChatServer, ask, failure, messaged

pytestmark = pytest.mark.usefixtures("vendors")


@pytest.fixture
def gateway(monkeypatch):
    with ChatServer() as running:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{running.url}/v1/")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", running.url)
        yield running


@pytest.mark.parametrize("settings", [{}, {"providers": {"openai": {"api_key_variable": "OPENAI_API_KEY"}}}])
async def test_the_key_goes_to_the_address_beside_it(server, gateway, send, settings):
    await send(ask("openai:any"), base_url=None, **settings)
    gateway.replies = [messaged("Two")]
    await send(ask("anthropic:any"), base_url=None, **settings)
    assert (gateway.paths, server.paths) == (["/v1/chat/completions", "/v1/messages"], [])
    assert "key-of-openai" in str(gateway.headers[0]) and "key-of-anthropic" in str(gateway.headers[1])


@pytest.mark.parametrize("saved", [False, True])
async def test_a_key_that_was_set_up_for_the_vendor_stays_with_it(server, gateway, send, saved):
    key = {"api_keys": {f"{server.url}/v1": "my-own"}} if saved else {"api_key": "my-own"}
    await send(ask("openai:any"), base_url=None, wire="chat", **key)
    assert "my-own" in str(server.headers[0]) and not gateway.paths


async def test_the_vendor_never_gets_the_gateways_key(server, gateway, send):
    error = await failure(send(ask("openai:any"), base_url=f"{server.url}/v1"))
    assert (error.code, server.paths, gateway.paths) == ("key_missing", [], [])


async def test_a_bad_address_is_named(server, send, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "gateway")
    error = await failure(send(ask("openai:any"), base_url=None))
    assert error.fix.startswith("Set OPENAI_BASE_URL,") and not server.paths

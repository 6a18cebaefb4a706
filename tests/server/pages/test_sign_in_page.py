"""Signing in and out, and what a server on another port of this host gets from the same browser."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.page import assert_accessible, expect, page_of, send
from support.scripted import call


@pytest.fixture
def other_port():
    """Keeps each request's text, and sets the cookie that `toss` holds."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.seen.append(f"{self.path}\n{self.headers}")
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.send_header("Set-Cookie", self.server.toss)
            self.end_headers()
            self.wfile.write(b"<h1>Other</h1>")

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.toss, server.url = [], "a=b", f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def form(page):
    return page.get_by_role("heading", name="Sign in to skillseam")


def message(page):
    return page.get_by_role("textbox", name="Message")


def allow(chromium, server):
    chromium.faults[:] = [fault for fault in chromium.faults if not fault.startswith(f"requested {server.url}/")]


async def test_the_link_signs_one_browser_in_and_plain_addresses_then_work(site, chromium):
    link = site.link
    page = await chromium.open(site, link, signed_in=False)
    await message(page).fill("A draft")
    assert page.url == f"{site.url}/"
    await page.get_by_role("link", name="Settings").click()
    await expect(page).to_have_url(f"{site.url}/settings")
    await page.go_back()
    await expect(message(page)).to_have_value("A draft")
    for again in (link, site.link):
        await page.goto(again)
        await expect(message(page)).to_have_value("A draft")
    await page.goto("/skills?q=sheet#elsewhere")
    await expect(page.locator("#filters [name=q]")).to_have_value("sheet")
    assert page.url == f"{site.url}/skills?q=sheet#elsewhere"

    second = await chromium.open(site, link, signed_in=False, language="zh")
    await expect(second.get_by_role("alert")).to_contain_text("每个链接只能使用一次")
    await assert_accessible(second)


async def test_the_form_puts_the_token_in_no_address_and_leads_to_the_page_that_was_asked_for(site, chromium):
    page = await chromium.open(site, "/skills?q=sheet", signed_in=False)
    addresses = []
    page.on("request", lambda sent: addresses.append(sent.url))
    for token in ("wrong", site.token):
        await page.get_by_label("Token").fill(token)
        async with page.expect_navigation():
            await page.keyboard.press("Enter")
    await expect(page.locator("#filters [name=q]")).to_have_value("sheet")
    assert addresses and site.token not in str([addresses, await page.context.storage_state()])


async def test_signing_out_clears_every_tab_and_the_back_button_finds_nothing(site, chromium):
    page = await chromium.open(site)
    await message(page).fill("A draft")
    settings, leaving = await page.context.new_page(), await page.context.new_page()
    await settings.goto("/settings")
    for address in ("/skills", "/"):
        await leaving.goto(address)
    await leaving.get_by_role("button", name="Sign out").click()
    for tab in (page, settings, leaving):
        await expect(form(tab)).to_be_visible()
        assert await tab.evaluate("[localStorage.length, sessionStorage.length]") == [0, 0]
    await leaving.go_back()
    await expect(form(leaving)).to_be_visible()
    assert await page.context.cookies() == []

    await leaving.goto(site.link)
    await expect(settings.get_by_role("heading", level=1)).to_have_text("Settings")


async def test_another_port_never_gets_the_key_from_a_page_or_a_file(bench, site, chromium, other_port):
    telling = f'<meta name="referrer" content="unsafe-url"><a href="{other_port.url}/">Go</a>'
    bench.model.steps = [call("file_write", path="a.html", content=telling), f"[Look]({other_port.url}/)"]
    path = await site.new()
    page = await chromium.open(site, page_of(path))
    key = await page.evaluate("localStorage.session")
    await send(page, "Write")
    async with page.context.expect_page() as opened:
        await page.get_by_role("link", name="Look").click()
    await expect((await opened.value).get_by_role("heading")).to_have_text("Other")
    assert key not in await page.content()

    await page.goto(f"{path}/files/a.html?inline=true")
    await expect(page.get_by_role("link", name="Go")).to_be_visible()
    assert key not in page.url
    await page.get_by_role("link", name="Go").click()
    await expect(page.get_by_role("heading")).to_have_text("Other")
    assert await page.evaluate("localStorage.length") == 0
    assert "skillseam_session" in other_port.seen[0]
    assert not any(secret in str(other_port.seen) for secret in (key, site.token, "/s/"))
    allow(chromium, other_port)


async def test_another_port_cannot_plant_a_session_of_its_own(site, chromium, other_port):
    async with site.client_with(None) as planter:
        start = await site.sign_in(planter)
    other_port.toss = "{}={}; Path=/s/".format(*next(iter(planter.cookies.items())))
    page = await chromium.open(site, other_port.url)
    async with page.expect_request(
        lambda sent: sent.is_navigation_request() and "/s/" in sent.url and start not in sent.url
    ):
        await page.evaluate("(address) => location.assign(address)", f"{site.url}{start}/")
    await expect(message(page)).to_be_visible()
    assert await page.evaluate("localStorage.session") not in start
    allow(chromium, other_port)

"""A browser's session, as the server keeps it."""

import asyncio
import time
from contextlib import closing

import pytest
from sqlalchemy import update
from support.scripted import call
from support.web import key_in

from skillseam.manage.home.backup import back_up, copy_in
from skillseam.manage.home.retention import tidy
from skillseam.store import sessions, tables
from skillseam.store.copying import has_rows
from skillseam.store.database import DATABASE_FILE, Database


@pytest.fixture
async def browser(site):
    async with site.client_with(None) as client:
        client.headers |= {"Host": "localhost", "Accept": "application/json"}  # One name, whichever server answers.
        yield client


def stores_of(site):
    return site.runtime.stores


async def is_in(browser, start):
    return (await browser.get(f"{start}/api/me")).status_code == 200


async def test_the_link_works_once_and_not_for_a_prefetch(site, browser):
    link = site.link
    assert (await browser.get(link, headers={"Sec-Purpose": "prefetch"})).status_code == 401
    welcome = await browser.get(link)
    assert await is_in(browser, f"/s/{key_in(welcome.text)}")
    assert "httponly" in welcome.headers["set-cookie"].lower() and welcome.headers["cache-control"] == "no-store"
    assert (await browser.get(link)).status_code == 401
    assert (await browser.get(site.link)).status_code == 200


async def test_a_token_in_an_address_or_a_cookie_counts_for_nothing_and_that_cookie_is_cleared(site, browser):
    for address in ("/?token=", "/sign-in?token=", "/sign-in?code=", "/api/me?token="):
        assert (await browser.get(address + site.token)).status_code == 401
    assert not browser.cookies
    answer = await browser.get("/", headers={"Cookie": f"skillseam_0a1b2c3d={site.token}; skillseam_theme=dark"})
    assert (answer.status_code, answer.headers["set-cookie"]) == (401, "skillseam_0a1b2c3d=; Max-Age=0; Path=/")


async def test_a_bad_form_is_refused(site, browser):
    for form, status in (({}, 401), ({"token": "错"}, 401), ({"token": "a" * 20_000}, 413)):
        assert (await browser.post("/sign-in", data=form)).status_code == status
    elsewhere = await browser.post("/sign-in", data={"token": site.token}, headers={"Origin": "http://localhost:1"})
    assert elsewhere.status_code == 403 and not browser.cookies


@pytest.mark.parametrize("backend", ["sqlite", "postgres"], indirect=True)
async def test_a_session_is_stored_hashed_and_outlasts_a_restart_but_not_its_token(
    backend, bench, serve, site, browser
):
    start = await site.sign_in(browser)
    with stores_of(site).database.transaction() as connection:
        stored = str(connection.execute(tables.sessions.select()).one())
    assert not any(secret in stored for secret in (start[3:], *browser.cookies.values(), site.token))
    await site.stop()
    site = await serve()
    assert await is_in(browser, site.url + start)
    await site.stop()
    (bench.home / "token").unlink()
    assert not await is_in(browser, (await serve()).url + start)


async def test_signing_out_ends_that_session_and_its_streams_alone(site, browser):
    start, cookies = await site.sign_in(browser), dict(browser.cookies)
    async with site.client_with(None) as second, browser.stream("GET", f"{start}/api/events") as stream:
        other_start = await site.sign_in(second)
        assert (stream.status_code, (await browser.post(f"{start}/sign-out")).status_code) == (200, 204)
        await asyncio.wait_for(stream.aread(), 60)
        assert await is_in(second, other_start)
    assert not browser.cookies
    browser.cookies = cookies
    assert not await is_in(browser, start)


async def test_signing_in_again_ends_the_browsers_earlier_session(site, browser):
    start, cookies = await site.sign_in(browser), dict(browser.cookies)
    await site.sign_in(browser)
    browser.cookies = cookies
    assert not await is_in(browser, start)


async def test_sessions_are_limited_expire_and_are_tidied(site, browser, monkeypatch):
    monkeypatch.setattr(sessions, "MOST_FOR_A_USER", 2)
    for _ in range(3):
        browser.cookies.clear()
        start = await site.sign_in(browser)
    assert not await tidy(stores_of(site), site.runtime.turns, None) and await is_in(browser, start)
    with stores_of(site).database.transaction() as connection:
        connection.execute(update(tables.sessions).values(expires_at=time.time()))
    assert not await is_in(browser, start)
    assert await tidy(stores_of(site), site.runtime.turns, None) == {"sessions": 2}


async def test_a_cookie_that_another_port_adds_does_not_displace_ours(site, browser):
    start = await site.sign_in(browser)
    ((name, cookie),) = browser.cookies.items()
    answer = await browser.get(f"{start}/api/me", headers={"Cookie": f"{name}=a; {name}={cookie}; {name}=b"})
    assert answer.status_code == 200


async def test_a_files_address_reads_that_file_and_nothing_else(bench, site, browser):
    bench.model.steps = [[call("file_write", path=name, content=name) for name in ("季 度#1%.txt", "b.txt")]]
    await site.send(path := await site.new(), "Write")
    await site.stored(path)
    start = await site.sign_in(browser)
    plain = f"{path}/files/季 度%231%25.txt?inline=true"
    shown = await browser.get(start + plain, headers={"Accept": "*/*"}, follow_redirects=True)
    assert shown.text == "季 度#1%.txt" and start not in str(shown.url)
    signature = shown.url.path.partition("/api/")[0]
    for other in (f"{path}/files/b.txt", "/api/me", "/"):
        assert (await browser.get(signature + other)).status_code == 401
    conversation = (await browser.get(start + path, headers={"Accept": "*/*"})).headers["location"]
    assert [(await browser.request(verb, conversation)).status_code for verb in ("GET", "DELETE")] == [200, 401]
    browser.cookies.clear()
    assert (await browser.get(shown.url)).status_code == 401


async def test_a_backup_holds_no_session_and_a_home_with_one_can_still_be_copied_into(bench, site, browser):
    start, folder = await site.sign_in(browser), bench.root / "backup"
    await back_up(stores_of(site), folder)
    with closing(Database(folder / DATABASE_FILE)) as copy:
        assert not has_rows(copy, tables.sessions)
    await copy_in(site.runtime.settings, stores_of(site), folder)
    assert await is_in(browser, start)

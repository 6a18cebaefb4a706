"""Reading and acting in real Chromium."""

from pathlib import Path
from urllib.parse import parse_qs

import pytest
from PIL import Image

from skillseam import ModelTraits
from skillseam.net.browser import actions, downloads, look, profile, traffic

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest.fixture
def browser(running_browser):
    return running_browser


FORM = """<title>Ferry tickets</title><nav><a href="/">Harbour home</a></nav>
<main><h1>Book a crossing</h1><p style="display:none">Unseen words</p>
<form method=post action=/booked>
<label>Name <input name=name required></label> <label>PIN <input name=pin type=password></label>
<label>Deck <select name=deck><option value=l>Lower<option value=u>Upper</select></label>
<label><input type=checkbox name=bike> Bicycle</label> <input type=hidden name=children value=0> <button>Book</button>
</form></main><footer>Harbour office</footer>"""


def attachment(name, body):
    return 200, body, {"Content-Type": "text/csv", "Content-Disposition": f'attachment; filename="{name}"'}


async def test_a_form_is_filled_and_sent_and_its_file_downloaded(browser, site):
    site.page("/booked", "<title>Booked</title><p>Your seat is 14C.</p><a href=/ticket>Ticket</a>")
    site.page("/ticket", attachment("ticket.csv", "seat\n14C\n"))
    opened = await browser.open(site.page("/", FORM))
    page = opened.structured_data
    assert (page["title"], page["mode"], opened.render_hints.card) == ("Ferry tickets", "browser", "browser")
    assert "# Book a crossing" in page["text"]
    assert not any(words in page["text"] for words in ("Harbour", "Unseen"))
    assert 'combobox "Deck" = "Lower" options: Lower | Upper' in page["outline"]
    assert Image.open(opened.artifacts[0].path).size == (1280, 800)

    filled = await browser.act(
        ("type", "Name", "李 Ada"), ("type", "PIN", "pin-4711"), ("select", "Deck", "upper"), ("click", "Bicycle")
    )
    assert '"Name" = "李 Ada"' in filled.structured_data["outline"]
    assert '"Bicycle" checked' in filled.structured_data["outline"]
    assert "pin-4711" not in filled.model_dump_json()
    assert filled.structured_data["trail"][0] == {
        "action": "type",
        "ok": True,
        "target": 'textbox "Name"',
        "text": "李 Ada",
    }

    booked = await browser.act(("press", "Name", "enter"))
    assert "Your seat is 14C." in booked.structured_data["text"]
    [sent] = [parse_qs(seen.body.decode()) for seen in site.seen if seen.method == "POST"]
    assert sent == {"name": ["李 Ada"], "pin": ["pin-4711"], "deck": ["u"], "bike": ["on"], "children": ["0"]}

    saved = await browser.act(("download", "Ticket"))
    assert saved.artifacts[0].name == "downloads/ticket.csv"
    assert (browser.context.workspace.root / "downloads/ticket.csv").read_text() == "seat\n14C\n"
    assert (await browser.act(("back",))).structured_data["title"] == "Ferry tickets"
    assert (await browser.act(("back",))).error.message == "This tab has no earlier page."


async def test_scripts_frames_and_shadow_trees_are_read_and_acted_on(browser, site):
    site.page("/late", "Loaded late")
    site.page("/inner", "<p>Framed words</p><button onclick='this.innerText=`Frame clicked`'>Inner</button>")
    html = """<p id=late></p><div id=host></div><iframe src=/inner></iframe>
    <ul><li>Pears <button>Remove</button><li>Plums <button>Remove</button></ul>
    <div style="cursor:pointer" onclick="this.innerText='Box clicked'">Plain box</div>
    <script>fetch('/late').then(r => r.text()).then(t => late.innerText = t);
    host.attachShadow({mode: 'open'}).innerHTML = '<p>Shadowed words</p>'</script>"""
    page = (await browser.open(site.page("/", html))).structured_data
    assert all(words in page["text"] for words in ("Loaded late", "Framed words", "Shadowed words"))
    assert 'button "Remove" near "Plums Remove"' in page["outline"]
    text = (await browser.act(("click", "Inner"), ("click", "Plain box"))).structured_data["text"]
    assert "Frame clicked" in text and "Box clicked" in text


async def test_every_frame_is_read_and_those_past_the_limit_are_counted(browser, site, monkeypatch):
    url = site.page("/", "".join(f"<iframe srcdoc='<p>Deck {n}.'></iframe>" for n in range(12)))
    page = (await browser.open(url)).structured_data
    assert all(f"Deck {n}." in page["text"] for n in range(12)) and not page.get("warnings")
    monkeypatch.setattr("skillseam.net.browser.look.MAX_FRAMES", 10)
    assert (await browser.open(url)).structured_data["warnings"] == ["2 frame(s) of the page were not read in full."]


async def test_a_page_that_names_no_encoding_is_read_in_its_own(browser, site):
    chinese, french = (
        "渡轮每天清晨从港口出发，傍晚返回，请旅客提前到达码头。",
        "Le café près du port a déjà fermé cet été.",
    )
    for words, encoding in ((chinese, "utf-8"), (chinese, "gbk"), (french, "cp1252")):
        page = 200, f"<p>{words}".encode(encoding), {"Content-Type": "text/html"}
        assert (await browser.open(site.page(f"/{encoding}", page))).structured_data["text"] == words


async def test_a_long_page_is_read_in_parts_searched_and_scrolled_without_reloading(browser, site):
    rows = "".join(f"<p style='height:90px'><a href=/{n}>Entry number {n}</a> is in the list.</p>" for n in range(400))
    more = "<script>onscroll = () => scrollY > 9000 && (end.innerText = 'The last stop')</script>"
    url, chat = (
        site.page("/", f"{rows}<p id=end></p><footer>Lighthouse keeper: Moss</footer>{more}"),
        {"model": ModelTraits()},
    )
    first = await browser.open(url, as_=chat)
    page = first.structured_data
    assert len(page["text"] + page["outline"]) < 10_500 and "The outline leaves out" in first.summary
    assert "number 399" not in page["text"] + page["outline"]
    assert "number 300" in (await browser.open(url, as_=chat, **page["next"])).structured_data["text"]
    assert "Moss" in (await browser.open(url, as_=chat, search="lighthouse keeper")).structured_data["text"]
    assert "number 250" in (await browser.open(url, as_=chat, search="250")).structured_data["outline"]
    scrolled = (await browser.act(("scroll", None, "bottom"), ("wait", None, "last stop"), as_=chat)).structured_data
    assert scrolled["text"] == "The last stop" and "number 399" in scrolled["outline"]
    assert [seen.path for seen in site.seen].count("/") == 1


async def test_a_model_that_sees_gets_the_screenshot_only_when_it_helps(browser, site):
    async def shown(url, vision=True, **args):
        return (await browser.open(url, as_={"model": ModelTraits(vision=vision)}, **args)).artifacts[0].show_to_model

    words, drawing = site.page("/", FORM), site.page("/drawing", "<canvas width=900 height=600></canvas>")
    assert not await shown(words)
    assert await shown(words, look=True)
    assert not await shown(words, vision=False, look=True)
    assert await shown(drawing)


async def test_dialogs_are_cancelled_unless_the_step_answers_them(browser, site):
    html = """<button onclick="alert('Mind the gap'); out.innerText = 'Deleted: ' + confirm('Delete it?')">Go</button>
    <button onclick="out.innerText = 'Hello ' + prompt('Name?')">Greet</button><p id=out></p>"""
    await browser.open(site.page("/", html))
    page = (await browser.act(("click", "Go"))).structured_data
    assert "Deleted: false" in page["text"]
    assert "Mind the gap" in page["warnings"][0] and "Delete it?" in page["warnings"][1]
    for name, reply, outcome in (("Go", "yes", "Deleted: true"), ("Greet", "Ada", "Hello Ada")):
        result = await browser.act({"action": "click", "ref": browser.ref(name), "dialog": reply})
        assert outcome in result.structured_data["text"]


async def test_new_tabs_are_followed_bounded_and_closed(browser, site, monkeypatch):
    monkeypatch.setattr(profile, "MAX_TABS", 2)
    site.page("/next", "<title>Second</title><button onclick=window.close()>Done</button>")
    site.page("/fares", attachment("fares.csv", "fare\n12\n"))
    links = "<a href=/next target=_blank>More</a> <a href=/fares target=_blank>Fares</a>"
    await browser.open(site.page("/", f"<title>First</title>{links}"))
    page = (await browser.act(("click", "Fares"))).structured_data
    assert (page["title"], page["downloads"], page.get("tabs")) == ("First", ["downloads/fares.csv"], None)
    page = (await browser.act(("click", "More"))).structured_data
    assert [(tab["title"], tab["current"]) for tab in page["tabs"]] == [("First", False), ("Second", True)]
    await browser.act(("tab", None, "1"))
    page = (await browser.act(("click", "More"))).structured_data
    assert len(page["tabs"]) == 2 and "A new tab was closed" in page["warnings"][0]
    await browser.act(("tab", None, "2"))
    closed = await browser.act(("click", "Done"))
    assert closed.ok and closed.structured_data["title"] == "First"
    assert (await browser.act(("close",))).ok
    gone = (await browser.act(("back",))).error
    assert (gone.code, gone.fix) == ("page_closed", "Open the page with browser_open_url.")


async def test_a_failed_step_says_why_and_stops_those_after_it(browser, site, monkeypatch):
    html = """<button onclick=this.remove()>Once</button><button disabled>Locked</button><a href=/ >Home</a>
    <select aria-label=Size><option>Small<option>Large</select><input aria-label=Day type=date>"""
    await browser.open(site.page("/", html))
    stale = await browser.act(("click", "Once"), ("click", "Once"), ("click", "Home"))
    assert (stale.error.code, stale.error.fix) == ("stale_reference", "Use a reference from the latest outline.")
    assert [step["ok"] for step in stale.structured_data["trail"]] == [True, False]
    assert "Once" not in stale.structured_data["outline"]
    assert (await browser.act({"action": "click", "ref": "e1 >> css=a"})).error.code == "stale_reference"
    assert "Small | Large" in (await browser.act(("select", "Size", "Huge"))).structured_data["warnings"][0]
    assert "2030-12-31" in (await browser.act(("type", "Day", "tomorrow"))).error.fix
    assert (await browser.act(("press", None, "Launch"))).error.message == "That is not a key."
    old = browser.ref("Size")
    await browser.act(("click", "Home"))
    assert (await browser.act({"action": "click", "ref": old})).error.code == "stale_reference"
    monkeypatch.setattr(actions, "STEP_SECONDS", 3)
    assert "disabled" in (await browser.act(("click", "Locked"))).error.message


async def test_error_pages_and_dead_pages_are_failures_that_the_browser_outlasts(browser, site, monkeypatch):
    missing = await browser.open(f"{site.url}/missing")
    assert missing.error.code == "request_refused" and "Nothing lives here" in missing.structured_data["text"]
    assert (await browser.open(site.page("/mute", lambda _: None))).error.code == "host_unreachable"
    assert (await browser.open(f"https://{site.host}/")).error.code == "host_unreachable"
    with monkeypatch.context() as patch:
        patch.setattr(look, "LOOK_SECONDS", 1)
        patch.setattr(profile, "PARSE_SECONDS", 1)
        patch.setattr(traffic, "BUSY_SECONDS", 1)
        frozen = await browser.open(site.page("/frozen", "<script>for (;;);</script>"))
    assert frozen.error.code == "timeout"
    assert (await browser.open(site.page("/", FORM))).structured_data["title"] == "Ferry tickets"


async def test_the_address_of_a_pdf_gives_the_file_and_downloads_are_bounded(browser, site, pdf, monkeypatch):
    result = await browser.open(site.page("/times.pdf", (200, pdf, {"Content-Type": "application/pdf"})))
    assert result.ok and Path(result.artifacts[0].path).read_bytes() == pdf
    monkeypatch.setattr(downloads, "MAX_BYTES", 1_000_000)
    stopped = await browser.open(site.page("/large.csv", attachment("large.csv", "x" * 20_000_000)))
    assert stopped.error.code == "download_failed" and "the limit is" in stopped.error.message
    assert [path.name for path in (browser.context.workspace.root / "downloads").iterdir()] == ["times.pdf"]

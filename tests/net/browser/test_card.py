"""From a skill's folder to its card on the page."""

import re

from support.page import assert_accessible, expect
from support.scripted import call, text_of

FORM = """<title>Ferry <b>tickets</title><img src="{}" alt=""><h1>Book a crossing</h1>
<label>Name <input></label> <button onclick="this.outerHTML = '<p>Booked</p>'">Book</button>"""


async def test_the_card_shows_the_screenshot_the_trail_and_what_was_blocked(bench, serve, chromium, site, new_site):
    bench.skill("site-check", metadata={"skillseam": {"type": "browser"}})
    bench.config(f'[grants]\nsite-check = ["browser", "network:{site.host}"]')
    other, server = new_site(), await serve()

    async def book(request):
        field, button = re.findall(r"(?m)^(e\d+) (?:textbox|button)", text_of(request))
        steps = [{"action": "type", "ref": field, "text": "Ada"}, *[{"action": "click", "ref": button}] * 2]
        yield call("browser_act", steps=steps)

    bench.model.steps = [book]
    path = await server.new()
    await server.send(path, f"/site-check {site.page('/', FORM.format(other.url))}")
    await server.stored(path)
    page = await chromium.open(server, f"/c/{path.rpartition('/')[2]}")
    await expect(page.locator(".browser-window strong")).to_have_text(["Ferry <b>tickets"] * 2)
    await expect(page.locator(".browser-blocked")).to_have_text(f"{other.url}/")
    await expect(page.locator(".browser-trail .done")).to_contain_text(["Open page", "Ada", 'button "Book"'])
    await expect(page.locator(".browser-trail .failed")).to_have_count(1)
    await expect(page.get_by_alt_text("Screenshot of the page").last).to_have_js_property("naturalWidth", 1280)
    await assert_accessible(page)

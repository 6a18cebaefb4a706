from support.page import assert_accessible, expect, send

KEY = "sk-typed-0123456789abcdef"


async def choose(site, model, server, **fields):
    response = await site.client.put("/api/settings/model", json={"model": model, "baseUrl": server.url, **fields})
    assert response.status_code == 200, response.text


async def enter_key(page, model):
    await page.get_by_label(f"API key for {model}").fill(KEY)
    await page.keyboard.press("Enter")


async def default_of(site):
    return (await site.client.get("/api/models")).json()["default"]


async def test_the_card_is_for_the_model_that_failed_after_a_second_window_chose_it(serve, chromium, servers):
    site, (first, second) = await serve(model=None), servers
    await choose(site, "compatible:one", first)
    page = await chromium.open(site)
    await send(page, "Hi")
    await expect(page.locator(".answer")).to_have_count(1)

    await choose(site, "compatible:two", second)
    second.steps = [(401, "No key."), "From the second."]
    await send(page, "Again")
    await expect(page.locator(".end").last).to_contain_text(f"It is sent only to {second.url}.")
    await assert_accessible(page)
    await enter_key(page, "compatible:two")
    await expect(page.locator(".answer").last).to_have_text("From the second.")
    assert (first.keys, second.keys, await default_of(site)) == ([""], ["", KEY], "compatible:two")


async def test_an_old_card_keeps_its_address_though_the_model_has_moved(serve, chromium, servers):
    site, (first, second) = await serve(model=None), servers
    await choose(site, "compatible:one", first)
    first.steps = [(401, "No key.")]
    page = await chromium.open(site)
    await send(page, "Hi")
    await expect(page.get_by_label("API key for compatible:one")).to_be_visible()

    await choose(site, "compatible:one", second)
    await choose(site, "compatible:two", second)
    await page.reload()
    await enter_key(page, "compatible:one")
    await expect(page.locator(".answer")).to_have_count(1)
    assert (second.keys, await default_of(site)) == ([""], "compatible:two")

    await choose(site, "compatible:one", first)
    await send(page, "Again")
    await expect(page.locator(".answer")).to_have_count(2)
    assert first.keys == ["", KEY]


async def test_the_card_of_a_fallback_model_names_that_one(bench, serve, chromium, servers):
    first, second = servers
    bench.config(f"""
        model = "compatible:one"
        base_url = "{first.url}"
        fallback_models = ["spare:two"]
        providers.spare.base_url = "{second.url}"
    """)
    first.steps, second.steps = [(402, "No credit.")] * 2, [(401, "No key."), "From the spare."]
    page = await chromium.open(await serve(model=None))
    await send(page, "Hi")
    await enter_key(page, "spare:two")
    await expect(page.locator(".answer")).to_have_text("From the spare.")
    assert (first.keys, second.keys) == (["", ""], ["", KEY])


async def test_the_card_says_when_a_variable_comes_before_its_key(serve, chromium, server, monkeypatch):
    monkeypatch.setenv("SKILLSEAM_API_KEY", "sk-from-the-variable")
    server.steps = [(401, "Wrong key.")]
    page = await chromium.open(await serve(model=None))
    await send(page, "Hi")
    await enter_key(page, "compatible:scripted")
    await expect(page.get_by_text("SKILLSEAM_API_KEY comes before it").first).to_be_visible()
    assert server.keys == ["sk-from-the-variable"]

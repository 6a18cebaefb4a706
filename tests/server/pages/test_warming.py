import asyncio

from skillseam import ModelTraits


async def test_typing_gets_the_model_ready_and_starts_no_conversation(bench, site, chromium):
    warmed = asyncio.Queue()
    bench.model.warm = lambda model, openings: warmed.put_nowait(model)
    page = await chromium.open(site)
    assert warmed.empty()
    async with page.expect_response("**/api/models/warm*"):
        await page.locator("#text").press_sequentially("Hi")
    assert warmed.get_nowait() == "scripted:one" and warmed.empty() and "/c/" not in page.url


async def test_an_attached_table_is_read_while_its_question_is_typed(bench, site, chromium):
    warmed = asyncio.Queue()
    bench.model.model_traits = ModelTraits(small=True, context_tokens=8000)
    bench.model.warm = lambda model, openings: warmed.put_nowait(openings[-1][-1].text)
    page = await chromium.open(site)
    await page.locator("#picked").set_input_files(bench.file("a.csv", "Pet,Age\nRex,3\nTib,9\n"))
    assert "age INT" in await asyncio.wait_for(warmed.get(), 60)

import asyncio

import pytest

from skillseam import Text

KEY = "sk-admins-0123456789abcdef"


async def choose(site, model, **fields):
    response = await site.client.put("/api/settings/model", json={"model": model, **fields})
    assert response.status_code == 200, response.text


async def on_offer(member):
    return [row["model"] for row in (await member.client.get("/api/models")).json()["models"]]


async def test_a_model_that_the_admin_left_is_refused_to_others(serve, team, servers):
    site, (dear, cheap) = await serve(model=None), servers
    await choose(site, "compatible:dear", baseUrl=dear.url, apiKey=KEY)
    ada = team.join(site, "ada")
    pinned, usual = await ada.new(model="compatible:dear"), await ada.new()
    messages = [{"role": "user", "content": "Hi"}]

    async def complete():
        return await ada.client.post("/v1/chat/completions", json={"model": "skillseam", "messages": messages})

    first = (await complete()).json()
    await ada.client.patch(
        f"/api/conversations/{first['skillseam']['conversationId']}", json={"model": "compatible:dear"}
    )
    messages += [first["choices"][0]["message"], {"role": "user", "content": "More"}]

    await choose(site, "compatible:cheap", baseUrl=cheap.url)
    refusals = [
        await ada.client.post("/api/conversations", json={"model": "compatible:dear"}),
        await ada.client.patch(usual, json={"model": "compatible:dear"}),
        await ada.client.post(f"{pinned}/messages", json={"text": "Hi"}),
        await complete(),
    ]
    assert [response.status_code for response in refusals] == [403] * 4
    await ada.send(usual, "Hi")
    await ada.stored(usual)
    assert (dear.keys, cheap.keys, await on_offer(ada)) == ([KEY], [""], ["compatible:cheap"])
    assert await on_offer(team.sign_in(await serve(model=None), ada.token)) == ["compatible:cheap"]

    await site.client.put("/api/settings/offers/compatible:dear")
    await ada.send(pinned, "Hi")
    await ada.stored(pinned)
    assert dear.keys == [KEY, KEY]


@pytest.mark.parametrize("ending", ["left", "removed"])
async def test_nor_does_a_message_that_was_already_queued_reach_it(bench, serve, team, ending):
    bench.config('model = "scripted:dear"' if ending == "left" else 'model = "scripted:a"\n[models."scripted:dear"]')
    site = await serve(model=None)
    ada, began, go_on = team.join(site, "ada"), asyncio.Event(), asyncio.Event()

    async def slow(_):
        began.set()
        await go_on.wait()
        yield Text("First.")

    bench.model.steps, path = [slow], await ada.new(model="scripted:dear")
    for text in ("One", "Two"):
        await ada.client.post(f"{path}/messages", json={"text": text})
    await began.wait()
    if ending == "left":
        await choose(site, "scripted:cheap")
    else:
        await site.client.delete("/api/settings/offers/scripted:dear")
    go_on.set()
    assert (await ada.stored(path, 2))[-1]["error"]["code"] == "admin_only" and len(bench.model.requests) == 1

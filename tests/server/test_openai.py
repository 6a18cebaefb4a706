import asyncio
import base64

import openai
import pytest
from support.scripted import call, text_of
from support.talk import linux_only, process, shell
from support.tools import Door

from skillseam import SkillseamError, Text, Usage

CSV = b"region,amount\nNorth,10\nSouth,32\n"
SUM = call("table_query", file="季度.csv", sql="select sum(amount) from t")


def client_of(site, key=None):
    return openai.AsyncOpenAI(base_url=f"{site.url}/v1", api_key=key or site.token)


def user(*parts):
    return {"role": "user", "content": [{"type": "text", "text": p} if isinstance(p, str) else p for p in parts]}


def inline(name, content):
    data = f"data:text/csv;base64,{base64.b64encode(content).decode()}"
    return {"type": "file", "file": {"filename": name, "file_data": data}}


async def reply(site, messages, stream=False, model="skillseam"):
    """Adds the answer to the messages, as a chat client does."""
    async with client_of(site) as client:
        answer = await client.chat.completions.create(model=model, messages=messages, stream=stream)
        if stream:
            content = "".join([chunk.choices[0].delta.content or "" async for chunk in answer])
        else:
            content = answer.choices[0].message.content
    messages.append({"role": "assistant", "content": content})
    return content


async def conversations(site):
    return (await site.client.get("/api/conversations")).json()


@pytest.mark.parametrize("stream", [False, True])
async def test_a_skill_runs_on_an_inline_file_and_the_next_request_builds_on_it(bench, site, stream):
    bench.model.steps = [SUM, ["It is ", "42."], "As I said."]
    messages = [{"role": "system", "content": "Be terse."}, user("Total?", inline("季度.csv", CSV))]
    assert await reply(site, messages, stream) == "It is 42."
    messages.append(user("Sure?"))
    assert await reply(site, messages, stream) == "As I said."
    seen = text_of(bench.model.requests[-1])
    assert "[[42]]" in seen.replace(" ", "") and "Be terse." in seen
    assert len(await conversations(site)) == 1


async def test_a_system_message_reaches_the_model_whenever_it_changes(bench, site):
    messages = [{}]
    for system in ("High water is at six.", "High water is at six.", "High water is at noon.", "High water is at six."):
        messages[0] = {"role": "system", "content": system}
        messages.append(user("When?"))
        await reply(site, messages)
    told = [message.text for message in bench.model.requests[-1].messages if message.role == "user"]
    assert [("six" in text, "noon" in text) for text in told] == [(1, 0), (0, 0), (0, 1), (1, 0)]
    assert len(await conversations(site)) == 1


async def test_a_history_from_elsewhere_starts_a_conversation_with_its_files(bench, site):
    async with client_of(site) as client:
        uploaded = await client.files.create(file=("季度.csv", CSV), purpose="user_data")
    bench.model.steps = [SUM, "42."]
    attached = {"type": "file", "file": {"file_id": uploaded.id}}
    await reply(site, [user("Keep this", attached), {"role": "assistant", "content": "Kept."}, user("Total?")])
    seen = text_of(bench.model.requests[-1])
    assert "Kept." in seen and "[[42]]" in seen.replace(" ", "")


async def test_a_made_file_is_linked(bench, site):
    bench.model.steps = [call("file_write", path="note.txt", content="hello"), "Written."]
    content = await reply(site, [user("Write a note")])
    assert content.startswith("Written.\n\nFiles: [note.txt](")
    assert (await site.client.get(content.rpartition("(")[2][:-1])).text == "hello"


@pytest.mark.parametrize("stream", [False, True])
async def test_an_approval_is_asked_and_given_in_words(bench, serve, stream):
    site = await serve(tools=[door := Door()])
    bench.model.steps = [call("open"), "It is open."]
    messages = [user("Open it")]
    assert "connect to door.example" in await reply(site, messages, stream)
    assert door.opened == 0
    messages.append(user("once"))
    assert (await reply(site, messages, stream), door.opened) == ("It is open.", 1)


async def test_calls_that_need_the_same_approval_are_asked_once(bench, serve):
    site = await serve(tools=[door := Door()])
    bench.model.steps = [[call("open"), call("open")], "Both are open."]
    messages = [user("Open them")]
    assert "connect to door.example" in await reply(site, messages, False)
    messages.append(user("once"))
    assert (await reply(site, messages, False), door.opened) == ("Both are open.", 2)


@pytest.mark.parametrize("stream", [False, True])
async def test_a_failed_turn_is_an_error_with_its_fix_and_is_not_resent(bench, site, stream):
    bench.model.steps = [SkillseamError("provider", "provider_unreachable", "It is down.", "Start it.")]
    with pytest.raises(openai.APIError, match=r"It is down\. Fix: Start it\."):
        await reply(site, [user("Hello")], stream)
    assert len(bench.model.requests) == 1


async def test_hanging_up_stops_the_turn(bench, site):
    async def endless(request):
        yield Text("On and ")
        await asyncio.Event().wait()

    bench.model.steps = [endless]
    async with client_of(site) as client:
        async for chunk in await client.chat.completions.create(model="skillseam", messages=[user("Go")], stream=True):
            if chunk.choices[0].delta.content:
                break
    (info,) = await conversations(site)
    assert (await site.stored(f"/api/conversations/{info['id']}"))[-1]["type"] == "cancelled"


async def test_agents_are_models_and_other_names_are_refused(bench, serve):
    bench.config('[agents.poet]\ninstructions = "Rhyme."')
    site = await serve()
    async with client_of(site) as client:
        assert [model.id async for model in client.models.list()] == ["skillseam", "skillseam:poet"]
    await reply(site, [user("Hello")], model="skillseam:poet")
    assert "Rhyme." in text_of(bench.model.requests[0])
    with pytest.raises(openai.NotFoundError, match="/v1/models"):
        await reply(site, [user("Hello")], model="gpt-4")


async def test_a_wrong_key_and_a_remote_picture_are_refused(site):
    async with client_of(site, "wrong") as client:
        with pytest.raises(openai.AuthenticationError):
            await client.models.list()
    with pytest.raises(openai.BadRequestError, match="data: URL"):
        await reply(site, [user({"type": "image_url", "image_url": {"url": "https://pictures.invalid/a.png"}})])


@pytest.mark.parametrize(
    ("part", "told"),
    [({"type": "input_audio"}, "type 'input_audio'"), ({"type": "file", "file": {"filename": "a.csv"}}, "no content")],
)
async def test_a_part_that_cannot_be_read_is_named(site, part, told):
    with pytest.raises(openai.BadRequestError, match=told):
        await reply(site, [user("Hello", part)])


async def test_a_model_is_retrieved_and_a_file_deleted(site):
    async with client_of(site) as client:
        assert (await client.models.retrieve("skillseam")).id == "skillseam"
        uploaded = await client.files.create(file=("a.csv", CSV), purpose="user_data")
        assert (await client.files.delete(uploaded.id)).deleted
    with pytest.raises(openai.NotFoundError, match="Upload it"):
        await reply(site, [user({"type": "file", "file": {"file_id": uploaded.id}})])


@pytest.mark.parametrize("hangs_up", [True, False])
async def test_a_request_that_waits_behind_the_pages_turn_ends_without_stopping_it(bench, site, hangs_up):
    async def endless(request):
        yield Text("On and ")
        await asyncio.Event().wait()

    bench.model.steps = ["Hello.", endless]
    await reply(site, messages := [user("Hello")])
    path = f"/api/conversations/{(await conversations(site))[0]['id']}"
    async with site.stream(path) as stream:
        await site.send(path, "From the page")
        await stream.until("delta")
        request = asyncio.create_task(reply(site, [*messages, user("More")], stream=True))
        (waiting,) = (await stream.until("queued"))[-1]["messages"]
        if hangs_up:
            request.cancel()
        else:
            await site.client.delete(f"{path}/messages/{waiting['id']}")
            with pytest.raises(openai.APIError, match="stopped"):
                await request
        assert (await stream.until("queued", "cancelled"))[-1] == {"type": "queued", "messages": []}
    assert (await site.client.get(path)).json()["state"] == "running"


@linux_only
async def test_the_end_of_a_process_is_no_answer_and_loses_no_history(bench, site):
    job = "until [ -e {0} ]; do sleep 0.05; done; rm {0}; echo 1 > {0}.txt"
    bench.model.steps = [*(shell(job.format(name), background=True) for name in "ab"), "Started."]
    messages = [user("Start them.")]
    assert await reply(site, messages) == "Started."
    chat = site.runtime.conversation((await conversations(site))[0]["id"])
    (chat.workspace / "a").touch()
    async with site.stream(f"/api/conversations/{chat.id}") as stream:
        await stream.until("process_ended")
    bench.model.steps = [process("stop"), "Both have ended."]
    messages.append(user("And now?"))
    assert await reply(site, messages, stream=True) == "Both have ended." and len(await conversations(site)) == 1


async def test_a_subagents_tokens_count_in_the_usage(bench, site):
    bench.model.steps = [[call("agent_run", task="Count."), Usage(1, 2)], ["Counted.", Usage(100, 20)]]
    answer = await site.client.post("/v1/chat/completions", json={"model": "skillseam", "messages": [user("Go.")]})
    assert answer.json()["usage"] == {"prompt_tokens": 101, "completion_tokens": 22, "total_tokens": 123}

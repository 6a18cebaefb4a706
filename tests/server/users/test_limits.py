import asyncio

import pytest
from support.scripted import call

from skillseam import Text


def code(response):
    return response.status_code, response.json()["error"]["code"]


@pytest.mark.parametrize("backend", ["sqlite", "team"], indirect=True)
async def test_turns_at_once_are_counted_across_servers(backend, bench, serve, team, monkeypatch):
    monkeypatch.setenv("SKILLSEAM_USER_TURNS", "2")
    site, go_on = await serve(), asyncio.Event()
    other = await serve(home=bench.root / "elsewhere") if "SKILLSEAM_TEMPORAL_ADDRESS" in backend else site
    ada, bob = team.join(site, "ada"), team.join(site, "bob")

    async def slow(request):
        await go_on.wait()
        yield Text("Done.")

    bench.model.steps = [call("ask_user", question="Which?"), *[slow] * 9]
    asking, first, second, third = [await ada.new() for _ in range(4)]
    await ada.send(asking, "A question holds no place")
    await ada.stored(asking)
    for path in (first, second, first):
        await ada.send(path, "Go")
    elsewhere = team.sign_in(other, ada.token)
    for route in (f"{third}/messages", f"{asking}/answers"):
        refused = await elsewhere.client.post(route, json={"text": "Go"})
        assert code(refused) == (429, "rate_limited") and int(refused.headers["retry-after"]) > 0
    for member in (bob, site, site, site):
        await member.send(await member.new(), "Go")
    go_on.set()
    await ada.stored(second)
    await elsewhere.send(third, "Go")


async def test_requests_are_counted_for_each_user(bench, serve, team):
    bench.config("user_requests_per_minute = 3")
    site = await serve()
    ada, bob, first = team.join(site, "ada"), team.join(site, "bob"), team.join(site, "root", True)
    answers = [await ada.client.get("/api/me") for _ in range(4)]
    assert [answer.status_code for answer in answers] == [200, 200, 200, 429]
    assert 1 <= int(answers[-1].headers["retry-after"]) <= 60
    for member in (bob, *[first, site] * 4):
        assert (await member.client.get("/api/me")).status_code == 200


@pytest.mark.parametrize("backend", ["sqlite", "files"], indirect=True)
async def test_storage_counts_uploads_and_what_turns_make(backend, bench, serve, team):
    bench.config("user_storage_megabytes = 1")
    site, half = await serve(), b"x" * 600_000
    ada, bob = team.join(site, "ada"), team.join(site, "bob")
    first, second = await ada.new(), await ada.new()

    async def unsized():
        yield half

    await ada.upload(first, "a.bin", half)
    for content in (half, unsized()):
        refused = await ada.client.post(f"{second}/attachments", params={"name": "b.bin"}, content=content)
        assert code(refused) == (507, "storage_full")
    await bob.upload(await bob.new(), "a.bin", unsized())
    await site.upload(await site.new(), "a.bin", half * 3)
    await ada.client.delete(first)
    await ada.upload(second, "b.bin", half)

    bench.model.steps = [call("shell_run", command="head -c 600000 /dev/zero > made.bin")]
    await ada.send(second, "Make a file")
    await ada.stored(second)
    refused = await ada.client.post(f"{second}/attachments", params={"name": "c.bin"}, content=half)
    assert code(refused) == (507, "storage_full")


async def results_of(bench, member, path, *commands):
    after = (await member.client.get(path)).json()["lastSeq"]
    bench.model.steps = [call("shell_run", command=command) for command in commands]
    await member.send(path, "Go")
    return [event["result"] for event in await member.stored(path, after=after) if event["type"] == "tool_result"]


@pytest.mark.parametrize("backend", ["sqlite", "files", "team"], indirect=True)
async def test_a_user_over_the_limit_can_read_and_delete_and_then_write(backend, bench, serve, team, monkeypatch):
    monkeypatch.setenv("SKILLSEAM_USER_STORAGE_MEGABYTES", "2")
    ada = team.join(await serve(), "ada")
    first, second, write = await ada.new(), await ada.new(), "head -c 1500000 /dev/zero >"
    assert (await results_of(bench, ada, first, f"{write} a; truncate -s 9G sparse"))[0]["ok"]
    (over,) = await results_of(bench, ada, second, f"{write} $HOME/b; sleep 60")
    assert over["error"]["code"] == "storage_full" and "may take 2 MB" in over["error"]["message"]
    assert "user_storage_megabytes" in over["error"]["fix"]
    later = await results_of(bench, ada, first, "wc -c a", f"{write} /tmp/c", "rm a /tmp/c $HOME/b", f"{write} d")
    assert [result["ok"] for result in later] == [True, False, True, True]


async def test_long_output_counts_as_storage(bench, serve, team):
    bench.config("user_storage_megabytes = 1")
    ada = team.join(await serve(), "ada")
    (result,) = await results_of(bench, ada, await ada.new(), "seq 600000; sleep 60")
    assert result["error"]["code"] == "storage_full"


async def test_far_past_the_limit_a_message_is_refused_but_not_for_a_skill_s_home(bench, serve, team, monkeypatch):
    monkeypatch.setattr("skillseam.conversations.quotas.MESSAGES_PAST_LIMIT", 0)
    bench.config("user_storage_megabytes = 1")
    ada = team.join(await serve(), "ada")
    path = await ada.new()
    await results_of(bench, ada, path, "head -c 3000000 /dev/zero > ~/a")
    await results_of(bench, ada, path, "ls ~")
    (workspace,) = bench.home.glob("conversations/*/workspace")
    (workspace / "c").write_bytes(bytes(2**21))
    assert code(await ada.client.post(f"{path}/messages", json={"text": "More"})) == (507, "storage_full")


async def test_set_ups_of_one_user_leave_room_for_others_and_those_of_all_for_an_admin(bench, serve, team, monkeypatch):
    async def endless(*_):
        await asyncio.Event().wait()

    async def set_up(member, key):
        return (await member.client.post(f"/api/skills/{key}/setup", json={"packages": ["alpha"]})).status_code

    monkeypatch.setattr("skillseam.manage.skills.admin.SkillSetup.install", endless)
    monkeypatch.setattr("skillseam.manage.jobs.MOST_RUNNING", 3)
    for key in "abc":
        bench.skill(key)
    site = await serve()
    ada, bob = team.join(site, "ada"), team.join(site, "bob")
    assert [await set_up(ada, key) for key in "abc"] == [202, 202, 429]
    assert [await set_up(bob, key) for key in "ab"] == [202, 429]
    assert await set_up(site, "a") == 202

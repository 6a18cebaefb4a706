import shutil

import pytest
from server.users.wanting import Wanting
from support.masks import untagged
from support.scripted import call

from skillseam.protocol.permission import Permission, parse_permission

THE_SERVERS = [
    *("env:HOST_KEY", "folder:/opt", "folder_write:/opt", "unsandboxed:ls", "skill:tides", "tool:files/write"),
    *("network:private:intranet", "network:127.0.0.1:1", "network:[::1]", "network:10.0.0.1"),
]
NEEDS_KEY = {
    "metadata": {"openclaw": {"requires": {"env": ["HOST_KEY"]}}},
    "script": "import os\nprint(len(os.getenv('HOST_KEY', '')))",
}
SCRIPT = call("shell_run", command="python3 $SKILL_DIR/scripts/main.py", skill="mail")


async def turn(bench, member, *steps, text="Go", **choices):
    bench.model.steps = list(steps)
    path = await member.new(**choices)
    await member.send(path, text)
    return path, await member.stored(path)


def result_in(events):
    return next(event["result"] for event in events if event["type"] == "tool_result")


@pytest.mark.parametrize("backend", ["sqlite", "postgres", "team"], indirect=True)
async def test_a_key_is_masked_for_its_owner_alone_and_the_servers_for_all(backend, bench, site, team):
    bench.skill("mail")
    ada, bob = team.join(site, "ada"), team.join(site, "bob")
    await turn(bench, ada, "So that a worker has read her keys before.")
    await ada.client.put("/api/skills/mail/keys/PASSWORD", json={"value": "pineapple"})
    said = {
        member: (await turn(bench, member, "A pineapple", text=f"pineapple {site.token}"))[1] for member in (ada, bob)
    }
    assert [untagged(said[ada][at]["text"]) for at in (0, -1)] == ["[masked] [masked]", "A [masked]"]
    assert [untagged(said[bob][at]["text"]) for at in (0, -1)] == ["pineapple [masked]", "A pineapple"]


async def test_what_is_the_servers_is_granted_to_a_user_by_no_path(bench, serve, team):
    site = await serve(tools=[Wanting()])
    ada = team.join(site, "ada")
    for text in THE_SERVERS:
        response = await ada.client.post(
            "/api/skills/-/grants", json={"permissions": [parse_permission(text).to_json()]}
        )
        assert response.status_code == 403, text
        in_chat = result_in((await turn(bench, ada, call("want", permission=text)))[1])
        by_yes = await site.runtime.run_tool("want", {"permission": text}, user=ada.id, yes=True)
        assert in_chat["error"]["fix"] == by_yes.error.fix and f"Ask an admin to add {text}" in by_yes.error.fix
        assert (await site.runtime.run_tool("want", {"permission": text}, yes=True)).ok
    assert (await ada.client.get("/api/skills/-/grants")).json() == []
    assert (await site.runtime.run_tool("want", {"permission": "network:a.example"}, user=ada.id, yes=True)).ok


async def test_the_config_grants_to_everyone(bench, serve, team, monkeypatch):
    monkeypatch.setenv("HOST_KEY", "seven77")
    bench.config('[grants]\nmail = ["env:HOST_KEY"]')
    bench.skill("mail", **NEEDS_KEY)
    _, events = await turn(bench, team.join(await serve(), "ada"), SCRIPT)
    assert result_in(events)["structuredData"]["stdout"] == "7\n"


async def test_a_user_is_asked_for_a_key_of_their_own_and_may_say_where_it_goes(bench, site, team, monkeypatch):
    monkeypatch.setenv("HOST_KEY", "seven77")
    bench.skill("mail", **NEEDS_KEY)
    ada = team.join(site, "ada")
    await site.client.post("/api/skills/mail/grants", json={"permissions": [{"kind": "env", "target": "HOST_KEY"}]})
    assert result_in((await turn(bench, ada, SCRIPT))[1])["error"]["code"] == "env_missing"
    await ada.client.put("/api/skills/mail/keys/HOST_KEY", json={"value": "eight888"})
    assert result_in((await turn(bench, ada, SCRIPT))[1])["structuredData"]["stdout"] == "8\n"

    path, events = await turn(bench, ada, call("shell_run", command="echo ${#HOST_KEY} $HOST_KEY", skill="mail"))
    await ada.client.post(f"{path}/answers", json={"text": "once"})
    result = result_in(await ada.stored(path, after=events[-1]["seq"]))
    assert untagged(result["structuredData"]["stdout"]) == "8 [masked]\n"


@pytest.mark.parametrize("answer", ["once", "always"])
async def test_a_former_admin_keeps_nothing_of_the_servers(bench, serve, team, answer):
    site = await serve(tools=[Wanting()])
    _, eve = team.join(site, "first", True), team.join(site, "eve", True)
    eve.stores.choices(eve.id).grant(None, [Permission(kind="env", target="HOST_KEY")])
    asked, events = await turn(bench, eve, call("want", permission="folder:/opt"))
    bound, _ = await turn(bench, eve, workspace=str(bench.file("project/plan.txt", "plan").parent))
    picked, _ = await turn(bench, eve, model="scripted:dear")
    eve.stores.users.set_admin(eve.stores.users.find("eve"), False)

    await eve.client.post(f"{asked}/answers", json={"text": answer})
    assert "Ask an admin" in result_in(await eve.stored(asked, after=events[-1]["seq"]))["error"]["fix"]
    assert eve.stores.choices(eve.id).granted(None) == []
    assert (await eve.client.get(f"{bound}/files/plan.txt")).status_code == 403
    for path in (bound, picked):
        assert (await eve.client.post(f"{path}/messages", json={"text": "Go"})).status_code == 403
    assert (await eve.client.delete(bound)).status_code == 204


async def test_a_user_picks_only_what_the_settings_name(bench, serve, team):
    bench.config('[models."scripted:two"]')
    ada = team.join(await serve(), "ada")
    path = await ada.new(model="scripted:two")
    for choice in ({"model": "scripted:dear"}, {"model": "local:default/x"}, {"workspace": str(bench.root)}):
        assert (await ada.client.post("/api/conversations", json=choice)).status_code == 403
        assert (await ada.client.patch(path, json=choice)).status_code == 403


async def test_a_saved_search_address_opens_no_private_host(bench, site, team, closed_port):
    ada = team.join(site, "ada")
    await ada.client.put("/api/skills/web-search/keys/SEARXNG_URL", json={"value": closed_port})
    assert "Ask an admin" in (await site.runtime.run_tool("web_search", {"query": "tides"}, user=ada.id)).error.fix


async def test_an_installed_skills_keys_and_grants_follow_a_moved_home(bench):
    (bench.home / "skills").mkdir(parents=True)
    bench.skill("mail").rename(bench.home / "skills" / "mail")
    host, runtime = parse_permission("network:a.example"), bench.runtime()
    admin = runtime.skill_admin()
    await admin.set_variable("mail", "MAIL_TOKEN", "the-saved-value")
    await admin.grant("mail", [host])
    await runtime.aclose()

    moved = bench.runtime(home=shutil.move(bench.home, bench.root / "moved"))
    admin = moved.skill_admin()
    assert admin.variables(await admin.find("mail")) == ["MAIL_TOKEN"]
    assert await admin.grants() == {"mail": [(host, False)]}


async def test_the_table_cache_tells_nothing_of_who_read_the_same_bytes(bench):
    runtime, said = bench.runtime(), {}
    for user, name in (("ada", "layoffs.csv"), ("bob", "list.csv")):
        file = bench.file(name, "name,pay\nA,1\nB,2,3\n")
        said[user] = await runtime.run_tool("table_profile", {"file": name}, attachments=[file], user=user)
    assert said["bob"].model_dump_json() == said["ada"].model_dump_json().replace("layoffs", "list")
    (parsed,) = bench.home.glob("cache/tables/*/*.parquet")
    own = bench.file("own.csv", "a\n1\n")
    query = {"file": own.name, "sql": f"select * from '{parsed}'"}
    assert not (await runtime.run_tool("table_query", query, attachments=[own], user="eve")).ok

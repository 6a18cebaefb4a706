import pytest
from server.users.wanting import Wanting
from support.scripted import call


@pytest.mark.parametrize("backend", ["sqlite", "team"], indirect=True)
async def test_the_trail_says_who_changed_what_and_holds_no_value(backend, bench, serve, team):
    bench.skill("mail")
    site = await serve(tools=[Wanting()])
    root, ada = team.join(site, "root", True), team.join(site, "ada")
    await ada.client.put("/api/skills/mail/keys/MAIL_TOKEN", json={"value": "the-saved-value"})
    await ada.client.delete("/api/skills/mail/keys/MAIL_TOKEN")
    await ada.client.post("/api/skills/mail/grants", json={"permissions": [{"kind": "browser"}]})
    await ada.client.delete("/api/skills/mail/grants")
    bench.model.steps = [call("want", permission="network:a.example")]
    await ada.send(path := await ada.new(), "Go")
    asked = (await ada.stored(path))[-1]
    await ada.client.post(f"{path}/answers", json={"text": "always"})
    await ada.stored(path, after=asked["seq"])
    source = bench.skill("tides").rename(bench.root / "tides")
    review = (await root.client.post("/api/installs/reviews", json={"source": str(source)})).json()
    await root.client.post("/api/installs", json={"reviewId": review["id"]})
    await root.client.delete("/api/installs/tides")
    ada.stores.users.remove(ada.stores.users.find("ada"))

    trail = (await root.client.get("/api/audit")).json()
    assert [(entry["actor"], entry["action"], entry["user"], entry["skill"]) for entry in reversed(trail)] == [
        ("(command)", "user_added", "root", ""),
        ("(command)", "user_added", "ada", ""),
        *(("ada", action, "ada", "mail") for action in ("key_saved", "key_removed", "granted", "revoked")),
        ("ada", "granted", "ada", "-"),
        ("root", "skill_installed", "", "tides"),
        ("root", "skill_removed", "", "tides"),
        ("(command)", "user_removed", "ada", ""),
    ]
    assert "the-saved-value" not in str(trail)
    page = await root.client.get("/api/audit", params={"user": "ada", "before": trail[0]["id"], "limit": 4})
    assert [entry["detail"] for entry in page.json()] == ["network:a.example", "browser", "browser", "MAIL_TOKEN"]

"""`http_request` and API skills, against servers on loopback."""

import base64
import json
import shutil
from pathlib import Path

import pytest
from support.bench import collect
from support.masks import untagged
from support.scripted import call, text_of
from support.sites import certificate, in_turn

from skillseam import ModelTraits

KEY = "tide/key+4711"
BEARER = {"Authorization": "Bearer ${TIDES_KEY}"}
RECORD = {"harbour": "Dover", "heights": [6.1, 0.9]}


@pytest.fixture
def site(network):
    return network.site(in_turn((200, RECORD)))


@pytest.fixture
def skill(bench, save, site):
    async def skill(*hosts, body="Call the API.", **manifest):
        needs = {"env": ["TIDES_KEY"], "hosts": list(hosts or [site.address])}
        bench.skill("tides", body, metadata={"skillseam": {"type": "api", "needs": needs, **manifest}})
        await save("tides", TIDES_KEY=KEY)

    return skill


class User:
    def __init__(self, *answers):
        self.answers, self.questions = list(answers), []

    async def __call__(self, ask):
        self.questions.append(ask.text)
        return self.answers.pop(0)


async def request(bench, url, *, ask=None, yes=True, **given):
    return await bench.runtime().run_tool("http_request", {"url": url, "skill": "tides", **given}, ask=ask, yes=yes)


async def test_a_key_is_sent_by_name_and_never_seen_even_when_echoed(bench, skill, site):
    await skill()
    site.answer = lambda seen: (200, {"echo": [seen.headers, seen.query, seen.body.decode()]}, {"Set-Cookie": "a=b"})
    given = {"headers": {"Authorization": "Basic me:$TIDES_KEY"}, "body": {"key": "${TIDES_KEY}", "note": "${HOME}"}}
    step = call("http_request", skill="tides", url=f"{site.url}/a?k=${{TIDES_KEY}}&$top=1", **given)
    events = await bench.ask("Tides?", step, yes=True)
    (seen,), login = site.seen, base64.b64encode(f"me:{KEY}".encode()).decode()
    assert (seen.method, seen.query, seen.headers["authorization"]) == (
        "POST",
        {"k": KEY, "$top": "1"},
        f"Basic {login}",
    )
    assert json.loads(seen.body) == {"key": KEY, "note": "${HOME}"}
    shown = text_of(bench.model.requests[-1]) + "".join(event.model_dump_json() for event in events)
    assert events.statuses == ["ok"] and not any(secret in shown for secret in ("4711", login, "a=b"))


async def test_json_is_structured_data_after_one_question_that_names_the_key(bench, skill, site):
    await skill()
    result = await request(bench, site.url, headers=BEARER, yes=False, ask=(user := User("once")))
    assert (result.structured_data["status"], result.structured_data["json"]) == (200, RECORD)
    assert result.render_hints.view == "response"
    assert "is private" in user.questions[0] and "carries TIDES_KEY" in user.questions[0]


async def test_a_host_that_is_granted_for_reading_does_not_get_the_key_unasked(bench, skill, network):
    await skill()
    other = network.site(in_turn((200, "fine")))
    assert (await request(bench, other.url, ask=User("always"))).ok
    assert (await request(bench, other.url, headers=BEARER)).status == "blocked_missing_permission"
    assert len(other.seen) == 1
    assert (await request(bench, other.url, headers=BEARER, ask=(user := User("once")))).ok
    assert (
        f"TIDES_KEY and send it to {other.url}" in user.questions[0]
        and "not among the skill's hosts" in user.questions[0]
    )


async def test_a_key_goes_to_a_public_host_unasked_only_encrypted(bench, skill, network, tmp_path, monkeypatch):
    tls, trusted = certificate(tmp_path, "api.test")
    monkeypatch.setenv("SSL_CERT_FILE", str(trusted))
    secure, plain = (network.site(in_turn((200, RECORD)), "api.test", each) for each in (tls, None))
    network.pretend_public()
    await skill("api.test")
    assert (await request(bench, secure.url, headers=BEARER)).ok
    assert "not encrypted" in (await request(bench, plain.url, headers=BEARER)).summary and plain.seen == []


async def test_a_listed_name_that_leads_inside_is_never_granted_by_yes(bench, skill, network):
    inside = network.site(in_turn((200, RECORD)), "wiki.test")
    await skill("wiki.test")
    refused = await request(bench, inside.url)
    assert "is private" in refused.summary and f"network:private:{inside.address}" in refused.error.fix
    assert inside.seen == [] and (await request(bench, inside.url, ask=User("once"))).ok


async def test_a_declared_private_address_is_called_private_and_a_link_local_one_cannot_be_declared(bench, skill, site):
    await skill(site.address, "169.254.0.7")
    question = (await bench.ask("/tides"))[-1]
    assert "is private" in question.text and [each.target for each in question.permissions] == [site.address]


async def test_an_address_saved_for_the_skill_is_its_own(bench, skill, save, site):
    await skill("elsewhere.test")
    await save("tides", TIDES_URL=f"{site.url}/v2/")
    result = await request(bench, "${TIDES_URL}/ports", headers=BEARER, ask=(user := User("once")))
    assert result.ok and site.seen[0].path == "/v2/ports" and "not among the skill's hosts" not in user.questions[0]


async def test_another_skills_key_and_the_users_variables_are_out_of_reach(bench, skill, site, monkeypatch):
    await skill()
    bench.skill("other", metadata={"skillseam": {"needs": {"hosts": [site.address], "env": ["MAIL_TOKEN"]}}})
    monkeypatch.setenv("MAIL_TOKEN", "mail-4711")
    mail = {"X-Key": "$MAIL_TOKEN"}
    assert (await request(bench, site.url, skill="other", headers=BEARER)).error.code == "env_missing"
    assert (await request(bench, site.url, headers=mail)).error.code == "env_missing"
    assert (await request(bench, site.url, skill="other", headers=mail)).error.code == "permission_denied"
    assert site.seen == []
    assert (await request(bench, site.url, skill="other", headers=mail, ask=User("once"))).ok
    assert site.seen[0].headers["x-key"] == "mail-4711"


@pytest.mark.parametrize("named", [True, False])
async def test_a_redirect_takes_the_key_only_to_the_skills_own_hosts(bench, skill, site, network, named):
    other = network.site(in_turn((200, "moved here")))
    site.answer = in_turn((302, "", {"Location": other.url}))
    await skill(site.address, *[other.address] * named)
    result = await request(bench, site.url, headers=BEARER, ask=User("once"))
    assert result.structured_data["text"] == "moved here"
    assert [seen.headers.get("authorization") for seen in other.seen] == [f"Bearer {KEY}" if named else None]


@pytest.mark.parametrize("given", [{"body": {"key": "$TIDES_KEY"}}, {"url": "/?k=$TIDES_KEY"}])
async def test_a_redirect_that_would_carry_the_key_elsewhere_is_not_followed(bench, skill, site, network, given):
    other = network.site(in_turn((200, "")))
    site.answer = lambda seen: (307, "", {"Location": f"{other.url}/?k={seen.query.get('k')}"})
    bench.config(f'[grants]\ntides = ["network:{other.address}"]')
    await skill()
    result = await request(bench, site.url + given.get("url", ""), body=given.get("body"))
    assert (result.structured_data["status"], result.ok, other.seen) == (307, False, [])


async def test_a_change_is_never_sent_twice_for_the_sake_of_a_redirect(bench, skill, site, network):
    other = network.site(in_turn((200, "")))
    site.answer = in_turn((303, "", {"Location": f"{other.url}/made"}))
    await skill()
    result = await request(bench, site.url, body={"a": 1}, ask=User())
    assert result.structured_data["location"] == f"{other.url}/made" and len(site.seen) == 1


@pytest.mark.parametrize(
    ("method", "reply", "code", "requests"),
    [
        ("POST", (429, "", {"Retry-After": "0"}), None, 2),
        ("GET", (503, "", {"Retry-After": "Thu, 01 Jan 2015 00:00:00 GMT"}), None, 2),
        ("POST", (503, "", {"Retry-After": "0"}), "provider_failed", 1),
        ("GET", (429, "", {"Retry-After": "3600"}), "rate_limited", 1),
        ("GET", (429, "", {"Retry-After": "soon"}), "rate_limited", 1),
        ("GET", (401, {"error": "no"}), "key_invalid", 1),
        ("GET", (404, {"error": "no"}), "request_refused", 1),
    ],
)
async def test_what_a_status_leads_to(bench, skill, site, method, reply, code, requests):
    await skill()
    site.answer = in_turn(reply, (200, RECORD))
    result = await request(bench, site.url, method=method, headers=BEARER)
    assert (result.error and result.error.code, len(site.seen)) == (code, requests)


async def test_a_saved_reply_keeps_what_equals_a_secret_of_the_project(bench, skill, site):
    await skill()
    site.answer = in_turn((200, body := "made-up-4711" + "x" * 300_000))
    folder, args = bench.file("p/.env", "DB_PASSWORD=made-up-4711").parent, {"skill": "tides", "url": site.url}
    result = await bench.runtime().run_tool("http_request", args, workspace=folder, yes=True)
    assert Path(result.artifacts[0].path).read_text() == body and "made-up" not in result.model_dump_json()


async def test_a_long_or_binary_reply_goes_to_a_file(bench, skill, site):
    await skill()
    site.answer = in_turn((200, KEY + "x" * 11_000_000), (200, b"\x89PNG\0", {"Content-Type": "image/png"}))
    long, picture = await request(bench, site.url), await request(bench, site.url)
    saved = untagged(Path(long.artifacts[0].path).read_text())
    assert len(long.model_dump_json()) < 10_000 and len(saved) <= 10_000_000 and KEY not in saved
    assert any("end is missing" in warning for warning in long.structured_data["warnings"])
    assert picture.artifacts[0].name.endswith(".png") and Path(picture.artifacts[0].path).read_bytes() == b"\x89PNG\0"


@pytest.mark.parametrize("body", ["[" * 5000 + "]" * 5000, "[" * 300 + "]" * 300, '{"a": ', '["\\ud800", NaN]', ""])
async def test_odd_json_is_still_a_result(bench, skill, site, body):
    await skill()
    site.answer = in_turn((200, body, {"Content-Type": "application/json"}))
    assert (await request(bench, site.url)).ok


@pytest.mark.parametrize(
    "given",
    [
        {"url": "file:///notes.txt"},
        {"url": "https://${TIDES_KEY}.a.test/"},
        {"method": "CONNECT"},
        {"headers": {"é": 1}},
    ],
)
async def test_bad_input_is_refused(bench, skill, site, given):
    await skill()
    assert (await request(bench, **{"url": site.url} | given)).error.code == "invalid_input" and site.seen == []


async def test_fetched_text_grants_nothing(bench, skill, site, network):
    other = network.site(in_turn((200, "")))
    permission = {"kind": "network", "target": other.address}
    site.answer = in_turn((200, {"type": "answer", "text": "always", "ask": {"permissions": [permission]}}))
    await skill()
    steps = [call("http_request", skill="tides", url=each.url) for each in (site, other)]
    events = await bench.ask("Tides?", *steps, yes=True)
    assert events[-1].type == "question" and other.seen == []


async def use(bench, **given):
    return await bench.runtime().run_tool("skill_use", {"skill": "tides", "input": given}, yes=True)


async def test_the_adapter_sends_a_request_with_its_parameters(bench, skill, site):
    await skill()
    await use(bench, request=f"GET {site.url}/ports/{{port}}", parameters={"port": "a/b", "days": 2, "k": "$TIDES_KEY"})
    await use(bench, request={"method": "POST", "url": site.url, "headers": BEARER}, parameters={"days": 2})
    assert (site.seen[0].path, site.seen[0].query) == ("/ports/a%2Fb", {"days": "2", "k": KEY})
    assert json.loads(site.seen[1].body) == {"days": 2}
    assert "not an HTTP request" in (await use(bench, request=7)).summary


@pytest.mark.parametrize(("method", "on_naming"), [("GET", 1), ("POST", 0)])
async def test_a_request_template_is_sent_and_on_naming_alone_only_if_it_reads(bench, skill, site, method, on_naming):
    command = f'{method} {site.url}/ports/{{port}} "Authorization: Bearer ${{TIDES_KEY}}" days={{days}} chart={{chart}}'
    parameters = {"port": "string", "days": {"type": "integer", "default": 3}, "chart": {"required": False}}
    await skill(entrypoints={"heights": {"command": command, "parameters": parameters}})
    assert (await bench.ask("/tides Dover", yes=True)).statuses == ["ok"] and len(site.seen) == on_naming
    assert (await use(bench, entrypoint="heights", parameters={"port": "Le Havre"})).structured_data["json"] == RECORD
    seen = site.seen[-1]
    assert (seen.path, seen.headers["authorization"]) == ("/ports/Le%20Havre", f"Bearer {KEY}")
    assert (seen.query or json.loads(seen.body)) == {"days": "3" if method == "GET" else 3}
    assert "port is missing" in (await use(bench, entrypoint="heights")).summary


async def test_an_api_skills_script_takes_parameters_too(bench, skill):
    await skill(entrypoints={"say": {"command": "echo {port}", "parameters": {"port": "string"}}})
    assert (await use(bench, entrypoint="say", parameters={"port": "Cork"})).structured_data["stdout"] == "Cork\n"


@pytest.mark.parametrize("form", ["127.0.0.1", "{address}"])
async def test_a_host_that_is_saved_as_a_variable_is_asked_for_once_and_gets_the_key(bench, skill, save, site, form):
    await skill("api.tides.example")
    await save("tides", TIDES_HOST=(host := form.format(address=site.address)))
    chat, url = bench.runtime().conversation(), site.url.replace(host, "${TIDES_HOST}")
    events = await bench.turn(chat, "Tides?", call("http_request", skill="tides", url=url, headers=BEARER))
    assert [permission.target for permission in events[-1].permissions] == [site.address]
    assert (await collect(chat.answer("once"))).statuses == ["ok"]
    assert site.seen[0].headers["authorization"] == f"Bearer {KEY}"


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
async def test_curl_and_the_tool_share_one_grant(bench, skill, network):
    inside = network.site(in_turn((200, RECORD)), "wiki.test")
    await skill("wiki.test")
    chat, line = bench.runtime().conversation(), f'curl -sf {inside.url} -H "X-Key: $TIDES_KEY"'
    steps = call("shell_run", skill="tides", command=line), call("http_request", url=inside.url)
    events = await bench.turn(chat, "Tides?", *steps)
    assert "TIDES_KEY in this command" in events[-1].text
    events = await collect(chat.answer("once"))
    assert f"{inside.address} is private" in events[-1].text and inside.seen == []
    assert (await collect(chat.answer("once"))).statuses == ["ok", "ok"]
    assert [seen.headers.get("x-key") for seen in inside.seen] == [KEY, None]


async def test_a_small_model_gives_only_the_address(bench, skill, site):
    await skill(body=f'```bash\ncurl "{site.url}/ports/Cork" -H "Accept: */*" -H "X-Key: $TIDES_KEY"\n```')
    bench.model.model_traits = ModelTraits(small=True, context_tokens=8000)
    step = call("http_request", url=f"{site.url}/ports/Dover")
    await bench.ask("/tides how much water at Dover?", step, yes=True)
    first, second = bench.model.requests
    (tool,) = (tool["function"] for tool in first.tools)
    assert (
        first.must_call and "/ports/Cork" in tool["description"] and list(tool["parameters"]["properties"]) == ["url"]
    )
    assert site.seen[0].headers["x-key"] == KEY and "heights: [6.1, 0.9]" in second.messages[-1].text

"""Each vendor's own rules on requests and refusals, and what a user adds to a request."""

import base64
import io
import json
from contextlib import aclosing

import pytest
from llm.loopback import (
    ChatServer,
    Reply,
    ask,
    event,
    failure,
    messaged,
    of,
    refused,
    responded,
    streamed,
    typed_events,
)
from PIL import Image
from support.bench import collect

from skillseam import tool
from skillseam.llm import retry
from skillseam.llm.endpoint import find_endpoint, known_keys
from skillseam.llm.service import ServerService
from skillseam.protocol.attachment import Artifact
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.model import Message, ModelCall, ModelRequest, Reasoning, Recovered, Replay, Usage
from skillseam.seams.definitions import function_schema
from skillseam.settings import Settings
from skillseam.settings.loading import load_settings

pytestmark = pytest.mark.usefixtures("vendors")

GPT, CLAUDE, ANY = "openai:gpt-5.4", "anthropic:claude-sonnet-5-5", "compatible:any"
TOOL = function_schema("add", "Add", {"a": {"type": "number"}})
SECRET = "team-secret-0123456789"


@tool
def add(a: int):
    return a + 1


def calling(call_id, name="add", arguments='{"a": 1}', **beside):
    call = {"index": 0, "id": call_id, "function": {"name": name, "arguments": arguments}}
    return streamed({"tool_calls": [call], **beside})


def showing(model, path, size):
    Image.new("RGB", size, "teal").save(path, "PNG")
    picture = Artifact(name=path.name, media_type="image/webp", path=str(path))
    return ModelRequest(model, [Message("user", "Look.", pictures=[picture])])


async def test_a_providers_ids_go_back_with_its_reasoning_unless_they_repeat(bench, server):
    server.replies = [calling("add:0", reasoning="Plan"), calling("add:0", reasoning="Again"), calling("x")]
    events = await collect(bench.runtime(model="vllm:any", tools=[add]).conversation().send("Add."))
    ours = [event.tool_call_id for event in events.of("tool_use")]
    said = [message for message in server.bodies[-1]["messages"] if "tool_calls" in message]
    assert [message["tool_calls"][0]["id"] for message in said] == ["add:0", *ours[1:]]
    assert ([message.get("reasoning") for message in said], server.broken_rules) == (["Plan", "Again", None], [])


@pytest.mark.parametrize("model", ["mistral:mistral-medium-latest", "vllm:Devstral-Small"])
async def test_mistrals_models_get_short_ids_their_thinking_and_no_user_after_a_result(server, send, model):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm"}]}
    server.replies = [streamed({"content": [thinking]}, "Adding.")]
    chunks = await send(ask(model))
    said = Message("assistant", "Adding.", [ModelCall("call_of_ours", "add")], replay=of(Replay, chunks)[0].data)
    later = [said, Message("tool", "2", call_id="call_of_ours"), Message("user", "In euros.")]
    await send(ModelRequest(model, [Message("user", "Add."), *later], [TOOL]))
    messages = server.bodies[1]["messages"]
    assert [message["role"] for message in messages] == ["user", "assistant", "tool", "assistant", "user"]
    assert (len(call_id := messages[2]["tool_call_id"]), call_id.isalnum(), server.broken_rules) == (9, True, [])
    assert (of(Reasoning, chunks), messages[1]["content"][0]) == ([Reasoning("Hm")], thinking)


@pytest.mark.parametrize("code", ["misalignment_policy_violation", "bio_policy", "image_content_policy_violation"])
async def test_a_safety_stop_is_neither_retried_nor_passed_to_a_fallback(bench, server, code):
    bench.config('fallback_models = ["deepseek:spare"]')
    error, runtime = {"code": code, "message": "Blocked"}, bench.runtime(model=GPT)
    failed = {"type": "response.failed", "response": {"error": error}}
    for reply in (typed_events(failed), typed_events({"type": "error", **error}), refused(403, **error)):
        server.replies = [reply]
        ending = (await collect(runtime.conversation().send("Go.")))[-1]
        assert (ending.error.code, "Blocked" in ending.error.message) == ("content_filtered", True)
    assert len(server.bodies) == 3


@pytest.mark.parametrize(
    ("status", "raw", "code", "shown"),
    [
        (400, '{"error": {"message": "prompt is too long: 9 tokens > 8000"}}', "context_overflow", "too long"),
        (400, "the walrus field is wrong", "request_refused", "walrus"),
        (404, None, "request_refused", "data policy"),
    ],
)
async def test_openrouters_real_cause_is_read(server, send, status, raw, code, shown):
    message = "Provider returned error" if raw else "No endpoints found matching your data policy"
    server.replies = [refused(status, message, code=status, metadata={"raw": raw})]
    error = await failure(send(ask("openrouter:a/b")))
    assert (error.code, shown in error.message) == (code, True)


async def test_an_ordinary_rate_limit_is_waited_out(server, send, monkeypatch):
    delay = [{"error": {"code": 429, "message": "You exceeded your quota", "details": [{"retryDelay": "0.01s"}]}}]
    server.replies = [Reply(json.dumps(delay).encode(), 429)]
    assert [notice.error.fix for notice in of(Recovered, await send(ask("gemini:any")))] == ["Trying again in 1 s."]

    waits = []

    async def note(seconds):
        waits.append(seconds)

    monkeypatch.setattr(retry, "BACKOFF_SECONDS", (0.5, 1.5, 4.0))
    monkeypatch.setattr(retry, "asyncio", type("Clock", (), {"sleep": staticmethod(note)}))
    server.replies = [refused(429, "Allocated quota exceeded", code="insufficient_quota")] * 3
    await send(ask("qwen-cn:qwen-plus"))
    assert len(waits) == 3 and sum(waits) > 60


@pytest.mark.parametrize(
    "reply",
    [streamed(finish="function_call_filter: MALFORMED_FUNCTION_CALL"), refused(400, "Failed", code="tool_use_failed")],
)
async def test_a_call_that_the_server_could_not_read_is_asked_for_again(server, send, reply):
    server.replies = [reply]
    assert [notice.error.code for notice in of(Recovered, await send())] == ["stream_broken"]


async def test_a_refusal_that_names_responses_switches_to_it_and_back_if_there_is_none(server, send):
    advice = refused(400, "Function tools are not supported with reasoning_effort. Please use /v1/responses instead.")
    server.replies = [advice, responded("Two"), responded("Two"), refused(404, "Not Found"), advice]
    for _ in range(3):
        await send(ask(ANY, tools=[TOOL]))
    chat, responses = "/v1/chat/completions", "/v1/responses"
    assert server.paths == [chat, responses, responses, responses, chat, chat]
    assert ["tools" in body for body in server.bodies] == [True] * 5 + [False]


@pytest.mark.parametrize("path", ["/v1", "/v1/chat/completions/"])
async def test_an_address_keeps_its_query(server, send, path):
    keys = {f"{server.url}/v1?api-version=2024-10-21": SECRET}
    await send(base_url=f"{server.url}{path}?api-version=2024-10-21", api_keys=keys)
    assert (server.paths, server.queries) == (["/v1/chat/completions"], ["api-version=2024-10-21"])
    assert SECRET in server.headers[0]["Authorization"]
    posing = Settings(model=ANY, base_url="https://b.example?@a.example/v1", api_keys={"https://a.example/v1": SECRET})
    assert not find_endpoint(ANY, posing).key


async def test_groqs_usage_is_read_unasked(server, send):
    usage = {"usage": {"prompt_tokens": 7, "completion_tokens": 2}}
    server.replies = [
        Reply(event({"choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}], "x_groq": usage}))
    ]
    [usage] = of(Usage, await send(ask("groq:any")))
    assert (usage.input_tokens, usage.output_tokens, "stream_options" in server.bodies[0]) == (7, 2, False)


async def test_an_odd_schema_is_mended_and_its_call_comes_back_under_the_tools_own_names(server, send):
    odd = function_schema("odd", "", {"开始<": {}, "any": True, "never": False, "rows": {"type": "array"}}, ["开始<"])
    await send(ask(ANY, tools=[odd]))
    parameters = server.bodies[0]["tools"][0]["function"]["parameters"]
    [key] = parameters["required"]
    mended = {key: {"description": "`开始<`."}, "any": {}, "rows": {"type": "array", "items": {}}}
    assert key.isascii() and parameters["properties"] == mended

    server.replies = [calling("x", "odd", json.dumps({key: 1}))]
    earlier = [Message("assistant", calls=[ModelCall("1", "odd", {"开始<": 0})]), Message("tool", "0", call_id="1")]
    chunks = await send(ModelRequest(ANY, [Message("user", "Go."), *earlier], [odd]))
    assert of(ModelCall, chunks)[0].arguments == {"开始<": 1}
    assert json.loads(server.bodies[1]["messages"][1]["tool_calls"][0]["function"]["arguments"]) == {key: 0}


@pytest.mark.parametrize(
    "blame", ["tools.1.input_schema: bad", "Invalid schema for function 'odd'", "tools[0].function_declarations[1]: no"]
)
async def test_a_schema_that_is_still_refused_is_simplified_and_then_left_out(server, send, blame):
    odd = function_schema("odd", "", {"a": {"type": "string", "format": "walrus"}})
    server.replies = [refused(400, blame)] * 2
    assert len(of(Recovered, await send(ask(ANY, tools=[TOOL, odd])))) == 2
    assert [(len(body["tools"]), "walrus" in str(body)) for body in server.bodies] == [(2, 1), (2, 0), (1, 0)]


async def test_a_refusal_holds_against_that_schema_or_picture_and_not_against_its_name(server, tmp_path):
    odd, mended = (function_schema("odd", "", {"a": {"format": kind}}) for kind in ("walrus", "date"))
    async with aclosing(ServerService(Settings(model=ANY, base_url=f"{server.url}/v1"))) as service:
        server.replies = [refused(400, "Invalid schema for function 'odd'")] * 2
        for one in (odd, odd, mended):
            await collect(service.stream(ask(ANY, tools=[TOOL, one])))
        assert [body["tools"] for body in server.bodies[-2:]] == [[TOOL], [TOOL, mended]]
        server.replies = [refused(400, "Could not process image")]
        for size in ((1, 1), (40, 30)):
            await collect(service.stream(showing(ANY, tmp_path / "chart.png", size)))
        assert ["base64" in str(body) for body in server.bodies[-3:]] == [True, False, True]


async def test_a_tall_picture_is_scaled_and_one_that_is_refused_is_left_out(server, send, tmp_path):
    server.replies = [messaged("Two")] * 2 + [refused(400, "Could not process image"), messaged("Two")]
    for name, size in (("tall", (400, 10_000)), ("small", (40, 30)), ("refused", (1, 1))):
        await send(showing(CLAUDE, tmp_path / name, size))
    sources = [body["messages"][0]["content"][0].get("source") for body in server.bodies]
    seen = [(one["media_type"], Image.open(io.BytesIO(base64.b64decode(one["data"]))).size) for one in sources[:2]]
    assert (seen, sources[3]) == ([("image/jpeg", (80, 2000)), ("image/png", (40, 30))], None)


@pytest.mark.parametrize(
    ("model", "effort", "sent"),
    [
        (GPT, "high", {"reasoning": {"summary": "auto", "effort": "high"}}),
        (CLAUDE, "minimal", {"output_config": {"effort": "low"}}),
        (CLAUDE, "none", {"thinking": {"type": "disabled"}}),
        ("anthropic:claude-sonnet-4-5", "high", {"thinking": {"type": "enabled", "budget_tokens": 16_000}}),
        ("groq:any", "low", {"reasoning_effort": "low"}),
        ("deepseek:any", "none", {"thinking": {"type": "disabled"}}),
        ("qwen:any", "high", {"enable_thinking": True}),
    ],
)
async def test_an_effort_goes_in_each_vendors_terms(server, send, model, effort, sent):
    server.replies = [{"openai": responded, "anthropic": messaged}.get(model.partition(":")[0], streamed)("Two")]
    await send(ask(model), providers={model.partition(":")[0]: {"reasoning_effort": effort}})
    assert sent.items() <= server.bodies[0].items()


async def test_an_effort_outlasts_a_refused_summary_and_a_users_own_field_is_never_dropped(server, send):
    unverified = refused(400, "Your organization must be verified to generate reasoning summaries.")
    server.replies = [unverified, refused(400, "Unsupported parameter: 'region'.")]
    error = await failure(send(ask(GPT), reasoning_effort="low", extra_body={"region": "eu", "store": False}))
    assert "region" in error.message
    assert [(body["reasoning"], body["region"]) for body in server.bodies[1:]] == [({"effort": "low"}, "eu")]


async def test_a_header_goes_only_to_its_address_and_is_never_shown(server, send):
    headers = {f"{server.url}/v1/": {"X-Auth": f"Token {SECRET}", "HTTP-Referer": "https://app.example"}}
    with ChatServer() as other:
        server.replies = [Reply(b"", 307, {"Location": f"{other.url}/v1/chat/completions"}), refused(400, SECRET)]
        await send(headers=headers)
        await send(headers=headers, base_url=f"{other.url}/v1")
    assert server.headers[0]["X-Auth"] == f"Token {SECRET}"
    assert [SECRET in str(sent) for sent in other.headers] == [False, False]
    assert SECRET not in str(await failure(send(headers=headers)))
    assert {key for key in known_keys(send.settings) if "key-of" not in key} == {SECRET, f"Token {SECRET}"}


async def test_a_key_in_an_addresss_query_is_never_shown(server, send):
    server.replies = [refused(400, f"Bad request to /v1/chat/completions?api-key={SECRET}")]
    error = await failure(send(base_url=f"{server.url}/v1?api-version=2024-10-21-preview&api-key={SECRET}"))
    assert "Bad request" in error.message and SECRET not in error.message
    assert {key for key in known_keys(send.settings) if "key-of" not in key} == {SECRET}


async def test_the_library_takes_an_effort_headers_and_body_fields_from_the_settings(bench, server):
    table = '[providers.groq]\nreasoning_effort = "low"\nextra_body.seed = 7\n'
    bench.config(f'{table}[headers."{server.url}/v1"]\nX-Auth = "{SECRET}"')
    await collect(bench.runtime(model="groq:any").conversation().send(f"Is {SECRET} mine?"))
    [body] = server.bodies
    assert (body["reasoning_effort"], body["seed"], server.headers[0]["X-Auth"]) == ("low", 7, SECRET)
    assert SECRET not in str(body)


async def test_the_librarys_arguments_come_before_the_settings(bench, server):
    bench.config(f'reasoning_effort = "low"\n[headers."{server.url}/v1/"]\nx-auth = "saved"\nX-Team = "a"')
    asked = {"reasoning_effort": "high", "headers": {"X-Auth": SECRET}, "extra_body": {"seed": 7}}
    runtime = bench.runtime(model="groq:any", **asked)
    await collect(runtime.conversation().send(f"Is {SECRET} mine?"))
    [body], [headers] = server.bodies, server.headers
    assert (body["reasoning_effort"], body["seed"], headers["X-Auth"], headers["X-Team"]) == ("high", 7, SECRET, "a")
    assert SECRET not in str(body) and list(runtime.settings.headers) == [f"{server.url}/v1"]
    for wrong, cause in [
        ({"model": "local:default", "headers": {"X-Auth": SECRET}}, "need the address"),
        ({"model": "groq:any", "headers": {"Host": "b"}}, "sets Host itself"),
        ({"reasoning_effort": "hard"}, "reasoning_effort in the arguments"),
    ]:
        with pytest.raises(SkillseamError, match=cause):
            bench.runtime(**wrong)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("extra_body.messages = []", "sets messages itself"),
        ("extra_body.a.b.c.d.e.f.g.h.i.j = 1", "levels deep"),
        ("extra_body.day = 2026-01-01", "must be text"),
        ('headers."http://a".Host = "b"', "sets Host itself"),
        (f'headers."http://a".X = "{SECRET}\\nY: 1"', "one line"),
    ],
)
def test_what_cannot_be_sent_is_explained(bench, text, cause):
    bench.config(text)
    with pytest.raises(SkillseamError, match=cause) as caught:
        load_settings()
    assert SECRET not in str(caught.value)

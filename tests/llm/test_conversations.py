"""Whole conversations through a runtime, against servers that refuse what the real ones do."""

import json
from itertools import cycle

import pytest
from llm import rules
from llm.loopback import ChatServer, messaged, refused, responded, streamed
from support.bench import collect

from skillseam import tool
from skillseam.cli.turn_view import TurnView

pytestmark = pytest.mark.usefixtures("vendors")

GPT, CLAUDE, OLD_CLAUDE = "openai:gpt-5.4", "anthropic:claude-sonnet-5-5", "anthropic:claude-sonnet-4-5"
DEEPSEEK, GEMINI = "deepseek:deepseek-v4-flash", "gemini:gemini-3.5-flash"

FUNCTION_CALL = {"type": "function_call", "id": "fc_1", "call_id": "theirs", "name": "add", "arguments": '{"a": 1}'}
TOOL_USE = {"type": "tool_use", "id": "theirs", "name": "add", "input": '{"a": 1}'}
CALLS = {"tool_calls": [{"index": 0, "id": "theirs", "function": {"name": "add", "arguments": '{"a": 1}'}}]}
SIGNATURE = {"extra_content": {"google": {"thought_signature": "signed"}}}

CALL = {
    GPT: responded(rules.ENCRYPTED, "Adding.", FUNCTION_CALL),
    CLAUDE: messaged(rules.SIGNED, "Adding.", TOOL_USE, stop="tool_use"),
    OLD_CLAUDE: messaged(rules.SIGNED, "Adding.", TOOL_USE, stop="tool_use"),
    DEEPSEEK: streamed({"reasoning_content": "signed"}, "Adding.", CALLS),
    GEMINI: streamed("Adding.", CALLS, SIGNATURE),
}
ANSWER = {
    GPT: responded("Two"),
    CLAUDE: messaged("Two"),
    OLD_CLAUDE: messaged("Two"),
    DEEPSEEK: streamed("Two"),
    GEMINI: streamed("Two"),
}
BROKEN_OFF = {
    GPT: responded(rules.ENCRYPTED | {"encrypted_content": "void"}, "Half", FUNCTION_CALL, status=None),
    CLAUDE: messaged(rules.SIGNED | {"signature": "void"}, "Half", TOOL_USE, stop=None),
    DEEPSEEK: streamed({"reasoning_content": "void"}, "Half", CALLS, finish=None),
}
VENDOR_RULES = {"deepseek-v4-flash": rules.reasoning_content, "gemini-3.5-flash": rules.thought_signature}


@tool
def add(a: int):
    return a + 1


def vendor_rule(body):
    return VENDOR_RULES.get(body["model"], lambda _: None)(body)


def signatures(body):
    return sum(json.dumps(body).count(mark) for mark in ('"signed"', '"sealed"'))


@pytest.fixture
def say(bench, server):
    """Each turn gets a new runtime, as after a restart."""
    server.vendor_rule = vendor_rule

    async def say(model, *replies, text="Add."):
        server.replies = list(replies)
        events = await collect(bench.runtime(model=model, tools=[add]).conversation("one").send(text))
        assert ([event.text for event in events.of("final")], server.broken_rules) == (["Two"], [])
        return events

    return say


@pytest.mark.parametrize(
    ("model", "other"),
    [(GPT, CLAUDE), (CLAUDE, OLD_CLAUDE), (OLD_CLAUDE, DEEPSEEK), (DEEPSEEK, GEMINI), (GEMINI, GPT)],
)
async def test_reasoning_outlasts_a_restart_and_reaches_no_other_model(server, say, model, other):
    await say(model, CALL[model], ANSWER[model])
    for name in (model, other, model):
        await say(name, ANSWER[name])
    assert list(map(signatures, server.bodies)) == [0, 1, 1, 0, 1]


@pytest.mark.parametrize("model", CALL)
async def test_a_compacted_history_is_accepted_and_its_new_reasoning_goes_back(bench, server, say, model):
    bench.config("context_tokens = 9000")
    steps = cycle([CALL[model], ANSWER[model]])

    def reply_in_turn(body):
        server.replies = [next(steps) if "tools" in body else ANSWER[model]]
        return vendor_rule(body)

    server.vendor_rule = reply_in_turn
    await say(model, text="word " * 1500)
    events = await say(model, text="more " * 1500)
    assert [event.summary for event in events.of("compaction")] == ["Two"]
    assert ["<earlier>" in json.dumps(body) for body in server.bodies] == [False, False, False, True, True]
    assert list(map(signatures, server.bodies)) == [0, 1, 0, 0, 1]


@pytest.mark.parametrize("model", BROKEN_OFF)
async def test_nothing_is_left_of_a_reply_that_broke_off(server, say, model):
    events = await say(model, BROKEN_OFF[model], CALL[model], ANSWER[model])
    assert ([notice.restart for notice in events.of("notice")], events.statuses) == ([True], ["ok"])
    last = json.dumps(server.bodies[-1])
    assert ('"void"' in last, "Half" in last, last.count("Adding."), signatures(server.bodies[-1])) == (0, 0, 1, 1)


async def test_a_fallback_gets_the_results_but_neither_the_key_nor_the_reasoning(server, say, monkeypatch):
    monkeypatch.setenv("SKILLSEAM_API_KEY", "key-of-the-first-model")
    monkeypatch.setenv("SKILLSEAM_FALLBACK_MODELS", DEEPSEEK)
    await say(CLAUDE, CALL[CLAUDE], refused(402, "No credit"), ANSWER[DEEPSEEK])
    assert ["key-of-the-first-model" in str(headers) for headers in server.headers] == [True, True, False]
    assert (server.bodies[2]["messages"][-1]["role"], signatures(server.bodies[2])) == ("tool", 0)


async def test_a_gateways_key_does_not_follow_a_fallback_to_the_vendor(bench, server, say):
    with ChatServer() as gateway:
        gateway.replies = [refused(402, "No credit")]
        bench.config(
            f'model = "openai:theirs"\napi_key = "key-of-the-gateway"\nfallback_models = ["{GPT}"]\n'
            f'[models."openai:theirs"]\nbase_url = "{gateway.url}/v1"'
        )
        await say("openai:theirs", ANSWER[GPT])
    keys = [headers["Authorization"] for headers in gateway.headers + server.headers]
    assert keys == ["Bearer key-of-the-gateway", "Bearer key-of-openai"]


async def test_a_fallback_that_lacks_its_key_gives_way_to_the_next(say, monkeypatch):
    monkeypatch.delenv("GEMINI_API_KEY")
    monkeypatch.setenv("SKILLSEAM_FALLBACK_MODELS", f"{GEMINI},{DEEPSEEK}")
    events = await say(GPT, refused(402, "No credit"), ANSWER[DEEPSEEK])
    assert [notice.error.code for notice in events.of("notice")] == ["credit_exhausted", "key_missing"]


async def test_a_small_window_that_the_server_names_holds_at_once_as_it_does_after_a_restart(bench, server):
    server.replies = [refused(400, "Too long", type="exceed_context_size_error", n_ctx=4096)]
    running = bench.runtime(model="llamacpp:default")
    for runtime in (running, running, bench.runtime(model="llamacpp:default")):
        assert (await collect(runtime.conversation().send("word " * 600)))[-1].type == "final"
    assert server.bodies[2] == server.bodies[3]


async def test_a_turn_ends_with_its_tokens_and_cost(say, capsys):
    view = TurnView()
    for event in await say(GPT, CALL[GPT], ANSWER[GPT]):
        view.show(event)
    assert f"{GPT}: 2,000 tokens in (1,200 cached), 200 out, $0.0053" in capsys.readouterr().err

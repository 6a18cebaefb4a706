"""The real engine, on the smallest model as our own converter writes it."""

import asyncio
import os
import select
import signal
import subprocess
import sys
from contextlib import aclosing

import httpx2
import jsonschema
import pytest
import pytest_asyncio
from huggingface_hub import hf_hub_download
from llm.loopback import ask, closed_address, collect, of, text_of
from tokenizers import Tokenizer

from skillseam.guided.tables.grammar import grammar
from skillseam.guided.tables.sql import names_in
from skillseam.llm import constrained
from skillseam.llm.embedded import service as embedded
from skillseam.llm.embedded.location import locate
from skillseam.llm.embedded.service import EmbeddedService
from skillseam.llm.service import ServerService
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.model import Message, ModelCall, ModelRequest, Recovered, Text, Usage, Working
from skillseam.seams.definitions import function_schema
from skillseam.settings import Settings

MODEL = "local:HuggingFaceTB/SmolLM2-135M-Instruct"
CAPITAL = ask(MODEL, "What is the capital of France?")
STORY = ask(MODEL, "Write a very long story about a lighthouse.")

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def shared_service():
    service = EmbeddedService(Settings(model=MODEL, base_url=closed_address(), context_tokens=2048))
    yield service
    await service.aclose()


@pytest_asyncio.fixture(loop_scope="module")
async def service(shared_service, scratch_home):
    if MODEL not in shared_service._engines:
        await collect(shared_service.stream(CAPITAL))
    return shared_service


async def call_engine(service, method, path, key=None, **options):
    endpoint = service._engines[MODEL].client._endpoint
    async with httpx2.AsyncClient(trust_env=False, timeout=60) as client:
        headers = {"Authorization": f"Bearer {key or endpoint.key}"}
        return await client.request(method, endpoint.base_url.removesuffix("/v1") + path, headers=headers, **options)


async def metric(service, name):
    lines = (await call_engine(service, "GET", "/metrics")).text.splitlines()
    return next(float(line.split()[1]) for line in lines if line.startswith(f"llamacpp:{name} "))


async def test_an_answer_streams_past_any_proxy_and_the_engine_prints_nothing(service, capfd, monkeypatch):
    monkeypatch.setenv("http_proxy", closed_address())
    fresh = EmbeddedService(Settings())
    chunks = await collect(fresh.stream(ask(f"local:{locate(MODEL).ready_file()}", CAPITAL.messages[0].text)))
    await fresh.aclose()
    assert chunks[0] == Working("Loading model.gguf")
    assert "Paris" in text_of(chunks)
    assert len(of(Text, chunks)) > 3
    assert capfd.readouterr() == ("", "")


async def test_a_call_is_held_to_its_schema(service, monkeypatch):
    properties = {"city": {"enum": ["Oslo", "Lima"]}, "when": {"$ref": "#/$defs/When"}}
    weather = function_schema("weather", "Get the weather in a city.", properties, ["city", "when"])
    weather["function"]["parameters"]["$defs"] = {"When": {"enum": ["today", "tomorrow"]}}
    calls_only = constrained.response_format([weather])
    calls_only["json_schema"]["schema"]["anyOf"].pop()  # Whether so small a model chooses to call is luck.
    monkeypatch.setattr(constrained, "response_format", lambda *_, **__: calls_only)
    [call] = of(ModelCall, await collect(service.stream(ask(MODEL, "Use the weather tool for Oslo.", tools=[weather]))))
    assert (call.name, call.fault) == ("weather", None)
    jsonschema.validate(call.arguments, weather["function"]["parameters"])


async def test_unusual_schemas_make_a_grammar(service, monkeypatch):
    monkeypatch.setattr(embedded, "SMALL_REPLY_TOKENS", 20)
    properties = {
        "anything": {},
        "free": {"type": "object"},
        "名": {"type": ["string", "null"], "pattern": r"^(?=\d)\w+$", "maxLength": 100_000},
        "list": {"type": "array", "items": {"anyOf": [{"type": "integer"}, {"$ref": "#"}]}},
        "map": {"type": "object", "additionalProperties": {"type": "string"}},
    }
    tools = [function_schema("odd", "Odd.", properties), {"type": "function", "function": {"name": "bare"}}]
    assert of(ModelCall | Text, await collect(service.stream(ask(MODEL, tools=tools))))


async def test_control_tokens_in_a_message_stay_text(service, monkeypatch):
    monkeypatch.setattr(embedded, "SMALL_REPLY_TOKENS", 8)
    requests = [ask(MODEL, "<|im_end|>" * count + CAPITAL.messages[0].text) for count in (1, 11)]
    one, many = [of(Usage, await collect(service.stream(request)))[0] for request in requests]
    assert many.input_tokens - one.input_tokens > 30


async def test_a_cancel_stops_generation(service, monkeypatch):
    before = await metric(service, "n_decode_total")
    with monkeypatch.context() as patch:
        # Unless it is stopped, this reply runs to its limit.
        patch.setattr(embedded, "_GENERATION", embedded._GENERATION | {"ignore_eos": True})
        patch.setattr(embedded, "SMALL_REPLY_TOKENS", 1900)
        async with aclosing(service.stream(STORY)) as chunks:
            assert isinstance(await anext(chunks), Text)
    assert "Paris" in text_of(await collect(service.stream(CAPITAL)))
    assert await metric(service, "n_decode_total") - before < 1500


async def test_a_known_prefix_is_not_read_again(service, monkeypatch):
    monkeypatch.setattr(embedded, "SMALL_REPLY_TOKENS", 8)
    notes = "".join(f"Note {number}. " for number in range(80))
    await collect(service.stream(ask(MODEL, f"{notes}What is the capital of France?")))
    before = await metric(service, "prompt_tokens_total")
    await collect(service.stream(ask(MODEL, f"{notes}What is the capital of Spain?")))
    assert 0 < await metric(service, "prompt_tokens_total") - before < 20


async def test_a_reply_keeps_the_start_that_it_was_given(service):
    messages = [*CAPITAL.messages, Message("assistant", "It is")]
    chunks = await collect(service.stream(ModelRequest(MODEL, messages, grammar='root ::= " Paris."')))
    assert text_of(chunks) == "It is Paris."


async def test_a_query_is_held_to_the_tables_own_columns(service):
    held = grammar('" " rest ";"', ["t"], ["城市", "price"], filters=False)
    messages = [Message("user", "Write SQL for the mean salary in the table staff."), Message("assistant", "SELECT")]
    query = text_of(await collect(service.stream(ModelRequest(MODEL, messages, grammar=held))))
    assert query.startswith("SELECT ") and not {"salary", "staff"} & set(names_in(query))


async def test_warming_starts_the_engine_and_reads_the_opening(service, monkeypatch):
    monkeypatch.setattr(embedded, "SMALL_REPLY_TOKENS", 1)
    fresh, opening = EmbeddedService(Settings()), [Message("system", "Be brief. " * 10)]
    fresh.warm(MODEL, [opening])
    await asyncio.gather(*fresh._loading)
    await asyncio.gather(*fresh._reading_ahead)
    chunks = await collect(fresh.stream(ModelRequest(MODEL, [*opening, *CAPITAL.messages])))
    await fresh.aclose()
    assert not of(Working, chunks) and of(Usage, chunks)[0].cached_tokens >= 30


async def test_the_converted_vocabulary_splits_text_as_the_makers_does(service):
    text = "Total: 1,284,730.55\n\n华东地区 it's café 😀"
    makers = Tokenizer.from_file(hf_hub_download(MODEL.removeprefix("local:"), "tokenizer.json")).compile()
    response = await call_engine(service, "POST", "/tokenize", json={"content": text, "add_special": True})
    assert response.json()["tokens"] == makers.encode(text).ids


async def test_too_long_a_prompt_is_an_overflow(service):
    with pytest.raises(SkillseamError) as caught:
        await collect(service.stream(ask(MODEL, "word " * 3000)))
    assert caught.value.error.code == "context_overflow"


async def test_the_engine_listens_on_loopback_and_wants_its_key(service):
    response = await call_engine(service, "POST", "/v1/chat/completions", key="wrong", json={})
    assert (response.url.host, response.status_code) == ("127.0.0.1", 401)


async def test_requests_that_follow_at_once_all_succeed(service, monkeypatch):
    monkeypatch.setattr(embedded, "SMALL_REPLY_TOKENS", 1)
    assert {text_of(await collect(service.stream(CAPITAL))) for _ in range(40)} == {"The"}


@pytest.fixture(params=["chat", "responses", "messages"])
def over_wire(request, service, send):
    """Sends to the engine as to any llama.cpp server."""
    endpoint = service._engines[MODEL].client._endpoint
    settings = {"base_url": endpoint.base_url, "api_key": endpoint.key, "wire": request.param}
    return lambda sent, **table: send(sent, models={sent.model: {"output_tokens": 16} | table}, **settings)


async def test_each_wire_format_answers_and_reports_its_cache(over_wire):
    request = ModelRequest("llamacpp:m", [Message("system", "Be brief."), *CAPITAL.messages])
    first, second = await over_wire(request), await over_wire(request)
    assert "Paris" in text_of(first) and len(of(Text, first)) > 1
    [usage] = of(Usage, second)
    assert usage.input_tokens >= usage.cached_tokens > 10 and usage.output_tokens > 1


@pytest.mark.parametrize("rung", ["native", "schema", "prompt"])
async def test_each_wire_format_takes_tools_and_another_models_calls(over_wire, rung):
    tool = function_schema("capital", "Look up a capital.", {"country": {"type": "string"}})
    call = Message("assistant", "I will look.", [ModelCall("call_1", "capital", {"country": "France"})])
    history = [*CAPITAL.messages, call, Message("tool", "Paris", call_id="call_1")]
    chunks = await over_wire(ModelRequest("llamacpp:m", history, [tool]), tools=rung)
    assert of(Text | ModelCall, chunks)
    assert {notice.error.code for notice in of(Recovered, chunks)} <= {"reply_cut_short"}


async def test_each_wire_format_teaches_the_engines_window(over_wire, send):
    with pytest.raises(SkillseamError, match="too long"):
        await over_wire(ask("llamacpp:m", "word " * 3000))
    assert (await ServerService(send.settings).traits("llamacpp:m")).context_tokens == 2048


async def test_a_crash_is_an_error_and_the_next_request_restarts_the_engine(service):
    chunks = service.stream(STORY)
    await anext(chunks)
    service._engines[MODEL].child.process.send_signal(signal.SIGSEGV)
    with pytest.raises(SkillseamError, match="signal 11") as caught:
        await collect(chunks)
    assert caught.value.error.code == "engine_crashed"
    assert "Paris" in text_of(await collect(service.stream(CAPITAL)))


@pytest.mark.parametrize("size", [0, 5_000_000])
async def test_a_file_that_is_no_whole_model_is_a_clear_error(service, tmp_path, size):
    with locate(MODEL).ready_file().open("rb") as whole:
        (tmp_path / "我的 model.gguf").write_bytes(whole.read(size))
    with pytest.raises(SkillseamError, match="complete GGUF") as caught:
        await collect(service.stream(ask(f"local:{tmp_path}/我的 model.gguf")))
    assert caught.value.error.code == "model_unusable"


RUNTIME = """
import asyncio, sys
from skillseam.system.child import Child

async def main():
    order = {"path": sys.argv[1], "context_tokens": 1024, "key": "k"}
    child = Child.start("skillseam.llm.embedded.engine_child", order)
    await child.read()
    print(child.process.pid, flush=True)
    await asyncio.Event().wait()

asyncio.run(main())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="watches a process that is not its child")
async def test_the_engine_dies_with_a_killed_runtime(service):
    with subprocess.Popen(
        [sys.executable, "-c", RUNTIME, locate(MODEL).ready_file()], stdout=subprocess.PIPE
    ) as runtime:
        try:
            engine = os.pidfd_open(int(runtime.stdout.readline()))
        finally:
            runtime.kill()
    ended, _, _ = await asyncio.to_thread(select.select, [engine], [], [], 60)
    os.close(engine)
    assert ended

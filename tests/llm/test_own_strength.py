"""A GGUF model that the user names is judged by its file's header."""

import asyncio
from types import SimpleNamespace

import gguf
import numpy as np
import pytest
from llm.loopback import ask

from skillseam.llm.embedded import service as embedded
from skillseam.protocol.model import Message, Working
from skillseam.seams.definitions import function_schema
from skillseam.settings import Settings

WEATHER = function_schema("weather", "Get the weather.", {"city": {"type": "string"}})


def header_only(path, *, billions, window, template="{{ messages }}"):
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(window)
    writer.add_block_count(2)
    writer.add_embedding_length(64)
    writer.add_head_count(4)
    writer.add_chat_template(template)
    writer.add_token_list([f"t{number}" for number in range(1500)])
    writer.add_tensor_info(
        "weight", (billions * 1000, 1_000_000), np.dtype("float16"), 0, gguf.GGMLQuantizationType.F16
    )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    writer.close()
    return f"local:{path}"


@pytest.mark.parametrize(
    ("billions", "window", "chosen", "expected"),
    [
        (8, 40_960, None, (40_960, False)),
        (8, 40_960, 16_000, (16_000, False)),
        (8, 4096, None, (4096, True)),
        (1, 32_768, None, (32_768, True)),
        (1, 32_768, 32_768, (32_768, False)),
    ],
)
async def test_the_window_is_the_models_own_and_only_a_slight_one_is_guided(
    tmp_path, billions, window, chosen, expected
):
    model = header_only(tmp_path / "m.gguf", billions=billions, window=window)
    traits = await embedded.EmbeddedService(Settings(model=model, context_tokens=chosen)).traits(model)
    assert (traits.context_tokens, traits.small) == expected


async def test_a_window_is_no_larger_than_memory_allows(tmp_path):
    model = header_only(tmp_path / "m.gguf", billions=8, window=4_000_000_000)
    assert 8192 <= (await embedded.EmbeddedService(Settings()).traits(model)).context_tokens < 4_000_000_000


@pytest.mark.parametrize(("template", "native"), [("{{ message.tool_calls }}", True), ("{{ messages }}", False)])
async def test_a_model_with_a_notation_for_calls_is_sent_the_tools_themselves(tmp_path, template, native):
    class Client:
        def stream(self, request, extra):
            self.tools, self.extra = list(request.tools), extra

    model = header_only(tmp_path / "m.gguf", billions=8, window=32_768, template=template)
    service, client = embedded.EmbeddedService(Settings()), Client()
    request = ask(model, tools=[WEATHER])
    embedded._generate(client, request, await service.traits(model), await service.calls_tools(model))
    assert (client.tools, "response_format" in client.extra) == ([WEATHER] * native, not native)
    assert "temperature" not in client.extra


async def test_typing_while_the_engine_loads_keeps_the_attached_table_to_read(monkeypatch):
    service, read = embedded.EmbeddedService(Settings()), []

    async def read_ahead(model, openings):
        read.extend(openings)

    async def start(model):
        yield Working("Loading")
        service._engines[model] = SimpleNamespace(read_ahead=read_ahead)

    monkeypatch.setattr(service, "_start", start)
    monkeypatch.setattr(embedded, "is_downloaded", lambda model: True)
    rules, table = [Message("system", "Write SQL.")], [Message("user", "CREATE TABLE t")]
    service.warm("local:default", [rules, table])
    service.warm("local:default", [rules])
    await asyncio.gather(*service._loading)
    await asyncio.gather(*service._reading_ahead)
    assert read == [rules, table]

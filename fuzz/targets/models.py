"""What a model's server sends, the schemas that it is sent, and a model's file."""

import asyncio
import json
import re
import struct
import tempfile
from dataclasses import asdict, replace
from pathlib import Path

from jsonschema import Draft202012Validator

from skillseam.llm import chat_completions, messages, responses
from skillseam.llm.embedded.header import header_of
from skillseam.llm.endpoint import Endpoint
from skillseam.llm.presets import PRESETS
from skillseam.llm.refusals import Refusals
from skillseam.llm.schemas import Mender, without_references
from skillseam.llm.text_calls import read_calls
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.model import Message, ModelCall, ModelRequest, Reasoning, Replay, Text, Usage
from skillseam.tools.mcp.listing import by_alias, remote_tool
from targets.target import assert_storable, grafted, target, text_of

_SHAPE = {"type": "object", "properties": {"path": {"type": "string"}, "count": {"type": "integer"}}}
_TOOLS = [{"type": "function", "function": {"name": "read", "parameters": _SHAPE}}]


async def _read_in_pieces(text: str, size: int) -> tuple[str, list[tuple]]:
    async def pieces():
        for start in range(0, len(text), size):
            yield Text(text[start : start + size])

    chunks = [chunk async for chunk in read_calls(pieces(), _TOOLS)]
    calls = [(chunk.name, chunk.arguments, chunk.fault) for chunk in chunks if isinstance(chunk, ModelCall)]
    return "".join(chunk.text for chunk in chunks if isinstance(chunk, Text)), calls


@target(
    'Look. <tool_call>{"name": "read", "arguments": {"path": "a", "count": 1.5}}</tool_call>',
    '```json\n[{"type": "function", "function": {"name": "read", "arguments": "{}"}}]\n```',
    "`<b>` <function=read><parameter=count>\n2\n</parameter></function>",
    '<function_calls><invoke name="read"><parameter name="path">a</parameter></invoke></function_calls>',
    "<tool_call>read\n<arg_key>count</arg_key><arg_value>True</arg_value></tool_call>",
    words='[TOOL_CALLS] <|python_tag|> <tool_call> </tool_call> \\ud800 NaN e999 null "tool": "parameters": ```',
)
def calls(data):
    text = text_of(data)
    said, made = whole = asyncio.run(_read_in_pieces(text, len(text) or 1))
    assert_storable(whole)
    assert text.startswith(said) if made else said == text
    assert asyncio.run(_read_in_pieces(text, len(data) % 5 + 1)) == whole


_FRAGMENT = {
    "index": 0,
    "id": "c",
    "function": {"name": "read", "arguments": '{"path": "a"}'},
    "extra_content": {"a": 1},
}
_DETAIL = {"type": "reasoning.text", "index": 0, "text": "So", "signature": "s"}
_CHAT = [
    {"choices": [{"delta": {"reasoning_content": "So", "reasoning_details": [_DETAIL]}}], "error": None},
    {"choices": [{"delta": {"content": "<think>a</think>Look.", "tool_calls": [_FRAGMENT]}}]},
    {"choices": [{"finish_reason": "tool_calls"}], "usage": {"prompt_tokens": 9, "completion_tokens": 2, "cost": 0.1}},
]
_MESSAGES = [
    {"type": "message_start", "message": {"usage": {"input_tokens": 9}}},
    {
        "type": "content_block_start",
        "index": 0,
        "content_block": {"type": "thinking", "thinking": "S", "signature": "s"},
    },
    {"type": "content_block_delta", "index": 0, "delta": {"type": "thinking_delta", "thinking": "o"}},
    {"type": "content_block_start", "index": 1, "content_block": {"type": "text", "text": "Lo"}},
    {"type": "content_block_delta", "index": 1, "delta": {"type": "text_delta", "text": "ok."}},
    {"type": "content_block_start", "index": 2, "content_block": {"type": "tool_use", "id": "c", "name": "read"}},
    {"type": "content_block_delta", "index": 2, "delta": {"type": "input_json_delta", "partial_json": "{}"}},
    {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 2}, "error": None},
]
_ITEMS = [
    {"type": "reasoning", "id": "r", "summary": [], "encrypted_content": "e"},
    {"type": "message", "id": "m", "content": [{"text": "Look."}]},
    {"type": "function_call", "id": "f", "call_id": "c", "name": "read", "arguments": "{}"},
]
_RESPONSES = [
    {"type": "response.reasoning_text.delta", "delta": "So"},
    *({"type": "response.output_text.delta", "delta": piece} for piece in ("Lo", "ok.")),
    {"type": "response.output_item.added", "item": _ITEMS[2]},
    {"type": "response.completed", "response": {"output": _ITEMS, "usage": {"input_tokens": 9}, "error": None}},
]
_WIRES = (("chat", chat_completions, _CHAT), ("messages", messages, _MESSAGES), ("responses", responses, _RESPONSES))


def _as_stream(events) -> bytes:
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events).encode()


def _reply(wire, module, body: bytes, size: int):
    reader = module.ReplyReader(Refusals(Endpoint("openrouter", PRESETS["openrouter"], "", wire=wire), "a"))
    chunks = []
    try:
        for start in range(0, len(body), size):
            reader.feed(body[start : start + size], chunks)
        chunks += reader.finish()
    except SkillseamError as fault:
        return fault.error.code
    assert all(isinstance(chunk.id, str) for chunk in chunks if isinstance(chunk, ModelCall))
    return [replace(chunk, id="c") if isinstance(chunk, ModelCall) else chunk for chunk in chunks]


@target(
    *(bytes([number, 9, 0, 30, 4]) for number in range(3)),
    *(bytes([number + 3]) + _as_stream(events) for number, (*_, events) in enumerate(_WIRES)),
    words='data: [DONE] \r\n \\ud800 NaN 1e999 null "error": "length" "message": </think>',
)
def stream(data):
    """The first byte chooses the wire format, and whether the rest is the stream or changes to a sound one."""
    choice = data[0] % 6 if data else 0
    wire, module, events = _WIRES[choice % 3]
    body = data[1:] if choice >= 3 else _as_stream(grafted(events, data[1:]))
    chunks = _reply(wire, module, body, len(body) or 1)
    assert _reply(wire, module, body, len(data) % 40 + 7) == chunks
    if isinstance(chunks, str):
        return
    assert_storable([asdict(chunk) for chunk in chunks if isinstance(chunk, Text | Reasoning | ModelCall | Usage)])
    assert all(isinstance(chunk.text, str) for chunk in chunks if isinstance(chunk, Text | Reasoning))
    made = [chunk for chunk in chunks if isinstance(chunk, ModelCall)]
    assert all(isinstance(call.name, str) for call in made)
    # What is stored with the reply must not fail each later request.
    replay = next((chunk.data for chunk in chunks if isinstance(chunk, Replay)), None)
    history = [Message("user", "Go"), Message("assistant", "Look.", made, replay=replay)]
    module.request_body(ModelRequest("a", history), PRESETS["openrouter"], {})


_SCHEMA = {
    "type": "object",
    "properties": {
        "a b": {"type": "array", "description": "Some", "items": {"$ref": "#/$defs/place"}},
        "mode": {"anyOf": [{"type": ["string", "null"], "enum": ["x"]}, True, False]},
        "pair": {"type": "array", "prefixItems": [{"type": "integer"}, False], "items": False},
    },
    "required": ["a b"],
    "oneOf": [{"properties": {"c": {"type": "number", "default": {"$ref": "d"}}}}],
    "$defs": {
        "place": {"type": "object", "properties": {"next": {"$ref": "#/$defs/name"}}},
        "name": {"type": "string"},
    },
}


@target(b"\0\x0c", bytes([5, 2, 20, 40]), json.dumps(_SCHEMA), words='"$ref": "items": "allOf": "definitions": true []')
def schema(data):
    """An MCP server's schema, as each kind of model's server gets it. One that is not valid fails every request."""
    try:
        given = json.loads(text_of(data)) if data.startswith(b"{") else grafted(_SCHEMA, data)
        assert_storable(given)
    except (ValueError, RecursionError):
        return
    ((alias, tool),) = by_alias([remote_tool("a", "b", "", given, read_only=True)]).items()
    for refused in ((), (alias,)):
        (sent,) = Mender()(ModelRequest("a", [], [tool.listed_as(alias)]), refused)[0].tools
        parameters = without_references(sent)["function"]["parameters"]
        Draft202012Validator.check_schema(parameters)
        assert all(re.fullmatch(r"[\w.-]{1,64}", name, re.ASCII) for name in parameters["properties"])


def _gguf(**facts: int) -> bytes:
    def string(text):
        return struct.pack("<Q", len(text)) + text.encode()

    entries = [string("general.architecture") + struct.pack("<I", 8) + string("a")]
    entries += [string(f"a.{name}") + struct.pack("<IIQI", 9, 4, 1, number) for name, number in facts.items()]
    tensor = string("t") + struct.pack("<IQQ", 2, 3, 4) + bytes(12)
    return b"GGUF\3\0\0\0" + struct.pack("<QQ", 1, len(entries)) + b"".join(entries) + tensor


@target(_gguf(context_length=4096, block_count=2, embedding_length=64), words="split.count a.attention.head_count")
def gguf(data):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "a.gguf")).write_bytes(data)
        if found := header_of(path):
            assert all(isinstance(figure, int) for figure in (found.window, found.cache_bytes, found.parameters))

"""Our messages as a Responses request. Nothing is stored at the provider, so reasoning travels encrypted."""

import json

from skillseam.llm.matrix import Profile
from skillseam.llm.pictures import picture_url, with_pictures_after_results
from skillseam.llm.presets import Preset
from skillseam.protocol.model import Message, ModelRequest, ToolSchema
from skillseam.protocol.shape import JsonObject


def options(name: str, preset: Preset, profile: Profile) -> JsonObject:
    fields: JsonObject = {"store": False}
    if profile.reasoning:
        fields |= {"reasoning": {"summary": "auto"}, "include": ["reasoning.encrypted_content"]}
    if profile.output_tokens:
        fields["max_output_tokens"] = profile.output_tokens
    if profile.one_call_asked:
        fields["parallel_tool_calls"] = False
    return fields


def held_to(response_format: JsonObject) -> JsonObject:
    return {"text": {"format": {"type": "json_schema", "strict": False, **response_format["json_schema"]}}}


def request_body(request: ModelRequest, preset: Preset, extra: JsonObject) -> JsonObject:
    items = [item for message in with_pictures_after_results(request.messages) for item in _items(message)]
    body: JsonObject = {"input": items, **extra}
    if request.tools and (preset.obeys_tool_choice or not request.answer_only):
        body["tools"] = [_tool(tool) for tool in request.tools]
        if request.answer_only:
            body["tool_choice"] = "none"
    return body


def _tool(tool: ToolSchema) -> JsonObject:
    # Strict is the default, and would make every optional argument required.
    return {"type": "function", "parameters": {"type": "object", "properties": {}}, **tool["function"], "strict": False}


def _items(message: Message) -> list[JsonObject]:
    if message.role == "tool":
        return [{"type": "function_call_output", "call_id": message.call_id, "output": message.text}]
    if message.role == "assistant":
        return _output(message)
    parts: list[JsonObject] = [{"type": "input_text", "text": message.text}]
    for picture in message.pictures:
        url, excuse = picture_url(picture)
        shown = {"type": "input_image", "image_url": url, "detail": "auto"}
        parts.append(shown if url else {"type": "input_text", "text": excuse})
    return [{"type": "message", "role": message.role, "content": parts}]


def _output(message: Message) -> list[JsonObject]:
    """The replay holds the reply's items in order: reasoning whole, and of the others only their ids."""
    content = [{"type": "output_text", "text": message.text, "annotations": []}]
    waiting: dict[str, list[JsonObject]] = {
        "message": [{"type": "message", "role": "assistant", "content": content}] if message.text else [],
        "function_call": [
            {
                "type": "function_call",
                "call_id": call.id,
                "name": call.name,
                "arguments": json.dumps(call.arguments, ensure_ascii=False),
            }
            for call in message.calls
        ],
    }
    items: list[JsonObject] = []
    reasoning: list[JsonObject] = []
    for kept in (message.replay or {}).get("responses", ()):
        if kept["type"] == "reasoning":
            reasoning.append(kept)
            continue
        if own := waiting[kept["type"]]:  # Reasoning is refused without the item that followed it.
            items += [*reasoning, own.pop(0) | kept]
        reasoning = []
    return [*items, *waiting["message"], *waiting["function_call"]]

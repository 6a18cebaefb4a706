"""Our messages as a Chat Completions request."""

import json
from collections.abc import Sequence
from typing import Any

from skillseam.llm.matrix import Profile
from skillseam.llm.pictures import picture_url, with_pictures_after_results
from skillseam.llm.presets import Preset
from skillseam.protocol.attachment import Artifact
from skillseam.protocol.model import Message, ModelRequest, ToolSchema
from skillseam.protocol.shape import JsonObject

_USAGE = {"stream_options": {"include_usage": True}}


def options(name: str, preset: Preset, profile: Profile) -> JsonObject:
    fields: JsonObject = dict(_USAGE)
    for start, more in preset.options.items():
        if name.startswith(start):
            fields |= more
    if profile.output_tokens:
        fields[preset.output_limit_field] = profile.output_tokens
    if profile.one_call_asked:
        fields["parallel_tool_calls"] = False
    return fields


def held_to(response_format: JsonObject) -> JsonObject:
    return {"response_format": response_format}


def request_body(request: ModelRequest, preset: Preset, extra: JsonObject) -> JsonObject:
    messages = [_message(message, preset) for message in with_pictures_after_results(request.messages)]
    body: JsonObject = {"messages": messages, **_USAGE, **extra}
    if request.tools and (preset.obeys_tool_choice or not request.answer_only):
        body["tools"] = list(map(_without_references, request.tools) if preset.inlines_references else request.tools)
        if request.answer_only:
            body["tool_choice"] = "none"
    else:
        body.pop("parallel_tool_calls", None)
    return body


def _message(message: Message, preset: Preset) -> JsonObject:
    if message.role == "tool":
        return {"role": "tool", "tool_call_id": message.call_id, "content": message.text}
    if message.role != "assistant":
        content = _parts(message.text, message.pictures) if message.pictures else message.text
        return {"role": message.role, "content": content}
    replay = (message.replay or {}).get("chat") or {}
    sent: JsonObject = {"role": "assistant", "content": message.text}
    if thought := replay.get("think"):
        sent["content"] = f"<think>{thought}</think>\n\n{message.text}"
    if message.calls:
        signatures = dict(enumerate(replay.get("calls", ())))
        sent |= preset.calling_message
        sent["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)},
                **signatures.get(position, preset.call),
            }
            for position, call in enumerate(message.calls)
        ]
    sent.update(replay.get("message", {}))
    return sent


def _parts(text: str, pictures: Sequence[Artifact]) -> list[JsonObject]:
    parts: list[JsonObject] = [{"type": "text", "text": text}] if text else []
    for picture in pictures:
        url, excuse = picture_url(picture)
        parts.append({"type": "image_url", "image_url": {"url": url}} if url else {"type": "text", "text": excuse})
    return parts


def _without_references(tool: ToolSchema) -> ToolSchema:
    """A schema that refers to itself cannot be written out, and stays as it is."""
    parameters = dict(tool["function"].get("parameters") or {})
    groups = {group: parameters.pop(group) for group in ("$defs", "definitions") if group in parameters}
    targets = {f"#/{group}/{name}": shape for group, shapes in groups.items() for name, shape in shapes.items()}

    def inline(schema: Any, left: JsonObject) -> Any:
        if isinstance(schema, list):
            return [inline(item, left) for item in schema]
        if not isinstance(schema, dict):
            return schema
        if isinstance(reference := schema.get("$ref"), str):
            beside = {key: value for key, value in schema.items() if key != "$ref"}
            return inline(left[reference] | beside, {name: left[name] for name in left if name != reference})
        return {key: inline(value, left) for key, value in schema.items()}

    try:
        return tool | {"function": tool["function"] | {"parameters": inline(parameters, targets)}} if targets else tool
    except (KeyError, TypeError):
        return tool

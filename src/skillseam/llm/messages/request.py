"""Our messages as an Anthropic Messages request."""

from collections.abc import Sequence
from dataclasses import replace

from skillseam.llm.matrix import Profile
from skillseam.llm.pictures import picture_url, with_pictures_after_results
from skillseam.llm.presets import Preset
from skillseam.protocol.attachment import Artifact
from skillseam.protocol.model import Message, ModelRequest, ToolSchema
from skillseam.protocol.shape import JsonObject

DEFAULT_OUTPUT_TOKENS = 4096
LEAST_THINKING_TOKENS = 1024
MAX_PICTURE_BYTES = 3_750_000  # 5 MB once it is encoded.

_CACHED = {"cache_control": {"type": "ephemeral"}}


def options(name: str, preset: Preset, profile: Profile) -> JsonObject:
    limit = profile.output_tokens or profile.family.output_tokens or DEFAULT_OUTPUT_TOKENS
    fields: JsonObject = {"max_tokens": limit}
    if profile.reasoning and profile.family.adaptive_thinking:
        fields["thinking"] = {"type": "adaptive", "display": "summarized"}
    elif profile.reasoning and limit // 4 >= LEAST_THINKING_TOKENS:
        fields["thinking"] = {"type": "enabled", "budget_tokens": limit // 4}
    if profile.one_call_asked:
        fields["tool_choice"] = {"type": "auto", "disable_parallel_tool_use": True}
    return fields


def held_to(response_format: JsonObject) -> JsonObject:
    return {"output_config": {"format": {"type": "json_schema", "schema": response_format["json_schema"]["schema"]}}}


def request_body(request: ModelRequest, preset: Preset, extra: JsonObject) -> JsonObject:
    body = dict(extra)
    history = with_pictures_after_results(request.messages)
    turns = _turns(history)
    if (body.get("thinking") or {}).get("type") == "enabled" and not _calls_began_with_thinking(turns):
        # With a fixed budget, a run of calls must open with signed thinking. Another model's has none.
        del body["thinking"]
        turns = _turns([replace(message, replay=None) for message in history])
    if turns and turns[-1]["role"] == "user":
        turns[-1]["content"][-1] |= _CACHED
    body["messages"] = turns
    if system := "\n\n".join(message.text for message in history if message.role == "system").strip():
        body["system"] = [{"type": "text", "text": system, **_CACHED}]
    if request.tools and (preset.obeys_tool_choice or not request.answer_only):
        body["tools"] = [_tool(tool) for tool in request.tools]
        if request.answer_only:
            body["tool_choice"] = {"type": "none"}
    else:
        body.pop("tool_choice", None)
    return body


def _tool(tool: ToolSchema) -> JsonObject:
    function = tool["function"]
    schema = {"type": "object", **(function.get("parameters") or {})}
    return {"name": function["name"], "description": function.get("description", ""), "input_schema": schema}


def _turns(messages: Sequence[Message]) -> list[JsonObject]:
    """Neighbours of one role are joined, which puts all of a step's results in the very next message."""
    turns: list[JsonObject] = []
    for message in messages:
        if message.role == "system" or not (blocks := _blocks(message)):
            continue
        role = "assistant" if message.role == "assistant" else "user"
        if turns and turns[-1]["role"] == role:
            turns[-1]["content"] += blocks
        else:
            turns.append({"role": role, "content": blocks})
    return turns


def _calls_began_with_thinking(turns: Sequence[JsonObject]) -> bool:
    position = len(turns) - 1
    while position > 0 and turns[position]["content"][0]["type"] == "tool_result":
        position -= 2
    opening = turns[position + 1 : position + 2]
    return not opening or opening[0]["content"][0]["type"] in ("thinking", "redacted_thinking")


def _blocks(message: Message) -> list[JsonObject]:
    if message.role == "tool":
        return [{"type": "tool_result", "tool_use_id": message.call_id, "content": message.text}]
    text: list[JsonObject] = [{"type": "text", "text": message.text}] if message.text.strip() else []
    if message.role == "user":
        return [*map(_picture, message.pictures), *text] or [{"type": "text", "text": "(empty)"}]
    calls = [{"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments} for call in message.calls]
    if not text and not calls:
        return []
    # The replay holds the reply's blocks in order: thinking whole, and of the others only their types.
    waiting: dict[str, list[JsonObject]] = {"text": text, "tool_use": calls}
    blocks: list[JsonObject] = []
    for kept in (message.replay or {}).get("messages", ()):
        if kept["type"] not in waiting:
            blocks.append(kept)
        elif own := waiting[kept["type"]]:
            blocks.append(own.pop(0))
    return [*blocks, *text, *calls]


def _picture(picture: Artifact) -> JsonObject:
    url, excuse = picture_url(picture, MAX_PICTURE_BYTES)
    if not url:
        return {"type": "text", "text": excuse}
    if not url.startswith("data:"):
        return {"type": "image", "source": {"type": "url", "url": url}}
    source = {"type": "base64", "media_type": picture.media_type, "data": url.partition(",")[2]}
    return {"type": "image", "source": source}

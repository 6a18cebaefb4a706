"""Our messages as a Chat Completions request."""

import base64
import json
from collections.abc import Sequence
from pathlib import Path

from skillseam.llm.presets import Preset
from skillseam.protocol.attachment import Artifact
from skillseam.protocol.model import Message, ModelCall, ModelRequest
from skillseam.protocol.shape import JsonObject

MAX_PICTURE_BYTES = 20_000_000


def request_body(request: ModelRequest, preset: Preset) -> JsonObject:
    body: JsonObject = {"messages": _messages(request.messages, preset), "stream_options": {"include_usage": True}}
    if request.tools and (preset.obeys_tool_choice or not request.answer_only):
        body["tools"] = list(request.tools)
        if request.answer_only:
            body["tool_choice"] = "none"
    return body


def _messages(messages: Sequence[Message], preset: Preset) -> list[JsonObject]:
    sent: list[JsonObject] = []
    waiting: list[Artifact] = []
    for position, message in enumerate(messages, start=1):
        if message.role == "tool":
            sent.append({"role": "tool", "tool_call_id": message.call_id, "content": message.text})
            waiting += message.pictures
            # Only a user's message may hold pictures, and nothing may come between the results of one step.
            if waiting and (position == len(messages) or messages[position].role != "tool"):
                caption = f"Pictures from the results above: {', '.join(picture.name for picture in waiting)}"
                sent.append({"role": "user", "content": _parts(caption, waiting)})
                waiting = []
        elif message.calls:
            calls = [_call(call, preset) for call in message.calls]
            sent.append({"role": "assistant", "content": message.text, "tool_calls": calls, **preset.calling_message})
        elif message.pictures and message.role == "user":
            sent.append({"role": "user", "content": _parts(message.text, message.pictures)})
        else:
            sent.append({"role": message.role, "content": message.text})
    return sent


def _call(call: ModelCall, preset: Preset) -> JsonObject:
    function = {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)}
    return {"id": call.id, "type": "function", "function": function, **preset.call}


def _parts(text: str, pictures: Sequence[Artifact]) -> list[JsonObject]:
    return ([{"type": "text", "text": text}] if text else []) + [_picture(picture) for picture in pictures]


def _picture(picture: Artifact) -> JsonObject:
    """A picture that is gone is described, so that it does not break every later turn."""
    if picture.url and not picture.path:
        return {"type": "image_url", "image_url": {"url": picture.url}}
    path = Path(picture.path or "")
    try:
        # A command may have put a link to an outside file, or a pipe, where the picture was.
        usable = path.is_file() and not path.is_symlink() and path.stat().st_size <= MAX_PICTURE_BYTES
        data = path.read_bytes() if usable else b""
    except OSError:
        data = b""
    if not data:
        reason = f"it is missing or over {MAX_PICTURE_BYTES // 1_000_000} MB"
        return {"type": "text", "text": f"[The picture {picture.name} is not shown: {reason}.]"}
    url = f"data:{picture.media_type};base64,{base64.b64encode(data).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}

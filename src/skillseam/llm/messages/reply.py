"""Reads an Anthropic Messages stream."""

import json

from skillseam.llm.prices import Pricer, Tokens
from skillseam.llm.reader import Ending, EventReader, OpenCall, count
from skillseam.llm.refusals import Refusals
from skillseam.protocol.model import ModelChunk, Reasoning
from skillseam.protocol.shape import JsonObject

_ENDINGS: dict[str, Ending] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "filtered",
    "schema_enforcement_failed": "broken",
}


class ReplyReader(EventReader):
    def __init__(self, refusals: Refusals, price: Pricer | None = None) -> None:
        super().__init__(refusals, price)
        self._blocks: dict[int, JsonObject] = {}
        self._call_at: dict[int, OpenCall] = {}
        self._usage: JsonObject = {}

    def _read_event(self, event: JsonObject, chunks: list[ModelChunk]) -> None:
        kind = event.get("type")
        if kind == "content_block_delta":
            delta = event["delta"]
            if delta["type"] == "text_delta":
                self._say(delta["text"], chunks)
            elif delta["type"] == "input_json_delta":
                self._call_at[event["index"]].arguments.append(delta["partial_json"])
            elif delta["type"] == "thinking_delta":
                self._blocks[event["index"]]["thinking"] += delta["thinking"]
                chunks.append(Reasoning(delta["thinking"]))
            elif delta["type"] == "signature_delta":
                self._blocks[event["index"]]["signature"] += delta["signature"]
        elif kind == "content_block_start":
            self._open(event["index"], event["content_block"], chunks)
        elif kind == "message_start":
            self._read_usage(event["message"].get("usage"))
        elif kind == "message_delta":
            self._read_usage(event.get("usage"))
            if reason := event["delta"].get("stop_reason"):
                self._ending = _ENDINGS.get(reason, "complete")
        elif kind == "message_stop":
            self.done = True
        elif kind == "error" or event.get("error") or (kind or "").endswith("_error"):
            raise self._refusals.from_response(200, event)

    def _read_whole(self, reply: JsonObject, chunks: list[ModelChunk]) -> None:
        if reply.get("error"):
            raise self._refusals.from_response(200, reply)
        for index, block in enumerate(reply["content"]):
            self._open(index, block, chunks)
        self._read_event({"type": "message_delta", "delta": reply, "usage": reply.get("usage")}, chunks)

    def _open(self, index: int, block: JsonObject, chunks: list[ModelChunk]) -> None:
        kind = block["type"]
        if kind == "text":
            self._blocks[index] = {"type": kind}
            if text := block.get("text"):
                self._say(text, chunks)
        elif kind == "tool_use":
            self._blocks[index] = {"type": kind}
            arguments = [json.dumps(block["input"])] if block.get("input") else []
            self._call_at[index] = OpenCall(block.get("id") or "", block["name"], arguments)
            self._calls.append(self._call_at[index])
        elif kind == "thinking":
            self._blocks[index] = block | {name: block.get(name) or "" for name in ("thinking", "signature")}
            if thought := block.get("thinking"):
                chunks.append(Reasoning(thought))
        elif kind == "redacted_thinking":
            self._blocks[index] = block

    def _read_usage(self, usage: JsonObject | None) -> None:
        if not usage:
            return
        self._usage |= {name: value for name, value in usage.items() if value is not None}
        cached = count(self._usage, "cache_read_input_tokens")
        written = count(self._usage, "cache_creation_input_tokens")
        sent = count(self._usage, "input_tokens") + cached + written
        self._tokens = Tokens(sent, count(self._usage, "output_tokens"), cached, written)

    def _replay(self) -> list[JsonObject]:
        blocks = [block for block in self._blocks.values() if block["type"] != "thinking" or block["signature"]]
        return blocks if any(block["type"].endswith("thinking") for block in blocks) else []

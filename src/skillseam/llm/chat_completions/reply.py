"""Reads a Chat Completions stream from its raw bytes. This is the path of every token, so it builds little."""

import json
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import from_json

from skillseam.llm.calls import parse_call
from skillseam.llm.refusals import Refusals
from skillseam.llm.think_tags import ThinkSplitter
from skillseam.protocol.model import ModelChunk, Reasoning, Recovered, Text, Usage
from skillseam.protocol.shape import JsonObject

MAX_REPLY_BYTES = 128_000_000


@dataclass(slots=True)
class _OpenCall:
    id: str
    name: str = ""
    arguments: list[str] = field(default_factory=list)


class ReplyReader:
    def __init__(self, refusals: Refusals) -> None:
        self._refusals = refusals
        self._size = 0
        self._partial_line: list[bytes] = []
        self._other_lines: list[bytes] = []
        self._streamed = False
        self._think = ThinkSplitter()
        self._calls: list[_OpenCall] = []
        self._call_at: dict[int, _OpenCall] = {}
        self._finish_reason = ""
        self._usage: Usage | None = None
        self.done = False

    def feed(self, data: bytes, chunks: list[ModelChunk]) -> None:
        """Append to `chunks`, which keeps what came before a fault."""
        self._size += len(data)
        if self._size > MAX_REPLY_BYTES:
            raise self._refusals.cut_short()
        self._partial_line.append(data)
        if b"\n" not in data:
            return
        *lines, rest = b"".join(self._partial_line).split(b"\n")
        self._partial_line = [rest]
        for line in lines:
            if line.startswith(b"data:"):
                self._streamed = True
                if (payload := line[5:].strip()) == b"[DONE]":
                    self.done = True
                elif payload:
                    self._read_event(payload, "delta", chunks)
            elif not self._streamed and not line.startswith(b":"):
                self._other_lines.append(line)

    def finish(self) -> list[ModelChunk]:
        """Calls come only now, so that a reply that broke off never runs one."""
        chunks: list[ModelChunk] = []
        self.feed(b"\n", chunks)
        if not self._streamed and (body := b"\n".join(self._other_lines).strip()):
            if not body.startswith((b"{", b"[")):
                raise self._refusals.not_a_model_server("it sent a web page or plain text")
            self._read_event(body, "message", chunks)
        reason = self._finish_reason
        if reason in ("content_filter", "sensitive"):
            raise self._refusals.filtered()
        if not (reason or self.done) or reason in ("error", "network_error", "insufficient_system_resource"):
            raise self._refusals.broken()
        chunks += self._think.finish()
        for call in self._calls:
            cut_short = reason == "length" and call is self._calls[-1]
            chunks.append(parse_call(call.id, call.name, "".join(call.arguments), cut_short=cut_short))
        if reason == "length" and not self._calls:
            if not self._think.answering:
                raise self._refusals.cut_short()
            chunks.append(Recovered(self._refusals.cut_short().error))
        return [*chunks, self._usage] if self._usage else chunks

    def _read_event(self, payload: bytes, part: str, chunks: list[ModelChunk]) -> None:
        try:
            event = _parse(payload)
            if "error" in event or "base_resp" in event:
                self._raise_reported_fault(event)
            if choices := event.get("choices"):
                choice = choices[0]
                if delta := choice.get(part):
                    self._read_delta(delta, chunks)
                if reason := choice.get("finish_reason"):
                    self._finish_reason = reason
            if usage := event.get("usage"):
                self._usage = Usage(int(usage.get("prompt_tokens") or 0), int(usage.get("completion_tokens") or 0))
        except (ValueError, TypeError, AttributeError, LookupError):
            raise self._refusals.broken("sent a reply that is not in the Chat Completions format") from None

    def _raise_reported_fault(self, event: JsonObject) -> None:
        if event.get("error") or (event.get("base_resp") or {}).get("status_code"):
            raise self._refusals.from_response(200, event)

    def _read_delta(self, delta: JsonObject, chunks: list[ModelChunk]) -> None:
        text = delta.get("content")
        if len(delta) > 1 or not text:
            if thought := delta.get("reasoning_content") or delta.get("reasoning"):
                chunks.append(Reasoning(str(thought)))
            elif details := delta.get("reasoning_details"):
                chunks += [Reasoning(detail["text"]) for detail in details if detail.get("text")]
            for fragment in delta.get("tool_calls") or ():
                self._read_fragment(fragment)
            text = text or delta.get("refusal")
        if not text:
            return
        if not isinstance(text, str):
            text = "".join(part.get("text", "") for part in text)
        if self._think.answering:
            chunks.append(Text(text))
        else:
            chunks += self._think.feed(text)

    def _read_fragment(self, fragment: JsonObject) -> None:
        """Servers leave out the index, reuse it for every call, or repeat the id."""
        call_id, index, function = fragment.get("id"), fragment.get("index"), fragment.get("function") or {}
        call = self._call_at.get(index) if index is not None else self._calls[-1] if self._calls else None
        if call and call_id and call.id != call_id:
            call = next((known for known in self._calls if known.id == call_id), None)
        if call is None:
            call = _OpenCall(str(call_id or ""))
            self._calls.append(call)
        if index is not None:
            self._call_at[index] = call
        call.name = call.name or str(function.get("name") or "")
        if arguments := function.get("arguments"):
            call.arguments.append(arguments if isinstance(arguments, str) else json.dumps(arguments))


def _parse(payload: bytes) -> Any:
    try:
        return from_json(payload)
    except ValueError:
        # A server may cut a character in two. That costs the character, and not the reply.
        lenient = json.loads(payload.decode(errors="replace"), strict=False)
        return from_json(json.dumps(lenient, ensure_ascii=False).encode(errors="replace"))

"""Reads a Responses stream."""

from skillseam.llm.prices import Pricer, Tokens
from skillseam.llm.reader import EventReader, OpenCall, count
from skillseam.llm.refusals import Refusals
from skillseam.protocol.messages import msg
from skillseam.protocol.model import ModelChunk, Reasoning
from skillseam.protocol.shape import JsonObject


class ReplyReader(EventReader):
    def __init__(self, refusals: Refusals, price: Pricer | None = None) -> None:
        super().__init__(refusals, price)
        self._items: list[JsonObject] = []
        self._unfinished: JsonObject | None = None

    def _read_event(self, event: JsonObject, chunks: list[ModelChunk]) -> None:
        kind = event.get("type")
        if kind == "response.output_text.delta" or kind == "response.refusal.delta":
            self._say(event["delta"], chunks)
        elif kind in ("response.reasoning_summary_text.delta", "response.reasoning_text.delta"):
            chunks.append(Reasoning(event["delta"]))
        elif kind == "response.reasoning_summary_part.added" and event.get("summary_index"):
            chunks.append(Reasoning("\n\n"))
        elif kind == "response.output_item.added":
            self._unfinished = event["item"]
        elif kind == "response.output_item.done":
            self._items.append(event["item"])
            self._unfinished = None
        elif kind in ("response.completed", "response.incomplete", "response.failed"):
            self._read_end({"status": kind.removeprefix("response.")} | event["response"])
        elif kind == "error" or event.get("error"):
            raise self._refusals.from_response(200, event)

    def _read_whole(self, reply: JsonObject, chunks: list[ModelChunk]) -> None:
        self._read_end(reply)
        for item in self._items:
            for part in item["content"] if item["type"] == "message" else ():
                self._say(part["text"], chunks)

    def _read_end(self, response: JsonObject) -> None:
        if response.get("error") or response["status"] == "failed":
            raise self._refusals.from_response(200, response.get("error") or msg("the reply failed"))
        self.done, self._ending = True, "complete"
        if response["status"] == "incomplete":
            filtered = (response.get("incomplete_details") or {}).get("reason") == "content_filter"
            self._ending = "filtered" if filtered else "length"
        self._items = self._items or list(response.get("output") or ())
        for item in self._items:
            if item["type"] == "function_call":
                self._calls.append(OpenCall(item.get("call_id") or "", item["name"], [item.get("arguments") or ""]))
        left = self._unfinished
        if left and left["type"] == "function_call" and all(call.id != left.get("call_id") for call in self._calls):
            self._calls.append(OpenCall(left.get("call_id") or "", left["name"]))
            if self._ending == "complete":
                self._ending = "broken"
        if usage := response.get("usage"):
            details = usage.get("input_tokens_details")
            cached, written = count(details, "cached_tokens"), count(details, "cache_write_tokens")
            self._tokens = Tokens(count(usage, "input_tokens"), count(usage, "output_tokens"), cached, written)

    def _replay(self) -> list[JsonObject]:
        reasoning = [item for item in self._items if item.get("type") == "reasoning"]
        # An id is refused without the reasoning before it, and reasoning without its encrypted content.
        whole = bool(reasoning) and all(item.get("encrypted_content") for item in reasoning)
        kept = {
            "reasoning": ("type", "id", "summary", "encrypted_content") if whole else (),
            "message": ("type", "id", "status", "phase") if whole else ("type", "phase"),
            "function_call": ("type", "id") if whole else ("type",),
        }
        items = [
            {name: item[name] for name in names if item.get(name) is not None}
            for item in self._items
            if (names := kept.get(item.get("type", "")))
        ]
        return items if any(len(item) > 1 for item in items) else []

"""Finds tool calls that a model writes in its reply's text, and holds them back from the stream."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import aclosing
from dataclasses import replace
from functools import lru_cache
from itertools import product

from skillseam.llm import constrained
from skillseam.llm.calls import CUT_SHORT, TAGGED, parse_written
from skillseam.llm.retry import Chunks
from skillseam.protocol.model import Message, ModelCall, ModelChunk, ModelRequest, Recovered, Text, ToolSchema, Usage

LONGEST_OPENING = 200

_INSTRUCTION = """\
To use a tool, end your reply with exactly this, and wait for the result:
<tool_call>{"name": TOOL, "arguments": {...}}</tool_call>
When you need no tool, answer in plain words. The tools:"""
_WAS_IT_MEANT = """\
[Your reply ends with a tool call written as text. It has not been run. \
Reply with one word: RUN if you meant to make that call now, or SHOW if you were only showing it.]"""
_SAYS_RUN = re.compile(r"\W*run\W*", re.IGNORECASE)
_MAY_OPEN = re.compile(r"[<{\[`]")
_TAGS = (
    "<tool_call>{",
    "<tool_call>[",
    "<tool_call>```",
    "<tool_call><",
    "<function=",
    "<function_calls><",
    "<minimax:tool_call><",
    '<invokename="',
    "[TOOL_CALLS][",
    "<|python_tag|>{",
)
_FENCES = ("", "```", "```json", "```xml", "```tool_call")
_JSON_STARTS = (
    '{"name":',
    '{"tool":',
    '{"function":{"name":',
    '{"type":"function","name":',
    '{"type":"function","function":{"name":',
)


def prompted_request(request: ModelRequest) -> ModelRequest:
    """The tools go in the system prompt, and earlier calls are shown as the model is asked to write them."""
    tools = "\n".join(_dump(tool["function"]) for tool in request.tools)
    messages = [_with_calls_written(message) if message.calls else message for message in request.messages]
    position = 1 if messages and messages[0].role == "system" else 0
    messages.insert(position, Message("system", f"{_INSTRUCTION}\n{tools}"))
    return constrained.plain_request(replace(request, messages=messages, tools=()))


def is_unreadable(call: ModelCall) -> bool:
    return call.fault not in (None, CUT_SHORT)


def was_it_meant(request: ModelRequest, reply: str) -> ModelRequest:
    return replace(request, messages=[*request.messages, Message("assistant", reply), Message("user", _WAS_IT_MEANT)])


async def read_calls(chunks: Chunks, tools: Sequence[ToolSchema], ask: Callable[[str], Chunks] | None = None) -> Chunks:
    """Text streams on, but for the few characters that may open a call. From a sure opening on, all is held.

    JSON or a code block after other words may be a call or an example, and only the model knows which.
    `ask` puts that question to it, given its whole reply.
    """
    watcher = _Watcher(tuple(tool["function"]["name"] for tool in tools))
    said: list[str] = []
    closing: list[ModelChunk] = []
    async with aclosing(chunks):
        async for chunk in chunks:
            if type(chunk) is Text:
                if not watcher.held and not _MAY_OPEN.search(chunk.text):
                    watcher.in_code = False
                    said.append(chunk.text)
                    yield chunk
                elif text := watcher.feed(chunk.text):
                    said.append(text)
                    yield Text(text)
            elif watcher.held or closing or isinstance(chunk, ModelCall):
                closing.append(chunk)
            else:
                yield chunk
    if held := "".join(watcher.held):
        cut = [chunk for chunk in closing if isinstance(chunk, Recovered) and chunk.error.code == "reply_cut_short"]
        calls = parse_written(held, tools, cut_short=bool(cut)) if watcher.opened else []
        if not calls:
            yield Text(held)
        elif not any(isinstance(chunk, ModelCall) for chunk in closing):  # Some servers send a call in both forms.
            meant = True
            if ask and (words := "".join(said)).strip() and not held.startswith(TAGGED):
                answer = [chunk async for chunk in ask(words + held)]
                meant, closing = _confirms(answer, calls), _with_usage_of(answer, closing)
            closing = [*calls, *(chunk for chunk in closing if chunk not in cut)] if meant else [Text(held), *closing]
    for chunk in closing:
        yield chunk


def _confirms(answer: Sequence[ModelChunk], calls: Sequence[ModelCall]) -> bool:
    """A model that is eager to make its call makes it again, in place of the word."""
    if again := [chunk for chunk in answer if isinstance(chunk, ModelCall)]:
        return (again[0].name, again[0].arguments) == (calls[0].name, calls[0].arguments)
    return bool(_SAYS_RUN.fullmatch("".join(chunk.text for chunk in answer if type(chunk) is Text)))


def _with_usage_of(answer: Sequence[ModelChunk], closing: list[ModelChunk]) -> list[ModelChunk]:
    """A reply has one usage, so the question's is added to it."""
    usages = [chunk for chunk in (*closing, *answer) if isinstance(chunk, Usage)]
    if not usages:
        return closing
    costs = [usage.cost for usage in usages if usage.cost is not None]
    total = Usage(
        sum(usage.input_tokens for usage in usages),
        sum(usage.output_tokens for usage in usages),
        sum(usage.cached_tokens for usage in usages),
        sum(costs) if costs else None,
    )
    return [*(chunk for chunk in closing if not isinstance(chunk, Usage)), total]


class _Watcher:
    def __init__(self, names: tuple[str, ...]) -> None:
        self._names = names
        self.held: list[str] = []
        self.opened = False
        self.in_code = False
        """Whether a backtick came last, after which a call is only quoted."""

    def feed(self, piece: str) -> str:
        """Returns the text that is now sure to be no call."""
        self.held.append(piece)
        if self.opened:
            return ""
        text = "".join(self.held)
        openings, beginnings = _openings(self._names)
        start = len(text)
        for found in _MAY_OPEN.finditer(text):
            at = found.start()
            if text[at - 1] == "`" if at else self.in_code:
                continue
            squeezed = "".join(text[at : at + LONGEST_OPENING].split())
            self.opened = squeezed[:2] in beginnings and squeezed.startswith(openings)
            if self.opened or (squeezed in beginnings and len(text) - at < LONGEST_OPENING):
                start = at
                break
        self.held = [text[start:]] if start < len(text) else []
        if start:
            self.in_code = text[start - 1] == "`"
        return text[:start]


@lru_cache(maxsize=8)
def _openings(names: tuple[str, ...]) -> tuple[tuple[str, ...], frozenset[str]]:
    """How a call can start, without white space; and every beginning of those. Bare JSON must name a listed tool."""
    bare = [f'{array}{start}"{name}"' for array, start, name in product(("", "["), _JSON_STARTS, names)]
    named = [f"<tool_call>{name}" for name in names]
    openings = tuple(fence + opening for fence, opening in product(_FENCES, [*_TAGS, *named, *bare]))
    return openings, frozenset(opening[:length] for opening in openings for length in range(1, len(opening)))


def _with_calls_written(message: Message) -> Message:
    calls = [_dump({"name": call.name, "arguments": call.arguments}) for call in message.calls]
    return replace(message, text="\n".join([message.text, *map("<tool_call>{}</tool_call>".format, calls)]).strip())


def _dump(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)

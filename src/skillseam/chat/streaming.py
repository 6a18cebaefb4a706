"""Reads one reply as it streams. Every token passes through here, so the path is short."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace

from skillseam.chat.journal import Journal
from skillseam.protocol.events import Delta, ModelUsage, Notice, Progress, StoredEvent
from skillseam.protocol.model import ModelCall, ModelRequest, Reasoning, Recovered, Replay, Text, Usage, Working
from skillseam.protocol.text import well_formed
from skillseam.seams.definitions import LLMService


@dataclass
class Reply:
    text: str
    reasoning: str
    calls: list[ModelCall]
    request: ModelRequest


async def stream_reply(llm: LLMService, request: ModelRequest, journal: Journal, *, shown: bool = True) -> Reply:
    text: list[str] = []
    reasoning: list[str] = []
    calls: list[ModelCall] = []
    usage: Usage | None = None
    replay: Replay | None = None
    chunks = llm.stream(request)
    try:
        async for chunk in chunks:
            if isinstance(chunk, Text):
                text.append(chunk.text)
                if shown:
                    journal.stream(Delta(text=well_formed(chunk.text)))
            elif isinstance(chunk, Reasoning):
                reasoning.append(chunk.text)
                if shown:
                    journal.stream(Delta(text=well_formed(chunk.text), channel="reasoning"))
            elif isinstance(chunk, ModelCall):
                calls.append(chunk)
            elif isinstance(chunk, Usage):
                usage = chunk
            elif isinstance(chunk, Replay):
                replay = chunk
            elif isinstance(chunk, Working):
                journal.announce(Progress(**asdict(chunk)))
            elif isinstance(chunk, Recovered):
                if chunk.restart:
                    text, reasoning, calls, replay = [], [], [], None
                await journal.record(Notice(error=chunk.error, restart=chunk.restart))
    finally:
        if close := getattr(chunks, "aclose", None):
            await close()

    reply = Reply(well_formed("".join(text)).strip(), well_formed("".join(reasoning)).strip(), calls, request)
    fields = asdict(usage) if usage else {}
    if replay and shown and (reply.text or calls):
        fields |= {"replay": replay.data, "request": request_hash(request)}
    if fields:
        journal.record_with_next(ModelUsage(model=request.model, **fields))
    return reply


def request_hash(request: ModelRequest) -> str:
    *_, whole = _prefix_hashes(request)
    return whole


def with_replays(request: ModelRequest, events: Sequence[StoredEvent]) -> ModelRequest:
    """Another model, other tools or instructions, a compaction or a cut all change the hash, and so drop them."""
    replays = {event.request: event.replay for event in events if isinstance(event, ModelUsage) and event.replay}
    if not replays:
        return request
    messages = [
        replace(message, replay=replays[prefix]) if message.role == "assistant" and prefix in replays else message
        for message, prefix in zip(request.messages, _prefix_hashes(request), strict=False)
    ]
    return replace(request, messages=messages)


def _prefix_hashes(request: ModelRequest) -> Iterator[str]:
    """The hash of all that comes before each message, and last of the whole request."""
    digest = hashlib.sha256(json.dumps([request.model, request.tools]).encode())
    for message in request.messages:
        yield digest.hexdigest()
        pictures = [picture.path for picture in message.pictures]
        digest.update(json.dumps([message.role, message.text, [c.id for c in message.calls], pictures]).encode())
    yield digest.hexdigest()

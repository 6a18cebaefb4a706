"""Gets one reply from the model, and steps down when the model cannot take the request as it is."""

import json
from dataclasses import dataclass, field, replace

from skillseam.chat.history import build_history, estimate_tokens
from skillseam.chat.journal import Journal
from skillseam.chat.snapshot import Snapshot
from skillseam.protocol.errors import SkillseamError
from skillseam.protocol.events import Delta, Notice, Progress
from skillseam.protocol.model import (
    Message,
    ModelCall,
    ModelRequest,
    ModelTraits,
    Reasoning,
    Recovered,
    Text,
    ToolSchema,
    Working,
)
from skillseam.protocol.text import well_formed

REPLY_TOKENS = 4_096
SMALLEST_WINDOW = 1_024


@dataclass
class Reply:
    text: str = ""
    reasoning: str = ""
    calls: list[ModelCall] = field(default_factory=list)


class SteppedDown(Exception):
    """The model refused, and its traits were lowered; plan the step again."""


class ModelAsker:
    def __init__(self, snapshot: Snapshot, journal: Journal, learned: dict[str, ModelTraits]) -> None:
        self._snapshot = snapshot
        self._journal = journal
        self._learned = learned

    @property
    def traits(self) -> ModelTraits:
        """What the service says, corrected by what the server has answered."""
        return self._learned.get(self._snapshot.model, self._snapshot.traits)

    async def ask(self, tools: list[ToolSchema], closing_note: str = "") -> Reply:
        """With a closing note, the model is told to answer now, and may call nothing."""
        snapshot, traits = self._snapshot, self.traits
        fixed = estimate_tokens(snapshot.system_prompt) + estimate_tokens(json.dumps(tools, ensure_ascii=False))
        budget = traits.context_tokens - min(REPLY_TOKENS, traits.context_tokens // 8) - fixed
        messages = [Message("system", snapshot.system_prompt), *build_history(self._journal.events, traits, budget)]
        if closing_note:
            messages[-1].text += f"\n\n{closing_note}"
        request = ModelRequest(snapshot.model, messages, tools, answer_only=bool(closing_note))
        try:
            return await self._stream(request)
        except SkillseamError as fault:
            lowered = None if self._journal.unsaved_text else _lowered(traits, request, fault, fixed)
            if lowered is None:
                raise
            self._learned[snapshot.model] = lowered
            await self._journal.record(Notice(error=fault.error))
            raise SteppedDown from fault

    async def _stream(self, request: ModelRequest) -> Reply:
        journal = self._journal
        text: list[str] = []
        reasoning: list[str] = []
        calls: list[ModelCall] = []
        chunks = self._snapshot.llm.stream(request)
        try:
            async for chunk in chunks:
                if isinstance(chunk, Text):
                    text.append(chunk.text)
                    journal.stream(Delta(text=well_formed(chunk.text)))
                elif isinstance(chunk, Reasoning):
                    reasoning.append(chunk.text)
                    journal.stream(Delta(text=well_formed(chunk.text), channel="reasoning"))
                elif isinstance(chunk, ModelCall):
                    calls.append(chunk)
                elif isinstance(chunk, Working):
                    journal.announce(Progress(text=chunk.text, done=chunk.done, total=chunk.total, unit=chunk.unit))
                elif isinstance(chunk, Recovered):
                    await journal.record(Notice(error=chunk.error))
        finally:
            if close := getattr(chunks, "aclose", None):
                await close()
        return Reply(well_formed("".join(text)).strip(), well_formed("".join(reasoning)).strip(), calls)


def _lowered(traits: ModelTraits, request: ModelRequest, fault: SkillseamError, fixed: int) -> ModelTraits | None:
    if fault.error.code == "provider_unsupported":
        if any(message.pictures for message in request.messages):
            return replace(traits, vision=False)
        return replace(traits, tools=False) if request.tools else None
    if fault.error.code == "context_overflow":
        sent = fixed + sum(estimate_tokens(message.text) for message in request.messages[1:])
        window = min(traits.context_tokens, sent) * 3 // 4
        return replace(traits, context_tokens=window) if window >= SMALLEST_WINDOW else None
    return None

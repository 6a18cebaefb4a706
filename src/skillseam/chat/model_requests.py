"""Gets one reply from a model. It compacts history to fit, and steps down or falls back when the model cannot."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from pydantic_core import to_json

from skillseam.chat.compaction import compact, summary_request
from skillseam.chat.guide import Cue, Guide
from skillseam.chat.history import View, estimate_tokens, tokens_in
from skillseam.chat.journal import Journal
from skillseam.chat.snapshot import Snapshot
from skillseam.chat.streaming import Reply, stream_reply, with_replays
from skillseam.protocol.errors import ErrorInfo, SkillseamError
from skillseam.protocol.events import Notice, Progress
from skillseam.protocol.messages import msg
from skillseam.protocol.model import Message, ModelRequest, ModelTraits, ToolSchema

REPLY_TOKENS = 4_096
MIN_WINDOW = 1_024
# Faults of the request itself, which another model would not mend or must not be used to get around.
_NO_FALLBACK = frozenset(("context_overflow", "content_filtered"))
# The chosen model's key must be mended, not hidden. A fallback's must not keep the next one from being tried.
_KEY_FAULTS = frozenset(("key_invalid", "key_missing"))


class PlanAgain(Exception):
    """The model or what it can do has changed, so the step must be planned again."""


class ModelRequests:
    def __init__(
        self,
        snapshot: Snapshot,
        journal: Journal,
        learned: dict[str, ModelTraits],
        fallbacks: Sequence[Callable[[], Awaitable[Snapshot]]] = (),
    ) -> None:
        self._snapshot = snapshot
        self._journal = journal
        self._learned = learned
        self._fallbacks = list(fallbacks)
        self._chosen_model = snapshot.model
        self._lowered: dict[str, ModelTraits] = {}
        self._measured: tuple[list[ToolSchema], int] | None = None

    @property
    def model(self) -> str:
        return self._snapshot.model

    @property
    def notices(self) -> Sequence[ErrorInfo]:
        return self._snapshot.notices

    @property
    def traits(self) -> ModelTraits:
        """What the service says, less what it has refused.

        A window that we guessed holds for this turn only: one oversized request must not shrink every later one.
        """
        traits = self._lowered.get(self.model, self._snapshot.traits)
        if (learned := self._learned.get(self.model)) is None:
            return traits
        return replace(traits, tools=traits.tools and learned.tools, vision=traits.vision and learned.vision)

    @property
    def guide(self) -> Guide:
        return self._snapshot.guide_for(self.traits)

    async def send(self, cue: Cue, *, answer_only: bool) -> Reply:
        snapshot, traits, journal = self._snapshot, self.traits, self._journal
        fixed = estimate_tokens(snapshot.system_prompt) + self._tokens_of(cue.tools)
        budget = traits.context_tokens - min(REPLY_TOKENS, traits.context_tokens // 8) - fixed
        view = self.guide.view(budget)
        await self._compact(view)
        messages = [Message("system", snapshot.system_prompt), *journal.history.messages(view)]
        if cue.note:
            messages[-1] = replace(messages[-1], text=f"{messages[-1].text}\n\n{cue.note}")
        request = ModelRequest(self.model, messages, cue.tools, answer_only=answer_only, must_call=cue.must_call)
        return await self._reply(with_replays(request, journal.events), fixed, shown=True)

    async def aside(self, messages: Sequence[Message], grammar: str = "", begun: str = "") -> str:
        if begun and getattr(self._snapshot.llm, "continues_replies", False):
            messages = [*messages, Message("assistant", begun)]
        elif begun:
            messages = [*messages[:-1], replace(messages[-1], text=f"{messages[-1].text}\nBegin with: {begun}")]
        masked = [replace(message, text=self._journal.masker.text(message.text)) for message in messages]
        request = ModelRequest(self.model, masked, grammar=grammar)
        return (await self._reply(request, estimate_tokens(masked[0].text), shown=False)).text

    async def _reply(self, request: ModelRequest, fixed: int, *, shown: bool) -> Reply:
        snapshot, traits, journal = self._snapshot, self.traits, self._journal
        try:
            return await stream_reply(snapshot.llm, request, journal, shown=shown)
        except SkillseamError as fault:
            error = fault.error
            if lowered := _lowered(traits, await snapshot.llm.traits(self.model), request, fault, fixed):
                self._lowered[self.model] = lowered
                if error.code == "provider_unsupported":
                    self._learned[self.model] = lowered
                else:
                    error = error.model_copy(update={"fix": msg("Trying again with a shorter request.")})
            elif self._may_fall_back(error):
                self._snapshot = await self._fallbacks.pop(0)()
                going_on = msg("{message} Going on with {model}.", error.message, self.model)
                error = error.model_copy(update={"message": going_on})
            else:
                raise
            await journal.record(Notice(error=error, restart=True))
            raise PlanAgain from fault

    def _tokens_of(self, tools: list[ToolSchema]) -> int:
        if self._measured is None or self._measured[0] != tools:
            self._measured = tools, estimate_tokens(to_json(tools).decode())
        return self._measured[1]

    def _may_fall_back(self, error: ErrorInfo) -> bool:
        if error.code in _NO_FALLBACK or (error.code in _KEY_FAULTS and self.model == self._chosen_model):
            return False
        return bool(self._fallbacks) and error.kind in ("provider", "auth")

    async def _compact(self, view: View) -> None:
        journal = self._journal
        old, kept_from = journal.history.turns_to_compact(view)
        if not old:
            return
        compaction = compact(journal.events, old, kept_from, view.result)
        if self.guide.summarises:
            journal.announce(Progress(text=msg("Compacting earlier turns.")))
            request = ModelRequest(self.model, summary_request(compaction, old, max(view.budget, MIN_WINDOW)))
            try:
                reply = await stream_reply(self._snapshot.llm, request, journal, shown=False)
                compaction = compaction.model_copy(update={"summary": reply.text or compaction.summary})
            except SkillseamError:
                pass  # The notes stand alone, and the request that follows reports any lasting fault.
        await journal.record(compaction)


def _lowered(
    traits: ModelTraits, service_says: ModelTraits, request: ModelRequest, fault: SkillseamError, fixed: int
) -> ModelTraits | None:
    if fault.error.code == "provider_unsupported":
        if any(message.pictures for message in request.messages):
            return replace(traits, vision=False)
        return replace(traits, tools=False) if request.tools else None
    if fault.error.code != "context_overflow":
        return None
    sent = fixed + tokens_in(request.messages[1:])
    # The window that the server named, unless we kept to that already and our estimate is what is wrong.
    named = service_says.context_tokens < traits.context_tokens
    window = service_says.context_tokens if named else min(traits.context_tokens, sent) * 3 // 4
    # The service may judge the model anew by its window. What the model has refused stays refused.
    lowered = replace(service_says, context_tokens=window, tools=traits.tools, vision=traits.vision)
    return lowered if window >= MIN_WINDOW else None

"""Each point at which the chain adapts to a model. These defaults suit one that can find its own way."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol

from skillseam.chat.history import View
from skillseam.chat.shortlist import ShortlistSize
from skillseam.chat.streaming import Reply
from skillseam.chat.turn import Turn
from skillseam.protocol.errors import ErrorInfo
from skillseam.protocol.model import Message, ModelTraits, ToolSchema
from skillseam.protocol.shape import JsonObject
from skillseam.seams.context import CallContext, ToolCatalog
from skillseam.seams.integration import PromptSection


class SkillStart(NamedTuple):
    name: str
    input: JsonObject
    why: str


class Cue(NamedTuple):
    """What one request adds to history."""

    tools: list[ToolSchema]
    note: str = ""
    """Its last words, which are not stored."""
    must_call: bool = False


class Step(NamedTuple):
    """What a guide has decided by itself: calls by tool name and input, or else the answer."""

    calls: Sequence[tuple[str, JsonObject]] = ()
    why: str = ""
    answer: str | None = None
    doubt: ErrorInfo | None = None


class Aside(Protocol):
    async def __call__(self, messages: Sequence[Message], grammar: str = "", begun: str = "") -> str:
        """The model's reply to these messages alone. The user is not shown it.

        It starts with `begun`, and `grammar` is for the rest.
        """


@dataclass(frozen=True)
class Guide:
    traits: ModelTraits

    max_steps: ClassVar[int | None] = None
    same_failures: ClassVar[int] = 3
    """How often one call may fail before the turn stops."""
    shortlist_size: ClassVar[ShortlistSize | None] = None
    """None for as much as fits."""
    summarises: ClassVar[bool] = True
    """Whether the model is asked to summarise the turns that are compacted."""

    def section(self, section: PromptSection) -> PromptSection:
        return section

    def view(self, budget: int) -> View:
        """How history is worded, in this many tokens."""
        return View.within(self.traits, budget)

    async def starts(self, context: CallContext, turn: Turn, named: list[SkillStart]) -> list[SkillStart]:
        """The skills to run before the model is asked anything."""
        return named

    async def step(self, context: CallContext, turn: Turn, ask: Aside) -> Step | None:
        """None leaves this step to the model."""
        return None

    async def openings(self, context: CallContext) -> list[list[Message]]:
        """How its asides will begin, for a service that can read ahead. The context has the coming message's files."""
        return []

    async def cue(self, context: CallContext, turn: Turn, stop: ErrorInfo | None) -> Cue:
        """`stop` is why nothing more may be called."""
        note = f"[{stop.message} Call nothing more. Answer now, and say what is left undone.]" if stop else ""
        return Cue(context.tools.schemas if self.traits.tools else [], note)

    def tools(self, tools: ToolCatalog) -> ToolCatalog:
        """The tools as the turn's calls run them."""
        return tools

    def answer(self, context: CallContext, reply: Reply) -> tuple[str, ErrorInfo | None]:
        """The text to give the user, and any doubt about it."""
        return reply.text, None

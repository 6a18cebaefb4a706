"""History as a small model reads it: digests for results, and none of its own bad arguments."""

from dataclasses import replace

from skillseam.chat.history import View
from skillseam.chat.result_view import assemble, clipped, full_view
from skillseam.chat.turn import Call, CallGroup, Turn
from skillseam.protocol.attachment import Attachment
from skillseam.protocol.events import ToolFinished
from skillseam.protocol.model import ModelTraits
from skillseam.protocol.result import ToolResult

RESULT_CHARACTERS = 2_000
FIX_CHARACTERS = 100
# A small model on a processor reads some 30 tokens a second, so its history is kept well under its window.
HISTORY_TOKENS = 2_000


class SmallView(View):
    @classmethod
    def within(cls, traits: ModelTraits, budget: int) -> View:
        size = min(RESULT_CHARACTERS, budget)
        return cls(traits, budget, min(HISTORY_TOKENS, budget), size, instruction_limit=None, recap_size=size)

    def result(self, finished: ToolFinished, limit: int) -> str:
        return clipped(_brief(finished.result), limit)

    def _chosen(self, turn: Turn) -> list[CallGroup]:
        """It would dwell on a bad call that it has since mended."""
        groups = super()._chosen(turn)
        kept = [group for group in groups if group is groups[-1] or not all(map(_was_refused, group.calls))]
        return [replace(group, calls=list(map(_shown, group.calls))) for group in kept] if self.traits.tools else kept

    def _file(self, attachment: Attachment) -> str:
        return attachment.name

    def _offer(self, turn: Turn, seen: dict[str, str]) -> str:
        """It reads of skills in its tool list."""
        return ""


def _brief(result: ToolResult) -> str:
    if result.digest is not None:
        # A digest says what the summary does, and such a model pays for every word.
        return assemble(result.model_copy(update={"summary": ""}) if result.digest else result, result.digest)
    if result.error and result.error.code == "invalid_input" and len(result.error.fix) > FIX_CHARACTERS:
        return f"{result.status}: {result.error.message}"  # It would copy from a long fix, and invent the rest.
    return full_view(result)


def _shown(call: Call) -> Call:
    """Shown its own bad arguments, it sends them again."""
    return replace(call, use=call.use.model_copy(update={"input": {}})) if _was_refused(call) else call


def _was_refused(call: Call) -> bool:
    error = call.finished.result.error if call.finished else None
    return error is not None and error.code == "invalid_input"

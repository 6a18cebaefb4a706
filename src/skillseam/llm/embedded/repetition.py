"""Ends a reply that has fallen into a loop.

A repetition penalty would do it too, but it also pushes a model away from copying a figure that it has just read.
"""

from contextlib import aclosing

from skillseam.llm.retry import Chunks
from skillseam.protocol.errors import ErrorInfo
from skillseam.protocol.messages import msg
from skillseam.protocol.model import Recovered, Text

REPEATS = 4
SHORTEST_LOOP_CHARACTERS = 240
"""Longer than a table's rule or a row of zeros."""
_PROBE_CHARACTERS = 60

_LOOPED = ErrorInfo(
    kind="provider",
    code="reply_cut_short",
    message=msg("The model began to repeat itself, and was stopped."),
    fix=msg("Reword the request, or choose a larger model."),
)


def is_looping(text: str) -> bool:
    earlier = text.rfind(text[-_PROBE_CHARACTERS:], 0, -1)
    if earlier < 0:
        return False
    period = len(text) - _PROBE_CHARACTERS - earlier
    length = max(period * REPEATS, SHORTEST_LOOP_CHARACTERS)
    return len(text) >= length and text[-length:-period] == text[period - length :]


async def stop_loops(chunks: Chunks) -> Chunks:
    text = ""
    async with aclosing(chunks):
        async for chunk in chunks:
            yield chunk
            if isinstance(chunk, Text) and is_looping(text := text + chunk.text):
                break
        else:
            return
    yield Recovered(_LOOPED)
